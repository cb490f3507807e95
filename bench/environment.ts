import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../src/package-root.js';

const ofImage = readFileSync(join(PACKAGE_ROOT, 'Dockerfile'), 'utf8').matchAll(/^ENV (\w+)=(\S+)$/gm);
const { QUORATE_NODE_OPTIONS } = process.env;

/** Quorate is measured with the variables that its image sets. */
export const QUORATE_ENV: Record<string, string> = {
  ...Object.fromEntries(Array.from(ofImage, ([, name, value]) => [name, value])),
  ...(QUORATE_NODE_OPTIONS && { NODE_OPTIONS: QUORATE_NODE_OPTIONS }),
};
