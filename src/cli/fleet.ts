import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import { clusterNameOf, refOf } from '../api/objects.js';
import { type MachineDeployment, MachineDeployments } from '../api/pool.js';
import { isA } from '../api/resource.js';
import type { Snapshot } from '../api/snapshot.js';
import { argument } from '../api/text.js';
import type { KubeClient } from '../clients/kube/client.js';
import { ignoring, type Kube, KubeError, type Reader } from '../clients/kube/kube.js';
import { DISTROS } from '../control-plane/distros/distros.js';
import type { Group } from '../control-plane/explain/summary.js';
import type { Plan } from '../control-plane/plan.js';
import { ofEachKind } from '../control-plane/read/kinds.js';
import { InputError } from './input-error.js';
import { isPolicyName, isPoolName, objectName } from './names.js';
import { print, printLines, printWarning } from './output.js';
import { excludes, type Labels, parseSelector } from './selector.js';

// What the commands that go through many control planes share.

const AT_ONCE = 8;
export const NOT_OURS = 'Quorate does not run this control plane, or has not begun to. This is what it would do.';

/** In every namespace when none is given. */
export async function listPlanes(kube: KubeClient, namespace?: string, selector?: string): Promise<ControlPlane[]> {
  const [isSelected, planes] = await Promise.all([selectionOf(kube, namespace, selector), everyPlane(kube, namespace)]);
  return planes.filter(isSelected);
}

export async function everyPlane(kube: Reader, namespace?: string, warn = printWarning): Promise<ControlPlane[]> {
  const lists = await ofEachKind(
    ({ controlPlanes }) => kube.list(controlPlanes, { namespace }).catch(ignoring('NotFound')),
    ({ message }) => warn(`quorate: one kind of control plane is left out: ${message}`),
  );
  if (lists.length === 0)
    throw new Error('this cluster serves no kind of control plane that Quorate knows. Is it the management cluster?');
  return lists.flat();
}

export async function selectionOf(
  kube: Kube,
  namespace: string | undefined,
  selector: string | undefined,
): Promise<(group: Group) => boolean> {
  if (selector === undefined) return () => true;
  const matches = parseSelector(selector);
  const clusters = await kube.list(Clusters, { namespace }).catch((error: unknown) => {
    if (!(error instanceof KubeError && [403, 404].includes(error.status))) throw error;
    if (error.status === 403 && excludes(selector))
      throw new Error(`--selector could select what the labels of a Cluster exclude: ${error.message}`);
    if (error.status === 403) printWarning(`quorate: --selector does not see the labels of Clusters: ${error.message}`);
    return [];
  });
  const clusterOf = clusterIndex(clusters);
  return (group) => matches(labelsOf(group, clusterOf(group)));
}

/** A selector sees a Cluster's labels beside those of its control plane or pool, whose own go first. */
export function labelsOf(group: Group, cluster: Cluster | undefined): Labels {
  return { ...cluster?.metadata.labels, ...group.metadata.labels };
}

/** A control plane that is new has neither its Cluster's label nor its owner. */
export function clusterIndex(clusters: Cluster[]): (group: Group) => Cluster | undefined {
  const index = new Map<string, Cluster>();
  for (const cluster of clusters) {
    const [{ namespace, name }, reference] = [cluster.metadata, cluster.spec.controlPlaneRef];
    index.set(`${namespace}/${name}`, cluster).set(`${namespace}/${reference?.kind}/${reference?.name}`, cluster);
  }
  return (group) => {
    const { namespace, name } = group.metadata;
    const cluster = isA(MachineDeployments, group) ? group.spec.clusterName : clusterNameOf(group);
    return index.get(`${namespace}/${cluster ?? `${group.kind}/${name}`}`);
  };
}

export class NoControlPlane extends Error {}

/** By its own name, or else by its Cluster's. Whoever names a pool or a policy is told what to name instead. */
export async function findPlane(kube: Kube, namespace: string, given: string): Promise<ControlPlane> {
  const name = objectName(given);
  if (isPolicyName(given))
    throw new InputError(
      `${given} is a RolloutPolicy, and this command takes one control plane. To list those that it selects, run: quorate status policy/${name}`,
    );
  if (isPoolName(given)) {
    const pool = await findPool(kube, namespace, given);
    // The Cluster's name will do as well.
    const plane = await findPlaneOf(kube, pool).catch(() => undefined);
    throw new InputError(
      `${given} is a worker pool, and this command takes a control plane. For its cluster, give the name ${argument(plane?.metadata.name ?? pool.spec.clusterName)}`,
    );
  }
  const named = (wanted: string): Promise<ControlPlane[]> =>
    ofEachKind(({ controlPlanes }) => kube.get(controlPlanes, { namespace, name: wanted }));
  // The name may be its Cluster's, and a refusal comes again below.
  const [direct, sameName] = (await named(name).catch(ignoring('Forbidden'))) ?? [];
  const reference =
    direct && !sameName ? undefined : (await kube.get(Clusters, { namespace, name }))?.spec.controlPlaneRef;
  if (direct && sameName && !reference)
    throw new InputError(
      `a ${direct.kind} and a ${sameName.kind} both have the name ${name}. Give the Cluster's name.`,
    );
  const plane = reference
    ? (await named(reference.name)).find(({ kind }) => kind === reference.kind)
    : (direct ?? (await named(name))[0]);
  if (!plane)
    throw new NoControlPlane(`namespace ${namespace} has no control plane ${name}, and no such Cluster with one`);
  return plane;
}

export async function findPool(kube: Kube, namespace: string, given: string): Promise<MachineDeployment> {
  const name = objectName(given);
  const pool = await kube.get(MachineDeployments, { namespace, name });
  if (!pool) throw new Error(`namespace ${namespace} has no pool ${name}`);
  return pool;
}

/** By the Cluster's reference, since another cluster's control plane may have the Cluster's name. */
export async function findPlaneOf(kube: Kube, { metadata, spec }: MachineDeployment): Promise<ControlPlane> {
  const { namespace, name } = metadata;
  const reference = (await kube.get(Clusters, { namespace, name: spec.clusterName }))?.spec.controlPlaneRef;
  const planes = reference && DISTROS.find(({ controlPlanes }) => controlPlanes.kind === reference.kind)?.controlPlanes;
  const plane = planes && (await kube.get(planes, { namespace, name: reference.name }));
  if (!plane)
    throw new NoControlPlane(`Cluster ${spec.clusterName} of pool/${name} has no control plane that Quorate knows`);
  return plane;
}

/** Nothing in it has been redacted. `title` is what the error calls one that has gone meanwhile. */
export async function presentOf(management: Kube, plane: ControlPlane, title?: string): Promise<Snapshot> {
  // The etcd client and the planner take as long to import as all else that `status` and `hold` need.
  const [{ WorkloadPool }, { readControlPlane }] = await Promise.all([
    import('../clients/workload/pool.js'),
    import('../control-plane/read/read.js'),
  ]);
  const workloads = new WorkloadPool(management);
  try {
    const sources = { management, workloads, now: Date.now, sleep };
    const found = await readControlPlane(sources, refOf(plane), ({ metadata }) => metadata.uid === plane.metadata.uid);
    if (!found) throw new Error(`${title ?? `control plane ${plane.metadata.name}`} no longer exists`);
    return found.snapshot;
  } finally {
    workloads.close();
  }
}

/** The production planner on fresh reads, as if the control plane were Quorate's. */
export async function freshPlan(management: Kube, plane: ControlPlane): Promise<Plan> {
  const [{ plan }, { observe }] = await Promise.all([
    import('../control-plane/plan.js'),
    import('../control-plane/observe/observation.js'),
  ]);
  return plan(observe(await presentOf(management, plane, 'it')));
}

/** Works on a few control planes at a time, and prints what came of each, in order. `work` must not throw. */
export async function reportOn<R extends object>(
  planes: ControlPlane[],
  output: 'text' | 'json' | 'yaml',
  work: (plane: ControlPlane) => Promise<R>,
  describe: (result: R) => [headline: string, ...details: string[]],
): Promise<R[]> {
  const one = async (plane: ControlPlane): Promise<object> => {
    const { namespace, name } = plane.metadata;
    return { kind: plane.kind, namespace, name, ...(await work(plane)) };
  };
  const items: R[] = [];
  for await (const item of Readable.from(planes).map(one, { concurrency: AT_ONCE })) {
    items.push(item);
    if (output !== 'text') continue;
    const [headline, ...details] = describe(item);
    printLines([`${item.namespace}/${item.name}: ${headline}`, ...details.map((detail) => `  ${detail}`)]);
  }
  if (output !== 'text') print({ items }, output);
  else if (items.length === 0) console.error('No control plane was selected.');
  return items;
}
