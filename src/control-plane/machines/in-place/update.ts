// When a Machine may be updated in place, and what is left to do once that has begun.

import { Annotation } from '../../../api/names.js';
import { annotationOf, hasAnnotation } from '../../../api/objects.js';
import type { InPlaceUpdate } from '../../../api/records.js';
import { listed } from '../../../api/text.js';
import { isFalse } from '../../../objects/conditions.js';
import { blocked, kubectlDelete, type Next, wait } from '../../../objects/step.js';
import { annotate, type Write } from '../../../objects/write.js';
import { alarm } from '../../model/alarms.js';
import { presentSpec, specOf } from '../../model/allowed-spec.js';
import { isOfEarlierPhase } from '../../model/ca.js';
import { awaitUpdate, isUpdating } from '../../model/in-place.js';
import { kubeletVersion } from '../../model/kubelets.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import { tally } from '../../model/quorum.js';
import { specDifferences, templateOf } from '../../model/up-to-date.js';
import { awaitRemainingHealth } from '../preflight.js';
import { costOfLosing } from '../remove.js';
import { cannotMake } from '../replacement.js';
import { inPlaceUpdaters } from './answer.js';

/** The one place that begins an update. If it fails, only a replacement helps, so one has to be possible. */
export function updateMachine(s: ControlPlaneState, replica: Replica): Next {
  const reason = `Update ${replica.name} in place: it is outdated in ${listed(s.upToDate.get(replica)?.changed ?? [])}.`;
  return (
    // Its own health too: nothing would show afterwards whether the update has worked.
    awaitRemainingHealth(s) ??
    cannotMake(s, presentSpec(s)) ??
    cannotSpare(s, replica) ?? { action: 'updateMachine', machine: replica.name, reason }
  );
}

/** Its member stays a voter while it is down, so this asks more than a removal does. */
function cannotSpare(s: ControlPlaneState, replica: Replica): Next | undefined {
  const { name, member, machine } = replica;
  const votes = s.etcd?.known && member ? tally(s.etcd.value, { without: member, deadJoiners: 1 }) : undefined;
  const cost =
    votes && !votes.quorate
      ? `etcd would lose quorum, with ${votes.alive} of ${votes.voters} voters alive`
      : costOfLosing(s, replica);
  if (!cost) return undefined;
  const reason = `${name} should be updated in place, but while it is down ${cost}. Repair another Machine first, or run: ${kubectlDelete(machine)}`;
  return blocked('RemovalUnsafe', reason, { poll: true });
}

/** It waits for no hold and no policy, and nothing else rolls until it has ended. */
export function continueUpdate(s: ControlPlaneState): Next | undefined {
  const replica = s.active.find(isUpdating) ?? s.active.find(({ update }) => update);
  if (!replica) return undefined;
  const { name, machine, update } = replica;
  if (isUpdating(replica) || (s.standalone && update?.stage !== 'ending')) return awaitUpdate(s, replica);
  const replace = `To replace the Machine, run: ${kubectlDelete(machine)}`;
  if (update?.stage === 'starting') return finishStart(s, replica, replace);
  if (update?.stage === 'stranded')
    return blocked(
      'InPlaceUpdate',
      `Another controller has begun to update ${name} in place, and it is not known to which spec. Let that controller finish. ${replace}`,
    );
  const reason = hasWrongKubelet(s, replica)
    ? `The in-place update of ${name} is over, but its kubelet reports ${kubeletVersion(replica)} and not ${update?.record?.version}. Upgrade the kubelet, or revert spec.version. ${replace}`
    : `The in-place update of ${name} is over, which is about to be recorded.`;
  return wait('InPlaceUpdate', reason);
}

/** The host goes down only after this step, so the cluster has to be able to spare it now. */
function finishStart(s: ControlPlaneState, replica: Replica, replace: string): Next {
  const { name, host } = replica;
  const { template, templateRef, stamp } = specOf(s, replica);
  if (!host || (!template && templateOf(host)?.name !== templateRef.name))
    return blocked(
      'InPlaceUpdate',
      `The in-place update of ${name} was interrupted, and ${host ? `${templateRef.kind} ${templateRef.name}` : 'its host'} cannot be read. Bring that back. ${replace}`,
      { poll: true },
    );
  // A repair that could go ahead would have come first.
  if (isOfEarlierPhase(s.plane, replica.machine) || isFalse(replica.machine, 'HealthCheckSucceeded'))
    return blocked('InPlaceUpdate', `${name} has to be replaced, and its in-place update is half started. ${replace}`);
  const reason = `Update ${name} in place: its start was interrupted.`;
  const step: Next = { action: 'updateMachine', machine: name, like: stamp === s.stamp ? undefined : name, reason };
  return alarm(s) ?? awaitRemainingHealth(s, replica) ?? cannotSpare(s, replica) ?? step;
}

function hasWrongKubelet({ desired }: ControlPlaneState, replica: Replica): boolean {
  const { fromVersion, version } = replica.update?.record ?? {};
  // A vendor's build may have a suffix.
  const release = (text = ''): string | undefined => text.match(/\d+\.\d+\.\d+/)?.[0];
  const isWanted = release(fromVersion) !== release(version) && version === desired.version;
  return isWanted && release(kubeletVersion(replica)) !== release(version);
}

export function updateTasks(s: ControlPlaneState): Housekeeping[] {
  const [task] = s.active.flatMap((replica) => {
    const [summary, effects] = ending(s, replica) ?? upstreams(s, replica) ?? [];
    return summary ? [{ name: 'recordUpdate', summary, prerequisite: false, effects } as const] : [];
  });
  return task ? [task] : [];
}

type Task = [summary: string, effects: Write[]] | undefined;

/** An upgrade renews the certificates, so their expiry is read again. */
function ending(s: ControlPlaneState, replica: Replica): Task {
  const { name, machine, config, update } = replica;
  if (update?.stage !== 'ending' || !s.workload.known || hasWrongKubelet(s, replica)) return undefined;
  const done = { [Annotation.inPlaceUpdate]: null };
  const ofConfig = config ? [annotate(config, { ...done, [Annotation.certificatesExpiry]: null })] : [];
  return [`End the in-place update of ${name}`, [...ofConfig, annotate(machine, done)]];
}

/** Upstream's controller knows no stamps. After its update, an earlier one would hide a revert to that spec. */
function upstreams(s: ControlPlaneState, replica: Replica): Task {
  const { name, machine, config, host, update } = replica;
  if (!config || !host || !s.distro.updatedSpec) return undefined;
  const stamped = [config, host].filter((object) => hasAnnotation(object, Annotation.stamp));
  if (isUpdating(replica) && !update?.record) {
    const { version = '' } = machine.spec;
    const record = JSON.stringify({ fromVersion: version, version } satisfies InPlaceUpdate);
    const unstamped = { [Annotation.stamp]: null };
    const effects = stamped.map((object) => annotate(object, unstamped));
    return [
      `Follow the in-place update of ${name}`,
      [...effects, annotate(machine, { ...unstamped, [Annotation.inPlaceUpdate]: record })],
    ];
  }
  const stale = [machine, ...stamped].filter(
    (object) => (annotationOf(object, Annotation.stamp) ?? s.stamp) !== s.stamp,
  );
  if (update || stale.length === 0 || inPlaceUpdaters(s).length === 0 || specDifferences(s, replica).length > 0)
    return undefined;
  return [
    `Stamp ${name} with the spec that it has`,
    stale.map((object) => annotate(object, { [Annotation.stamp]: s.stamp })),
  ];
}
