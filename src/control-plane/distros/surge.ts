import { type Remark, warning } from '../model/fields.js';

type IntOrString = number | string | undefined;

const INTEGER = /^[+-]?\d+$/;

/** As upstream's controllers read it: a string that is no integer, a percentage included, is 0. */
export function surgeOf(maxSurge: IntOrString = 1): number {
  return typeof maxSurge === 'number' || INTEGER.test(maxSurge) ? Number(maxSurge) : 0;
}

export function surgeRemarks(maxSurge: IntOrString, field: string): Remark[] {
  if (typeof maxSurge !== 'string' || INTEGER.test(maxSurge)) return [];
  return [
    warning(field, 'is no integer, and so counts as 0: a Machine leaves before its replacement joins. Write 0 or 1'),
  ];
}
