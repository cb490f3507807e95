import { JOINED } from '../../api/names.js';
import { listed } from '../../api/text.js';
import { conditionOf, isFalse, isTrue, type Verdict, verdict } from '../../objects/conditions.js';
import { lastKnown, type Unknown } from '../../objects/last-known.js';
import { componentVerdicts, healthTypes, isMarked, MEMBER_HEALTHY, memberVerdict } from '../model/health.js';
import { hasOldKubelet, runningVersion } from '../model/kubelets.js';
import type { MachineReport, Replica, Situation } from '../model/model.js';
import { isRunning } from '../model/quorum.js';

export function machineReport(s: Situation, replica: Replica): MachineReport {
  const { machine, deleting } = replica;
  const remediated =
    deleting && isMarked(replica)
      ? [verdict('OwnerRemediated', false, 'MachineDeleting', 'The Machine is being deleted')]
      : [];
  const recovered = !deleting && isTrue(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated');
  return {
    replica,
    verdicts: [
      ...health(s, replica),
      ...(s.unsure.includes(replica) ? [] : [upToDate(s, replica)]),
      ...joined(s, replica),
      ...remediated,
    ],
    dropped: recovered ? ['OwnerRemediated'] : [],
  };
}

/** Never taken back. Without it, a Machine that has lost its member looks like one that is booting on a reused host. */
function joined({ etcd }: Situation, { node, oldNode, member }: Replica): Verdict[] {
  if (oldNode) return [verdict(JOINED, false, 'EarlierNode', `Node ${oldNode.metadata.name} is an earlier Machine's`)];
  const seen = node && (etcd ? member && !member.isLearner && isRunning(member) : isTrue(node, 'Ready'));
  return seen ? [verdict(JOINED, true, 'Joined')] : [];
}

function health(s: Situation, replica: Replica): Verdict[] {
  const { workload, etcd, distro } = s;
  const { machine, node, config } = replica;
  const stands = (type: string, failure: Unknown): Verdict => lastKnown(type, conditionOf(machine, type), failure, s);
  const unseen = (type: string, message: string): Verdict => verdict(type, undefined, 'InspectionFailed', message);

  if (replica.deleting)
    return healthTypes(s).map((type) => verdict(type, false, 'Deleting', 'The Machine is being deleted'));
  if (!s.initialized && !s.holdsData)
    return healthTypes(s).map((type) => unseen(type, 'The cluster is not initialised yet'));
  if (!workload.known) return healthTypes(s).map((type) => stands(type, workload));

  const member = (): Verdict[] => {
    if (!etcd) return [];
    if (!node && !replica.nodeRef) return [unseen(MEMBER_HEALTHY, 'The Machine has no Node yet')];
    if (!etcd.known) return [stands(MEMBER_HEALTHY, etcd)];
    return [
      memberVerdict(replica.member) ?? stands(MEMBER_HEALTHY, { known: false, cause: '', since: s.etcdUnreadSince }),
    ];
  };
  return [
    ...componentVerdicts(s, replica),
    ...member(),
    node ? distro.nodeSetup.judge(node, config) : unseen(distro.nodeSetup.condition, 'The Machine has no Node'),
  ];
}

function upToDate(s: Situation, replica: Replica): Verdict {
  const fields = s.currency.get(replica)?.outdated ?? [];
  if (fields.length) return verdict('UpToDate', false, 'NotUpToDate', `Outdated in ${listed(fields)}`);
  if (hasOldKubelet(replica))
    return verdict('UpToDate', false, 'NotUpToDate', `Its kubelet is ${runningVersion(replica)}`);
  return verdict('UpToDate', true, 'UpToDate');
}
