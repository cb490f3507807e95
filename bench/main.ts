import { fleet } from './fleet/fleet.js';
import { sideBySide } from './upstream/side-by-side.js';

const argv = process.argv.slice(2);
const others = argv.filter((argument) => argument !== '--side-by-side');
await (others.length < argv.length ? sideBySide : fleet)(others);
