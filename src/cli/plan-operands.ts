// A shell turns `-f *.yaml` into one -f and many operands, and `plan -f FILE NAME` has an operand too.
import { existsSync } from 'node:fs';
import { InputError } from './input-error.js';

const NAME = /^((pool|policy|rolloutpolicy)\/)?[^/]*$/;
const MANIFEST = /\.(?:json|yaml|yml)$/;

/** The name among the operands of `plan`, and the further files. */
export function operandsOf(
  operands: string[],
  hasFiles: boolean,
  exists = existsSync,
): { name?: string; files: string[] } {
  if (!hasFiles && operands.length > 1) throw new InputError('give one name, and put -f before the files');
  const isFile = (word: string): boolean =>
    word === '-' ||
    /^\.\.?$/.test(word) ||
    !NAME.test(word) ||
    (MANIFEST.test(word) && (operands.length > 1 || exists(word)));
  const names = hasFiles ? operands.filter((word) => !isFile(word)) : operands;
  if (names.length > 1 && names.every((word) => exists(word))) return { files: operands };
  const [name, second] = names;
  if (second !== undefined)
    throw new InputError(`${names.find((word) => !exists(word))} is no file, and plan takes one name at most`);
  if (name !== undefined && operands.length > 1 && exists(name))
    throw new InputError(`${name} could be a name or a path. Write ./${name} for the path, or put -f before each file`);
  return { name, files: operands.filter((word) => word !== name) };
}
