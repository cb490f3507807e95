import { Machines } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, hasAnnotation, isDeleting, isOwnedBy, refersTo } from '../../api/objects.js';
import { Intent, Remediation, recordOf } from '../../api/records.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { isFuture } from '../../objects/clock.js';
import { isChange, type Next } from '../../objects/step.js';
import { annotate, type Write } from '../../objects/write.js';
import { isOverridden } from '../../rollout-policy/override.js';
import { liveIntent } from '../machines/intent.js';
import { specFor } from '../model/allowed-spec.js';
import { caRequestOf, hasCaBundle } from '../model/ca.js';
import { hostsOfLostMachines } from '../model/cascade.js';
import { kubeconfigNeeds, secretsToCreate } from '../model/credentials.js';
import { addOnChange } from '../model/due-change.js';
import { servesApi } from '../model/health.js';
import { revokedAt } from '../model/join.js';
import { hasOldKubelet, lowestVersion } from '../model/kubelets.js';
import type { ControlPlaneState, Housekeeping, Replica, UpdateTrigger } from '../model/model.js';
import { isSeed } from '../model/restore.js';
import { requestedOf } from '../model/up-to-date.js';
import { moveLeaderFrom } from './leader.js';
import { nodeTasks } from './leftover-nodes.js';
import { propagationWrites } from './propagation.js';

export function finalizerTask({ plane, distro, replicas }: ControlPlaneState, next: Next): Housekeeping | undefined {
  const finalizers = plane.metadata.finalizers ?? [];
  const set = (name: Housekeeping['name'], summary: string, wanted: string[]): Housekeeping => ({
    name,
    summary,
    prerequisite: true,
    effects: [{ verb: 'patch', object: plane, patch: { metadata: { finalizers: wanted } } }],
  });
  const [ours] = distro.finalizers;
  if (!isDeleting(plane))
    return finalizers.includes(ours) ? undefined : set('addFinalizer', 'Add the finalizer', [...finalizers, ours]);
  const others = finalizers.filter((finalizer) => !distro.finalizers.includes(finalizer));
  if (others.length === finalizers.length || replicas.length > 0 || next.action !== 'none') return undefined;
  return set('removeFinalizer', 'Remove the finalizer', others);
}

export function credentialTasks(s: ControlPlaneState): Housekeeping[] {
  const secrets = secretsToCreate(s);
  const summary = `Create the CAs${secrets.some(({ make }) => make === 'keyPair') ? ' and the service account key' : ''}`;
  if (secrets.length > 0) return [{ name: 'createCertificates', summary, prerequisite: true }];
  if (!kubeconfigNeeds(s).issue) return [];
  const renewal = s.secret('kubeconfig') !== undefined;
  return [
    { name: 'issueKubeconfig', summary: `${renewal ? 'Renew' : 'Issue'} the kubeconfig`, prerequisite: !renewal },
  ];
}

export function metadataTasks(s: ControlPlaneState, next: Next): Housekeeping[] {
  const writes = propagationWrites(s);
  // Without our hook, a deleted Machine would lose its host before its member has left.
  const unhooked = s.active.some(
    ({ name, machine }) => name === next.machine && !hasAnnotation(machine, s.distro.hook),
  );
  const hosts = isDeleting(s.plane) ? [] : hostsOfLostMachines(s);
  const garbage = [...leftovers(s), ...hosts];
  const halfMade = garbage
    .filter(({ verb }) => verb === 'delete')
    .map(({ object }) => `${object.kind} ${object.metadata.name}`);
  const housekeeping: Housekeeping[] = [
    {
      name: 'syncMetadata',
      summary: `Bring labels, owners and timeouts up to date on ${listed([...new Set(writes.map(({ object }) => object.metadata.name))])}`,
      prerequisite: unhooked && next.action === 'deleteMachine' && !isDeleting(s.plane),
      effects: writes,
    },
    {
      name: 'clearLeftovers',
      summary: halfMade.length
        ? `Delete ${listed(halfMade)}, left by ${hosts.length > 0 ? 'a Machine that has gone' : 'a step that did not finish'}`
        : 'Clear the markers of finished steps',
      prerequisite: false,
      effects: garbage,
    },
  ];
  return housekeeping.filter((task) => task.effects?.length);
}

function leftovers(s: ControlPlaneState): Write[] {
  const { plane, management } = s;
  const intent = liveIntent(s);
  const machines = management.filter((object) => isA(Machines, object));
  // Only what Quorate made is stamped, and it stays the control plane's until a Machine takes it.
  const halfMade = management.filter(
    (object) =>
      !isA(Machines, object) &&
      hasAnnotation(object, Annotation.stamp) &&
      isOwnedBy(object, plane) &&
      !isDeleting(object) &&
      object.metadata.name !== intent?.machine &&
      !machines.some(
        ({ spec }) => refersTo(spec.infrastructureRef, object) || refersTo(spec.bootstrap.configRef, object),
      ),
  );
  const repair = recordOf(plane, Annotation.remediationInProgress, Remediation);
  // The times are from two clocks, so a Machine that carries the record counts too.
  const replaced =
    !repair ||
    isFuture(Date.parse(repair.timestamp), s.now) ||
    s.replicas.some(
      ({ createdAt, machine, name }) =>
        name !== repair.machine &&
        (createdAt > Date.parse(repair.timestamp) ||
          annotationOf(machine, Annotation.remediationFor) === annotationOf(plane, Annotation.remediationInProgress)),
    );
  const granted = !s.replicas.some(({ name }) => requestedOf(plane).includes(name));
  // The next step of a Machine that is leaving takes the intent over.
  const claimed = recordOf(plane, Annotation.intent, Intent)?.machine;
  const stale = [
    ...(intent || s.replicas.some(({ name, deleting }) => deleting && name === claimed) ? [] : [Annotation.intent]),
    ...(replaced ? [Annotation.remediationInProgress] : []),
    ...(granted ? [Annotation.replace] : []),
    ...(s.outdated.length === 0 ? [Annotation.inPlaceAnswer] : []),
    // It is for one change, and would let the same one through again after a revert.
    ...(s.outdated.length === 0 || annotationOf(plane, Annotation.allowRepair) !== s.stamp
      ? [Annotation.allowRepair]
      : []),
    ...(isOverridden(s) && hasChangeLeft(s) ? [] : [Annotation.override]),
  ].filter((annotation) => hasAnnotation(plane, annotation));
  const annotations = Object.fromEntries(stale.map((annotation) => [annotation, null]));
  return [
    ...(stale.length ? [annotate(plane, annotations)] : []),
    ...halfMade.map((object) => ({ verb: 'delete', object }) as const),
  ];
}

function hasChangeLeft(s: ControlPlaneState): boolean {
  return s.outdated.length + s.unsure.length > 0 || addOnChange(s) !== '' || caRequestOf(s.plane) !== undefined;
}

/** A deleted Machine that is still joining loses its token at once. */
function needsRevocation(s: ControlPlaneState, replica: Replica): boolean {
  const due = replica.deleting && !replica.node && s.joining.includes(replica) && revokedAt(s, replica) === undefined;
  return due && s.distro.joinToken !== undefined && hasAnnotation(replica.machine, s.distro.hook);
}

export function updateTriggerOf(s: ControlPlaneState, next: Next): UpdateTrigger | undefined {
  const [{ stamp, sibling }, caBundle] = [specFor(s, next), hasCaBundle(s)];
  if (next.action === 'createMachine' || next.action === 'updateMachine') {
    // Restored data has the configuration of its own time.
    const changing = !sibling && s.replicas.some((one) => isSeed(one) || s.upToDate.get(one)?.changed.length);
    return { moment: 'beforeJoin', stamp, changing, caBundle };
  }
  // Under a live intent a Machine may still appear, and needs the configuration that was written for it.
  if ((next.action !== 'none' && !next.idle) || liveIntent(s)) return undefined;
  // Names and addresses alone may be those of another cluster.
  if (s.active.every(({ node, unlinked }) => !node || unlinked)) return undefined;
  return {
    moment: 'settled',
    stamp,
    changing: false,
    caBundle,
    oldKubelet: lowestVersion(s.active.filter(hasOldKubelet)),
  };
}

export function workloadTasks(s: ControlPlaneState, next: Next): { housekeeping: Housekeeping[]; advice: string[] } {
  if (!s.workload.known || !s.initialized) return { housekeeping: [], advice: [] };
  const trigger = updateTriggerOf(s, next);
  const { tasks = [], advice = [] } = trigger
    ? specFor(s, next).desired.workloadUpdates(s.workload.value, trigger)
    : {};
  // Only a cluster that is well has asked its hold and its policy about a new image.
  const allowed = tasks.filter(({ name }) => name !== 'updateCoreDns' || next.action === 'none');

  const forMachines = (name: Housekeeping['name'], what: string, machines: Replica[]): Housekeeping[] =>
    machines.length
      ? [{ name, summary: `${what} ${listed(machines.map((m) => m.name))}`, prerequisite: false, machines }]
      : [];
  // Not in front of a change, which should not wait for a tunnel to a server that may be about to leave.
  const undated = s.active.filter(
    (replica) =>
      !isChange(next) &&
      s.distro.apiServerPort &&
      replica.config &&
      !hasAnnotation(replica.config, Annotation.certificatesExpiry) &&
      servesApi(s, replica),
  );
  const updated = s.active.find(({ name }) => next.action === 'updateMachine' && name === next.machine);
  const unrevoked = s.replicas.filter((replica) => needsRevocation(s, replica));
  const housekeeping = [
    ...allowed.map(({ name, summary }) => ({ name, summary, prerequisite: trigger?.moment === 'beforeJoin' })),
    ...forMachines('revokeToken', 'Revoke the join token of', unrevoked),
    ...forMachines('recordCertificateExpiry', 'Record the certificate expiry of', undated),
    ...(next.action === 'removeMember' ? moveLeaderFrom(s, next.memberId) : []),
    ...(updated?.member ? moveLeaderFrom(s, updated.member.id) : []),
    ...nodeTasks(s, next),
  ];
  return { housekeeping, advice };
}
