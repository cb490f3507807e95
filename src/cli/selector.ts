// Label selectors as kubectl spells them. The API server cannot apply one to the labels of two objects.
import { InputError } from './input-error.js';

export type Labels = Record<string, string>;
type Requirement = (labels: Map<string, string>) => boolean;

const NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
const VALUE = new RegExp(`^(?:${NAME})?$`);
const FORMS = {
  presence: new RegExp(`^(!?)\\s*(${KEY})$`),
  comparison: new RegExp(`^(${KEY})\\s*(==|=|!=|>|<)\\s*(.*)$`),
  set: new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\((.*)\\)$`),
};

export function parseSelector(text: string): (labels: Labels) => boolean {
  // A comma inside brackets separates values.
  const requirements = text.trim() === '' ? [] : text.split(/,(?![^(]*\))/).map((part) => requirementOf(part.trim()));
  return (labels) => {
    const own = new Map(Object.entries(labels));
    return requirements.every((holds) => holds(own));
  };
}

function requirementOf(text: string): Requirement {
  const [, negated, present] = text.match(FORMS.presence) ?? [];
  if (present) return (labels) => labels.has(present) === !negated;
  const set = text.match(FORMS.set);
  const [, key, operator, rest = ''] = set ?? text.match(FORMS.comparison) ?? [];
  const values = set ? rest.split(',').map((value) => value.trim()) : [rest];
  const isOrder = operator === '>' || operator === '<';
  if (!key || !values.every((value) => (isOrder ? /^\d+$/ : VALUE).test(value)))
    throw new InputError(
      `--selector: ${JSON.stringify(text)} is none of key=value, key!=value, key in (a,b), key notin (a,b), key and !key`,
    );
  if (isOrder)
    return (labels) =>
      /^\d+$/.test(labels.get(key) ?? '') &&
      Math.sign(Number(labels.get(key)) - Number(rest)) === (operator === '>' ? 1 : -1);
  const wanted = operator !== '!=' && operator !== 'notin';
  return (labels) => values.some((value) => value === labels.get(key)) === wanted;
}
