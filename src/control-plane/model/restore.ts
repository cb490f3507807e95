// What the planner knows of a restore. A workflow of its own moves it from phase to phase, and changes no Machine.

import { Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, hasAnnotation, isDeleting, refersTo } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { type ClusterRestore, ClusterRestores, hasEnded, restoreClaimOf, SeedStage } from '../../api/restore.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { isReleased } from './assess.js';
import { isHostOff } from './infrastructure.js';
import { isHostUnread } from './join.js';
import type { ControlPlaneState, Observation, Replica } from './model.js';
import { hasQuorum, isAlive } from './quorum.js';

/** The one that the control plane is under. An annotation alone is no consent. */
export function restoreOf({ plane, management }: Observation): ClusterRestore | undefined {
  const claim = restoreClaimOf(plane);
  const restore = claim && management.find((object) => isA(ClusterRestores, object));
  const applies = restore?.metadata.uid === claim?.uid && restore?.spec.controlPlane.uid === plane.metadata.uid;
  return restore && applies && !hasEnded(restore) ? restore : undefined;
}

export function isSeed({ machine }: Replica): boolean {
  return hasAnnotation(machine, Annotation.seed);
}

export function seedStageOf({ machine }: Replica): string | undefined {
  return annotationOf(machine, Annotation.seedStage);
}

/** The Machine of the restore's present attempt. */
export function seedOf(o: Observation): Replica | undefined {
  const name = restoreOf(o)?.status?.seed?.secretName;
  return o.replicas.find(
    ({ machine, deleting }) => name && !deleting && annotationOf(machine, Annotation.seed) === name,
  );
}

/** Its provider cannot delete it, and a person has said that it stays off. It no longer counts as a Machine. */
export function isDeclaredOff(machine: KubeObject, hook: string): boolean {
  return isDeleting(machine) && !hasAnnotation(machine, hook) && hasAnnotation(machine, Annotation.hostIsOff);
}

/** Providers' objects for control plane hosts that no Machine refers to, as after a finalizer was removed by hand. */
export function hostsWithoutMachine({ management, plane }: Observation): KubeObject[] {
  const { apiGroup } = plane.spec.machineTemplate.spec.infrastructureRef;
  const references = management.flatMap((object) => (isA(Machines, object) ? object.spec.infrastructureRef : []));
  return management.filter(
    (object) =>
      object.apiVersion.startsWith(`${apiGroup}/`) &&
      !object.kind.endsWith('Template') &&
      object.metadata.labels?.[Label.controlPlane] !== undefined &&
      !hasAnnotation(object, Annotation.hostIsOff) &&
      !references.some((reference) => refersTo(reference, object)),
  );
}

/** `unknown`: the cluster cannot be asked, and may be well behind a partition. */
export function quorumOf(s: ControlPlaneState): 'held' | 'lost' | 'unknown' {
  if (s.workload.known) return s.etcd?.known && !hasQuorum(s.etcd.value) ? 'lost' : 'held';
  const hosts = s.replicas.filter((replica) => !isSeed(replica) || seedStageOf(replica));
  const isDown = (replica: Replica): boolean => isHostOff(s, replica) || (!replica.host && !isHostUnread(s, replica));
  const up = hosts.filter((replica) => !isDown(replica));
  // One that was joining or leaving may have no vote to lose.
  const down = hosts.filter((replica) => isDown(replica) && !replica.deleting && replica.machine.status?.nodeRef);
  // A new management cluster knows no host, which says nothing about them.
  return down.length > 0 && up.length <= down.length ? 'lost' : 'unknown';
}

/** Those that have joined, and have yet to be compared with a member that holds the restored data. */
export function unverified(s: ControlPlaneState): Replica[] {
  return restoreOf(s) ? s.active.filter((replica) => !s.joining.includes(replica) && !isProved(s, replica)) : [];
}

function isProved(o: Observation, { name }: Replica): boolean {
  return restoreOf(o)?.status?.verified?.includes(name) ?? false;
}

/** Without it there would be nothing to compare the others with, and perhaps no copy of the data. */
export function keepLastProved(s: ControlPlaneState, leaving: Replica): Next | undefined {
  const proved = s.replicas.filter(
    (replica) => isProved(s, replica) && replica.member && isAlive(replica.member) && !isReleased(s, replica),
  );
  if (proved.length !== 1 || proved[0] !== leaving) return undefined;
  const reason = `${leaving.name} leaves etcd once another member is shown to hold the restored data. ${seeRestore(s)}`;
  return awaitProof(s) ?? wait('Restore', reason);
}

/** A member that joins a seed too early is promoted, and looks healthy, without the restored data. */
export function awaitProof(s: ControlPlaneState): Next | undefined {
  // One that is being deleted would still be joined by its successor.
  const early = s.replicas.find((replica) => seedStageOf(replica) === SeedStage.started && !isReleased(s, replica));
  if (early)
    return blocked(
      'RestoreUnfinished',
      `${early.name} is the seed of a restore that did not finish, and a new member would not get its data. Run quorate restore again.`,
    );
  const waiting = unverified(s);
  const wrong = waiting.find(({ name }) => name === restoreOf(s)?.status?.mismatch);
  if (wrong)
    return blocked(
      'RestoreMismatch',
      `The etcd member of ${wrong.name} does not hold the restored data. Run: ${kubectlDelete(wrong.machine)}`,
    );
  return waiting[0] && wait('Restore', `Waiting for the data of ${waiting[0].name} to be compared. ${seeRestore(s)}`);
}

export function seeRestore({ plane }: Observation): string {
  return `See ClusterRestore ${restoreClaimOf(plane)?.name}.`;
}
