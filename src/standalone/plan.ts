import type { Cluster } from '../api/cluster.js';
import type { Pod } from '../api/core.js';
import type { Condition, KubeObject } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import { hasAnnotation } from '../api/objects.js';
import type { Resource } from '../api/resource.js';
import type { RoleName, StepName } from '../api/temporal/standalone.js';
import { type DesiredCondition, newCondition } from '../objects/conditions.js';
import type { GracePeriods } from '../objects/last-known.js';
import type { Write } from '../objects/write.js';

// What every standalone role decides: the status to show, the one step that is due, and when to requeue.

export interface Timing {
  now: number;
  grace: GracePeriods;
}

export type Conditioned = KubeObject & { status?: { conditions?: Condition[] } };

export type Effect =
  (Write & { resource: Resource }) | { verb: 'evict'; object: Pod; gracePeriodSeconds?: number; inWorkload?: boolean };

export interface RoleStep<Role extends RoleName> {
  name: StepName<Role>;
  summary: string;
  effects: Effect[];
}

export interface RolePlan<Role extends RoleName> {
  /** Fields of the status that the role owns. An undefined one is removed, and one that is left out stays. */
  status?: object;
  desiredConditions: DesiredCondition[];
  /** Writes to the status of the objects that it owns. They need no step, so a failing one holds up none of them. */
  reports?: Effect[];
  step?: RoleStep<Role>;
  state: string;
  /** Moments at which the answer may change with no event. Those that have passed are ignored. */
  deadlines?: number[];
}

export function step<Role extends RoleName>(
  name: StepName<Role>,
  summary: string,
  ...candidates: (Effect | undefined)[]
): RoleStep<Role> | undefined {
  const effects = candidates.filter((effect) => effect !== undefined);
  return effects.length > 0 ? { name, summary, effects } : undefined;
}

/** When to ask again about something that sends no event: soon at first, and seldom once it has lasted. */
export function pollAt(since: number, now: number): number {
  return now + Math.min(Math.max((now - since) / 4, 1_000), 30_000);
}

/** A missing time is long ago. */
export function timeOf(time: string | undefined): number {
  return Date.parse(time ?? '') || 0;
}

export function pauseOf(object: KubeObject, cluster: Cluster | undefined): DesiredCondition {
  const paused = (message: string): DesiredCondition => newCondition('Paused', true, 'Paused', message);
  if (cluster?.spec.paused)
    return paused(`Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false to go on.`);
  if (hasAnnotation(object, Annotation.paused)) return paused(`Remove the annotation ${Annotation.paused} to go on.`);
  return newCondition('Paused', false, 'NotPaused');
}

export function isInitialized(cluster: Cluster | undefined): boolean {
  return cluster?.status?.initialization?.controlPlaneInitialized === true;
}

export function hasInfrastructure(cluster: Cluster | undefined): boolean {
  return cluster?.status?.initialization?.infrastructureProvisioned === true;
}

/** A condition that is there only while a role's step keeps failing. */
export const STEP_FAILED = 'StepFailed';
