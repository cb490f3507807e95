// Label selectors as kubectl spells them. The API server cannot apply one to the labels of two objects.
import { InputError } from './input-error.js';

export type Labels = Record<string, string>;
type Requirement = (labels: Map<string, string>) => boolean;

const NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const KEY = `(?:(?=[^/]{1,253}/)${DNS_LABEL}(?:\\.${DNS_LABEL})*/)?${NAME}`;
const VALUE = new RegExp(`^(?:${NAME})?$`);
const FORMS = {
  presence: new RegExp(`^(!?) ?(${KEY})$`),
  comparison: new RegExp(`^(${KEY}) ?(==|=|!=|>|<) ?(.*)$`),
  set: new RegExp(`^(${KEY}) (in|notin)\\((.*)\\)$`),
};
/** Kubernetes' parser takes empty values two commas at a time, and then expects more. */
const ENDS_IN_PAIRS = /(^|[^,])(,,)+$/;
const MAX_INT64 = 2n ** 63n - 1n;

export function parseSelector(text: string): (labels: Labels) => boolean {
  const requirements = requirementsOf(text);
  return (labels) => {
    const own = new Map(Object.entries(labels));
    return requirements.every((holds) => holds(own));
  };
}

/** Such a selector selects too much where some labels cannot be read. */
export function excludes(text: string): boolean {
  return requirementsOf(text).some((holds) => holds(new Map()));
}

function requirementsOf(text: string): Requirement[] {
  const tight = text.replace(/[ \t\r\n]+/g, ' ').replace(/^ | $| (?=[,()])|(?<=[,(]) /g, '');
  // A comma inside brackets separates values.
  return tight === '' ? [] : tight.split(/,(?![^(]*\))/).map(requirementOf);
}

function requirementOf(text: string): Requirement {
  const [, negated, present] = text.match(FORMS.presence) ?? [];
  if (present) return (labels) => labels.has(present) === !negated;
  const set = text.match(FORMS.set);
  const [, key, operator, rest = ''] = set ?? text.match(FORMS.comparison) ?? [];
  const values = set ? rest.split(',') : [rest];
  const isOrder = operator === '>' || operator === '<';
  const bound = isOrder ? integerIn(rest) : undefined;
  if (
    !key ||
    !values.every((value) => VALUE.test(value)) ||
    ENDS_IN_PAIRS.test(rest) ||
    (isOrder && bound === undefined)
  )
    throw new InputError(
      `--selector: ${JSON.stringify(text)} is none of key=value, key!=value, key in (a,b), key notin (a,b), key and !key`,
    );
  if (bound !== undefined)
    return (labels) => {
      const value = integerIn(labels.get(key));
      return value !== undefined && (operator === '>' ? value > bound : value < bound);
    };
  const wanted = operator !== '!=' && operator !== 'notin';
  return (labels) => values.some((value) => value === labels.get(key)) === wanted;
}

function integerIn(text = ''): bigint | undefined {
  return /^\d+$/.test(text) && BigInt(text) <= MAX_INT64 ? BigInt(text) : undefined;
}
