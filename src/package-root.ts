import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);

/** The folder of package.json, whether this code runs from dist/ or, under test, from its source. */
export const PACKAGE_ROOT = dirname(require.resolve('#package.json'));

export const VERSION: string = require('#package.json').version;

export const QUORATE_BIN = join(PACKAGE_ROOT, 'bin', 'quorate.js');
