import type { Cluster } from '../../api/cluster.js';
import type { Machine } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import type { MachineDeployment } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue, timestamp } from '../../objects/conditions.js';
import { hasHold, heldSentence, holdsOf } from '../../objects/hold.js';
import { patching } from './edits.js';
import type { Request } from './request.js';

const createdAt = ({ metadata }: Machine): number => Date.parse(metadata.creationTimestamp ?? '');

/** Whoever runs a pool replaces the Machines that are older than its `spec.rollout.after`. */
export function poolRestartRequest(
  pool: MachineDeployment,
  cluster: Cluster | undefined,
  all: Machine[],
  now: number,
): Request {
  const active = all.filter((machine) => !isDeleting(machine));
  const refusal = obstacleOf(pool, cluster) ?? (active.length === 0 ? 'it has no Machine to replace' : undefined);
  if (refusal) return { refusal };

  const namesOf = (some: Machine[]): string[] => some.map(({ metadata }) => metadata.name);
  const machines = namesOf(active);
  const held = hasHold(pool) ? ` ${heldSentence(pool, holdsOf(pool))}` : '';
  // The times that it is compared with are the API server's, in whole seconds, and this host's clock may be behind.
  const after = timestamp(active.reduce((latest, machine) => Math.max(latest, createdAt(machine) + 1_000), now));
  const earlier = Date.parse(pool.spec.rollout?.after ?? '');
  if (earlier > Date.parse(after))
    return { refusal: `its spec.rollout.after asks for a rollout at ${timestamp(earlier)}. Remove that first` };
  // Running it twice must not replace the replacements.
  const pending = namesOf(active.filter((machine) => createdAt(machine) < earlier));
  if (pending.length === active.length)
    return { machines, message: `The replacement of ${listed(machines)} was asked for already.${held}` };
  if (pending.length > 0)
    return { refusal: `it is still replacing ${listed(pending)}. Run this again once it has settled` };
  return {
    machines,
    write: patching(pool, { spec: { rollout: { after } } }),
    message: `${pool.kind} ${pool.metadata.name} replaces ${listed(machines)}, with spec.rollout.after set to ${after}.${held}`,
  };
}

/** A request that only waits for a person would go off long after it has been forgotten. */
function obstacleOf(pool: MachineDeployment, cluster: Cluster | undefined): string | undefined {
  if (isDeleting(pool)) return 'it is being deleted';
  if (cluster?.spec.paused) return `Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false first`;
  if (hasAnnotation(pool, Annotation.paused)) return `it is paused. Remove its annotation ${Annotation.paused} first`;
  if (pool.spec.paused) return 'it is paused. Set its spec.paused to false first';
  if (pool.spec.rollout?.strategy?.type === 'OnDelete')
    return 'its strategy is OnDelete, so no Machine would go. Run quorate replace for each';
  return isTrue(pool, 'Blocked') ? `it could make no replacement: ${conditionOf(pool, 'Blocked')?.message}` : undefined;
}
