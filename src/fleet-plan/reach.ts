// The control planes and pools that a manifest reaches, and its own item where none of them can tell of it.
import { CLUSTER_API, type Cluster, Clusters } from '../api/cluster.js';
import { MachinePools } from '../api/machine.js';
import { KubeObject } from '../api/meta.js';
import { refersTo } from '../api/objects.js';
import { MachineDeployments, MachineSets } from '../api/pool.js';
import { groupOf, namespaced, type Resource } from '../api/resource.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { listIfInstalled } from '../clients/kube/installed.js';
import { distroFor, isTemplate } from '../control-plane/check/control-plane.js';
import { about } from '../control-plane/check/objects.js';
import { checkOwnKind, isOwnKind } from '../control-plane/check/own-kinds.js';
import { DISTROS } from '../control-plane/distros/distros.js';
import { reapplied } from '../control-plane/forecast/apply.js';
import { changesBetween } from './changes.js';
import { type ClusterEdit, clusterEdit, fullTopologyOf } from './cluster.js';
import { storedPlane } from './control-plane.js';
import { checkIdentity, type Named } from './files.js';
import { type Item, NO_MACHINES, refuse, type Target } from './item.js';
import { placeUnder } from './policies.js';
import type { Sources } from './sources.js';
import { templateEdit, templatesOf } from './templates.js';
import { changesForPlane, NOT_PREDICTED, POOL_LABEL, poolsIn } from './topology.js';

const ClusterClasses = namespaced(CLUSTER_API, 'ClusterClass', KubeObject, 'clusterclasses');
const UNPLANNED: Resource[] = [ClusterClasses, MachinePools, MachineSets];
const BY_CLASS = 'Its ClusterClass makes it, so only the number of its Machines is known.';

export interface Reach {
  targets?: Target[];
  items?: Item[];
}

/** Undefined for a kind that has no bearing on Machines. */
export function reachOf(manifest: Named): ((sources: Sources) => Promise<Reach>) | undefined {
  const { kind } = manifest;
  // So that a policy with a misspelt kind is not passed over.
  if (isOwnKind(manifest) && kind !== RolloutPolicies.kind)
    return async () => {
      refuse(about(manifest, checkOwnKind(manifest)));
      return {};
    };
  if (kind === MachineDeployments.kind || (distroFor(kind) && !isTemplate(kind)))
    return async () => ({ targets: [manifest] });
  if (kind === Clusters.kind) return (sources) => ofCluster(sources, manifest);
  if (!groupOf(manifest).endsWith(groupOf(Clusters))) return undefined;
  if (isTemplate(kind)) return (sources) => ofTemplate(sources, manifest);
  const makesMachines = kind.endsWith('ControlPlane') || UNPLANNED.some((resource) => resource.kind === kind);
  return makesMachines ? (sources) => ofUnplanned(sources, manifest) : undefined;
}

export function targetOf({ kind, metadata: { namespace, name } }: KubeObject): Target {
  return { kind, namespace, name };
}

/** Undefined until Cluster API has made a topology's, and for a kind that Quorate does not serve. */
export function planeTargetOf(cluster: Cluster | undefined): Target | undefined {
  const { kind = '', name } = cluster?.spec.controlPlaneRef ?? {};
  return name && distroFor(kind) ? { kind, namespace: cluster?.metadata.namespace, name } : undefined;
}

function headOf({ kind, namespace, name, file }: Named): Target & { file: string } {
  return { kind, namespace, name, file };
}

async function ofCluster(sources: Sources, manifest: Named): Promise<Reach> {
  const { namespace, name } = manifest;
  const edit = await clusterEdit(sources, namespace, name);
  const [plane, topology] = [planeTargetOf(edit.after), fullTopologyOf(edit.after)];
  const stored = plane && (await storedPlane(sources, plane));
  const hasPlane = plane && (stored || sources.files.get(plane));
  const head = { ...headOf(manifest), cluster: name };
  const labelled = { ...(edit.after as Cluster), metadata: { name, labels: topology?.controlPlane?.metadata?.labels } };
  const place =
    topology || stored ? placeUnder(sources.policies.after, { plane: stored || labelled, cluster: edit.after }) : {};
  const pools = topology && edit.before ? await sources.kube.list(MachineDeployments, { namespace }) : [];
  const known = new Set(poolsIn(edit.before).map((entry) => entry.name));
  return {
    targets: [
      ...(hasPlane ? [plane] : []),
      ...pools.filter(({ spec, metadata }) => spec.clusterName === name && metadata.labels?.[POOL_LABEL]).map(targetOf),
    ],
    items: [
      ...(hasPlane ? [] : withoutPlane(edit).map((item) => ({ ...head, ...place, ...item }))),
      ...poolsIn(edit.after)
        .filter((entry) => !known.has(entry.name))
        .map((entry): Item => {
          // Cluster API adds five random characters.
          const pool = { kind: MachineDeployments.kind, name: `${name}-${entry.name}` };
          const machines = { ...NO_MACHINES, add: entry.replicas ?? 1 };
          return { ...head, ...pool, ...place, action: 'create', changes: [], machines, notes: [BY_CLASS] };
        }),
    ],
  };
}

function withoutPlane(edit: ClusterEdit): Omit<Item, keyof Target>[] {
  const [topology, changes] = [fullTopologyOf(edit.after), changesForPlane(edit).map(({ of: _, ...change }) => change)];
  if (!edit.before && topology) {
    const machines = { ...NO_MACHINES, add: topology.controlPlane?.replicas ?? 1 };
    return [{ action: 'create', changes, machines, notes: [BY_CLASS] }];
  }
  if (edit.before && changes.length === 0) return [];
  const notes = ['It has no control plane of a kind that Quorate serves, in the files or in its namespace.'];
  return [{ action: edit.before ? 'change' : 'create', changes, incomplete: topology && true, notes }];
}

/** Its fields are compared, and what they do to Machines is unknown. */
async function ofUnplanned({ kube }: Sources, manifest: Named): Promise<Reach> {
  checkIdentity(manifest);
  const { apiVersion, kind, namespace, name } = manifest;
  const resource =
    UNPLANNED.find((one) => one.kind === kind) ?? (await kube.resolve({ apiGroup: groupOf(manifest), kind }));
  const stored = resource && (await kube.get({ ...resource, apiVersion }, { namespace, name }));
  const changes = stored ? changesBetween(stored, reapplied(stored, manifest.body)) : [];
  if (stored && changes.length === 0) return {};
  const item = { ...headOf(manifest), action: stored ? 'change' : 'create', changes } as const;
  if (kind === ClusterClasses.kind && !stored) return { items: [{ ...item, notes: [] }] };
  const note =
    kind === ClusterClasses.kind ? NOT_PREDICTED : `Quorate does not predict what a ${kind} does to its Machines.`;
  return { items: [{ ...item, incomplete: true, notes: [note] }] };
}

async function ofTemplate(sources: Sources, manifest: Named): Promise<Reach> {
  const { before, after, fields } = await templateEdit(sources, manifest);
  if (before && fields.length === 0) return {};
  const [{ kube }, { namespace }] = [sources, manifest];
  const [planes, pools] = await Promise.all([
    Promise.all(DISTROS.map(({ controlPlanes }) => listIfInstalled(kube, controlPlanes, { namespace }))),
    listIfInstalled(kube, MachineDeployments, { namespace }),
  ]);
  const users = [...planes.flat(), ...pools].filter((group) => templatesOf(group).some((one) => refersTo(one, after)));
  // Cluster API copies a class's template anew for each Cluster, so there an edit does roll Machines.
  const incomplete = before?.metadata.ownerReferences?.some(({ kind }) => kind === ClusterClasses.kind) || undefined;
  const changes = fields.map((field) => ({ field }));
  const notes = [incomplete ? NOT_PREDICTED : 'No control plane or pool uses it now, so this replaces no Machine.'];
  const isTold = !before || (users.length > 0 && !incomplete);
  return {
    targets: users.map(targetOf),
    items: isTold ? [] : [{ ...headOf(manifest), action: 'change', changes, incomplete, notes }],
  };
}
