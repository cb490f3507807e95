// Reads a v1beta1 manifest as the API server would serve it in v1beta2.
import { durationMs } from '../../api/duration.js';
import { groupOf } from '../../api/resource.js';
import { error, isWithin, type Remark, setAt, takeAt, valueAt, warning } from '../model/fields.js';
import type { Conversion } from '../model/model.js';

export const REFERENCE = 'spec.machineTemplate.infrastructureRef';

/** How a value is spelt in v1beta1. `convert` gives nothing for any other spelling. */
export interface Form {
  expected: string;
  /** Where it can say more than what is expected. */
  faults?(value: unknown, field: string): Remark[];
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
    return ms === undefined ? undefined : Math.min(Math.trunc(ms / 1000), 2 ** 31 - 1);
  },
};
export const GROUP: Form = {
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

export function tooEarly(path: string, ...older: string[]): Remark {
  const edit = older.length > 0 ? `Use ${older.join(' or ')}, or move` : 'Move';
  return error(path, `is a field of v1beta2, and this object is v1beta1. ${edit} the whole object to v1beta2`);
}

/** Reshapes the control plane in place. */
export function convert(plane: object, { moves, later, dropped, redundant }: Changes): Conversion {
  const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('.'));
  const renamed = moves.flatMap(([from, to]) => (from !== to && parentOf(from) === parentOf(to) ? [to] : []));
  const remarks = [
    ...[...later, ...renamed].flatMap((path) => {
      const sources = moves.filter(([, to]) => isWithin(to, path) && valueAt(plane, to) !== undefined);
      const older = sources.filter(([from]) => !from.endsWith('.apiVersion')).map(([from]) => from);
      return takeAt(plane, path) === undefined ? [] : [tooEarly(path, ...older)];
    }),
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
  const successor = (field: string): string | undefined => {
    const why = dropped.find(([path]) => path === field)?.[1];
    if (why) return `is a field of v1beta1 that v1beta2 drops: ${why}. Remove it`;
    // The machine template may have got its `spec` and nothing else.
    const older = field.replace(/^spec\.machineTemplate\.spec\./, 'spec.machineTemplate.');
    const [, to, form] = moves.find(([from, to]) => from === older && from !== to && to !== field) ?? [];
    if (form === GROUP) return 'is a field of v1beta1. In v1beta2 write apiGroup, without the version';

    return to && `is a field of v1beta1. In v1beta2 it is ${to}${form === DURATION ? ', a number' : ''}`;
  };
  return { remarks, asWritten, successor };
}

export function move(object: unknown, [from, to, form]: Move, within = ''): Remark[] {
  const value = takeAt(object, from);
  if (value === undefined) return [];
  const converted = form ? form.convert(value) : value;
  if (converted === undefined) {
    const faults = form?.faults?.(value, `${within}${from}`) ?? [];
    return faults.length > 0 ? faults : [error(`${within}${from}`, `expected ${form?.expected}`)];
  }
  setAt(object, to, converted);
  return [];
}
