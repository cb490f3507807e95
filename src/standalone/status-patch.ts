import type { Resource } from '../api/resource.js';
import { canonical, isRecord, same } from '../objects/compare.js';
import type { Conditioned, Effect } from './plan.js';

/** The write that sets these fields of a status, or none when they are set already. */
export function statusPatch(resource: Resource, object: Conditioned, fields: object): Effect | undefined {
  const status = fieldChanges(object.status ?? {}, fields, canonical);
  return status && { verb: 'patch', resource, object, patch: { status }, subresource: 'status' };
}

/** The merge patch that sets each of these fields whole. */
export function fieldChanges(
  present: Record<string, unknown>,
  fields: object,
  meaning = (value: unknown): unknown => value,
): object | undefined {
  const changes = Object.entries(fields)
    .filter(([key, value]) => !same(meaning(present[key]), meaning(value)))
    .map(([key, value]) => [key, replacing(present[key], value)]);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** A merge patch keeps the keys that it does not mention. */
function replacing(present: unknown, wanted: unknown): unknown {
  if (!isRecord(present) || !isRecord(wanted)) return wanted ?? null;
  return Object.fromEntries(
    Object.keys({ ...present, ...wanted }).map((key) => [key, replacing(present[key], wanted[key])]),
  );
}
