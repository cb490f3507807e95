// What a set of manifests does to every control plane and pool.
import { Readable } from 'node:stream';
import { Clusters } from '../api/cluster.js';
import type { ControlPlane } from '../api/control-plane.js';
import type { KubeObject } from '../api/meta.js';
import { MachineDeployments } from '../api/pool.js';
import type { Resource } from '../api/resource.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { type Cache, remembering, throughCaches } from '../clients/kube/cached.js';
import { listIfInstalled } from '../clients/kube/installed.js';
import type { Reader } from '../clients/kube/kube.js';
import { DISTROS } from '../control-plane/distros/distros.js';
import { wavesOf } from '../rollout-policy/rules.js';
import { type PlaneEdit, planeEdit, planeItem, storedPlane } from './control-plane.js';
import type { Files } from './files.js';
import { failed, type Item, keyOf, type Target } from './item.js';
import { placeUnder, planPolicies } from './policies.js';
import { type PlaneOf, poolItem } from './pool.js';
import { planeTargetOf, type Reach, reachOf, targetOf } from './reach.js';
import type { Sources } from './sources.js';

const AT_ONCE = 8;

export interface FleetPlan {
  /** By policy and wave. */
  items: Item[];
  /** Of those that the manifests have, or whose Cluster they have. */
  unchanged: { controlPlanes: number; pools: number };
}

type Inputs = Pick<Sources, 'kube' | 'files' | 'presentOf' | 'now'>;

/** An object that fails has an item with the error, and hides no other. */
export async function planFleet(inputs: Inputs): Promise<FleetPlan> {
  const caches = new Map<string, Cache>();
  const kube = throughCaches(remembering(inputs.kube, new Map()), ({ apiVersion, kind }) =>
    caches.get(apiVersion + kind),
  );
  const { items: policyItems, ...policies } = await planPolicies(kube, inputs.files);
  const sources = { ...inputs, kube, policies };
  const ofPolicies = { kind: RolloutPolicies.kind, name: '*' };
  const unread = policies.error && failed(ofPolicies, new Error(`no wave is known: ${policies.error}`));
  const everyPlane = policyItems.some(({ action }) => action)
    ? await allPlanes(kube, caches).then(
        (targets): Reach => ({ targets }),
        (error): Reach => ({
          items: [failed(ofPolicies, new Error(`which control planes they select is unknown: ${error.message}`))],
        }),
      )
    : {};

  const reaches = await inTurn(inputs.files.all, async (manifest): Promise<Reach> => {
    const reach = await reachOf(manifest)?.(sources).catch((error) => ({ items: [failed(manifest, error)] }));
    return reach ?? {};
  });
  const byKey = (some: Reach[]): Map<string, Target> =>
    new Map(some.flatMap(({ targets = [] }) => targets).map((target) => [keyOf(target), target]));
  const [named, planes] = [byKey(reaches), planesOf(sources)];
  const unchanged = { controlPlanes: 0, pools: 0 };
  const items = await inTurn([...byKey([...reaches, everyPlane]).values()], async (target) => {
    const isPool = target.kind === MachineDeployments.kind;
    const planned = isPool ? poolItem(sources, target, planes.ofCluster) : planes.item(target);
    const item = await planned.catch((error) => failed(target, error));
    if (!item && named.has(keyOf(target))) unchanged[isPool ? 'pools' : 'controlPlanes']++;
    return item ?? [];
  });
  const others = [...reaches, everyPlane].flatMap((reach) => reach.items ?? []);
  return {
    items: ordered([...policyItems, ...(unread ? [unread] : []), ...others, ...items.flat()], sources),
    unchanged,
  };
}

/** One pool, whether or not the manifests change it. */
export async function planPool(inputs: Inputs, target: Target): Promise<Item> {
  const kube = remembering(inputs.kube, new Map());
  const sources = { ...inputs, kube, policies: await planPolicies(kube, inputs.files) };
  const item = (await poolItem(sources, target, planesOf(sources).ofCluster, true)) as Item;
  const { error } = sources.policies;
  return error ? { ...item, notes: [...item.notes, `Its wave is unknown: ${error}`] } : item;
}

export function hasBearing(files: Files): boolean {
  return files.all.some((manifest) => manifest.kind === RolloutPolicies.kind || reachOf(manifest));
}

function inTurn<T, R>(all: T[], work: (one: T) => Promise<R>): Promise<R[]> {
  return Readable.from(all).map(work, { concurrency: AT_ONCE }).toArray();
}

/** A policy may select any of them. The lists then answer the reads of each, which would be thousands. */
async function allPlanes(kube: Reader, caches: Map<string, Cache>): Promise<Target[]> {
  const cached = async (resource: Resource): Promise<KubeObject[]> => {
    const all = await listIfInstalled(kube, resource);
    const byKey = new Map(all.map((object) => [keyOf(targetOf(object)), object]));
    caches.set(resource.apiVersion + resource.kind, {
      get: ({ namespace, name }) => byKey.get(keyOf({ kind: resource.kind, namespace, name })),
      all: (namespace) => all.filter(({ metadata }) => !namespace || metadata.namespace === namespace),
    });
    return all;
  };
  const [, ...planes] = await Promise.all([Clusters, ...DISTROS.map(({ controlPlanes }) => controlPlanes)].map(cached));
  return planes.flat().map(targetOf);
}

/** Each control plane is planned once, for itself and for its pools. */
function planesOf(sources: Sources): { item(target: Target): Promise<Item | undefined>; ofCluster: PlaneOf } {
  const known = new Map<string, Promise<{ edit?: PlaneEdit; item?: Item }>>();
  const planned = (target: Target): Promise<{ edit?: PlaneEdit; item?: Item }> => {
    const result =
      known.get(keyOf(target)) ??
      planeEdit(sources, target).then(async (edit) => ({
        edit,
        item: edit && (await planeItem(sources, edit).catch((error) => failed(target, error))),
      }));
    known.set(keyOf(target), result);
    return result;
  };
  return {
    item: async (target) => (await planned(target)).item,
    async ofCluster({ after: cluster }) {
      const target = planeTargetOf(cluster);
      // One whose manifest would be refused stays as it is.
      const { edit, item } = target ? await planned(target).catch(() => ({ edit: undefined, item: undefined })) : {};
      const plane = edit?.after ?? (target && (await storedPlane(sources, target)));
      if (!plane) return {};
      const settled: ControlPlane = { ...plane, status: { version: plane.spec.version } };
      return {
        plane: item?.end?.state === 'settled' ? settled : plane,
        ...placeUnder(sources.policies.after, { plane, cluster }),
      };
    },
  };
}

/** First what is no one cluster's, then the waves, then those without a policy, and errors last. */
function ordered(items: Item[], { policies }: Sources): Item[] {
  const waves = policies.after
    .toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name))
    .flatMap((policy) => wavesOf(policy).map(({ name }) => `${policy.metadata.name}/${name}`));
  const rankOf = ({ error, cluster, policy, wave }: Item): number =>
    error ? waves.length + 1 : policy ? waves.indexOf(`${policy}/${wave}`) : cluster ? waves.length : -1;
  const textOf = ({ namespace, cluster, kind, name }: Item): string[] => [
    namespace ?? '',
    cluster ?? '',
    kind === MachineDeployments.kind ? 'pool' : '',
    name,
  ];
  const byText = (a: string[], b: string[]): number =>
    a.map((text, at) => text.localeCompare(b[at] ?? '', 'en', { numeric: true })).find(Boolean) ?? 0;
  return items.toSorted((a, b) => rankOf(a) - rankOf(b) || byText(textOf(a), textOf(b)));
}
