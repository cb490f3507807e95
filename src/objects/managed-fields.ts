// Upstream takes a label or a timeout off an object by leaving it out of a server-side apply. That works only on
// fields that were applied, and Quorate's writes count as updates, so a release records them as applied.
import { Machines } from '../api/machine.js';
import type { KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { Propagated, recordOf } from '../api/records.js';

export type Fields = { [name: string]: Fields | undefined };

interface Entry {
  manager: string;
  operation: 'Apply' | 'Update';
  subresource?: string;
  time?: string;
  fieldsV1?: Fields;
}

const INHERITED_SPEC = ['f:deletion', 'f:readinessGates', 'f:taints'];

function entriesOf({ metadata }: KubeObject): Entry[] {
  return (metadata as { managedFields?: Entry[] }).managedFields ?? [];
}

/**
 * By the API server's record, the annotation has had its value since this time at the latest. Whoever set it may have
 * written something else later. Undefined where it has been there since the object was made, or there is no record.
 */
export function annotatedBy(object: KubeObject, annotation: string): number | undefined {
  const times = entriesOf(object)
    .filter(({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${annotation}`])
    .map(({ time }) => Date.parse(time ?? ''));
  const earliest = Math.min(...times.filter(Number.isFinite));
  const atCreation = earliest <= Date.parse(object.metadata.creationTimestamp ?? '');
  // It keeps whole seconds.
  return earliest === Infinity || atCreation ? undefined : earliest + 1_000;
}

/** The fields of the spec that this manager has written, and those that others have. */
export function specOwnership(object: KubeObject, fieldManager: string): { ours?: Fields; theirs?: Fields } {
  const fieldsOf = (ours: boolean): Fields | undefined =>
    entriesOf(object)
      .filter(({ manager }) => (manager === fieldManager) === ours)
      .reduce((all: Fields, { fieldsV1 }) => union(all, fieldsV1), {})['f:spec'];
  return { ours: fieldsOf(true), theirs: fieldsOf(false) };
}

/** The object's new `managedFields`, or undefined when it holds nothing that Quorate copied from the machine template. */
export function transferredFields(object: KubeObject, fieldManager: string): Entry[] | undefined {
  const entries = entriesOf(object);
  const entryOf = (manager: string, operation: Entry['operation']): Entry | undefined =>
    entries.find((entry) => entry.manager === manager && entry.operation === operation && !entry.subresource);
  const ours = entryOf(fieldManager, 'Update');
  const propagated = recordOf(object, Annotation.propagated, Propagated);
  const isMachine = object.kind === Machines.kind;
  if (!ours || !(isMachine || propagated)) return undefined;

  const named = (keys: string[] = []): Fields => Object.fromEntries(keys.map((key) => [`f:${key}`, {}]));
  const spec = Object.entries(ours.fieldsV1?.['f:spec'] ?? {}).filter(([name]) => INHERITED_SPEC.includes(name));
  const inherited: Fields = {
    ...(propagated && {
      'f:metadata': {
        ...(propagated.labels.length > 0 && { 'f:labels': named(propagated.labels) }),
        // The record goes with upstream's first apply, which is when it stops being true.
        'f:annotations': named([...propagated.annotations, Annotation.propagated]),
      },
    }),
    ...(isMachine && spec.length > 0 && { 'f:spec': Object.fromEntries(spec) }),
  };
  if (Object.keys(inherited).length === 0) return undefined;

  const manager = isMachine ? fieldManager : `${fieldManager}-metadata`;
  const theirs = entryOf(manager, 'Apply');
  const fieldsV1 = union(theirs?.fieldsV1, inherited);
  return [
    ...entries.filter((entry) => entry !== ours && entry !== theirs),
    { ...ours, manager, operation: 'Apply', fieldsV1 },
  ];
}

function union(a: Fields = {}, b: Fields = {}): Fields {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((name) => [name, union(a[name], b[name])]));
}
