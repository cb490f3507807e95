import { createReadStream } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { isRecord } from '../plan/compare.js';
import { InputError } from './input-error.js';

/** Parsing YAML takes about a second for each megabyte. A snapshot of seven Machines has a fifth of one. */
const MOST_BYTES = 4 * 2 ** 20;
const DEEPEST = 64;
const MOST_ALIASES = 100;

export function nameOf(file: string): string {
  return file === '-' ? 'standard input' : file;
}

/** The documents of a YAML or JSON file that are not empty. A null field is an absent one, as it is to Kubernetes. */
export async function readDocuments(file: string): Promise<unknown[]> {
  const refuse = (cause: string): InputError => new InputError(`${nameOf(file)}: ${cause}`);
  const text = await readText(file).catch((error: NodeJS.ErrnoException) => {
    throw refuse(error.message.replace(/^E[A-Z]+: (.*), \w+( '.*')?$/s, '$1'));
  });
  if (text.includes('\0')) throw refuse('it is not UTF-8 text. Save it as UTF-8.');
  try {
    return parseAllDocuments(text, { merge: true, logLevel: 'error' })
      .map((document) => {
        // The lines after the first quote the file, which may hold a secret.
        if (document.errors[0]) throw new Error(document.errors[0].message.replace(/:?\n.*/s, ''));
        return withoutNulls(document.toJS({ maxAliasCount: MOST_ALIASES }), DEEPEST);
      })
      .filter((value) => value !== null);
  } catch (error) {
    const { message } = error as Error;
    throw refuse(/call stack/.test(message) ? tooDeep() : message);
  }
}

async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
    bytes += chunk.length;
    if (bytes > MOST_BYTES) throw new Error(`it is larger than the limit of ${MOST_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function tooDeep(): string {
  return `it is nested deeper than the limit of ${DEEPEST} levels`;
}

function withoutNulls(value: unknown, levels: number): unknown {
  if (levels < 0) throw new Error(tooDeep());
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, levels - 1));
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(fields.map(([key, item]) => [key, withoutNulls(item, levels - 1)]));
}
