import { z } from 'zod';
import { differences, isRecord } from '../../objects/compare.js';

/** What is wrong with a field, or worth knowing about it. It never quotes a value that may be secret. */
export interface Remark {
  severity: 'error' | 'warning';
  field?: string;
  message: string;
}

export const error = (field: string | undefined, message: string): Remark => ({ severity: 'error', field, message });
export const warning = (field: string, message: string): Remark => ({ severity: 'warning', field, message });

export function needsQuotes(value: unknown): string {
  const type = Array.isArray(value) ? 'list' : isRecord(value) ? 'map' : typeof value;
  return `is read as a ${type}, and must be a string. Put it in quotes`;
}

export function isWithin(field: string | undefined, parent: string | undefined): boolean {
  return field === parent || ['.', '['].some((next) => field?.startsWith(`${parent}${next}`));
}

/** The value at a dotted path of something that no schema has checked yet. */
export function valueAt(value: unknown, path: string): unknown {
  return path.split('.').reduce((at, key) => (isRecord(at) ? at[key] : undefined), value);
}

/** Sets a dotted path, unless a value on the way is of the wrong type, which is left for the schema to name. */
export function setAt(value: unknown, path: string, item: unknown): void {
  const [key = '', ...rest] = path.split('.');
  if (!isRecord(value)) return;
  if (rest.length === 0) value[key] = item;
  else {
    value[key] ??= {};
    setAt(value[key], rest.join('.'), item);
  }
}

/** Removes a dotted path, and returns what was there. */
export function takeAt(value: unknown, path: string): unknown {
  const [key = '', ...rest] = path.split('.');
  if (!isRecord(value)) return undefined;
  const item = value[key];
  if (rest.length > 0) return takeAt(item, rest.join('.'));
  delete value[key];
  return item;
}

/** The paths of the keys that neither a schema nor `others`, which goes by the parent's key, knows. */
export function unknownKeys(
  schema: z.core.$ZodType | undefined,
  value: unknown,
  path: string,
  others: ReadonlyMap<string, string[]> = new Map(),
): string[] {
  if (schema instanceof z.ZodOptional) return unknownKeys(schema.unwrap(), value, path, others);
  if (Array.isArray(value)) {
    const element = schema instanceof z.ZodArray ? schema.element : undefined;
    return value.flatMap((item, index) => unknownKeys(element, item, `${path}[${index}]`, others));
  }
  const shape = schema instanceof z.ZodObject ? schema.shape : {};
  const parent = path.slice(path.lastIndexOf('.') + 1).replace(/\[\d+\]$/, '');
  const known = [...Object.keys(shape), ...(others.get(parent) ?? [])];
  if (!isRecord(value) || known.length === 0) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    known.includes(key) ? unknownKeys(shape[key], item, `${path}.${key}`, others) : [`${path}.${key}`],
  );
}

/** The fields of a spec that its schema drops or refuses. Those in `passedThrough` are not checked. */
export function unknownFields(schema: z.ZodType, spec: object, passedThrough: string[]): string[] {
  const own = Object.fromEntries(Object.entries(spec).filter(([key]) => !passedThrough.includes(key)));
  const known = schema.safeParse(own);
  if (known.success) return differences(own, known.data, 'spec');
  return known.error.issues.map(({ path }) => ['spec', ...path].join('.'));
}
