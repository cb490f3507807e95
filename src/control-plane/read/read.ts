import { BackupPolicies } from '../../api/backup.js';
import { causeOf } from '../../api/cause.js';
import { endpointOf } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Namespaces, Nodes, type Pod, Pods, type Secret, Secrets } from '../../api/core.js';
import type { EtcdReport } from '../../api/etcd.js';
import type { Machine } from '../../api/machine.js';
import { Annotation, Label } from '../../api/names.js';
import { annotationOf, hasAnnotation, isControlledBy, isDeleting, refOf } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { type ClusterRestore, ClusterRestores, restoreClaimOf } from '../../api/restore.js';
import { SNAPSHOT, type Snapshot, type WorkloadState } from '../../api/snapshot.js';
import { type ProbeOptions, probeEtcd } from '../../clients/etcd/probe.js';
import { type Answers, remembering } from '../../clients/kube/cached.js';
import type { Key, Reader, Selection } from '../../clients/kube/kube.js';
import { TooLarge } from '../../clients/kube/limits.js';
import type { Workload, Workloads } from '../../clients/workload/workload.js';
import { isTrue } from '../../objects/conditions.js';
import { DISTROS } from '../distros/distros.js';
import { restsOnBackups } from '../model/backup.js';
import type { Distro } from '../model/model.js';
import { KUBE_SYSTEM, otherClusterIn } from '../observe/identity.js';
import { readBackups } from './backups.js';
import { ofEachKind } from './kinds.js';
import { type Management, readManagement } from './management.js';

export const CONTROL_PLANE_NODES: Selection = { labels: { [Label.controlPlaneNode]: true }, few: true };
/** By component too, since a distribution may run a static pod of this tier on every worker. */
export const STATIC_PODS: Selection = {
  namespace: 'kube-system',
  labels: {
    tier: 'control-plane',
    component: [...new Set(DISTROS.flatMap(({ staticPods }) => staticPods.map(({ component }) => component)))],
  },
  few: true,
};
/** Each costs a request and a tunnel at every observation. */
const MAX_HOSTS = 50;

interface Sources {
  management: Reader;
  workloads: Workloads;
  now(): number;
  sleep(ms: number): Promise<void>;
}

/** What need not be read. */
export interface Shortcuts extends Pick<ProbeOptions, 'peersOnDoubt'> {
  distro?: Distro;
  /** Ask a cluster that a restore has given up for dead. */
  evenIfWrittenOff?: boolean;
  /** The reads whose part about the workload cluster still stands. */
  workload?: Reads;
  /** The answers about `Distro.workloadObjects` that still stand. A read adds to them, or empties them if it fails. */
  addOns?: Answers;
}

/** The reads of one control plane. Nothing in it has been redacted. */
export interface Reads {
  plane: ControlPlane;
  snapshot: Snapshot;
  /** The connection that the workload cluster was read through. */
  workload?: Workload;
}

/** Undefined when there is no such control plane, or when `wanted` turns it down. */
export async function readControlPlane(
  sources: Sources,
  { namespace, name }: Key,
  wanted: (plane: ControlPlane) => boolean = () => true,
  known: Shortcuts = {},
): Promise<Reads | undefined> {
  // The time comes first, so that whatever had to happen by then is in the reads. The control plane comes second,
  // so that a claim on its resource version fails if another change was claimed during them.
  const takenAt = new Date(sources.now()).toISOString();
  const find = async (distro: Distro): Promise<{ distro: Distro; plane: ControlPlane } | undefined> => {
    const plane = await sources.management.get(distro.controlPlanes, { namespace, name });
    return plane && wanted(plane) ? { distro, plane } : undefined;
  };
  const [found] = known.distro ? [await find(known.distro)] : await ofEachKind(find);
  if (!found) return undefined;
  const { distro, plane } = found;
  const management = await readManagement(sources.management, distro, plane);
  const claim = restoreClaimOf(plane);
  const restore = claim && (await sources.management.get(ClusterRestores, { namespace, name: claim.name }));
  const { state, workload } = known.workload
    ? { state: known.workload.snapshot.workload, workload: known.workload.workload }
    : await readWorkload(sources, distro, plane, management, known, restore);
  const { apiVersion, kind } = SNAPSHOT;
  if (!workload) known.addOns?.clear();
  const members = state && 'etcd' in state && state.etcd && 'members' in state.etcd ? state.etcd.members : [];
  const own = management.machines.filter((machine) => isControlledBy(machine, plane));
  const isNew = own.length === 0 && !hasAnnotation(plane, Annotation.initialized);
  const { policy, status, error } =
    isNew || restsOnBackups(plane, own, members) ? await readBackups(sources.management, plane) : {};
  const objects = [...management.objects, policy, status, restore].filter((object) => object !== undefined);
  const unread = [...management.unread, ...(error ? [{ kind: BackupPolicies.kind, error }] : [])];
  return {
    plane,
    workload,
    snapshot: { apiVersion, kind, takenAt, management: objects, unread: unread[0] && unread, workload: state },
  };
}

async function readWorkload(
  sources: Sources,
  distro: Distro,
  plane: ControlPlane,
  { cluster, machines, objects }: Management,
  shortcuts: Shortcuts,
  restore: ClusterRestore | undefined,
): Promise<{ state?: Snapshot['workload']; workload?: Workload }> {
  const endpoint = cluster && endpointOf(cluster);
  if (!endpoint) return {};
  if (isDeleting(plane)) return { state: { error: 'it is not read while the control plane is being deleted' } };
  if (isWrittenOff(plane, restore) && !shortcuts.evenIfWrittenOff) return { state: { error: 'it is being restored' } };
  try {
    const secrets = objects.filter((object) => isA(Secrets, object));
    const justRead = (name: string): Secret | undefined => secrets.find(({ metadata }) => metadata.name === name);
    const workload = await sources.workloads.connect(refOf(cluster), justRead);
    const state = await readObjects(sources, distro, plane, machines, workload, shortcuts);
    // Without a connection, no step can write to it.
    return otherClusterIn(plane, state.objects, machines) ? { state } : { workload, state };
  } catch (error) {
    const failure = { error: causeOf(error), unreachableSince: annotationOf(plane, Annotation.unreachableSince) };
    if (machines.some(({ status }) => status?.nodeRef)) return { state: failure };
    // After a restore, the endpoint may be the only sign that this cluster already exists.
    const answers = await sources.workloads.answers(endpoint);
    return answers || machines.length > 0 ? { state: { ...failure, answers } } : {};
  }
}

/** Each read of a dead cluster waits for its deadline, and a restore takes dozens before its seed starts. */
function isWrittenOff(plane: ControlPlane, restore: ClusterRestore | undefined): boolean {
  const { phase = '', fencedAt } = restore?.status ?? {};
  const isDown = fencedAt !== undefined || hasAnnotation(plane, Annotation.unreachableSince);
  return isDown && ['Check', 'Build', 'Seed', 'Fence'].includes(phase);
}

async function readObjects(
  sources: Sources,
  distro: Distro,
  plane: ControlPlane,
  machines: Machine[],
  workload: Workload,
  { peersOnDoubt, addOns = new Map() }: Shortcuts,
): Promise<WorkloadState> {
  const { kube } = workload;
  const [system, labelled, pods, ...others] = await Promise.all([
    kube.get(Namespaces, KUBE_SYSTEM),
    kube.list(Nodes, CONTROL_PLANE_NODES),
    kube.list(Pods, STATIC_PODS),
    ...distro.workloadObjects.map(({ resource, key }) => remembering(kube, addOns).get(resource, key)),
  ]);
  const identity = system ? [system] : [];
  if (otherClusterIn(plane, identity)) return { objects: identity };
  checkHosts(pods);
  // A Node gets its label at the very end of its join, and a person can take it off.
  const named = [...machines.map(({ status }) => status?.nodeRef?.name), ...pods.map(({ spec }) => spec?.nodeName)];
  const unlabelled = await Promise.all(
    [...new Set(named)].map((name) =>
      name && !labelled.some(({ metadata }) => metadata.name === name) ? kube.get(Nodes, { name }) : undefined,
    ),
  );
  const objects = [system, ...labelled, ...unlabelled, ...pods, ...others].filter((object) => object !== undefined);
  if (distro.resolveSpec(plane).externalEtcd && etcdNodes(pods).length === 0) return { objects };
  // A static pod outlives its host, and its Node too.
  const released = machines.filter((machine) => isDeleting(machine) && !hasAnnotation(machine, distro.hook));
  const departed = etcdNodes(pods).filter((name) => {
    const node = [...labelled, ...unlabelled].find((one) => one?.metadata.name === name);
    const machine = machines.find(({ status }) => status?.nodeRef?.name === name);
    return !node || (machine ? released.includes(machine) : !isTrue(node, 'Ready'));
  });
  const etcd = await readEtcd(sources, distro, workload, pods, { departed, peersOnDoubt }).catch((error) => ({
    error: causeOf(error),
    unreachableSince: annotationOf(plane, Annotation.etcdUnreachableSince),
  }));
  return { objects, etcd };
}

function checkHosts(pods: Pod[]): void {
  if (new Set(pods.map(({ spec }) => spec?.nodeName)).size > MAX_HOSTS)
    throw new TooLarge(`the cluster has control plane pods on more than ${MAX_HOSTS} Nodes`);
}

export function etcdNodes(pods: Pod[]): string[] {
  checkHosts(pods);
  return pods.flatMap(({ metadata, spec }) =>
    spec?.nodeName && metadata.name === `etcd-${spec.nodeName}` ? spec.nodeName : [],
  );
}

export async function readEtcd(
  clock: Pick<Sources, 'sleep'>,
  distro: Distro,
  workload: Workload,
  pods: Pod[],
  options?: ProbeOptions,
): Promise<EtcdReport> {
  const nodes = etcdNodes(pods);
  if (nodes.length === 0) throw new Error('the cluster has no etcd pod');
  return probeEtcd((node) => workload.etcd(node, distro.etcdMetricsPorts), nodes, clock, {
    ...options,
    nodeOfMember: distro.nodeOfMember,
  });
}
