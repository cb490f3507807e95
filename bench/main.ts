import { backups } from './backup/backup.js';
import { builder } from './backup/builder.js';
import { fleet } from './fleet/fleet.js';
import { sideBySide } from './upstream/side-by-side.js';

const OTHERS = { '--side-by-side': sideBySide, '--backups': backups, '--builder': builder };

const argv = process.argv.slice(2);
const [flag, run = fleet] = Object.entries(OTHERS).find(([name]) => argv.includes(name)) ?? [];
await run(argv.filter((argument) => argument !== flag));
