import { Annotation, PacedWait } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { byRank } from '../../objects/compare.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { hasHold, heldSentence, holdsOf } from '../../objects/hold.js';
import { type Next, wait } from '../../objects/step.js';
import { timeOf } from '../plan.js';
import { revisionOf } from './sets.js';
import { isOnDelete } from './spec.js';
import { namesOf, type PoolState, type Worker } from './state.js';

// Which Machines go, and how many come. Every rule that bounds a pool's size or availability is here.

export interface Removal {
  workers: Worker[];
  reason: string;
  /** They need no replacement. */
  shrinks?: boolean;
}

/** With an obstacle to making Machines, the pool only shrinks to its size. */
export function removalOf(poolState: PoolState, obstacle: Next | undefined): Removal | undefined {
  // Whatever cannot be seen may be all that serves.
  if (!poolState.nodes.known && poolState.limits.replicas > 0) return undefined;
  const candidates = obstacle ? [excess(poolState)] : [repair(poolState), rollout(poolState), excess(poolState)];
  return candidates.find((removal) => removal && removal.workers.length > 0);
}

/** A Machine that is being deleted still has a host, so it counts. */
export function shortfallOf(poolState: PoolState): number {
  const { workers, limits, target } = poolState;
  const surge = isRolling(poolState) ? limits.surge : 0;
  const current = workers.filter(({ set }) => set === target).length;
  return Math.max(0, Math.min(limits.replicas - current, limits.replicas + surge - workers.length));
}

function isRolling({ pool }: PoolState): boolean {
  return !pool.spec.paused && !hasHold(pool) && !isOnDelete(pool);
}

function isChosen({ machine }: Worker): boolean {
  return hasAnnotation(machine, Annotation.deleteMachine);
}

function repair(poolState: PoolState): Removal | undefined {
  const { workers, live, limits, now } = poolState;
  const room = limits.repairsAtOnce - workers.filter(({ deleting, fault }) => deleting && fault).length;
  const asked = ({ machine }: Worker): number => Number(hasAnnotation(machine, Annotation.remediateMachine));
  const due = live
    .filter(({ fault }) => fault && fault.at <= now)
    .sort((a, b) => asked(b) - asked(a) || createdAtOf(b) - createdAtOf(a) || a.name.localeCompare(b.name));
  const reason = due[0]?.fault?.reason;
  if (!reason) return undefined;
  return { workers: due.filter(({ fault }) => fault?.reason === reason).slice(0, Math.max(0, room)), reason };
}

function rollout(poolState: PoolState): Removal | undefined {
  const { live, limits, target } = poolState;
  const old = live.filter(({ set }) => set !== target);
  if (!isRolling(poolState) || old.length === 0) return undefined;
  const leaving = live.filter((worker) => worker.set !== target || isChosen(worker));
  // An old Machine that is down may come back, so even those go only as new ones prove themselves.
  const unproven = live.filter((worker) => !leaving.includes(worker) && !worker.serves).length;
  const room = live.length - unproven - limits.floor;
  const workers = sparing(poolState, inOrderOfLeaving(poolState, leaving));
  const fields = new Set(old.flatMap(({ outdated }) => outdated));
  return {
    workers: workers.slice(0, Math.max(0, room)),
    reason: fields.size > 0 ? `outdated in ${listed([...fields])}` : 'a newer MachineSet has the same template',
  };
}

/** A Node that is ready carries pods before its Machine counts as available, so the floor holds for both. */
function sparing(poolState: PoolState, candidates: Worker[]): Worker[] {
  const available = keepingFloor(poolState, ({ serves }) => serves, candidates);
  return keepingFloor(poolState, isUp, available);
}

/** Passes over the candidates whose loss would leave too few that count. */
function keepingFloor(
  { live, limits }: PoolState,
  counts: (worker: Worker) => boolean,
  candidates: Worker[],
): Worker[] {
  let spare = live.filter(counts).length - limits.floor;
  return candidates.filter((worker) => !counts(worker) || spare-- > 0);
}

function isUp({ node }: Worker): boolean {
  return isTrue(node, 'Ready');
}

function excess(poolState: PoolState): Removal {
  const { live, limits, target } = poolState;
  // A stalled rollout keeps its surge.
  const midway = live.some(({ set }) => set === target) && live.some(({ set }) => set !== target);
  const count = live.length - limits.replicas - (midway ? limits.surge : 0);
  const candidates = inOrderOfLeaving(poolState, live);
  // But not one that cluster-autoscaler has emptied and given back.
  const chosen = sparing(poolState, candidates.filter(isChosen)).slice(0, Math.max(0, live.length - limits.replicas));
  return {
    workers: count > 0 ? candidates.slice(0, count) : chosen,
    shrinks: true,
    reason: `the pool shrinks to ${limits.replicas}`,
  };
}

/** Those that a person or cluster-autoscaler chose, then the least useful, the oldest revision, and `deletion.order`. */
function inOrderOfLeaving({ pool, target }: PoolState, workers: Worker[]): Worker[] {
  const direction = { Oldest: 1, Newest: -1, Random: 0 }[pool.spec.deletion?.order ?? 'Random'];
  const rank = (worker: Worker): number[] => [
    Number(!isChosen(worker)),
    Number(isUp(worker)),
    Number(worker.serves),
    Number(worker.set === target),
    revisionOf(worker.set),
    direction * createdAtOf(worker),
  ];
  return workers.toSorted((a, b) => byRank(rank(a), rank(b)) || a.name.localeCompare(b.name));
}

function createdAtOf({ machine }: Worker): number {
  return timeOf(machine.metadata.creationTimestamp);
}

/** What a pool that can make no move is waiting for. A failed read alone gives no reason, so that it moves no condition. */
export function stallOf(poolState: PoolState, obstacle: Next | undefined): Next | undefined {
  const { pool, workers, live, limits, target, nodes } = poolState;
  const old = live.filter(({ set, outdated }) => set !== target || outdated.length > 0);
  const faulty = live.filter(({ fault }) => fault);
  const going = workers.filter(({ deleting }) => deleting);
  const unavailable = live.filter(({ machine }) => !isTrue(machine, 'Available'));
  const incomplete = live.length < limits.replicas || live.some(({ lacks }) => lacks.length > 0);

  const replacing = (old.length > 0 && isRolling(poolState)) || faulty.length > 0;
  if (obstacle && (incomplete || replacing || obstacle.code === 'InvalidSpec')) return obstacle;
  if (!nodes.known && (replacing || live.length > limits.replicas))
    return wait(
      'Unreachable',
      'No Machine is deleted until the cluster answers. Check its API server and the network.',
    );
  if (going.length > 0) return awaitDeletion(going);
  if (faulty.some(({ fault }) => fault?.at === 0))
    return wait('RepairLimit', `Raise spec.remediation.maxInFlight to have Machine ${namesOf(faulty)} replaced.`);
  if (old.length > 0 && hasHold(pool)) return wait(PacedWait.held, heldSentence(pool, holdsOf(pool)));
  if (old.length > 0 && pool.spec.paused)
    return wait('RolloutPaused', 'Set spec.paused to false to go on with the rollout.');
  if (old.length > 0 && isOnDelete(pool))
    return wait('OnDelete', `Delete Machine ${namesOf(old)} to have it replaced.`);
  const [first] = unavailable;
  if (first) {
    const cause =
      (conditionOf(first.machine, 'Ready')?.message || conditionOf(first.machine, 'Available')?.message) ?? '';
    const detail = cause.split('\n')[0]?.replace(/^\* /, '') ?? '';
    return wait('MachineAvailability', `Waiting for Machine ${namesOf(unavailable)} to be available. ${detail}`.trim());
  }
  return replacing ? wait('MachineAvailability', 'Waiting for every Node to be ready.') : undefined;
}

export function awaitDeletion(workers: Worker[]): Next {
  const reason = `Waiting for Machine ${namesOf(workers)} to go. If it is stuck, its condition Deleting says why.`;
  return wait('MachineDeletion', reason);
}
