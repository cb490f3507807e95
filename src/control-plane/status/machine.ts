import { JOINED } from '../../api/names.js';
import { listed } from '../../api/text.js';
import { conditionOf, type DesiredCondition, isFalse, isTrue, newCondition } from '../../objects/conditions.js';
import { lastKnown, type Unknown } from '../../objects/last-known.js';
import {
  componentConditions,
  healthTypes,
  MEMBER_HEALTHY,
  memberCondition,
  needsRemediation,
} from '../model/health.js';
import { hasOldKubelet, runningVersion } from '../model/kubelets.js';
import type { ControlPlaneState, MachineReport, Replica } from '../model/model.js';
import { isRunning } from '../model/quorum.js';

export function machineReport(s: ControlPlaneState, replica: Replica): MachineReport {
  const { machine, deleting } = replica;
  const remediated =
    deleting && needsRemediation(replica)
      ? [newCondition('OwnerRemediated', false, 'MachineDeleting', 'The Machine is being deleted')]
      : [];
  const recovered = !deleting && isTrue(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated');
  return {
    replica,
    desiredConditions: [
      ...health(s, replica),
      ...(s.unsure.includes(replica) ? [] : [upToDate(s, replica)]),
      ...joined(s, replica),
      ...remediated,
    ],
    dropped: recovered ? ['OwnerRemediated'] : [],
  };
}

/** Never taken back. Without it, a Machine that has lost its member looks like one that is booting on a reused host. */
function joined({ etcd }: ControlPlaneState, { node, oldNode, member }: Replica): DesiredCondition[] {
  if (oldNode)
    return [newCondition(JOINED, false, 'EarlierNode', `Node ${oldNode.metadata.name} is an earlier Machine's`)];
  const seen = node && (etcd ? member && !member.isLearner && isRunning(member) : isTrue(node, 'Ready'));
  return seen ? [newCondition(JOINED, true, 'Joined')] : [];
}

/** Machines are written first, so one may be called healthy although nothing records that the cluster was initialised. */
export function isInOutage(s: ControlPlaneState): boolean {
  if (s.workload.known) return false;
  return s.holdsData || s.replicas.some(({ machine }) => healthTypes(s).some((type) => isTrue(machine, type)));
}

function health(s: ControlPlaneState, replica: Replica): DesiredCondition[] {
  const { workload, etcd, distro } = s;
  const { machine, node, config } = replica;
  const stands = (type: string, failure: Unknown): DesiredCondition =>
    lastKnown(type, conditionOf(machine, type), failure, s);
  const unseen = (type: string, message: string): DesiredCondition =>
    newCondition(type, undefined, 'InspectionFailed', message);

  if (replica.deleting)
    return healthTypes(s).map((type) => newCondition(type, false, 'Deleting', 'The Machine is being deleted'));
  if (!s.holdsData && !isInOutage(s))
    return healthTypes(s).map((type) => unseen(type, 'The cluster is not initialised yet'));
  if (!workload.known) return healthTypes(s).map((type) => stands(type, workload));

  const member = (): DesiredCondition[] => {
    if (!etcd) return [];
    if (!node && !replica.nodeRef) return [unseen(MEMBER_HEALTHY, 'The Machine has no Node yet')];
    if (!etcd.known) return [stands(MEMBER_HEALTHY, etcd)];
    return [
      memberCondition(replica.member) ?? stands(MEMBER_HEALTHY, { known: false, cause: '', since: s.etcdUnreadSince }),
    ];
  };
  return [
    ...componentConditions(s, replica),
    ...member(),
    node ? distro.nodeSetup.judge(node, config) : unseen(distro.nodeSetup.condition, 'The Machine has no Node'),
  ];
}

function upToDate(s: ControlPlaneState, replica: Replica): DesiredCondition {
  const fields = s.upToDate.get(replica)?.outdated ?? [];
  if (replica.update) return newCondition('UpToDate', false, 'Updating', 'It is being updated in place');
  if (fields.length) return newCondition('UpToDate', false, 'NotUpToDate', `Outdated in ${listed(fields)}`);
  if (hasOldKubelet(replica))
    return newCondition('UpToDate', false, 'NotUpToDate', `Its kubelet is ${runningVersion(replica)}`);
  return newCondition('UpToDate', true, 'UpToDate');
}
