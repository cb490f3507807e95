import type { Member } from '../../api/etcd.js';
import type { MachineHealthCheck } from '../../api/health-check.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation, selects } from '../../api/objects.js';
import { conditionOf, type DesiredCondition, isFalse, isTrue, newCondition } from '../../objects/conditions.js';
import type { Observation, Replica } from './model.js';
import { isAlive, isStateUnknown } from './quorum.js';

export const MEMBER_HEALTHY = 'EtcdMemberHealthy';

function staticPodsOf({ distro, etcd }: Observation): Observation['distro']['staticPods'] {
  return distro.staticPods.filter(({ component }) => etcd || component !== 'etcd');
}

export function componentTypes(o: Observation): string[] {
  return [...new Set(staticPodsOf(o).map(({ condition }) => condition))];
}

export function componentConditions(o: Observation, replica: Replica): DesiredCondition[] {
  return o.distro.componentHealth(
    replica,
    staticPodsOf(o).map((pod) => [pod.component, podCondition(replica, pod)]),
  );
}

/** The conditions on a Machine's health that the control plane writes. */
export function healthTypes(o: Observation): string[] {
  return [...componentTypes(o), ...(o.etcd ? [MEMBER_HEALTHY] : []), o.distro.nodeSetup.condition];
}

function podCondition(
  { node, nodeRef: lost, pods, stopping }: Replica,
  { component, condition }: { component: string; condition: string },
): DesiredCondition {
  if (!node && lost) return newCondition(condition, false, 'DoesNotExist', `Node ${lost} is gone`);
  if (!node) return newCondition(condition, undefined, 'InspectionFailed', 'The Machine has no Node yet');
  if (stopping)
    return newCondition(condition, false, 'Failed', `Node ${node.metadata.name} has told its server to stop`);
  // A kubelet that has stopped reporting leaves its pods' status as it was.
  if (conditionOf(node, 'Ready')?.status === 'Unknown')
    return newCondition(condition, undefined, 'InspectionFailed', `Node ${node.metadata.name} is unreachable`);
  const pod = pods[component];
  if (!pod) return newCondition(condition, false, 'DoesNotExist', `The ${component} pod does not exist`);
  const phase = pod.status?.phase ?? 'Pending';
  if (phase === 'Running' && isTrue(pod, 'Ready')) return newCondition(condition, true, 'Running');
  const starting = phase === 'Pending' || phase === 'Running';
  return newCondition(condition, false, starting ? 'Provisioning' : 'Failed', `The ${component} pod is not ready`);
}

/** Undefined when the member is unreachable and no peer reports it as disconnected. */
export function memberCondition(member: Member | undefined): DesiredCondition | undefined {
  const unhealthy = (message: string): DesiredCondition => newCondition(MEMBER_HEALTHY, false, 'NotHealthy', message);
  if (!member) return unhealthy('The Machine has no etcd member');
  if (member.isLearner) return unhealthy('The etcd member is still a learner');
  if (member.alarms?.length) return unhealthy(`The etcd member has the alarm ${member.alarms.join(', ')}`);
  if (member.health === 'healthy') return newCondition(MEMBER_HEALTHY, true, 'Healthy');
  if (member.health === 'unhealthy') return unhealthy('The etcd member fails its health check');
  return member.connected === false ? unhealthy('The other etcd members have no connection to it') : undefined;
}

/** A health check has failed it, and has left the repair to the control plane. */
export function needsRemediation({ machine }: Replica): boolean {
  return isFalse(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated');
}

export function isHealthChecked({ healthChecks }: Observation, { machine }: Replica): boolean {
  const exempt = hasAnnotation(machine, Annotation.skipRemediation) || hasAnnotation(machine, Annotation.paused);
  const covers = (check: MachineHealthCheck): boolean =>
    !hasAnnotation(check, Annotation.paused) && selects(check.spec.selector, machine);
  return !exempt && healthChecks.some(covers);
}

/** Why a Machine is not seen to be healthy right now. Last-known status never stands in here. */
export function unhealthyReason(o: Observation, replica: Replica): string | undefined {
  // Core can neither drain nor check an unlinked Node, so a rollout must not fill the cluster with them.
  const problem = componentProblem(o, replica) ?? (replica.unlinked ? unlinkedNode(replica) : undefined);
  return problem ?? (isFalse(replica.machine, 'HealthCheckSucceeded') ? 'its health check failed' : undefined);
}

/** What is wrong with its static pods or its etcd member. */
export function componentProblem(o: Observation, replica: Replica): string | undefined {
  if (o.etcd?.known && replica.node && !replica.member) return 'the Machine has no etcd member';
  const desiredConditions = [...componentConditions(o, replica), ...(o.etcd ? [memberCondition(replica.member)] : [])];
  for (const found of desiredConditions) {
    if (!found) return 'its etcd member is unreachable';
    if (found.status !== 'True') return found.message.replace(/^The /, 'the ');
  }
  return undefined;
}

function unlinkedNode({ node, machine }: Replica): string {
  const [its, wanted] = [node?.spec?.providerID, machine.spec.providerID];
  const linked = machine.status?.nodeRef?.name;
  if (linked && linked !== node?.metadata.name)
    return `core has linked it to ${linked}, the Node of an earlier Machine, and not to ${node?.metadata.name}`;
  if (!its) return `its Node ${node?.metadata.name} has no provider ID`;
  return wanted ? `its Node has the provider ID ${its}, and the Machine ${wanted}` : 'the Machine has no provider ID';
}

export function servesApi(o: Observation, replica: Replica): boolean {
  const [apiServer] = o.distro.staticPods;
  return apiServer !== undefined && podCondition(replica, apiServer).status === 'True';
}

export function hasDeadVoter({ member, node, nodeRef, deleting }: Replica): boolean {
  if (!member || member.isLearner || isAlive(member)) return false;
  // A joiner votes before it has a Node to be reached through, and without metrics no peer reports on it.
  return !isStateUnknown(member) || Boolean(node || nodeRef || deleting);
}

/** A failed read may pass by itself, but not for ever, and not when the kubelet has fallen silent too. */
export function isBrieflyUnread(o: Observation, replica: Replica): boolean {
  const unread = replica.member !== undefined && isStateUnknown(replica.member);
  return unread && isReporting(replica) && o.now - o.etcdUnreadSince < o.grace.conditionsMs;
}

export function isReporting({ node }: Replica): boolean {
  return node !== undefined && conditionOf(node, 'Ready')?.status !== 'Unknown';
}
