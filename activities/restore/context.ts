import { createHash } from 'node:crypto';
import { BackupPolicies } from '../../src/api/backup.js';
import { Namespaces } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import { type ClusterRestore, ClusterRestores, type RestoreStatus } from '../../src/api/restore.js';
import { destinationOf, Repository } from '../../src/backup/repository.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import { KUBE_SYSTEM } from '../../src/control-plane/observe/identity.js';
import { canonical, same } from '../../src/objects/compare.js';
import { during, timestamp, withConditions } from '../../src/objects/conditions.js';
import { KEEPS_IDENTITY } from '../../src/restore/refusals.js';
import { Staging } from '../../src/restore/staging.js';
import type { StepContext } from '../control-plane/context.js';
import type { Ports } from '../ports.js';

export type Store = Pick<Staging, 'delivery' | 'report' | 'clearReport' | 'start' | 'hasRun' | 'clear' | 'close'>;
export type OpenStore = (ports: Ports, restore: ClusterRestore, cluster: string) => Promise<Store>;

const NOTHING_CHANGED = 'Nothing was changed';
/** A step has to end well within its activity. */
const STORE_MS = 20_000;

/** Fresh reads of a control plane, and the restore that it is under or that asks for it. */
export interface RestoreContext extends StepContext {
  restore: ClusterRestore;
  store(): Promise<Store>;
  /** New reads, for which the old cluster is asked once more. */
  askCluster(): Promise<StepContext | undefined>;
}

/** What a step has found. With a phase, the restore moves on. */
export interface Outcome extends Omit<RestoreStatus, 'conditions' | 'since'> {
  message: string;
  /** It needs a person. */
  blocked?: boolean;
}

/** The same for a request that GitOps applies again, whatever UID it gets. */
export function idOf({ metadata, spec }: ClusterRestore): string {
  return createHash('sha256')
    .update(JSON.stringify([metadata.name, canonical(spec)]))
    .digest('hex')
    .slice(0, 16);
}

export async function openStaging(
  { management }: Ports,
  restore: ClusterRestore,
  cluster: string,
  signal = AbortSignal.timeout(STORE_MS),
): Promise<Staging> {
  const policies = await listIfInstalled(management, BackupPolicies, { namespace: restore.metadata.namespace });
  const policy = policies.find(({ metadata }) => metadata.name === restore.spec.policy);
  if (!policy) throw new Error(`BackupPolicy ${restore.spec.policy} is missing`);
  const repository = new Repository(await destinationOf(management, policy), cluster, signal);
  return new Staging(repository, restore.status?.id ?? idOf(restore));
}

export async function managementUid({ management }: Ports): Promise<string | undefined> {
  return (await management.get(Namespaces, KUBE_SYSTEM))?.metadata.uid;
}

/** Conditional on the version that the step was planned on. A deletion changes that, so no fence follows a cancellation. */
export async function record(
  ports: Ports,
  restore: ClusterRestore,
  { blocked, ...found }: Outcome,
): Promise<ClusterRestore> {
  const { status: before = {}, spec } = restore;
  if (found.phase === 'Failed' && before.recoveryPoint && spec.destroyMachines.length === 0)
    found.message = `${found.message.replace(NOTHING_CHANGED, 'No host was changed')} ${KEEPS_IDENTITY}`;
  const now = ports.now();
  const moves = found.phase !== undefined && found.phase !== before.phase;
  const status: RestoreStatus = { ...before, ...found, ...(moves && { since: timestamp(now) }) };
  const conditions = [
    during('Blocked', blocked === true, found.message),
    ...(['Done', 'Failed'] as const).map((type) => during(type, status.phase === type, found.message)),
  ];
  status.conditions = withConditions(restore, conditions, now);
  if (same(before, status)) return restore;
  const fields = Object.fromEntries(Object.entries(status).map(([name, value]) => [name, value ?? null]));
  const written = await ports.management.patch(
    ClusterRestores,
    restore.metadata,
    { status: fields },
    { subresource: 'status' },
  );
  const type = status.phase === 'Failed' ? 'Warning' : 'Normal';
  if (moves) ports.announce?.(restore, { type, reason: `Restore${status.phase}`, message: found.message });
  return written;
}

export function failed(refusal: string): Outcome {
  return { phase: 'Failed', message: `${NOTHING_CHANGED}: ${refusal.replace(/\.$/, '')}.` };
}

/** Conditional on the control plane as it was read. */
export async function annotatePlane(
  { ports, plane, plan }: StepContext,
  annotations: Record<string, string | null>,
): Promise<void> {
  const { controlPlanes, fieldManager } = plan.state.distro;
  if (Object.entries(annotations).every(([name, value]) => (plane.metadata.annotations?.[name] ?? null) === value))
    return;
  await ports.management.patch(controlPlanes, plane.metadata, { metadata: { annotations } }, { fieldManager });
}

export function claimFor({ metadata: { name, uid } }: ClusterRestore, restored?: true): Record<string, string> {
  return { [Annotation.restore]: JSON.stringify({ name, uid, restored }) };
}
