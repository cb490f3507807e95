import { styleText } from 'node:util';
import { Document, Scalar, visit } from 'yaml';
import { plain } from '../api/text.js';

const COLOURS = { Blocked: 'red', Waiting: 'yellow', Paused: 'yellow', Settled: 'green' } as const;

/** What a terminal would obey, or would reorder its text for. */
const CONTROL_CHARACTERS = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export interface OutputOptions {
  output: 'text' | 'json' | 'yaml';
}

/** Prints the value for a program, or the lines for a person. */
export function printAs({ output }: OutputOptions, value: unknown, lines: () => string[]): void {
  if (output === 'text') printLines(lines());
  else print(value, output);
}

export function print(value: unknown, format: 'json' | 'yaml'): void {
  write(format === 'json' ? `${JSON.stringify(value, null, 2)}\n` : yamlOf(value), format);
}

/** One of a stream: a line of JSON, or a YAML document. */
export function printNext(value: unknown, format: 'json' | 'yaml'): void {
  write(format === 'json' ? `${JSON.stringify(value)}\n` : `---\n${yamlOf(value)}`, format);
}

function write(text: string, format: 'json' | 'yaml'): void {
  const hex = (code: number | undefined, digits: number): string => (code ?? 0).toString(16).padStart(digits, '0');
  // These are all inside double quotes, where an escape reads back as the same text.
  const escaped = (character: string): string =>
    format === 'json'
      ? character.replace(/[^\n]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`)
      : `\\U${hex(character.codePointAt(0), 8)}`;
  process.stdout.write(text.replace(CONTROL_CHARACTERS, escaped));
}

function yamlOf(value: unknown): string {
  // YAML 1.1 quotes more, and so reads the same in every parser.
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (String(scalar.value).match(CONTROL_CHARACTERS)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, directives: false });
}

/** A line for a person, on standard error. */
export function printWarning(line: string): void {
  console.error(plain(line));
}

/** Lines for a person. On a terminal a state has its colour, unless NO_COLOR is set. */
export function printLines(lines: string[]): void {
  const coloured = process.stdout.isTTY && process.stdout.hasColors() && !process.env.NO_COLOR;
  const paint = (state: string): string => styleText(COLOURS[state as keyof typeof COLOURS], state);
  const painted = (line: string): string =>
    coloured ? line.replace(/(?<= {2})(Blocked|Waiting|Paused|Settled)(?= \(| since| {2}|$)/, paint) : line;
  if (lines.length > 0) console.log(lines.map(plain).map(painted).join('\n'));
}
