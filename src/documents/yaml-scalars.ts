// What unquoted text means.
import { FAILSAFE_SCHEMA, type Schema, Type } from 'js-yaml';

const tagged = (name: string, pattern: RegExp, construct: (text: string) => unknown): Type =>
  new Type(`tag:yaml.org,2002:${name}`, { kind: 'scalar', resolve: (text) => pattern.test(text ?? ''), construct });

const NULL = tagged('null', /^(?:~|null|Null|NULL|)$/, () => null);
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;

/** Go's: `0644` is octal, and an underscore may stand anywhere but first. Any other text is not a number. */
function goNumber(text: string): number {
  if (!/^[-+.\d]/.test(text)) return Number.NaN;
  const digits = text.startsWith('.') ? text : text.replaceAll('_', '');
  const [, sign, whole] = digits.match(/^([-+]?)(0(?:x[\da-f]+|o?[0-7]+|b[01]+))$/i) ?? [];
  if (!whole) return DECIMAL.test(digits) ? Number(digits) : Number.NaN;
  return (sign === '-' ? -1 : 1) * Number(whole.replace(/^0(?=\d)/, '0o'));
}

const explicit = [
  tagged('binary', /^[\w\s+/=]*$/, (text) => Buffer.from(text ?? '', 'base64').toString()),
  // kubectl passes over a tag that it does not know.
  ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
];

/** YAML 1.1 as kubectl has it, where dates and `1:30` stay text. */
export const KUBECTL: Schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    NULL,
    tagged('bool', /^(?:[YyNn]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE)$/, (word) =>
      /^(?:y|on|t)/i.test(word),
    ),
    ...['int', 'float'].map(
      (name) =>
        new Type(`tag:yaml.org,2002:${name}`, {
          kind: 'scalar',
          resolve: (text) => Number.isFinite(goNumber(text ?? '')),
          construct: goNumber,
        }),
    ),
  ],
  explicit,
});

/** YAML 1.2, where `no` and `1_000` are text. */
export const CORE: Schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    NULL,
    tagged('bool', /^(?:[Tt]rue|TRUE|[Ff]alse|FALSE)$/, (word) => /^t/i.test(word)),
    tagged('int', /^(?:[-+]?\d+|0o[0-7]+|0x[\da-fA-F]+)$/, Number),
    tagged('float', DECIMAL, Number),
  ],
  explicit,
});
