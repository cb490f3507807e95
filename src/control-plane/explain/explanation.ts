import type { Node } from '../../api/core.js';
import type { DatabaseSize, Member } from '../../api/etcd.js';
import type { Condition } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import type { Standing } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue, timestamp } from '../../objects/conditions.js';
import { CA_FIELD } from '../model/ca.js';
import { awaitsAddress } from '../model/cloud-controller.js';
import { needsRemediation } from '../model/health.js';
import { hostOutage } from '../model/infrastructure.js';
import { joinStage } from '../model/join.js';
import { runningVersion } from '../model/kubelets.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { labelOf } from '../model/quorum.js';
import { REQUEST_FIELD } from '../model/up-to-date.js';
import type { Plan } from '../plan.js';
import { adviceOf } from './advice.js';
import { standingOf } from './standing.js';

/** A Machine, its Node and its etcd member. One of the three may stand alone. */
export interface Row extends DatabaseSize {
  machine?: string;
  version?: string;
  node?: string;
  /** `Ready`, `NotReady` or `Unknown`; `unread` when the Nodes could not be read. */
  nodeState?: string;
  member?: string;
  /** Its role and its health; `unread` when etcd could not be read. */
  memberState?: string;
  /** How far it has come in joining or leaving, or what is wrong with it. */
  note?: string;
}

/** What somebody on call needs to know about a control plane. */
export interface Explanation extends Standing {
  kind: string;
  namespace?: string;
  name: string;
  externalEtcd: boolean;
  /** What is safe to do, and what is not. */
  advice: string[];
  /** What holds nothing up, but should be seen to. */
  warnings: string[];
  /** When each CA's certificate expires. */
  authorities: { secret: string; notAfter: string }[];
  rows: Row[];
}

/** `ours` is false where another controller runs it, or may. */
export function explanationOf(plan: Plan, hold?: Condition, ours = true): Explanation {
  const { state: s } = plan;
  const standing = standingOf(plan, hold);
  const attention = isTrue(plan, 'NeedsAttention') ? conditionOf(plan, 'NeedsAttention')?.message : undefined;
  return {
    kind: s.plane.kind,
    namespace: s.plane.metadata.namespace,
    name: s.plane.metadata.name,
    ...standing,
    externalEtcd: s.etcd === undefined,
    advice: adviceOf(plan, standing, ours),
    warnings: attention?.split('\n') ?? [],
    authorities: s.desired.secrets
      .filter(({ purpose }) => purpose !== 'apiserver-etcd-client')
      .flatMap(({ purpose }) => {
        const { name: secret = '', annotations } = s.secret(purpose)?.metadata ?? {};
        const notAfter = annotations?.[Annotation.notAfter];
        return notAfter ? { secret, notAfter } : [];
      }),
    rows: [
      ...s.replicas.map((replica) => rowOf(plan, replica)),
      ...s.unowned.map(({ metadata, spec }) => ({
        machine: metadata.name,
        version: spec.version,
        note: 'not adopted',
      })),
      ...s.unmatchedMembers.map(({ member, node }) => ({
        ...ofNode(node),
        ...ofMember(s, member),
        note: 'has no Machine',
      })),
      ...s.unmatchedNodes
        .filter((node) => !s.unmatchedMembers.some((unmatched) => unmatched.node === node))
        .map((node) => ({ ...ofNode(node), note: 'has no Machine' })),
    ],
  };
}

function rowOf(plan: Plan, replica: Replica): Row {
  const { state: s } = plan;
  const { name, machine, node, member } = replica;
  return {
    machine: name,
    version: runningVersion(replica),
    ...(s.workload.known ? ofNode(node) : { node: machine.status?.nodeRef?.name, nodeState: 'unread' }),
    ...(s.etcd && !s.etcd.known ? { memberState: 'unread' } : ofMember(s, member)),
    note: notesOf(plan, replica).filter(Boolean).join('; ') || undefined,
  };
}

function ofNode(node: Node | undefined): Row {
  if (!node) return {};
  const states = { True: 'Ready', False: 'NotReady', Unknown: 'Unknown' };
  return { node: node.metadata.name, nodeState: states[conditionOf(node, 'Ready')?.status ?? 'Unknown'] };
}

function ofMember({ etcd }: ControlPlaneState, member: Member | undefined): Row {
  if (!member) return {};
  const role = member.isLearner ? 'learner' : etcd?.known && etcd.value.leaderId === member.id ? 'leader' : 'voter';
  const connectivity = member.connected === undefined ? 'unreachable' : member.connected ? 'connected' : 'disconnected';
  const health = member.health === 'unknown' ? connectivity : member.health;
  const { dbSize, dbSizeInUse, dbSizeQuota, alarms = [] } = member;
  return {
    member: labelOf(member),
    memberState: [role, health, ...alarms].join(', '),
    dbSize,
    dbSizeInUse,
    dbSizeQuota,
  };
}

type Note = string | false | undefined;

function notesOf(plan: Plan, replica: Replica): Note[] {
  const { oldNode, unlinked } = replica;
  // It comes from the management cluster, and so is known in an outage too.
  const outage = hostOutage(plan.state, replica);
  return [
    outage && `its host is down (${outage})`,
    ...stageNotes(plan, replica),
    oldNode && `Node ${oldNode.metadata.name} was left on its host by an earlier Machine`,
    unlinked && 'its Node has no matching provider ID',
    plan.state.etcd && awaitsAddress(replica) && 'its Node has no IP address',
  ];
}

function stageNotes({ state: s, machines }: Plan, replica: Replica): Note[] {
  const { machine, deleting, createdAt } = replica;
  if (deleting)
    return [
      `leaving since ${machine.metadata.deletionTimestamp}: ${conditionOf(machine, 'Deleting')?.reason ?? 'deleted'}`,
    ];
  if (s.joining.includes(replica) || (!s.initialized && !s.workload.known))
    return [`joining since ${timestamp(createdAt)}: ${joinStage(s, replica)}`];
  const desiredConditions = machines.find((report) => report.replica === replica)?.desiredConditions ?? [];
  const failing = desiredConditions.filter(({ type, status }) => status === 'False' && type.endsWith('PodHealthy'));
  const outdated = s.upToDate.get(replica)?.outdated ?? [];
  const fields = outdated.filter((field) => field !== REQUEST_FIELD && field !== CA_FIELD);
  return [
    needsRemediation(replica) && 'failed its health check',
    failing.length > 0 && `unhealthy: ${listed(failing.map(({ type }) => type.replace('PodHealthy', '')))}`,
    outdated.includes(REQUEST_FIELD) && 'its replacement was asked for',
    outdated.includes(CA_FIELD) && 'it has earlier CAs',
    fields.length > 0 && `outdated in ${listed(fields)}`,
  ];
}
