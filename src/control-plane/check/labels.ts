// A CRD takes any text in a selector, and one that no label can match would silently select nothing.
import type { LabelSelector } from '../../api/meta.js';
import { error, type Remark } from '../model/fields.js';

const NAME = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;
const DNS_SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const SPELLING = 'up to 63 letters, digits and - _ . with a letter or a digit at each end';

export function nameFaults(name: string, field: string): Remark[] {
  const rule = 'must be up to 253 small letters, digits, - and . with a letter or a digit at each end';
  return DNS_SUBDOMAIN.test(name) ? [] : [error(field, rule)];
}

export function keyFaults(key: string, field: string): Remark[] {
  const [name = '', prefix, more] = key.split('/').reverse();
  const isValid = NAME.test(name) && (prefix === undefined || DNS_SUBDOMAIN.test(prefix)) && more === undefined;
  return isValid
    ? []
    : [error(field, `${JSON.stringify(key)} is not a valid key: an optional DOMAIN/, then ${SPELLING}`)];
}

function valueFaults(value: string, field: string): Remark[] {
  return value === '' || NAME.test(value) ? [] : [error(field, `is not a label's value, which has ${SPELLING}`)];
}

export function labelFaults(labels: Record<string, string> | undefined, field: string): Remark[] {
  return Object.entries(labels ?? {}).flatMap(([key, value]) => [
    ...keyFaults(key, field),
    ...valueFaults(value, `${field}.${key}`),
  ]);
}

export function selectorFaults(selector: LabelSelector | undefined, field: string): Remark[] {
  return [
    ...labelFaults(selector?.matchLabels, `${field}.matchLabels`),
    ...(selector?.matchExpressions ?? []).flatMap(({ key, operator, values = [] }, index) => {
      const at = `${field}.matchExpressions[${index}]`;
      const needsValues = operator === 'In' || operator === 'NotIn';
      const misfit = error(`${at}.values`, `must ${needsValues ? 'not ' : ''}be empty with the operator ${operator}`);
      return [
        ...keyFaults(key, `${at}.key`),
        ...(needsValues === values.length > 0 ? [] : [misfit]),
        ...values.flatMap((value, place) => valueFaults(value, `${at}.values[${place}]`)),
      ];
    }),
  ];
}
