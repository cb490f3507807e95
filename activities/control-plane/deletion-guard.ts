import { causeOf } from '../../src/api/cause.js';
import { controlPlaneGuard, isCollecting, isGuard } from '../../src/api/deletion-guard.js';
import type { EntityRef } from '../../src/api/messages.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { asOwner, isDeleting, isOwnedBy, refOf } from '../../src/api/objects.js';
import type { Write } from '../../src/distros/distro.js';
import { ignoring } from '../../src/kube/kube.js';
import { assertOwnersStay, deleteGuard } from '../../src/kube/owners.js';
import type { Settings } from '../../src/observe/observation.js';
import { ofEachKind } from '../../src/observe/planes.js';
import { hasOrphanedAll, hostsOfLostMachines, isForegroundOnRecord, unguarded } from '../../src/plan/cascade.js';
import { isInScope, paused } from '../../src/plan/pause.js';
import { withOwner } from '../../src/plan/propagation.js';
import { failureType, Refusal } from '../failure.js';
import type { Ports } from '../ports.js';
import { assertFresh, type Pass } from './pass.js';
import { applyWrites } from './writes.js';

/** Part of every look and no step of its own, so that a new Secret or host is guarded whatever else is due or failing. */
export async function tendGuard(pass: Pass): Promise<void> {
  const { ports, plane } = pass;
  const s = pass.plan.situation;
  if (paused(s)) return;
  if (isCollecting(plane, 'foreground') && !isForegroundOnRecord(s)) {
    const patch = { metadata: { annotations: { [Annotation.deletedInForeground]: plane.metadata.uid } } };
    await ports.management.patch(s.distro.controlPlanes, refOf(plane), patch, { fieldManager: s.distro.fieldManager });
  }
  if (isDeleting(plane)) return;
  const warn = (error: unknown): void => {
    if (failureType(error) !== 'Permanent') throw error;
    const message = `A foreground deletion would not keep to its order: ${causeOf(error)}`;
    ports.announce?.(plane, { type: 'Warning', reason: 'DeletionGuardFailed', message });
  };
  for (const write of [...((await guarding(pass, warn).catch(warn)) ?? []), ...hostsOfLostMachines(s)]) {
    assertFresh(pass);
    // An object that has changed or gone brings another look.
    await applyWrites(ports.management, s.distro, [write])
      .catch(ignoring('Conflict'))
      .catch(ignoring('NotFound'))
      .catch(warn);
  }
}

async function guarding(pass: Pass, warn: (error: unknown) => void): Promise<Write[]> {
  const { management } = pass.ports;
  const objects = unguarded(pass.plan.situation);
  if (objects.length === 0) return [];
  const { resource, object: wanted } = controlPlaneGuard(pass.plane.metadata);
  const found = await management.get(resource, wanted.metadata);
  assertFresh(pass);
  const guard = found ?? (await management.create(resource, wanted));
  if (!isGuard(guard)) throw new Refusal(`Secret ${guard.metadata.name} is not Quorate's`);
  if (isDeleting(guard)) return [];
  await guardInfrastructure(pass, guard).catch(warn);
  return objects.map((object) => ({
    verb: 'patch',
    object,
    patch: { metadata: { ownerReferences: withOwner(object, asOwner(guard)) } },
  }));
}

/**
 * Providers cannot delete a host whose infrastructure cluster has gone. No look reads that object, so it is guarded
 * first, whenever anything else has to be.
 */
async function guardInfrastructure({ ports: { management }, plan }: Pass, guard: KubeObject): Promise<void> {
  const { cluster, distro } = plan.situation;
  const reference = cluster?.spec.infrastructureRef;
  const resource = reference && (await management.resolve(reference));
  if (!cluster || isDeleting(cluster) || !reference || !resource) return;
  const { namespace } = cluster.metadata;
  const object = await management.get(resource, { namespace, name: reference.name });
  if (!object || isDeleting(object) || isOwnedBy(object, guard) || !isOwnedBy(object, cluster)) return;
  await assertOwnersStay(management, namespace, [asOwner(cluster)]);
  const metadata = { ownerReferences: withOwner(object, asOwner(guard)) };
  await management.patch(resource, object.metadata, { metadata }, { fieldManager: distro.fieldManager });
}

/** The last Machine is gone or orphaned, and the Secrets follow it. */
export function endGuard({ ports, plane, plan }: Pass): Promise<void> {
  const dependents = hasOrphanedAll(plan.situation) ? 'keep' : 'collect';
  return deleteGuard(ports.management, controlPlaneGuard(plane.metadata), dependents);
}

/** For a control plane that has gone or been handed back. Whoever deletes it now knows of no guard. */
export async function abandonGuard({ management }: Ports, { scope }: Settings, ref: EntityRef): Promise<void> {
  const namesakes = await ofEachKind(({ controlPlanes }) => management.get(controlPlanes, ref));
  if (!namesakes.some((plane) => isInScope(plane, scope)))
    await deleteGuard(management, controlPlaneGuard(ref), 'keep');
}
