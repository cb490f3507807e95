import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { PACKAGE_ROOT } from '../../../src/package-root.js';

/** The objects of a file in `examples/`. */
export function example(file: string) {
  return parseAllDocuments(readFileSync(join(PACKAGE_ROOT, 'examples', file), 'utf8')).map((one) => one.toJS());
}
