import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The folder of package.json, whether this code runs from dist/ or, under test, from its source. */
export const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('#package.json'));

export const QUORATE_BIN = join(PACKAGE_ROOT, 'bin', 'quorate.js');
