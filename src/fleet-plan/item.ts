import { causeOf } from '../api/cause.js';
import type { Hold } from '../api/temporal/standing.js';
import { type Finding, isError, sentenceOf } from '../control-plane/check/objects.js';
import type { Forecast } from '../control-plane/forecast/forecast.js';
import type { FieldChange } from '../objects/compare.js';

export interface Target {
  kind: string;
  namespace?: string;
  name: string;
}

export interface Change extends FieldChange {
  /** The field is the Cluster's, and not the item's own. */
  of?: 'Cluster';
}

export interface MachineCounts {
  replace: number;
  add: number;
  remove: number;
}

/** Both are absent without a policy, and under two. */
export interface Place {
  policy?: string;
  wave?: string;
}

/** What the manifests do to one object. A pool has the policy and the wave of its control plane. */
export interface Item extends Target, Place, Partial<Forecast> {
  cluster?: string;
  file?: string;
  /** `none` leaves the object as it is, though its template or its policy may change. Absent with an error. */
  action?: 'create' | 'change' | 'delete' | 'none';
  changes: Change[];
  /** Once nothing holds it up. */
  machines?: MachineCounts;
  /** A ClusterClass decides the rest, so more Machines may change. */
  incomplete?: boolean;
  /** Where the manifests move it from. */
  previous?: Place;
  holds?: Hold[];
  droppedByRollout?: string[];
  notes: string[];
  error?: string;
  /** The error is in the manifest. */
  invalid?: boolean;
}

export const NO_MACHINES: MachineCounts = { replace: 0, add: 0, remove: 0 };

export function keyOf({ kind, namespace, name }: Target): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Outdated Machines are the first to go in a scale-down. */
export function countsOf(present: number, outdated: number, desired: number): MachineCounts {
  const remove = Math.max(0, present - desired);
  return { replace: Math.max(0, outdated - remove), add: Math.max(0, desired - present), remove };
}

export class InvalidManifest extends Error {}

export function refuse(findings: Finding[]): void {
  const errors = findings.filter(isError);
  if (errors.length > 0) throw new InvalidManifest(errors.map(sentenceOf).join('\n'));
}

export function failed({ kind, namespace, name }: Target, cause: unknown): Item {
  const failure =
    cause instanceof InvalidManifest ? { error: cause.message, invalid: true } : { error: causeOf(cause) };
  return { kind, namespace, name, changes: [], notes: [], ...failure };
}
