import type { Member } from '../../api/etcd.js';
import { Annotation, JOINED } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { byRank } from '../../objects/compare.js';
import { conditionOf, isFalse } from '../../objects/conditions.js';
import { blocked, isChange, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { deleteMachine } from '../machines/remove.js';
import { withinRetries } from '../machines/retries.js';
import { addressAdvice } from '../model/cloud-controller.js';
import { isGrowing, knownJoiners, needsRepair } from '../model/due.js';
import {
  componentProblem,
  hasDeadVoter,
  isBrieflyUnread,
  isHealthChecked,
  isReporting,
  needsRemediation,
  unhealthyReason,
} from '../model/health.js';
import { mayBeMarkedForRestart, restartDeadlines } from '../model/kubelet-restart.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import type { Operation } from '../model/operation.js';
import { isCorrupt, isStateUnknown } from '../model/quorum.js';

/** Twice the time that a health check gives a Machine by default. */
const STARTUP_MS = 20 * 60_000;
const WHY = 'its health check failed';

export const remediation: Operation = {
  name: 'remediation',
  condition: 'Remediating',
  due: (s) => s.replicas.some((replica) => needsRepair(s, replica)),
  cause,
  progress(s) {
    if (!s.workload.known || s.etcd?.known === false) return undefined;
    const healthy = s.active.filter((replica) => !unhealthyReason(s, replica));
    return `${healthy.length} of ${s.desired.replicas} Machines healthy`;
  },
  next: (s) => [repair(s, s.active)].find((step) => step && isChange(step)),
  recheckAt: (s) => s.replicas.flatMap((replica) => restartDeadlines(s, replica)),
};

/** The same operation once nothing is unhealthy: a Machine still leaves or joins, or an etcd member has none. */
export const replacement: Operation = {
  ...remediation,
  due(s) {
    if (s.active.length < s.replicas.length) return true;
    if (!isGrowing(s)) return s.unmatchedMembers.length > 0;
    const replaces = ({ machine }: Replica): boolean => hasAnnotation(machine, Annotation.remediationFor);
    return hasAnnotation(s.plane, Annotation.remediationInProgress) || knownJoiners(s).some(replaces);
  },
  next: undefined,
};

function cause({ replicas, active }: ControlPlaneState, next: Next): string {
  const names = (some: Replica[]): string => listed(some.map(({ name }) => name));
  const [failed, dead] = [replicas.filter(needsRemediation), active.filter(hasDeadVoter)];
  const deleted = replicas.filter(({ deleting }) => deleting);
  const allAre = (is: (member: Member) => boolean): boolean => dead.every(({ member }) => member && is(member));
  const state = allAre(isCorrupt) ? 'corrupt' : allAre(isStateUnknown) ? 'unreachable' : 'down';
  if (failed.length > 0) return `a health check failed ${names(failed)}`;
  if (dead.length > 0) return `the etcd member of ${names(dead)} is ${state}`;
  if (deleted.length > 0) return `${names(deleted)} was deleted`;
  return next.action === 'removeMember' ? 'an etcd member has no Machine' : 'a Machine is being replaced';
}

/** A health check judges the Node that core has linked, which on a reused host has long been down. */
function isMarkedForOldNode({ now }: ControlPlaneState, replica: Replica): boolean {
  const { machine, oldNode, createdAt } = replica;
  const check = conditionOf(machine, 'HealthCheckSucceeded');
  // Also for the moment after it has joined, until the health check has looked again.
  const joinedAt = Date.parse(conditionOf(machine, JOINED)?.lastTransitionTime ?? '') || now;
  const justJoined =
    replica.olderNode && !hasDeadVoter(replica) && Date.parse(check?.lastTransitionTime ?? '') < joinedAt;
  const doubted = oldNode !== undefined || isFalse(machine, JOINED) || justJoined;
  return doubted && now < createdAt + STARTUP_MS && !hasAnnotation(machine, Annotation.remediateMachine);
}

/** Replaces the worst of the candidates that a health check has marked, or says why none can go yet. */
export function repair(s: ControlPlaneState, candidates: Replica[]): Next | undefined {
  const rank = (replica: Replica): number[] => [
    Number(hasAnnotation(replica.machine, Annotation.remediateMachine)),
    Number(!replica.node),
    Number(Boolean(s.etcd) && replica.member?.health !== 'healthy'),
    Number(replica.unlinked || componentProblem(s, replica) !== undefined),
  ];
  const steps = candidates
    .filter(needsRemediation)
    .filter((replica) => !isMarkedForOldNode(s, replica) && !mayBeMarkedForRestart(s, replica))
    .sort((a, b) => byRank(rank(b), rank(a)))
    .map((replica) => withinRetries(s, replica, deleteMachine(s, replica, WHY)));
  return steps.find(isChange) ?? steps[0];
}

/** etcd adds nobody while a voter is disconnected, and only a health check or a person may say that it has to go. */
export function awaitHealthCheck(s: ControlPlaneState, replica: Replica): Next {
  const { name, machine, member } = replica;
  const cure = isReporting(replica) && member && isStateUnknown(member) ? addressAdvice([replica]) : undefined;
  const unread = `The etcd member of ${name} is unreachable, and its peers report nothing about it. ${cure ?? 'Check its host.'}`;
  if (isBrieflyUnread(s, replica))
    return { ...wait('EtcdUnread', unread, { poll: true }), quiet: s.now - s.etcdUnreadSince < s.grace.connectionMs };
  // No health check marks it, and a replacement would have no address either.
  if (cure) return blocked('DeadVoter', unread, { poll: true });
  const command = kubectlDelete(machine);
  const state = member && isStateUnknown(member) ? 'is unreachable' : 'is down';
  const awaited = isFalse(machine, 'HealthCheckSucceeded')
    ? 'Its health check has failed, but asks for no repair: see its remediation.triggerIf and templateRef.'
    : 'Waiting for it to recover, or for a health check to mark it.';
  if (isHealthChecked(s, replica))
    return wait('DeadVoter', `The etcd member of ${name} ${state}. ${awaited} To replace it now, run: ${command}`, {
      poll: true,
    });
  return blocked(
    'DeadVoter',
    `The etcd member of ${name} ${state}, and no MachineHealthCheck covers it. Repair its host, or run: ${command}`,
    { poll: true },
  );
}
