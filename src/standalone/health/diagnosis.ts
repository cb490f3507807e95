import type { Cluster } from '../../api/cluster.js';
import type { Node } from '../../api/core.js';
import type { MachineHealthCheck } from '../../api/health-check.js';
import type { Machine } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation, isDeleting, selects } from '../../api/objects.js';
import { conditionOf } from '../../objects/conditions.js';
import { nodesOf } from '../machine/view.js';
import { isControlPlaneMachine } from '../ownership.js';
import { type Conditioned, hasInfrastructure, isInitialized, timeOf } from '../plan.js';

const STARTUP_TIMEOUT_SECONDS = 600;

/** Something that fails a Machine at a certain time, if it lasts until then. */
interface Symptom {
  reason: string;
  message: string;
  failsAt: number;
}

export function covers({ spec }: MachineHealthCheck, machine: Machine): boolean {
  const exempt = hasAnnotation(machine, Annotation.paused) || hasAnnotation(machine, Annotation.skipRemediation);
  return !exempt && machine.spec.clusterName === spec.clusterName && selects(spec.selector, machine);
}

/** The earliest first. A Machine with none is healthy. */
export function symptomsOf(check: MachineHealthCheck, machine: Machine, cluster: Cluster, nodes: Node[]): Symptom[] {
  const { nodeStartupTimeoutSeconds = STARTUP_TIMEOUT_SECONDS, ...lists } = check.spec.checks ?? {};
  const symptom = (reason: string, message: string, failsAt = 0): Symptom[] => [{ reason, message, failsAt }];
  if (isDeleting(machine)) return symptom('Deleting', '', Infinity);
  if (hasAnnotation(machine, Annotation.remediateMachine))
    return symptom('HasRemediateAnnotation', `The Machine has the annotation ${Annotation.remediateMachine}.`);
  if (!hasInfrastructure(cluster) || !(isInitialized(cluster) || isControlPlaneMachine(machine)))
    return symptom('WaitingForCluster', '', Infinity);

  const lasting = (kind: 'Node' | 'Machine', object: Conditioned): Symptom[] =>
    (lists[`unhealthy${kind}Conditions`] ?? []).flatMap(({ type, status, timeoutSeconds }) => {
      const condition = conditionOf(object, type);
      if (condition?.status !== status) return [];
      const since = timeOf(condition.lastTransitionTime ?? object.metadata.creationTimestamp);
      const message = `The ${kind}'s condition ${type} has been ${status} for more than ${timeoutSeconds} s.`;
      return symptom(`Unhealthy${kind}`, message, since + timeoutSeconds * 1000);
    });

  const ofNode = (): Symptom[] => {
    const [node] = nodesOf(machine, nodes);
    if (node) return lasting('Node', node);
    const name = machine.status?.nodeRef?.name;
    // Until the Cluster is initialised, no Node has been read.
    if (name && !isInitialized(cluster)) return symptom('WaitingForCluster', '', Infinity);
    if (name) return symptom('NodeDeleted', `Node ${name} has been deleted.`);
    const failsAt = startedAt(machine, cluster) + (nodeStartupTimeoutSeconds || Infinity) * 1000;
    return symptom('NodeStartupTimeout', `No Node has appeared within ${nodeStartupTimeoutSeconds} s.`, failsAt);
  };
  return [...ofNode(), ...lasting('Machine', machine)].sort((a, b) => a.failsAt - b.failsAt);
}

/** A Machine is not blamed for time that it spent waiting for others. */
function startedAt(machine: Machine, cluster: Cluster): number {
  const milestones = [
    conditionOf(cluster, 'InfrastructureReady'),
    conditionOf(cluster, 'ControlPlaneInitialized'),
    conditionOf(machine, 'InfrastructureReady'),
  ].map((condition) => (condition?.status === 'True' ? timeOf(condition.lastTransitionTime) : 0));
  return Math.max(timeOf(machine.metadata.creationTimestamp), ...milestones);
}
