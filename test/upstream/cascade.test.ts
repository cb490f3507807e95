import { expect, onTestFinished, test } from 'vitest';
import { KUBEADM_PROVIDERS } from '../../bench/upstream/managers.js';
import { plainCluster, poolFor, VERSION } from '../../bench/upstream/manifests.js';
import { Secrets } from '../../src/api/core.js';
import { isGuard } from '../../src/api/deletion-guard.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, HookPrefix } from '../../src/api/names.js';
import { isDeleting } from '../../src/api/objects.js';
import { ProviderObject } from '../../src/api/provider.js';
import { namespaced } from '../../src/api/resource.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { inPlane } from '../support/cluster.js';
import { isCredential, standing, watchDeletions } from '../support/deletions.js';
import { eventually, InMemoryCluster } from '../support/upstream/cluster.js';
import { besideUpstream } from '../support/upstream/site.js';

const DevMachines = namespaced('infrastructure.cluster.x-k8s.io/v1beta2', 'DevMachine', ProviderObject);
const KINDS = [Machines, DevMachines, KubeadmConfigs, Secrets];
const HOOK = `${HookPrefix.preTerminate}test`;
const isWorker = (object) => object.kind === Machines.kind && !inPlane(object);
const isServerHost = (object) => object.kind === DevMachines.kind && inPlane(object);
const isNeeded = (object) => isCredential(object) || isServerHost(object);

besideUpstream(KUBEADM_PROVIDERS, (site) => {
  const objectsOf = ({ name }: InMemoryCluster, test) => standing(site().kube, name, KINDS, test);
  const manifests = (name: string) => plainCluster(name, { [Annotation.paused]: 'quorate' });
  const nothingLeft = (cluster: InMemoryCluster) =>
    eventually(async () => expect(await cluster.kubectl('get', 'cluster-api,secrets', '-o', 'name')).toBe(''));

  /** Three servers and a worker, which a hook keeps from going. */
  async function running(name: string) {
    const cluster = new InMemoryCluster(site(), name);
    onTestFinished(() => cluster.stopWatching());
    await cluster.create([...manifests(name), ...poolFor(name)]);
    await cluster.settled({ replicas: 3, version: VERSION.old });
    await eventually(async () =>
      expect((await cluster.allMachines()).filter(isWorker).map((worker) => isTrue(worker, 'Ready'))).toEqual([true]),
    );
    const worker = (await cluster.allMachines()).find(isWorker).metadata.name;
    await cluster.kubectl('annotate', 'machine', worker, `${HOOK}=`);
    return { cluster, letWorkerGo: () => cluster.kubectl('annotate', 'machine', worker, `${HOOK}-`) };
  }

  async function waitsForWorkers(cluster: InMemoryCluster) {
    await eventually(async () => {
      expect(conditionOf(await cluster.plane(), 'Waiting')).toMatchObject({ reason: 'Workers' });
      expect((await cluster.machines()).map(isDeleting)).toEqual([true, true, true]);
    });
  }

  test('a control plane orphans everything, and its successor is deleted in the foreground, in order', async () => {
    const { cluster, letWorkerGo } = await running('plane');
    const identity = await cluster.identity();
    const before = await objectsOf(cluster, (object) => !isGuard(object));
    await cluster.kubectl('delete', 'kcp', cluster.name, '--cascade=orphan', '--timeout=5m');
    await eventually(async () => {
      const secrets = (await site().kube.list(Secrets, cluster.selection)).filter(isCredential);
      expect(secrets.map(({ metadata }) => metadata.ownerReferences)).toEqual(Array(5).fill(undefined));
      expect(await objectsOf(cluster, () => true)).toEqual(before);
    });

    await cluster.create(manifests(cluster.name));
    await cluster.settled({ replicas: 3, version: VERSION.old });
    expect(await cluster.identity()).toEqual(identity);

    const deletions = await watchDeletions(site().kube, cluster.name, KINDS);
    const needed = await objectsOf(cluster, isNeeded);
    await cluster.kubectl('delete', 'kcp', cluster.name, '--cascade=foreground', '--wait=false');
    await waitsForWorkers(cluster);
    expect(await objectsOf(cluster, isNeeded)).toEqual(needed);
    await cluster.kubectl('delete', 'cluster', cluster.name, '--wait=false');
    await letWorkerGo();
    await nothingLeft(cluster);
    await deletions.expectOrder(isWorker, isServerHost, isCredential);
  });

  test('a Cluster that is deleted in the foreground loses its workers, its servers and then its Secrets', async () => {
    const { cluster, letWorkerGo } = await running('whole');
    const deletions = await watchDeletions(site().kube, cluster.name, KINDS);
    const needed = await objectsOf(cluster, isNeeded);
    await cluster.kubectl('delete', 'cluster', cluster.name, '--cascade=foreground', '--wait=false');
    await waitsForWorkers(cluster);
    expect(await objectsOf(cluster, isNeeded)).toEqual(needed);
    await letWorkerGo();
    await nothingLeft(cluster);
    await deletions.expectOrder(isWorker, isServerHost, isCredential);
  });

  test('a control plane that has been handed back leaves no guard to keep its Secrets', async () => {
    const { cluster, letWorkerGo } = await running('returned');
    expect(await objectsOf(cluster, isGuard)).toHaveLength(1);
    await cluster.handover('release');
    await letWorkerGo();
    await cluster.kubectl('delete', 'cluster', cluster.name, '--wait=false');
    await nothingLeft(cluster);
  });
});
