// What `status` says of each control plane and pool, as `-o json` gives it.
import { BackupPolicies, backupPolicyOf } from '../../api/backup.js';
import type { ControlPlane } from '../../api/control-plane.js';
import type { Machine } from '../../api/machine.js';
import { isDeleting } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { argument } from '../../api/text.js';
import type { BackupStanding } from '../../backup/standing.js';
import { type Group, machinesBy, type Summary, summaryOf } from '../../control-plane/explain/summary.js';
import { isHandoverLost, lossSentence } from '../../control-plane/status/lost-handover.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { keyOf, policiesOf, subjectsIn, usesClusterLabels } from '../../rollout-policy/rules.js';
import { pacingOf, progressOf } from '../../rollout-policy/turn.js';
import { backupPoliciesBy, standingsIn } from '../backup/standing.js';
import type { Fleet } from './read.js';

export interface Item extends Summary {
  backup?: BackupStanding;
  /** The kinds of policy that select other control planes, and not this one. */
  uncovered?: string[];
  /** Only from `--watch`, with the last that was known of it. */
  deleted?: true;
}

export function itemsIn(fleet: Fleet, machines: Machine[], now: number): (group: Group) => Item {
  const { clusters, policies = [], backupPolicies = [], backupStatuses } = fleet;
  const [machinesOf, subjectOf, uncoveredBy] = [machinesBy(machines), subjectsIn(clusters ?? []), coverageIn(fleet)];
  const backupOf = backupStatuses && standingsIn(backupPolicies, backupStatuses);
  return (group) => {
    if (isA(MachineDeployments, group)) return summaryOf(group, machinesOf(group));
    const subject = subjectOf(group);
    const selecting = policiesOf(policies, subject);
    const isWaveKnown = clusters !== undefined || !selecting.some(usesClusterLabels);
    const uncovered = uncoveredBy(group);
    return {
      ...summaryOf(group, machinesOf(group), selecting),
      pacing: isWaveKnown ? pacingOf(selecting, subject, progressOf(group), now) : undefined,
      backup: backupOf?.(group),
      uncovered: uncovered.length > 0 ? uncovered : undefined,
    };
  };
}

/** Of the control planes outside the namespace, only the policies' own counts tell. What was not read marks nothing. */
function coverageIn(fleet: Fleet): (plane: ControlPlane) => string[] {
  const { planes, clusters, policies = [], backupPolicies = [] } = fleet;
  const [subjectOf, backupPoliciesBeside] = [subjectsIn(clusters ?? []), backupPoliciesBy(backupPolicies)];
  const isPaced = (plane: ControlPlane): boolean => policiesOf(policies, subjectOf(plane)).length > 0;
  const isBackedUp = (plane: ControlPlane): boolean => backupPolicyOf(backupPoliciesBeside(plane), plane) !== undefined;
  const isPacingKnown = clusters !== undefined || !policies.some(({ spec }) => spec.clusterSelector);
  const othersPaced =
    isPacingKnown &&
    (planes.some(isPaced) || policies.some(({ status }) => status?.waves?.some(({ controlPlanes }) => controlPlanes)));
  const othersBackedUp =
    planes.some(isBackedUp) || backupPolicies.some((policy) => !isDeleting(policy) && policy.status?.controlPlanes);
  return (plane) =>
    isDeleting(plane)
      ? []
      : [
          ...(othersPaced && !isPaced(plane) ? [RolloutPolicies.kind] : []),
          ...(othersBackedUp && !isBackedUp(plane) ? [BackupPolicies.kind] : []),
        ];
}

/** What is too long for a cell. */
export function warningsOn({ policies = [] }: Fleet, shown: [Group, Item][]): string[] {
  const named = new Set(shown.map(([, { pacing }]) => pacing?.policy));
  return [
    ...shown.flatMap(([group]) =>
      !isA(MachineDeployments, group) && isHandoverLost(group)
        ? `quorate: ${keyOf(group)}: ${lossSentence(group)}`
        : [],
    ),
    ...policies
      .filter((policy) => named.has(policy.metadata.name) && isTrue(policy, 'Halted'))
      .map(
        (policy) =>
          `quorate: RolloutPolicy ${policy.metadata.name} has halted (${conditionOf(policy, 'Halted')?.reason}). See: quorate explain policy/${argument(policy.metadata.name)}`,
      ),
  ];
}
