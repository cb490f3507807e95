// clusterctl's variable syntax. It looks like a shell's and differs in places, which docs/cli.md lists.
import { count } from '../../documents/limits.js';

interface Variable {
  name: string;
  operator: string;
  operands: Part[];
}
type Part = string | Variable;
type Environment = Record<string, string | undefined>;

const PADDED = /\$\{\s*([\w$]+)\s*\}/g;
const OPENING = /\$\{(?:#([\p{L}\p{Nd}_]+)|([\p{L}\p{Nd}_]+)(:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?)?)/uy;
const TEXT = /[^$]+|\$\$|\$(?!\{)/y;
const OPERAND = /(?:[^$}]|\$(?!\{))+/y;
const OFFSET = /(?:[^$}:]|\$(?!\{))+/y;
const SOUGHT = /(?:\$\$|\\[/\\]|[^$/]|\$(?!\{))+/y;
const REPLACEMENT = /(?:\$\$|[^$}]|\$(?!\{))+/y;
const MAX_DEPTH = 16;
const MAX_SIGNS = 250_000;
const MAX_GLOB_LENGTH = 1_000;

/** A text with its variables replaced, and those that have neither a value nor a default. */
export function substitute(
  text: string,
  environment: Environment,
  maxLength: number,
): { text: string; unset: string[] } {
  let signs = 0;
  for (let at = text.indexOf('$'); at >= 0; at = text.indexOf('$', at + 1))
    if (++signs > MAX_SIGNS)
      throw new RangeError(
        `it has more than the limit of ${count(MAX_SIGNS)} $ signs. Pass --no-variables if it is not a template`,
      );
  const parts = parse(text.replace(PADDED, (_, name) => `\${${name}}`));
  const values = new Map(Object.entries(environment).filter(([, value]) => value !== undefined));
  // As in clusterctl, a variable's first use says whether it has a default, and any operand counts as one.
  const firstUses = new Map(
    parts.toReversed().flatMap((part) => (typeof part === 'string' ? [] : [[part.name, part]])),
  );
  const unset = [...firstUses.values()].filter(({ name, operands }) => !values.has(name) && operands.length === 0);

  let length = 0;
  const evaluate = (part: Part): string => {
    const value =
      typeof part === 'string' ? part : apply(part.operator, values.get(part.name) ?? '', part.operands.map(evaluate));
    length += value.length;
    if (length > maxLength) throw new RangeError('its variables make it too large');
    return value;
  };
  return { text: parts.map(evaluate).join(''), unset: unset.map(({ name }) => name).sort() };
}

function parse(text: string): Part[] {
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };

  function variable(depth: number): Variable {
    const start = at;
    const refuse = (): never => {
      const line = text.slice(0, start).split('\n').length;
      throw new SyntaxError(`line ${line} has a \${ that clusterctl cannot read. Write $\${ to keep it as it is`);
    };
    const operand = (pattern: RegExp): Part =>
      text.startsWith('${', at) ? variable(depth + 1) : (take(pattern)?.[0] ?? refuse());
    const unescaped = (part: Part): Part =>
      typeof part === 'string' ? part.replace(/\$(\$)|\\([/\\])/g, '$1$2') : part;

    const [, measured, name = '', operator = ''] = (depth < MAX_DEPTH && take(OPENING)) || refuse();
    const operands: Part[] = [];
    if (operator === ':') {
      operands.push(operand(OFFSET));
      if (take(/:+/y)) operands.push(operand(OPERAND));
    } else if (operator.startsWith('/')) {
      operands.push(unescaped(operand(SOUGHT)));
      if (!take(/\/+/y)) refuse();
      if (text[at] !== '}') operands.push(unescaped(operand(REPLACEMENT)));
    } else if (/^[#%]/.test(operator)) operands.push(operand(OPERAND));
    else if (/^[:=]/.test(operator)) while (text[at] !== '}') operands.push(operand(OPERAND));
    if (!take(/\}/y)) refuse();
    return measured ? { name: measured, operator: 'length', operands } : { name, operator, operands };
  }

  const parts: Part[] = [];
  while (at < text.length) parts.push(take(TEXT)?.[0].replace('$$', '$') ?? variable(0));
  return parts;
}

function apply(operator: string, value: string, operands: string[]): string {
  const [first = '', second] = operands;
  switch (operator) {
    case 'length':
      return String(Buffer.byteLength(value));
    case '^':
      return value.replace(/^./u, (letter) => letter.toUpperCase());
    case ',':
      return value.replace(/^./u, (letter) => letter.toLowerCase());
    case '^^':
      return value.toUpperCase();
    case ',,':
      return value.toLowerCase();
    case ':':
      if (!operands.every((operand) => /^[-+]?\d+$/.test(operand))) return value;
      return value.slice(Number(first)).slice(0, second === undefined ? undefined : Number(second));
    case '/':
      return value.replace(first, () => second ?? '');
    case '//':
      return value.replaceAll(first, () => second ?? '');
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    case '#':
    case '##':
    case '%':
    case '%%':
      return trim(operator, value, first);
    default:
      return value || operands.join('');
  }
}

/** Removes the shortest match of a glob from one end, or with a doubled operator the longest. */
function trim(operator: string, value: string, glob: string): string {
  if (glob.length > MAX_GLOB_LENGTH)
    throw new RangeError(`a variable's pattern is longer than ${count(MAX_GLOB_LENGTH)} characters`);
  const fromEnd = operator.startsWith('%');
  // clusterctl trims a suffix by reading both backwards, brackets and escapes included.
  const inOrder = (text: string): string[] => (fromEnd ? [...text].reverse() : [...text]);
  const letters = inOrder(value);
  const tokens =
    inOrder(glob)
      .join('')
      .match(/\[\^?[^\]]+\]|\\?./gsu) ?? [];
  // All the lengths that match so far advance together, so no pattern can make this backtrack.
  let lengths = [0];
  for (const token of tokens) {
    const [least = Number.POSITIVE_INFINITY] = lengths;
    lengths =
      token === '*'
        ? [...Array(letters.length + 1).keys()].filter((length) => length >= least)
        : lengths.filter((length) => fits(token, letters[length])).map((length) => length + 1);
  }
  const cut = lengths.filter((length) => length > 0).at(operator.length === 1 ? 0 : -1) ?? 0;
  return inOrder(letters.slice(cut).join('')).join('');
}

function fits(token: string, letter: string | undefined): boolean {
  if (letter === undefined) return false;
  const [, negated, set] = token.match(/^\[(\^?)(.+)\]$/s) ?? [];
  if (!set) return token === '?' || token.replace(/^\\/, '') === letter;
  const ranges = [...set.matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= letter && letter <= high) !== Boolean(negated);
}
