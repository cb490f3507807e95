import { createReadStream } from 'node:fs';
import { Composer, type CST, type Document, isScalar, Lexer, LineCounter, Parser, type ScalarTag, visit } from 'yaml';
import { isRecord } from '../plan/compare.js';
import { InputError } from './input-error.js';

/** Parsing YAML takes about a second for each megabyte. A snapshot of seven Machines has a fifth of one. */
export const MOST_BYTES = 4 * 2 ** 20;
const DEEPEST = 64;
const MOST_ALIASES = 100;
const MOST_DOCUMENTS = 10_000;
const MOST_VALUES = 1_000_000;

const TOO_LARGE = `it is larger than the limit of ${MOST_BYTES / 2 ** 20} MiB`;
const TOO_DEEP = `it is nested deeper than the limit of ${DEEPEST} levels`;
const TOO_MANY_ALIASES = `a document expands more aliases than the limit of ${MOST_ALIASES}`;

/** kubectl reads YAML 1.1, where these words are booleans unless quoted. */
const YES_OR_NO: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[YyNn]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(y|on)/i.test(word),
};

export function nameOf(file: string): string {
  return file === '-' ? 'standard input' : file;
}

/** The documents of a YAML or JSON file. */
export async function readDocuments(file: string): Promise<unknown[]> {
  try {
    return parseDocuments(await readText(file));
  } catch (error) {
    throw new InputError(`${nameOf(file)}: ${(error as Error).message}`);
  }
}

export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      bytes += chunk.length;
      if (bytes > MOST_BYTES) throw new Error(TOO_LARGE);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new Error((error as Error).message.replace(/^E[A-Z]+: (.*), \w+( '.*')?$/s, '$1'));
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (text.includes('\0')) throw new Error('it is not UTF-8 text. Save it as UTF-8.');
  return text;
}

/** The documents that are not empty. A null field is an absent one, as it is to Kubernetes. */
export function parseDocuments(text: string, { kubernetesBooleans = false } = {}): unknown[] {
  if (text.length > MOST_BYTES) throw new Error(TOO_LARGE);
  const lineCounter = new LineCounter();
  const customTags = kubernetesBooleans ? [YES_OR_NO] : [];
  // Repeated keys and aliases are looked at below, since the library takes quadratic time over them.
  const options = { merge: true, uniqueKeys: false, logLevel: 'error' } as const;
  const refuse = (cause: string, offset = 0): never => {
    const { line, col } = lineCounter.linePos(offset);
    throw new Error(`${cause} at line ${line}, column ${col}`);
  };
  const budget = { values: MOST_VALUES };
  try {
    return [...new Composer({ ...options, customTags }).compose(tokensOf(text, lineCounter), true)]
      .map((document) => {
        const [fault] = document.errors;
        if (fault) refuse(fault.message, fault.pos[0]);
        screen(document, refuse);
        return withoutNulls(document.toJS({ maxAliasCount: MOST_ALIASES + 1 }), DEEPEST, budget);
      })
      .filter((value) => value !== null);
  } catch (error) {
    const { message } = error as Error;
    if (/Excessive alias/.test(message)) throw new Error(TOO_MANY_ALIASES);
    throw new Error(/call stack/.test(message) ? TOO_DEEP : message);
  }
}

/** Stops at a limit as soon as it is passed, and not after the whole text has been parsed. */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let documents = 0;
  // YAML takes a lone carriage return for a line break, and the library does not.
  for (const lexeme of new Lexer().lex(text.replace(/\r(?!\n)/g, '\n'))) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document' && ++documents >= MOST_DOCUMENTS)
        throw new Error(`it has more than the limit of ${MOST_DOCUMENTS} documents`);
      yield token;
    }
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > DEEPEST + 2) throw new Error(TOO_DEEP);
  }
  yield* parser.end();
}

function screen(document: Document, refuse: (cause: string, offset?: number) => never): void {
  let aliases = 0;
  visit(document, {
    Alias() {
      if (++aliases > MOST_ALIASES) throw new Error(TOO_MANY_ALIASES);
    },
    Map(_, { items }) {
      const seen = new Set();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) refuse('a key is used twice', key.range?.[0]);
        seen.add(key.value);
      }
    },
  });
}

function withoutNulls(value: unknown, levels: number, budget: { values: number }): unknown {
  if (levels < 0) throw new Error(TOO_DEEP);
  if (--budget.values < 0) throw new Error(`it holds more than the limit of ${MOST_VALUES} values, aliases expanded`);
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, levels - 1, budget));
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(fields.map(([key, item]) => [key, withoutNulls(item, levels - 1, budget)]));
}
