import type { EtcdReport, Member } from '../../api/etcd.js';
import { hasAnnotation } from '../../api/objects.js';
import type { Standing } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import { isChange } from '../../objects/step.js';
import { hasDeadVoter, servesApi } from '../model/health.js';
import { hostOutage } from '../model/infrastructure.js';
import type { ControlPlaneState } from '../model/model.js';
import { hasQuorum, isAlive, isCorrupt, isStateUnknown, labelOf, votersOf } from '../model/quorum.js';
import { toleranceOf } from '../model/tolerance.js';
import type { Plan } from '../plan.js';

/** What is safe to do. Somebody will act on it at night, so anything uncertain counts against acting. */
export function adviceOf(plan: Plan, { state, reason }: Standing, ours: boolean): string[] {
  const runbook = state === 'Blocked' ? [`Follow "${reason}" in the runbook, docs/runbook.md.`] : [];
  return [...runbook, ...hostAdvice(plan, ours)];
}

function hostAdvice(plan: Plan, ours: boolean): string[] {
  const { state: s } = plan;
  if (!s.initialized && !s.holdsData)
    return ['The cluster holds no data yet, so deleting its Machine only starts it again.'];
  const off = s.replicas.filter((replica) => hostOutage(s, replica));
  if (!s.workload.known || (s.etcd && !s.etcd.known)) {
    const until = 'until it can be read: any host may be one that quorum rests on.';
    if (off.length === 0) return [`Reboot and delete nothing ${until}`];
    return [
      `Bring back ${listed(off.map(({ name }) => name))}, which the infrastructure reports as down, with the disks intact.`,
      `Reboot no other host and delete nothing ${until}`,
    ];
  }
  // A dead host's pods look healthy until its Node times out, but an API server does not outlive its etcd member.
  const servers = s.active.filter((replica) => servesApi(s, replica) && !hasDeadVoter(replica)).map(({ name }) => name);
  if (!s.etcd)
    return [
      `Keep ${servers.length > 1 ? 'one of ' : ''}${listed(servers) || 'every host'} running, for the API server. etcd is external.`,
    ];

  const etcd = s.etcd.value;
  const corrupt = etcd.members.filter(isCorrupt);
  const corruption =
    corrupt.length > 0
      ? [`The data of ${namesOf(s, corrupt)} is corrupt. Restore nothing from it, and keep the other hosts' disks.`]
      : [];
  if (!hasQuorum(etcd)) {
    // Without a quorum even a member that runs is unhealthy, but it does answer.
    const silent = votersOf(etcd).filter(({ health }) => health === 'unknown');
    // An alarm can fail every read while all members run.
    if (silent.length === 0 && corrupt.length > 0) return [...corruption, 'Reboot and delete nothing.'];
    return [
      `Bring back ${namesOf(s, silent.length > 0 ? silent : votersOf(etcd))}, with the disks intact. Delete nothing.`,
      ...corruption,
    ];
  }
  const held = ours && s.unowned.length === 0 && s.active.every(({ machine }) => hasAnnotation(machine, s.distro.hook));
  return [
    ...corruption,
    rebootAdvice(plan, etcd, servers),
    held
      ? 'kubectl delete machine is safe: Quorate holds a deletion that would cost quorum.'
      : 'Delete no Machine whose member is alive: Quorate would not hold that deletion for quorum.',
  ];
}

function rebootAdvice({ state: s, next }: Plan, etcd: EtcdReport, servers: string[]): string {
  const voters = votersOf(etcd);
  const healthy = voters.filter((voter) => isAlive(voter) && voter.connected !== false);
  const spare = Math.min(toleranceOf({ alive: healthy.length, voters: voters.length }).canLose, servers.length - 1);
  if (spare <= 0) {
    // A corrupt member is no survivor, but quorum may depend on its vote.
    const isDown = (voter: Member): boolean => !isAlive(voter) && !isCorrupt(voter) && !isStateUnknown(voter);
    const [down, needed] = [voters.filter(isDown), voters.filter((voter) => !isDown(voter))];
    return `Do not reboot or power off ${namesOf(s, needed)}.${down.length > 0 ? ` Rebooting ${namesOf(s, down)} costs nothing.` : ''}`;
  }
  if (next.action === 'updateMachine' || s.replicas.some(({ update }) => update))
    return 'Reboot no host while a Machine is updated in place: its etcd member may stop at any moment.';
  if (isChange(next) || s.replicas.some((replica) => replica.deleting || s.joining.includes(replica)))
    return 'Reboot no host while a Machine joins or leaves: the margin changes with it.';
  return `Any ${spare === 1 ? 'one host' : `${spare} hosts`} may be rebooted.`;
}

function namesOf({ replicas }: ControlPlaneState, members: Member[]): string {
  return listed(
    members.map((member) => replicas.find((replica) => replica.member === member)?.name ?? labelOf(member)),
  );
}
