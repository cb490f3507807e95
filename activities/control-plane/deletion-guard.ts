import { causeOf } from '../../src/api/cause.js';
import { Secrets } from '../../src/api/core.js';
import { controlPlaneGuard, isCollecting, isGuard } from '../../src/api/deletion-guard.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { asOwner, isDeleting, isOwnedBy, refOf } from '../../src/api/objects.js';
import { isA } from '../../src/api/resource.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { KubeError } from '../../src/clients/kube/kube.js';
import { assertOwnersStay, deleteGuard } from '../../src/clients/kube/owners.js';
import { hasOrphanedAll, isForegroundOnRecord, unguarded } from '../../src/control-plane/model/cascade.js';
import type { Settings } from '../../src/control-plane/model/model.js';
import { isInScope, paused } from '../../src/control-plane/model/pause.js';
import { ofEachKind } from '../../src/control-plane/read/kinds.js';
import { ownersWith, withOwner } from '../../src/objects/metadata.js';
import type { Write } from '../../src/objects/write.js';
import { failureType, Refusal } from '../failure.js';
import type { Ports } from '../ports.js';
import { assertFresh, type StepContext } from './context.js';
import { applyEffects } from './effects.js';

const RETRY_MS = 60_000;

/**
 * Part of every look and no step of its own, so that a new Secret or host is guarded whatever else is due or failing.
 * No repair waits for that, since a provider's webhook may be down for long. Returns when to try again, if at all.
 */
export async function reconcileGuard(context: StepContext): Promise<number | undefined> {
  const { ports, plane } = context;
  const s = context.plan.state;
  if (paused(s)) return undefined;
  if (isCollecting(plane, 'foreground') && !isForegroundOnRecord(s)) {
    const patch = { metadata: { annotations: { [Annotation.deletedInForeground]: plane.metadata.uid } } };
    await ports.management.patch(s.distro.controlPlanes, refOf(plane), patch, { fieldManager: s.distro.fieldManager });
  }
  if (isDeleting(plane)) return undefined;
  let retryAt: number | undefined;
  const failed = (error: unknown): undefined => {
    if (failureType(error) !== 'Permanent') retryAt = ports.now() + RETRY_MS;
    if (error instanceof KubeError && [404, 409].includes(error.status)) return;
    const message = `A foreground deletion would not keep to its order: ${causeOf(error)}`;
    ports.announce?.(plane, { type: 'Warning', reason: 'DeletionGuardFailed', message, identity: message });
  };
  const write = async (one: Write): Promise<void> => {
    assertFresh(context);
    await applyEffects(context, [one]);
  };

  const objects = unguarded(s);
  const guard = objects.length > 0 ? await ensureGuard(context).catch(failed) : undefined;
  if (guard) {
    await guardInfrastructure(context, guard).catch(failed);
    for (const object of objects) {
      // The CAs wait for no provider. A host that is left is what brings the next attempt at the infrastructure.
      if (retryAt && !isA(Secrets, object)) continue;
      const patch = { metadata: { ownerReferences: withOwner(object, asOwner(guard)) } };
      await write({ verb: 'patch', object, patch }).catch(failed);
    }
  }
  return retryAt;
}

async function ensureGuard(context: StepContext): Promise<KubeObject> {
  const { management } = context.ports;
  const { resource, object: wanted } = controlPlaneGuard(context.plane.metadata);
  const found = await management.get(resource, wanted.metadata);
  assertFresh(context);
  const guard = found ?? (await management.create(resource, wanted));
  if (!isGuard(guard)) throw new Refusal(`Secret ${guard.metadata.name} is not Quorate's`);
  if (isDeleting(guard)) throw new KubeError(409, 'Conflict', 'an earlier deletion guard has yet to go');
  return guard;
}

/**
 * Providers cannot delete a host whose infrastructure cluster has gone. No look reads that object, so it is guarded
 * first, whenever anything else has to be.
 */
async function guardInfrastructure({ ports: { management }, plan }: StepContext, guard: KubeObject): Promise<void> {
  const { cluster, distro } = plan.state;
  const reference = cluster?.spec.infrastructureRef;
  const resource = reference && (await management.resolve(reference));
  if (!cluster || isDeleting(cluster) || !reference || !resource) return;
  const { namespace } = cluster.metadata;
  const object = await management.get(resource, { namespace, name: reference.name });
  const ownerReferences = object && ownersWith(object, asOwner(guard));
  if (!ownerReferences || isDeleting(object) || !isOwnedBy(object, cluster)) return;
  await assertOwnersStay(management, namespace, [asOwner(cluster)]);
  const metadata = { ownerReferences };
  await management.patch(resource, object.metadata, { metadata }, { fieldManager: distro.fieldManager });
}

/** The last Machine is gone or orphaned, and the Secrets follow it. */
export function endGuard({ ports, plane, plan }: StepContext): Promise<void> {
  const dependents = hasOrphanedAll(plan.state) ? 'keep' : 'collect';
  return deleteGuard(ports.management, controlPlaneGuard(plane.metadata), dependents);
}

/** For a control plane that has gone or been handed back. Whoever deletes it now knows of no guard. */
export async function abandonGuard({ management }: Ports, { scope }: Settings, ref: EntityRef): Promise<void> {
  const namesakes = await ofEachKind(({ controlPlanes }) => management.get(controlPlanes, ref));
  if (!namesakes.some((plane) => isInScope(plane, scope)))
    await deleteGuard(management, controlPlaneGuard(ref), 'keep');
}
