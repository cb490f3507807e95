// What a policy's spec means for one control plane.

import { IANAZone } from 'luxon';
import type { Cluster } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { durationMs } from '../api/duration.js';
import type { KubeObject } from '../api/meta.js';
import { clusterNameOf, selects } from '../api/objects.js';
import type { Progress } from '../api/records.js';
import type { RolloutPolicy, Wave } from '../api/rollout-policy.js';
import { conditionOf } from '../objects/conditions.js';

/** What a policy selects by. */
export interface Subject<T extends KubeObject = KubeObject> {
  plane: T;
  cluster?: Cluster;
}

type Selectors = Pick<Wave, 'selector' | 'clusterSelector'>;

/** Finds the Cluster of any control plane, after one pass over them. */
export function subjectsIn(clusters: Cluster[]): <T extends KubeObject>(plane: T) => Subject<T> {
  const byName = new Map(clusters.map((cluster) => [keyOf(cluster), cluster]));
  return (plane) => ({ plane, cluster: byName.get(`${plane.metadata.namespace}/${clusterNameOf(plane)}`) });
}

export function matches({ selector, clusterSelector }: Selectors, { plane, cluster }: Subject): boolean {
  return (
    selects(selector ?? {}, plane) && (!clusterSelector || (cluster !== undefined && selects(clusterSelector, cluster)))
  );
}

function hasSelector({ selector, clusterSelector }: Selectors): boolean {
  return Boolean(selector ?? clusterSelector);
}

export function usesClusterLabels({ spec }: RolloutPolicy): boolean {
  return [spec, ...(spec.waves ?? [])].some(({ clusterSelector }) => clusterSelector);
}

export function policiesOf(policies: RolloutPolicy[], subject: Subject): RolloutPolicy[] {
  return policies.filter(({ spec }) => matches(spec, subject));
}

export function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** Those that no wave selects go last. */
export function wavesOf({ spec: { waves = [] } }: RolloutPolicy): Wave[] {
  if (waves.length === 0) return [{ name: 'all' }];
  return waves.every(hasSelector) ? [...waves, { name: 'others' }] : waves;
}

export function waveOf(policy: RolloutPolicy, subject: Subject): Wave & { index: number } {
  const waves = wavesOf(policy);
  const index = waves.findIndex((wave) => matches(wave, subject));
  return { name: '', ...waves[index], index };
}

/** The wave whose selector it matches. Undefined where it is only in the last one for want of any. */
export function selectingWave({ spec }: RolloutPolicy, subject: Subject): Wave | undefined {
  return spec.waves?.find((wave) => hasSelector(wave) && matches(wave, subject));
}

/** The wave that its rollout waited in, if it has since dropped into `others`, which asks for no approval. */
export function lostWave(policy: RolloutPolicy, subject: Subject, progress: Progress | undefined): string | undefined {
  const declared = policy.spec.waves?.length;
  return declared && waveOf(policy, subject).index === declared ? progress?.wave : undefined;
}

export function msOf(duration = '0'): number {
  return durationMs(duration) ?? 0;
}

/** How long it has to stay healthy, once its last Machine is in, for later waves to go on. */
export function proofMs(policy: RolloutPolicy, subject: Subject, progress?: Progress): number {
  return Math.max(msOf(policy.spec.soak), progress?.renewal ? 0 : msOf(waveOf(policy, subject).soak));
}

/** When its change must have reached all others that it is meant for. */
export function landsAt({ spec }: RolloutPolicy, { since }: Progress): number {
  return Date.parse(since) + msOf(spec.landingTime ?? '15m');
}

/** When its rollout counts as failed. Infinity while it waits for something that is not its own fault. */
export function deadlineOf(policy: RolloutPolicy, subject: Subject<ControlPlane>, progress: Progress): number {
  const { soak, progressDeadline = '1h' } = policy.spec;
  const allowedMs =
    msOf(progressDeadline) + (progress.phase === 'proving' ? proofMs(policy, subject, progress) : msOf(soak));
  const deadline = progress.movingSince ? Date.parse(progress.movingSince) + allowedMs : Infinity;
  // A paused control plane cannot keep its record.
  const waiting = conditionOf(subject.plane, 'Waiting');
  return waiting?.reason === 'Paused' && Date.parse(waiting.lastTransitionTime ?? '') < deadline ? Infinity : deadline;
}

/** What is wrong with it, beyond what its CRD can see. */
export function faultOf(policy: RolloutPolicy): string | undefined {
  const zone = policy.spec.windows?.find(({ timeZone }) => !IANAZone.create(timeZone).isValid)?.timeZone;
  if (zone !== undefined) return `${JSON.stringify(zone)} is no time zone; use a name such as Europe/Berlin`;
  const waves = wavesOf(policy);
  const twice = waves.find(({ name }, index) => waves.findIndex((wave) => wave.name === name) < index);
  if (twice) return `two waves have the name ${twice.name}`;
  const greedy = waves.slice(0, -1).find((wave) => !hasSelector(wave));
  return greedy && `wave ${greedy.name} has no selector, so nothing is left for the waves after it`;
}
