import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { fieldOf, Malformed, repetition } from '../documents/document.js';
import { Budget, LimitError, MAX_BYTES, mebibytes } from '../documents/limits.js';
import { parseDocuments } from '../documents/parse.js';
import { CORE } from '../documents/yaml-scalars.js';
import { InputError } from './input-error.js';

/** A snapshot of seven Machines has a hundredth of these, and every one is validated. */
const MAX_SNAPSHOT_VALUES = 500_000;

export function nameOf(file: string): string {
  return file === '-' ? 'standard input' : file;
}

/** The documents of a snapshot file. */
export async function readDocuments(file: string): Promise<unknown[]> {
  try {
    const documents = parseDocuments(await readText(file), new Budget(MAX_SNAPSHOT_VALUES), CORE);
    const [key] = documents.flatMap(({ repeated }) => repeated);
    if (key) throw new Malformed(`${repetition(key)}. Keep one`, { field: fieldOf(key.path) });
    return documents.map(({ value }) => value);
  } catch (error) {
    const { object, field } = error instanceof Malformed ? error.place : {};
    throw new InputError([nameOf(file), object, field, (error as Error).message].filter(Boolean).join(': '));
  }
}

/** UTF-8, or as with kubectl UTF-16 behind a byte order mark. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw new LimitError(`it is larger than the limit of ${mebibytes(MAX_BYTES)}`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Error((error as Error).message.replace(/^E[A-Z]+: (.*), \w+( '.*')?$/s, '$1'));
  }
  const text = legacyHookDecode(Buffer.concat(chunks));
  if (text.includes('\0')) throw new Error('it is not UTF-8, nor UTF-16 with a byte order mark. Save it as UTF-8.');
  return text;
}
