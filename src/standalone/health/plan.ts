import type { Cluster } from '../../api/cluster.js';
import type { Node } from '../../api/core.js';
import { type MachineHealthCheck, MachineHealthChecks } from '../../api/health-check.js';
import { type Machine, Machines } from '../../api/machine.js';
import { listed } from '../../api/text.js';
import {
  conditionOf,
  type DesiredCondition,
  isFalse,
  newCondition,
  timestamp,
  withConditions,
} from '../../objects/conditions.js';
import type { Reading } from '../../objects/last-known.js';
import { asLastingOwner, claim } from '../ownership.js';
import { pauseOf, type RolePlan, step, type Timing } from '../plan.js';
import { statusPatch } from '../status-patch.js';
import { covers, symptomsOf } from './diagnosis.js';

interface HealthView extends Timing {
  check: MachineHealthCheck;
  /** The other checks in the namespace. */
  others: MachineHealthCheck[];
  cluster?: Cluster;
  machines: Machine[];
  nodes: Reading<Node[]>;
}

const ALLOWED = 'RemediationAllowed';
const SUCCEEDED = 'HealthCheckSucceeded';
const REMEDIATED = 'OwnerRemediated';

/** A mark changes these, so a check on them would keep its own mark in place. */
const CIRCULAR = ['Ready', 'Available', SUCCEEDED, REMEDIATED, 'ExternallyRemediated'];

export function planHealth(view: HealthView): RolePlan<'health'> {
  const { check, cluster, nodes, now, grace } = view;
  const { clusterName } = check.spec;
  const pause = pauseOf(check, cluster);
  if (pause.status === 'True') return { desiredConditions: [pause], state: pause.message };
  const owning = claim(MachineHealthChecks, check, { clusterName, owner: asLastingOwner(cluster) });
  const claiming = step<'health'>('Claim', `Join Cluster ${clusterName}`, owning);
  const idle = (state: string, ...desiredConditions: DesiredCondition[]): RolePlan<'health'> => ({
    desiredConditions: [...desiredConditions, pause],
    step: claiming,
    state,
  });

  const refusal = refusalOf(check);
  if (refusal) return idle(refusal, newCondition(ALLOWED, false, 'InvalidSpec', refusal));
  const alone = `Cluster ${clusterName} does not exist.`;
  if (!cluster) return idle(alone, newCondition(ALLOWED, false, 'WaitingForCluster', alone));
  if (!nodes.known) {
    const state = `No Machine is marked until the cluster answers. It has not since ${timestamp(nodes.since)}.`;
    const shown = now - nodes.since >= grace.connectionMs || !conditionOf(check, ALLOWED);
    return shown ? idle(state, newCondition(ALLOWED, false, 'ConnectionDown', state)) : idle(state);
  }
  const plan = examine(view, cluster, nodes.value);
  return { ...plan, desiredConditions: [...plan.desiredConditions, pause], step: claiming ?? plan.step };
}

function examine({ check, others, machines, now }: HealthView, cluster: Cluster, nodes: Node[]): RolePlan<'health'> {
  const targets = machines
    .filter((machine) => covers(check, machine))
    .map((machine) => ({ machine, name: machine.metadata.name, worst: symptomsOf(check, machine, cluster, nodes)[0] }));
  // As upstream, Machines that are starting, leaving or inside a timeout count against the limit.
  const unhealthy = targets.filter(({ worst }) => worst).length;
  const { least, most } = limitOf(check, targets.length);
  const allowed = unhealthy >= least && unhealthy <= most;
  const tally = `${targets.length - unhealthy} of ${targets.length} Machines are healthy.`;
  const stopped = `${tally} Repair needs ${least} to ${most} to be unhealthy. Repair some by hand, or change spec.remediation.triggerIf.`;

  const marks = targets.flatMap(({ machine, name, worst }) => {
    if (worst && worst.failsAt > now) return [];
    // Two checks on one Machine must not take turns, so one that fails it has the say.
    const failsIt = (other: MachineHealthCheck): boolean =>
      covers(other, machine) &&
      !refusalOf(other) &&
      symptomsOf(other, machine, cluster, nodes).some(({ failsAt }) => failsAt <= now);
    const overruled = (!worst || isFalse(machine, SUCCEEDED)) && others.some(failsIt);
    const result = newCondition(SUCCEEDED, !worst, worst?.reason ?? SUCCEEDED, worst?.message);
    // Once it is False, the condition belongs to the Machine's owner.
    const asks = worst && allowed && !isFalse(machine, REMEDIATED);
    const desiredConditions = [
      ...(overruled ? [] : [result]),
      ...(asks ? [newCondition(REMEDIATED, false, 'WaitingForRemediation', "Waiting for the Machine's owner.")] : []),
    ].filter((next) => {
      const last = conditionOf(machine, next.type);
      return last?.status !== next.status || last.reason !== next.reason;
    });
    const effect = statusPatch(Machines, machine, { conditions: withConditions(machine, desiredConditions, now) });
    return effect ? [{ effect, words: `${name} ${worst ? `unhealthy (${worst.reason})` : 'healthy'}` }] : [];
  });

  return {
    status: {
      observedGeneration: check.metadata.generation,
      expectedMachines: targets.length,
      currentHealthy: targets.length - unhealthy,
      remediationsAllowed: allowed ? most - unhealthy : 0,
      targets: targets.map(({ name }) => name).sort(),
    },
    desiredConditions: [
      allowed ? newCondition(ALLOWED, true, ALLOWED) : newCondition(ALLOWED, false, 'TooManyUnhealthy', stopped),
    ],
    step: step('MarkMachines', `Mark ${listed(marks.map(({ words }) => words))}`, ...marks.map(({ effect }) => effect)),
    state: allowed ? tally : stopped,
    deadlines: targets.flatMap(({ worst }) => worst?.failsAt ?? []),
  };
}

/** How many Machines may be unhealthy for repair to go on. NaN where the spec does not parse. */
function limitOf({ spec }: MachineHealthCheck, machines: number): { least: number; most: number } {
  const { unhealthyInRange: range, unhealthyLessThanOrEqualTo: limit = '100%' } = spec.remediation?.triggerIf ?? {};
  if (range) {
    const [, least, most] = range.match(/^\[(\d+)-(\d+)\]$/) ?? [];
    return { least: Number(least), most: Number(most) };
  }
  if (typeof limit === 'number') return { least: 0, most: limit };
  return { least: 0, most: Math.floor((Number(limit.match(/^(\d+)%$/)?.[1]) * machines) / 100) };
}

function refusalOf(check: MachineHealthCheck): string | undefined {
  const { checks, remediation } = check.spec;
  if (remediation?.templateRef) return 'spec.remediation.templateRef is not supported. Remove it.';
  const circular = checks?.unhealthyMachineConditions?.find(({ type }) => CIRCULAR.includes(type));
  if (circular) return `spec.checks.unhealthyMachineConditions cannot name ${circular.type}, which a mark changes.`;
  const { least, most } = limitOf(check, 1);
  if (least <= most) return undefined;
  return 'spec.remediation.triggerIf must hold a count, a percentage such as 40%, or a range such as [1-3].';
}
