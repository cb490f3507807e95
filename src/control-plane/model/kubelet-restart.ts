// A restarted kubelet has forgotten its probes' results, so for some seconds it reports running static pods, and at
// times its Node, as not ready. Before that, no tunnel reaches its etcd member. Status says all this as it is seen,
// but nothing that outlasts the restart may depend on it.
import type { Node, Pod } from '../../api/core.js';
import type { Condition } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation, selects } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { type Next, wait } from '../../objects/step.js';
import { componentConditions, componentTypes, memberCondition, servesApi, unhealthyReason } from './health.js';
import type { ControlPlaneState, Observation, Replica } from './model.js';

/** kubeadm's startup probes run every 10 s. The rest is for a busy host, and for a package upgrade that stops the kubelet first. */
export const KUBELET_RESTART_MS = 60_000;

/** They weigh what the other Machines could take over. */
const BLOCKS_ON_HEALTH = ['DeletionHeld', 'RemovalUnsafe'];

function changedAt(condition: Condition | undefined): number {
  return Date.parse(condition?.lastTransitionTime ?? '');
}

export function readyChangedAt(object: Node | Pod | undefined): number {
  return changedAt(conditionOf(object, 'Ready'));
}

/** Either way, since the time may be from another host's clock. */
export function isRecent({ now }: Observation, at: number): boolean {
  return Math.abs(now - at) < KUBELET_RESTART_MS;
}

export function reportedBy({ node, pods }: Replica): (Node | Pod)[] {
  return [node, ...Object.values(pods)].filter((object) => object !== undefined);
}

/** When the last container of its static pods started. Infinity unless all are known to run. */
export function runningSince({ pods }: Replica): number {
  const starts = Object.values(pods)
    .filter((pod) => pod !== undefined)
    .flatMap(({ status }) => status?.containerStatuses ?? [undefined])
    .map((container) => Date.parse(container?.state?.running?.startedAt ?? '') || Infinity);
  return starts.length > 0 ? Math.max(...starts) : Infinity;
}

/** When each thing that is wrong with it began. Undefined unless a kubelet restart would explain them all. */
function symptomsOf(o: Observation, replica: Replica): number[] | undefined {
  const { node, member, unlinked } = replica;
  const since = runningSince(replica);
  if (since === Infinity || unlinked || conditionOf(node, 'Ready')?.status === 'Unknown') return undefined;
  const ofMember = o.etcd && memberCondition(member);
  if (ofMember?.status === 'False') return undefined;
  const unready = reportedBy(replica).filter((object) => !isTrue(object, 'Ready'));
  const failing = componentConditions(o, replica).filter(({ status }) => status !== 'True');
  if (replica.stopping || failing.some(({ reason }) => reason === 'DoesNotExist')) return undefined;
  const symptoms = [...unready.map(readyChangedAt), ...(o.etcd && !ofMember ? [o.etcdUnreadSince] : [])];
  return symptoms.every((at) => at > since && isRecent(o, at)) ? symptoms : undefined;
}

/** Its containers run, and it is either healthy or no worse than after a kubelet restart. */
export function isIntact(o: Observation, replica: Replica): boolean {
  return symptomsOf(o, replica) !== undefined;
}

export function mayBeRestarting(o: Observation, replica: Replica): boolean {
  return Boolean(symptomsOf(o, replica)?.length);
}

/** Unhealthy, and not for a kubelet restart. */
export function isBroken(o: Observation, replica: Replica): boolean {
  return unhealthyReason(o, replica) !== undefined && !mayBeRestarting(o, replica);
}

/** For the Machine that is to go, which a restart must not make look useless. Those that stay count only by `servesApi`. */
export function mayServeApi(o: Observation, replica: Replica): boolean {
  return servesApi(o, replica) || mayBeRestarting(o, replica);
}

/** A health check looks for a condition that it has had for longer than a restart takes, and that no restart sets. */
function failsOtherwise(o: Observation, { machine, node }: Replica): boolean {
  return o.healthChecks
    .filter(({ spec }) => selects(spec.selector, machine))
    .flatMap(({ spec: { checks } }) => [
      ...(checks?.unhealthyNodeConditions ?? []).map(({ type, status }) => ({
        status,
        found: conditionOf(node, type),
      })),
      ...(checks?.unhealthyMachineConditions ?? [])
        .filter(({ type }) => !componentTypes(o).includes(type))
        .map(({ type, status }) => ({ status, found: conditionOf(machine, type) })),
    ])
    .some(({ status, found }) => found?.status === status && !isRecent(o, changedAt(found)));
}

/** The recent changes of the conditions that a health check has failed it for. One that is about to pass changes now. */
function changesUnderMark(o: Observation, replica: Replica): number[] {
  const { machine, node } = replica;
  const mark = conditionOf(machine, 'HealthCheckSucceeded');
  if (mark?.status !== 'False' || hasAnnotation(machine, Annotation.remediateMachine)) return [];
  if (!isIntact(o, replica) || failsOtherwise(o, replica)) return [];
  const byReason: Record<string, (Condition | undefined)[]> = {
    UnhealthyNode: [conditionOf(node, 'Ready')],
    UnhealthyMachine: componentTypes(o).map((type) => conditionOf(machine, type)),
  };
  return (byReason[mark.reason ?? ''] ?? [])
    .filter((condition) => condition !== undefined)
    .map((condition) => (condition.status === 'True' ? changedAt(condition) : o.now))
    .filter((at) => at >= changedAt(mark) && isRecent(o, at));
}

/**
 * A health check fails a Machine for a restart when its timeout is short, or when Quorate was down and left the
 * Machine's conditions False. It is given time to reconcile again.
 */
export function mayBeMarkedForRestart(o: Observation, replica: Replica): boolean {
  return changesUnderMark(o, replica).length > 0;
}

/** When each of the grace periods above runs out. */
export function restartDeadlines(o: Observation, replica: Replica): number[] {
  return [...(symptomsOf(o, replica) ?? []), ...changesUnderMark(o, replica)].map((at) => at + KUBELET_RESTART_MS);
}

/** Nobody is paged for what may clear in seconds. A block that is already shown stays. */
export function unlessRestarting(s: ControlPlaneState, next: Next): Next {
  if (next.action !== 'blocked' || !BLOCKS_ON_HEALTH.includes(next.code ?? '')) return next;
  const shown = isTrue(s.plane, 'Blocked') && conditionOf(s.plane, 'Blocked')?.reason === next.code;
  const names = s.active.filter((replica) => mayBeRestarting(s, replica)).map(({ name }) => name);
  if (shown || names.length === 0) return next;
  const reason = `Waiting for ${listed(names)} to be healthy before another Machine goes. If it is no kubelet restart, this turns Blocked within a minute.`;
  return wait('MachineHealth', reason, { poll: true });
}
