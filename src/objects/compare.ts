import { createHash } from 'node:crypto';

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * One spelling for each meaning: keys sorted, and null, empty text, empty lists and empty maps left out.
 * A list under a key in `keepEmpty` stays, because there empty and absent differ.
 */
export function canonical(value: unknown, keepEmpty: readonly string[] = []): unknown {
  if (Array.isArray(value)) return value.length ? value.map((item) => canonical(item, keepEmpty) ?? null) : undefined;
  if (!isRecord(value)) return value === null || value === '' ? undefined : value;
  const entries = Object.keys(value)
    .sort()
    .map((key) => {
      const kept = keepEmpty.includes(key) && Array.isArray(value[key]) ? [] : undefined;
      return [key, canonical(value[key], keepEmpty) ?? kept];
    })
    .filter(([, item]) => item !== undefined);
  return entries.length ? Object.fromEntries(entries) : undefined;
}

export interface FieldChange {
  field: string;
  from?: unknown;
  to?: unknown;
  /** The field with list items by their names, where that differs. */
  named?: string;
}

/** The deepest paths at which two JSON values differ, with what each has there. */
export function valueChanges(to: unknown, from: unknown, field: string): FieldChange[] {
  if (to === from) return [];
  if (Array.isArray(to) && Array.isArray(from) && to.length === from.length)
    return to.flatMap((item, i) => {
      const [name, at] = [nameOf(item), `${field}[${i}]`];
      const changes = valueChanges(item, from[i], at);
      if (name === undefined || name !== nameOf(from[i])) return changes;
      return changes.map((one) => ({ ...one, named: `${field}[${name}]${(one.named ?? one.field).slice(at.length)}` }));
    });
  const [left, right] = [to ?? {}, from ?? {}];
  if (!isRecord(left) || !isRecord(right)) return [{ field, from, to }];
  const keys = [...new Set([...Object.keys(left), ...Object.keys(right)])];
  return keys.flatMap((key) => valueChanges(left[key], right[key], `${field}.${key}`));
}

export function nameOf(item: unknown): string | undefined {
  const name = isRecord(item) ? (item.name ?? item.path) : undefined;
  return typeof name === 'string' ? name : undefined;
}

/** Paths only: the values may be secret. */
export function differences(a: unknown, b: unknown, path: string): string[] {
  return valueChanges(a, b, path).map(({ field }) => field);
}

const NO_FIELDS = {};

/** Whether `differences` would find none. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => same(item, b[i]));
  const [left, right] = [a ?? NO_FIELDS, b ?? NO_FIELDS];
  if (!isRecord(left) || !isRecord(right)) return false;
  for (const key in left) if (!same(left[key], right[key])) return false;
  for (const key in right) if (!(key in left) && !same(undefined, right[key])) return false;
  return true;
}

const DIGEST = /^sha256:[0-9a-f]{64}$/;

/** Stands in for a text that may be secret. A digest is its own digest, so plain and redacted values read the same. */
export function digest(text: string): string {
  return text === '' || DIGEST.test(text) ? text : `sha256:${createHash('sha256').update(text).digest('hex')}`;
}

/** Remembers a pure function's result for as long as its argument lives. Observed objects are never changed. */
export function memoize<A extends object, R>(compute: (argument: A) => R): (argument: A) => R {
  const results = new WeakMap<A, R>();
  return (argument) => {
    const known = results.get(argument);
    if (known !== undefined) return known;
    const result = compute(argument);
    results.set(argument, result);
    return result;
  };
}

/** For what is read again and again as a new object. It forgets all once it has `most` results. */
export function memoizeByText<R>(most: number): (text: string, compute: () => R) => R {
  const results = new Map<string, R>();
  return (text, compute) => {
    const id = createHash('sha256').update(text).digest('base64');
    if (!results.has(id)) {
      if (results.size >= most) results.clear();
      results.set(id, compute());
    }
    return results.get(id) as R;
  };
}

export function byRank(a: number[], b: number[]): number {
  return a.map((value, index) => value - (b[index] ?? 0)).find((difference) => difference !== 0) ?? 0;
}
