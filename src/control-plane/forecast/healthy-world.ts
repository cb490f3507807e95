// What others do when nothing goes wrong: providers, Cluster API's core, and the hosts. Nothing that is broken recovers.

import { endpointOf } from '../../api/cluster.js';
import { type Node, Nodes, type Pod, Pods } from '../../api/core.js';
import type { Member } from '../../api/etcd.js';
import { Machines } from '../../api/machine.js';
import { Annotation, HookPrefix, Label } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import type { LongTask } from '../../api/records.js';
import { isA } from '../../api/resource.js';
import type { Snapshot } from '../../api/snapshot.js';
import { timestamp } from '../../objects/conditions.js';
import { annotate } from '../../objects/write.js';
import { beforeOurHook } from '../machines/drain.js';
import { isReleased } from '../model/assess.js';
import { needsRemediation } from '../model/health.js';
import { isUpdating } from '../model/in-place.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { liveTask } from '../model/task.js';
import { awaitInfrastructure } from '../operations/initialize.js';
import type { Plan } from '../plan.js';
import { creating, deleting, inEtcd, inManagement, inWorkload, patching, withoutMember } from './edits.js';

type Event = (snapshot: Snapshot, s: ControlPlaneState, plan: Plan) => Snapshot | undefined;

const READY = [{ type: 'Ready', status: 'True' as const }];

/** One thing happens at a time, so that the planner sees each state. Undefined when nothing is on its way. */
export function meanwhile(snapshot: Snapshot, plan: Plan): Snapshot | undefined {
  if (plan.next.code === 'Paused') return undefined;
  // The quickest first.
  const events = [
    finishTask,
    provision,
    reportInitialized,
    answerRemoval,
    destroy,
    drain,
    joinServer,
    joinWorkers,
    finishUpdate,
  ];
  for (const event of events) {
    const after = event(snapshot, plan.state, plan);
    if (after) return after;
  }
  return undefined;
}

const finishTask: Event = (snapshot, s) => {
  const task = liveTask(s);
  if (!task) return undefined;
  const busy = s.replicas.find(({ name }) => name === task.machine);
  if (busy && busy.member?.health !== 'healthy' && s.etcd?.known) return joined(snapshot, s, busy);
  const done = JSON.stringify({ ...task, phase: 'done', doneAt: task.at });
  if (task.doneAt === task.at) return undefined;
  const after = inEtcd(snapshot, ({ members }) => ({ members: members.map((member) => afterWork(member, task)) }));
  return inManagement(after, [annotate(s.plane, { [Annotation.task]: done })]);
};

/** Nothing shows beforehand how much a compaction will free, so it is taken to be enough. */
function afterWork(member: Member, { saga, memberId }: LongTask): Member {
  const { id, dbSize, dbSizeInUse = dbSize } = member;
  if (id === memberId) return { ...member, dbSize: dbSizeInUse };
  const isCompacted = saga === 'spaceRecovery' && !memberId && dbSizeInUse;
  return isCompacted ? { ...member, dbSizeInUse: Math.ceil(dbSizeInUse / 2) } : member;
}

const provision: Event = (snapshot, s) => {
  if (!s.cluster?.spec.infrastructureRef || s.holdsData || !awaitInfrastructure(s)) return undefined;
  const spec = endpointOf(s.cluster) ? {} : { controlPlaneEndpoint: { host: 'endpoint.invalid', port: 6443 } };
  const status = { initialization: { infrastructureProvisioned: true } };
  return inManagement(snapshot, [patching(s.cluster, { spec, status })]);
};

const reportInitialized: Event = (snapshot, s) =>
  s.initialized && !s.cluster?.status?.initialization?.controlPlaneInitialized ? initialized(snapshot, s) : undefined;

function initialized(snapshot: Snapshot, { cluster }: ControlPlaneState): Snapshot | undefined {
  const status = { initialization: { controlPlaneInitialized: true } };
  return cluster && inManagement(snapshot, [patching(cluster, { status })]);
}

const answerRemoval: Event = (snapshot, { replicas, distro }) => {
  const asked = replicas.find(({ node, member }) => member && node && distro.memberRemoval?.request(node));
  return asked && withoutMember(snapshot, asked.member?.id);
};

const destroy: Event = (snapshot, s) => {
  const released = s.replicas.find((replica) => isReleased(s, replica) && !replica.member);
  if (!released) return undefined;
  const { machine, config, host, node, pods } = released;
  const gone = inManagement(snapshot, [machine, config, host].filter((one) => one !== undefined).map(deleting));
  return inWorkload(gone, [node, ...Object.values(pods)].filter((one) => one !== undefined).map(deleting));
};

/** Other parties let go of their hooks too. */
const drain: Event = (snapshot, s) => {
  const departing = s.replicas.find(
    (replica) => replica.deleting && !isReleased(s, replica) && beforeOurHook(s, replica),
  );
  if (!departing) return undefined;
  const { metadata, status } = departing.machine;
  const hooks = Object.keys(metadata.annotations ?? {}).filter(
    (name) => name.startsWith(HookPrefix.preTerminate) && name !== s.distro.hook,
  );
  const conditions = [
    ...(status?.conditions ?? []).filter(({ type }) => type !== 'Deleting'),
    { type: 'Deleting', status: 'True', reason: 'WaitingForPreTerminateHook' },
  ];
  const annotations = Object.fromEntries(hooks.map((name) => [name, null]));
  return inManagement(snapshot, [patching(departing.machine, { metadata: { annotations }, status: { conditions } })]);
};

const joinServer: Event = (snapshot, s, { next }) => {
  const founding = next.code === 'FirstMachine';
  const joiner = (founding ? s.replicas : s.joining).find((replica) => !needsRemediation(replica));
  if (!joiner) return undefined;
  if (!founding) return s.etcd?.known === false ? undefined : joined(snapshot, s, joiner);
  const workload = { objects: [], etcd: s.etcd && { members: [] } };
  return initialized(joined({ ...snapshot, workload }, s, joiner), s);
};

function joined(snapshot: Snapshot, s: ControlPlaneState, replica: Replica): Snapshot {
  const name = (replica.node ?? replica.oldNode)?.metadata.name ?? replica.name;
  const node: Node = {
    apiVersion: Nodes.apiVersion,
    kind: Nodes.kind,
    metadata: { name, creationTimestamp: timestamp(s.now), labels: { [Label.controlPlaneNode]: '' } },
    spec: {
      providerID: replica.machine.spec.providerID,
      taints: [{ key: Label.controlPlaneNode, effect: 'NoSchedule' }],
    },
    status: { conditions: READY },
  };
  const pods = s.distro.staticPods
    .filter(({ component }) => s.etcd || component !== 'etcd')
    .map(
      ({ component }): Pod => ({
        apiVersion: Pods.apiVersion,
        kind: Pods.kind,
        metadata: { name: `${component}-${name}`, labels: { component } },
        status: { phase: 'Running', conditions: READY },
      }),
    );
  const addresses = ['InternalIP', 'ExternalIP'].map((type) => ({ type, address: name }));
  const patch = {
    spec: { bootstrap: { dataSecretName: name } },
    status: { nodeRef: { name }, nodeInfo: null, addresses, conditions: [...READY, ...deletionOf(replica)] },
  };
  // A learner has no name until it has started, and without an address it matches no Machine.
  const learner = replica.member ?? s.unmatchedMembers.find(({ member }) => member.isLearner && !member.name)?.member;
  const member: Member = { id: learner?.id ?? name, name, health: 'healthy', connected: true };
  const linked = inManagement(snapshot, [patching(replica.machine, patch)]);
  return inEtcd(inWorkload(linked, [node, ...pods].map(creating)), ({ leaderId, members }) => ({
    leaderId: members.length === 0 ? member.id : leaderId,
    members: [...members.filter(({ id }) => id !== member.id), member],
  }));
}

function deletionOf({ machine }: Replica): object[] {
  return machine.status?.conditions?.filter(({ type }) => type === 'Deleting') ?? [];
}

const joinWorkers: Event = (snapshot, { workers }) => {
  const worker = workers.find((one) => isA(Machines, one) && !isDeleting(one) && !one.status?.nodeRef);
  return worker && inManagement(snapshot, [patching(worker, { status: { nodeRef: { name: worker.metadata.name } } })]);
};

const finishUpdate: Event = (snapshot, s) => {
  const replica = s.active.find(isUpdating);
  if (!replica || s.standalone) return undefined;
  const { machine, config, host, node } = replica;
  const unmarked = { [Annotation.updateInProgress]: null, [Annotation.pendingHooks]: null };
  const status = { nodeInfo: { kubeletVersion: machine.spec.version } };
  const writes = [machine, config, host].filter((one) => one !== undefined).map((one) => annotate(one, unmarked));
  return inWorkload(
    inManagement(snapshot, [...writes, patching(machine, { status })]),
    node ? [patching(node, { status })] : [],
  );
};
