import { Secrets } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isControlledBy, isDeleting } from '../../src/api/objects.js';
import { ClusterRestores, hasEnded } from '../../src/api/restore.js';
import { requestOf } from '../../src/control-plane/operations/defragmentation/request.js';
import { differences } from '../../src/objects/compare.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { DAY, MINUTE } from './clock.js';
import type { Stage } from './events/stage.js';
import { isSeedMachine } from './restore-invariants.js';
import { flawOf, wrongAddOn } from './truth.js';
import { ModelMachines, revisionOf } from './world/manifests.js';
import type { Listener } from './world/store.js';
import type { World } from './world/world.js';

/** The workflow sleeps with no timer that is due soon, or has ended. */
export function isAtRest({ world, quorate: { engine } }: Stage): boolean {
  if (!engine) return !world.plane && !world.restoring;
  return (engine.asleepUntil ?? 0) > world.clock.now + DAY && engine.decision?.next.action === 'none';
}

/** How the world falls short of the spec, by its true state. */
export function shortfall(world: World): string | undefined {
  const { plane, management, hosts, etcd, setup, machines } = world;
  const parts = [...management.list(world.flavour.configs), ...management.list(ModelMachines)].filter(
    ({ metadata }) => !world.offForGood.has(metadata.name),
  );
  if (parts.length !== 2 * machines.length) return 'a half-made Machine is left behind';
  // Quorate deletes no Machine that it has not adopted.
  if (!plane)
    return machines.some(({ metadata }) => metadata.ownerReferences)
      ? 'Machines have outlived their control plane'
      : undefined;
  if (isDeleting(plane)) return 'the control plane is still being deleted';
  const wanted = plane.spec.replicas;
  if (machines.length !== wanted) return `there are ${machines.length} Machines for ${wanted} replicas`;
  for (const machine of machines) {
    const { name } = machine.metadata;
    const host = hosts.get(name);
    if (isDeleting(machine) || !isControlledBy(machine, plane)) return `${name} is being deleted, or is not owned`;
    if (world.madeFrom.get(name) !== revisionOf(plane)) return `${name} is outdated`;
    if (!host?.servesApi || !host.node) return `${name} does not serve`;
  }
  if (!setup.externalEtcd && etcd.members.length !== wanted) return `etcd has ${etcd.members.length} members`;
  if (world.hasPassingWorkers) return 'a worker has not left yet';
  const flaw = leftOfRestore(world) ?? flawOf(world) ?? wrongAddOn(world);
  if (flaw) return flaw;
  const ready = machines.filter((machine) => isTrue(machine, 'Ready')).length;
  const { replicas, readyReplicas, upToDateReplicas, observedGeneration } = plane.status ?? {};
  if (
    replicas !== wanted ||
    readyReplicas !== ready ||
    upToDateReplicas !== wanted ||
    observedGeneration !== plane.metadata.generation
  )
    return 'the counters in status are wrong';
  const healthy = [
    'Settled',
    'Available',
    'ControlPlaneComponentsHealthy',
    ...(setup.externalEtcd ? [] : ['EtcdClusterHealthy']),
  ];
  const stale =
    healthy.find((type) => !isTrue(plane, type)) ?? ['Waiting', 'Blocked'].find((type) => isTrue(plane, type));
  if (stale) return `the condition ${stale} is ${conditionOf(plane, stale)?.status}`;
  if (world.servers && !world.answersAt(world.joinAddress)) return 'status has no address to join at';
  const request = requestOf(plane);
  if (request && !request.outcome) return 'a defragmentation has not ended';
  const skipped = etcd.members.find(({ id, defragmentations }) => request?.members.includes(id) && !defragmentations);
  if (skipped) return `${skipped.name} is said to be defragmented, but is not`;
  const left = [Annotation.intent, Annotation.task, Annotation.unreachableSince, Annotation.restore].find((name) =>
    hasAnnotation(plane, name),
  );
  return left && `${left} is left behind`;
}

function leftOfRestore({ management, machines, etcd, backups }: World): string | undefined {
  const open = management.list(ClusterRestores).find((one) => !hasEnded(one) || one.metadata.finalizers?.length);
  if (open) return `${open.metadata.name} has not ended: ${open.status?.message}`;
  if (machines.some(isSeedMachine)) return 'a seed is left';
  const hollow = etcd.restored && etcd.members.find((member) => !etcd.restored.holds(member));
  if (hollow) return `${hollow.name} lacks the restored data`;
  if ([...backups.bucket.objects.keys()].some((key) => key.endsWith('.enc'))) return 'a staged database is left';
  const secret = management.list(Secrets).find(({ metadata }) => metadata.name.startsWith('restore-'));
  return secret && `Secret ${secret.metadata.name} is left`;
}

/** A settled cluster causes no writes, even when its workflow is woken, and no activity when it is not. */
export async function checkQuiet({ world, quorate }: Stage): Promise<void> {
  const { activities } = quorate;
  let listening = true;
  const complain: Listener = ({ kind, metadata }, before, after) =>
    listening &&
    world.invariants.fail('12 (quiet)', `${kind} ${metadata.name} was written: ${differences(before, after, '')}`);
  world.management.onChange(complain);
  world.workload.onChange(complain);
  await world.clock.advance(60 * MINUTE);
  if (quorate.activities !== activities) world.invariants.fail('12 (quiet)', 'an idle workflow ran an activity');
  quorate.signal();
  await world.clock.advance(MINUTE);
  listening = false;
}
