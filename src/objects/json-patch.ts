// JSON Patch, as in RFC 6902. No error quotes a path or a value, since either may be secret.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isRecord } from './compare.js';

const Operation = z.object({
  op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']),
  path: z.string(),
  from: z.string().optional(),
  value: z.unknown().optional(),
});

export function withJsonPatch(document: unknown, patch: unknown): unknown {
  const operations = z.array(Operation).safeParse(patch ?? []).data;
  if (!operations) throw new Error('it is not a JSON patch');
  return operations.reduce((before, { op, path, from, value }) => {
    const keys = keysOf(path);
    if (op === 'test') {
      if (!isDeepStrictEqual(keys.reduce(child, before), value)) throw new Error('a test in the patch fails');
      return before;
    }
    if (op !== 'move' && op !== 'copy') return edited(before, keys, op, value);
    const source = keysOf(from);
    return edited(op === 'move' ? edited(before, source, 'remove') : before, keys, 'add', source.reduce(child, before));
  }, document);
}

function keysOf(pointer: string | undefined): string[] {
  const [root, ...keys] = pointer?.split('/') ?? [];
  if (root !== '') throw new Error('a path in the patch is malformed');
  return keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function child(parent: unknown, key: string): unknown {
  const isKey = Array.isArray(parent) ? /^\d+$/.test(key) : isRecord(parent);
  if (!isKey || !Object.hasOwn(parent as object, key)) throw new Error('a path in the patch does not exist');
  return (parent as Record<string, unknown>)[key];
}

function edited(parent: unknown, [key, ...rest]: string[], op: 'add' | 'remove' | 'replace', value?: unknown): unknown {
  if (key === undefined) return value;
  if (rest.length > 0) return edited(parent, [key], 'replace', edited(child(parent, key), rest, op, value));
  const isNew = op === 'add' && (Array.isArray(parent) ? ['-', `${parent.length}`].includes(key) : isRecord(parent));
  if (!isNew) child(parent, key);
  if (Array.isArray(parent))
    return parent.toSpliced(
      isNew ? parent.length : Number(key),
      Number(op !== 'add'),
      ...(op === 'remove' ? [] : [value]),
    );
  const others = Object.entries(parent as object).filter(([name]) => name !== key);
  return Object.fromEntries(op === 'remove' ? others : [...others, [key, value]]);
}

/** The JSON merge patch that turns one value into the other. */
export function mergePatchTo(wanted: unknown, present: unknown): unknown {
  if (!isRecord(wanted) || !isRecord(present)) return wanted ?? null;
  const keys = Object.keys({ ...present, ...wanted }).filter((key) => !isDeepStrictEqual(wanted[key], present[key]));
  return Object.fromEntries(keys.map((key) => [key, mergePatchTo(wanted[key], present[key])]));
}
