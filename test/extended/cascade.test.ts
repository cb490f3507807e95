import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { ConfigMaps, Secrets } from '../../src/api/core.js';
import { isGuard } from '../../src/api/deletion-guard.js';
import { KubeadmConfigs, KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalClusters, LocalMachines, LocalMachineTemplates } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { HookPrefix, Label } from '../../src/api/names.js';
import { controllerOf, isDeleting } from '../../src/api/objects.js';
import { MachineDeployments, MachineSets } from '../../src/api/pool.js';
import { namesOf } from '../support/cluster.js';
import { isCredential, standing, watchDeletions } from '../support/deletions.js';
import type { TestCluster } from '../support/site/cluster.js';
import { MetalMachines, MetalMachineTemplates } from '../support/site/metal.js';
import { type Site, startSite } from '../support/site.js';
import { poolOf, reference } from '../support/standalone.js';
import { until } from '../support/workload.js';

// `kubectl delete --cascade`, with the real garbage collector. The servers' hosts are MetalMachines. The workers' are
// LocalMachines that nobody boots.

const HOOK = `${HookPrefix.preTerminate}test`;
const KINDS = [
  ...[Clusters, KubeadmControlPlanes, MachineDeployments, MachineSets, Machines, KubeadmConfigs, Secrets],
  ...[
    LocalClusters,
    LocalMachines,
    MetalMachines,
    LocalMachineTemplates,
    MetalMachineTemplates,
    KubeadmConfigTemplates,
  ],
];
const ofKind = (resource) => (object) => object.kind === resource.kind;
const isWorker = (object) => object.kind === Machines.kind && !(Label.controlPlane in object.metadata.labels);
const isServer = (object) => object.kind === Machines.kind && !isWorker(object);

let site: Site;
beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site?.stop());

const kubectl = ({ name }: TestCluster, ...args: string[]) => site.kubectl(['--namespace', name, ...args]);
const list = ({ name }: TestCluster, resource) => site.management.list(resource, { namespace: name });
const objectsOf = ({ name }: TestCluster, test = (_) => true) =>
  standing(site.management, name, KINDS, (object) => !isGuard(object) && test(object));
const workerOf = async (cluster: TestCluster) => (await cluster.allMachines()).find(isWorker);
const gone = (cluster: TestCluster, resource) => until(async () => expect(await list(cluster, resource)).toEqual([]));
const nothingLeft = (cluster: TestCluster) => Promise.all([...KINDS, ConfigMaps].map((kind) => gone(cluster, kind)));

/** One server and one worker, which a hook keeps from going. */
async function running(name: string) {
  const cluster = await site.cluster(name);
  await cluster.create(LocalClusters, { spec: {} });
  const status = { initialization: { provisioned: true } };
  await site.management.patch(LocalClusters, cluster.key, { status }, { subresource: 'status' });
  await cluster.apply({}, { cluster: { infrastructureRef: reference(LocalClusters, name) } });
  await cluster.settled();
  await cluster.create(LocalMachineTemplates, { spec: { template: { spec: {} } } });
  await cluster.create(KubeadmConfigTemplates, { spec: { template: { spec: {} } } });
  const { spec } = poolOf(name, { spec: { clusterName: name, replicas: 1 }, template: { clusterName: name } });
  spec.template.metadata = { annotations: { [HOOK]: '' } };
  await cluster.create(MachineDeployments, { spec });
  await workerHasBootData(cluster);
  return cluster;
}

const workerHasBootData = (cluster: TestCluster) =>
  until(async () => expect((await workerOf(cluster))?.spec.bootstrap.dataSecretName).toBeDefined());

async function letWorkerGo(cluster: TestCluster) {
  const { metadata } = await until(async () => {
    const worker = await workerOf(cluster);
    expect(isDeleting(worker)).toBe(true);
    return worker;
  });
  await kubectl(cluster, 'annotate', 'machine', metadata.name, `${HOOK}-`);
}

/** The collector has done its part, and removed its finalizer, before Quorate sees anything. */
async function deleteUnseen(cluster: TestCluster, cascade: 'orphan' | 'foreground', ...objects: string[]) {
  await site.killWorker();
  try {
    await kubectl(cluster, 'delete', ...objects, `--cascade=${cascade}`, '--wait=false');
    await until(async () =>
      expect(await kubectl(cluster, 'get', ...objects, '-o', 'jsonpath={..finalizers}')).not.toContain(cascade),
    );
  } finally {
    await site.startWorker();
  }
}

/** Everything else is still there once the collector has dealt with an object that was deleted after it. */
async function expectKept(cluster: TestCluster, before: string[], test = (_) => true) {
  const owner = await cluster.create(ConfigMaps, { metadata: { name: 'owner' } });
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }];
  const { metadata } = await cluster.create(ConfigMaps, { metadata: { name: 'dependent', ownerReferences } });
  await site.management.delete(ConfigMaps, owner.metadata);
  await until(async () => expect(await site.management.get(ConfigMaps, metadata)).toBeUndefined());
  expect(await objectsOf(cluster, test)).toEqual(expect.arrayContaining(before));
}

test('an orphaning deletion takes nothing else, and what it leaves is adopted again', async () => {
  const cluster = await running('kept');
  const owners = async () =>
    [...(await list(cluster, Secrets)).filter(isCredential), ...(await cluster.machines())].map(
      ({ metadata }) => metadata.ownerReferences?.length ?? 0,
    );

  for (const resource of [KubeadmControlPlanes, Clusters])
    for (const seen of [true, false]) {
      const target = `${resource.plural}/kept`;
      const [{ spec }] = await list(cluster, resource);
      const before = await objectsOf(cluster, (object) => object.kind !== resource.kind);
      if (seen) await kubectl(cluster, 'delete', target, '--cascade=orphan', '--wait=false');
      else await deleteUnseen(cluster, 'orphan', target);
      await gone(cluster, resource);
      if (resource === KubeadmControlPlanes) await until(async () => expect(await owners()).toEqual(Array(6).fill(0)));
      await expectKept(cluster, before);

      await cluster.create(resource, { spec });
      // The Secrets have the control plane and its guard.
      await until(async () => expect(await owners()).toEqual([2, 2, 2, 2, 2, 1]));
      // The control plane has the Cluster and its guard, and so the Cluster has its finalizer.
      await until(async () => expect((await cluster.plane()).metadata.ownerReferences).toHaveLength(2));
      await until(async () => expect((await cluster.condition('Settled'))?.status).toBe('True'));
      await expectKept(cluster, before);
    }

  const { metadata } = await workerOf(cluster);
  const withoutSets = await objectsOf(cluster, (object) => object.kind !== MachineSets.kind);
  await kubectl(cluster, 'delete', 'machinesets', '--all', '--cascade=orphan');
  await until(async () => expect(controllerOf(await workerOf(cluster))?.kind).toBe(MachineSets.kind));
  await expectKept(cluster, withoutSets);

  const withoutWorker = await objectsOf(cluster, (object) => !isWorker(object));
  await deleteUnseen(cluster, 'orphan', `machine/${metadata.name}`);
  await until(async () => expect(namesOf(await cluster.allMachines())).not.toContain(metadata.name));
  await workerHasBootData(cluster);
  await expectKept(cluster, withoutWorker);

  const owning = [Clusters, KubeadmControlPlanes, MachineDeployments, Machines];
  const parts = await objectsOf(cluster, (object) => !owning.some(({ kind }) => kind === object.kind));
  await deleteUnseen(cluster, 'orphan', owning.map(({ plural }) => plural).join(), '-l', '!none');
  await Promise.all([...owning, ConfigMaps].map((resource) => gone(cluster, resource)));
  await expectKept(cluster, parts);
  await cluster.stop();
});

test('a Cluster takes the Machines that its control plane has orphaned', async () => {
  const cluster = await running('left');
  await kubectl(cluster, 'delete', 'kcp', 'left', '--cascade=orphan');
  await kubectl(cluster, 'delete', 'cluster', 'left', '--wait=false');
  await letWorkerGo(cluster);
  await Promise.all([Clusters, Machines, MetalMachines].map((resource) => gone(cluster, resource)));
  await cluster.stop();
});

test('a Cluster that is deleted in the foreground goes in the usual order', async () => {
  const cluster = await running('pruned');
  const deletions = await watchDeletions(site.management, 'pruned', KINDS);
  const needed = (object) =>
    isCredential(object) || [MetalMachines, LocalMachines, LocalClusters].some(({ kind }) => kind === object.kind);
  const before = await objectsOf(cluster, needed);
  await deleteUnseen(cluster, 'foreground', 'cluster/pruned');
  await expectKept(cluster, before);

  await letWorkerGo(cluster);
  await nothingLeft(cluster);
  await deletions.expectOrder(isWorker, isServer, isCredential);
  await deletions.expectOrder(ofKind(LocalMachines), ofKind(KubeadmControlPlanes), ofKind(LocalClusters));
  await cluster.stop();
});

test('a control plane that is deleted in the foreground keeps its hosts and Secrets while there are workers', async () => {
  const cluster = await running('waiting');
  const deletions = await watchDeletions(site.management, 'waiting', KINDS);
  const before = await objectsOf(cluster, (object) => isCredential(object) || object.kind === MetalMachines.kind);
  await kubectl(cluster, 'delete', 'kcp', 'waiting', '--cascade=foreground', '--wait=false');
  await until(async () => expect((await cluster.machines()).map(isDeleting)).toEqual([true]));
  await until(async () => expect(await cluster.condition('Waiting')).toMatchObject({ reason: 'Workers' }));
  await expectKept(cluster, before);

  await kubectl(cluster, 'delete', 'md,cluster', 'waiting', '--cascade=foreground', '--wait=false');
  await letWorkerGo(cluster);
  await nothingLeft(cluster);
  await deletions.expectOrder(isWorker, ofKind(MetalMachines), isCredential);
  await cluster.stop();
});

test('a release deletes the guard without a worker, and keeps the Secrets', async () => {
  const cluster = await site.cluster('returned');
  await cluster.apply();
  await cluster.settled();
  const guards = async () => (await list(cluster, Secrets)).filter(isGuard);
  expect(await guards()).toHaveLength(1);
  const before = await objectsOf(cluster);
  await site.killWorker();
  await kubectl(cluster, 'annotate', 'kcp', 'returned', 'cluster.x-k8s.io/paused=quorate');

  expect(await site.quorate(['release', 'returned', '--namespace', 'returned'])).toMatchObject({ exitCode: 0 });
  await until(async () => expect(await guards()).toEqual([]));
  await expectKept(cluster, before);
});
