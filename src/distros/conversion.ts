// Reads a v1beta1 manifest as the API server would serve it in v1beta2.
import { durationMs } from '../api/duration.js';
import { groupOf } from '../api/resource.js';
import type { Conversion } from './distro.js';
import { error, isWithin, type Remark, setAt, takeAt, valueAt, warning } from './fields.js';

const REFERENCE = 'spec.machineTemplate.infrastructureRef';

/** How a value is spelt in v1beta1. `convert` gives nothing for any other spelling. */
export interface Form {
  expected: string;
  convert(value: unknown): unknown;
}
export type Move = [from: string, to: string, form?: Form];

interface Changes {
  /** In order: a field moves before its parent does. */
  moves: Move[];
  /** Where v1beta2 put what moved. A v1beta1 object has none of them. */
  later: string[];
  dropped: [path: string, why: string][];
  /** What v1beta2 knows without being told. */
  redundant: string[];
}

export const DURATION: Form = {
  expected: 'a duration such as 10m or 1h30m',
  convert(value) {
    const ms = typeof value === 'string' ? durationMs(value) : undefined;
    return ms === undefined ? undefined : Math.trunc(ms / 1000);
  },
};
const GROUP: Form = {
  expected: 'a group and a version',
  convert: (apiVersion) => (typeof apiVersion === 'string' && groupOf({ apiVersion })) || undefined,
};

export const MACHINE_TEMPLATE_MOVES: Move[] = [
  [`${REFERENCE}.apiVersion`, `${REFERENCE}.apiGroup`, GROUP],
  ...['infrastructureRef', 'readinessGates', 'taints'].map(
    (name): Move => [`spec.machineTemplate.${name}`, `spec.machineTemplate.spec.${name}`],
  ),
  ...['nodeDrainTimeout', 'nodeVolumeDetachTimeout', 'nodeDeletionTimeout'].map(
    (name): Move => [`spec.machineTemplate.${name}`, `spec.machineTemplate.spec.deletion.${name}Seconds`, DURATION],
  ),
];

export const REFERENCE_DETAILS = ['uid', 'resourceVersion', 'fieldPath'].map((name) => `${REFERENCE}.${name}`);

export function tooEarly(path: string): Remark {
  return error(path, 'is a field of v1beta2, and this object is v1beta1');
}

/** Reshapes the control plane in place. */
export function convert(plane: object, { moves, later, dropped, redundant }: Changes): Conversion {
  const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('.'));
  const renamed = moves.flatMap(([from, to]) => (from !== to && parentOf(from) === parentOf(to) ? [to] : []));
  const remarks = [
    ...[...later, ...renamed].filter((path) => takeAt(plane, path) !== undefined).map(tooEarly),
    ...dropped
      .filter(([path]) => takeAt(plane, path) !== undefined)
      .map(([path, why]) => warning(path, `has no effect, since v1beta2 drops it: ${why}`)),
  ];
  for (const path of redundant) takeAt(plane, path);
  const [theirs, ours] = [takeAt(plane, `${REFERENCE}.namespace`), valueAt(plane, 'metadata.namespace')];
  if (theirs && ours && theirs !== ours)
    remarks.push(error(`${REFERENCE}.namespace`, "must be the control plane's own namespace"));
  remarks.push(...moves.flatMap((entry) => move(plane, entry)));

  const asWritten = (field: string): string =>
    field === 'spec.machineTemplate.spec'
      ? REFERENCE
      : moves.reduceRight((path, [from, to]) => (isWithin(path, to) ? from + path.slice(to.length) : path), field);
  return { remarks, asWritten };
}

export function move(object: unknown, [from, to, form]: Move, within = ''): Remark[] {
  const value = takeAt(object, from);
  if (value === undefined) return [];
  const converted = form ? form.convert(value) : value;
  if (converted === undefined) return [error(`${within}${from}`, `expected ${form?.expected}`)];
  setAt(object, to, converted);
  return [];
}
