// The order of these rules is the safety argument. The first that gives a step decides it, and the first operation
// that is due names the saga. One Machine's removal has its own order, in machines/remove.ts.

import type { Display } from '../api/temporal/decision.js';
import { isChange, type Next } from '../objects/step.js';
import { awaitJoin } from './machines/await-join.js';
import { continueUpdate } from './machines/in-place/update.js';
import { awaitRemainingHealth } from './machines/preflight.js';
import { releaseRemoved } from './machines/removal-record.js';
import { finishDeletions, isShortOfVoters } from './machines/remove.js';
import { topologyGate } from './machines/topology.js';
import { withoutQuorum } from './machines/unreachable.js';
import { alarm } from './model/alarms.js';
import { missingCredentials } from './model/credentials.js';
import { hasDeadVoter } from './model/health.js';
import { isUpdating } from './model/in-place.js';
import type { ControlPlaneState } from './model/model.js';
import type { Operation, Rule } from './model/operation.js';
import { unsettled } from './model/settled.js';
import { awaitTask, taskOf } from './model/task.js';
import { invalidSpec } from './model/validity.js';
import { adoption } from './operations/adoption.js';
import { caRotation } from './operations/ca/ca.js';
import { defragmentation } from './operations/defragmentation/defragmentation.js';
import { spaceRecovery } from './operations/defragmentation/space-recovery.js';
import { deletion } from './operations/deletion.js';
import { awaitCluster, awaitInfrastructure, initialize } from './operations/initialize.js';
import { removeOrphan, unaccounted } from './operations/orphans.js';
import { pacedAddOn, underPolicy } from './operations/pacing/pacing.js';
import { awaitHealthCheck, remediation, repair, replacement } from './operations/remediation.js';
import { earlierBackups } from './operations/restore/earlier-backups.js';
import { replaceSeed, restore } from './operations/restore/restore.js';
import { rollout } from './operations/rollout.js';
import { dropUnwanted, scaleDown } from './operations/scale-down.js';
import { addMissingMachine, scaleUp } from './operations/scale-up.js';

const withoutCluster: Rule = { next: awaitCluster, exclusive: true };

export const ORDER: (Rule | Operation)[] = [
  // These ask nothing of the workload cluster.
  deletion,
  withoutCluster,
  adoption,
  { next: awaitInfrastructure, exclusive: true },
  // The one exception to the rules on quorum below, and only with a person's consent.
  restore,
  { next: earlierBackups, exclusive: true },
  initialize,

  // From here on the cluster holds data. A Machine whose member has left may be the very reason that nothing answers.
  { next: releaseRemoved },
  // Without a fresh view of a quorum, nothing is changed.
  { next: withoutQuorum },
  // A long task may have taken a voter away for a while.
  { next: awaitTask },
  // What has begun to leave goes first.
  { next: continueRemoval },
  { next: removeOrphan },
  // No drain, join or repair ends while etcd is full.
  spaceRecovery,
  defragmentation,

  ...[
    { next: besideRemoval },
    { next: restoreSize },
    // The control plane is at its size or above, and every voter is connected.
    remediation,
    { next: heldRemoval },
    { next: continueUpdate },
    replaceSeed,
    planned(underPolicy(rollout)),
    planned(scaleDown),
    replacement,
    scaleUp,
    { next: shortOfRest },
    // A phase begins and ends only while every Machine is well and current.
    caRotation,
    { next: pacedAddOn },
  ].map(unlessAlarm),
];

const OPERATIONS = ORDER.filter((rule) => 'name' in rule);

export function decide(s: ControlPlaneState): { rule: Rule; next: Next; operation?: Operation } {
  for (const rule of ORDER) {
    const next = rule.next?.(s);
    if (!next) continue;
    if (rule === withoutCluster) return { rule, next };
    if ('name' in rule && !rule.due) return { rule, next, operation: rule };
    // A task's operation goes on through an outage too.
    const saga = isChange(next) || rule.exclusive ? undefined : taskOf(s)?.saga;
    const operation =
      OPERATIONS.find(({ name }) => name === saga) ??
      OPERATIONS.find(({ due }) => due?.(s)) ??
      OPERATIONS.find(({ status }) => !isChange(next) && status?.(s) === 'open');
    return { rule, next, operation };
  }
  throw new Error('no rule has given a step');
}

export function endingsOf(s: ControlPlaneState): Display['endings'] {
  const statuses = OPERATIONS.map(({ name, status }) => [name, status?.(s) ?? 'open']);
  return Object.fromEntries(statuses.filter(([, status]) => status !== 'open'));
}

/** No wait ends while the cluster takes no writes, and no join while a CA cannot be used. */
function unlessAlarm<R extends Rule>(rule: R): R {
  return amended(rule, (s, next) =>
    isChange(next) ? next : (alarm(s) ?? (next.code === 'Join' ? missingCredentials(s) : undefined) ?? next),
  );
}

/** A planned change waits for the topology. If it has to wait and so does a repair, status tells of the repair. */
function planned(operation: Operation): Operation {
  return amended(operation, (s, next) => {
    const change = topologyGate(s) ?? next;
    return isChange(change) ? change : (repair(s, s.active) ?? change);
  });
}

function amended<R extends Rule>(rule: R, amend: (s: ControlPlaneState, next: Next) => Next): R {
  const next: Rule['next'] = (s) => {
    const step = rule.next?.(s);
    return step && amend(s, step);
  };
  return { ...rule, next };
}

function continueRemoval(s: ControlPlaneState): Next | undefined {
  const next = finishDeletions(s)?.next;
  return next && (isChange(next) || next.code === 'MemberRemoval') ? next : undefined;
}

/** A drain can be stuck for good, and meanwhile a dead voter has to go and a missing one has to come. */
function besideRemoval(s: ControlPlaneState): Next | undefined {
  const departure = finishDeletions(s);
  // One that is held yields, since only a repair can free it.
  if (!departure || departure.held) return undefined;
  const { next, slowAt = Infinity } = departure;
  if (s.now < slowAt) return { ...next, until: Math.min(next.until ?? Infinity, slowAt) };
  const step = restoreSize(s);
  return step && isChange(step) && (step.action !== 'createMachine' || isShortOfVoters(s)) ? step : next;
}

function restoreSize(s: ControlPlaneState): Next | undefined {
  // etcd adds nobody while a voter is disconnected, so a dead voter has to leave before its replacement can join.
  const dead = s.active.filter(hasDeadVoter);
  const joiners = s.active.filter((replica) => s.joining.includes(replica));
  const repairs = [repair(s, dead), repair(s, joiners), dropUnwanted(s)].filter((step) => step !== undefined);
  const urgent = repairs.find(isChange) ?? repairs[0];
  if (urgent) return urgent;

  // Unknown or unhealthy is no reason to remove.
  const down = dead.find((replica) => !isUpdating(replica));
  if (down) return awaitHealthCheck(s, down);

  // A server that stays for those who join through it leaves before anything else is begun.
  const departure = finishDeletions(s);
  if (departure?.next.code === 'JoinAddress') return departure.next;

  // A pending join is the one membership change in flight.
  if (s.joining[0]) return awaitJoin(s, s.joining[0]);
  const unmatched = unaccounted(s);
  if (unmatched) return unmatched;

  // Every voter is connected, so the missing Machine is added even if another one is unhealthy.
  const adding = addMissingMachine(s, departure !== undefined);
  // Beside a deletion that is held, only a Machine that has failed its health check can make room.
  return (adding?.code === 'NoRoom' && remediation.next?.(s)) || adding;
}

function heldRemoval(s: ControlPlaneState): Next | undefined {
  const next = finishDeletions(s)?.next;
  // The Machine that would be the successor has no vote, so that one is the trouble.
  return (next?.code === 'Successor' && awaitRemainingHealth(s)) || next;
}

function shortOfRest(s: ControlPlaneState): Next | undefined {
  return repair(s, s.active) ?? missingCredentials(s) ?? invalidSpec(s) ?? unsettled(s);
}
