// Upstream's core, and the RKE2 provider's bootstrap and control plane controllers. A double plays RKE2 on the hosts.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RKE2_PROVIDERS } from '../../bench/upstream/managers.js';
import { Secrets } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import { referenceTo } from '../../src/api/objects.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { isTrue } from '../../src/objects/conditions.js';
import { RKE2_VERSION, Rke2Cluster } from '../support/rke2/cluster.js';
import { filesOf } from '../support/rke2/servers.js';
import { MetalClusters } from '../support/site/metal.js';
import { eventually, madeByQuorate } from '../support/upstream/cluster.js';
import { besideUpstream } from '../support/upstream/site.js';
import { WorkloadCluster } from '../support/workload.js';

const SPEC = {
  replicas: 3,
  serverConfig: { cni: 'calico', cniMultusEnable: false, tlsSan: ['api.example'] },
  agentConfig: { nodeAnnotations: { rack: 'r7' }, additionalUserData: { data: { users: '- name: operator\n' } } },
  preRKE2Commands: ['echo before rke2'],
  files: [{ path: '/etc/motd', content: 'hello\n' }],
};

besideUpstream(RKE2_PROVIDERS, (site) => {
  const clusters: Record<string, Rke2Cluster> = {};
  beforeAll(async () => {
    for (const name of ['native', 'lent']) {
      clusters[name] = new Rke2Cluster(site().kube, name, await WorkloadCluster.reserve(), []);
      await clusters[name].createNamespace();
    }
  });
  afterAll(() => Promise.all(Object.values(clusters).map((cluster) => cluster.stop())));

  const command = async (...args: string[]) => (await site().quorate([...args, '--namespace', 'lent'])).items[0];
  const secret = async (namespace: string, name: string, key: string) =>
    secretText(await site().kube.get(Secrets, { namespace, name }), key);

  /** Upstream's core calls no Cluster available that has no infrastructure. */
  async function create(cluster: Rke2Cluster, annotations = {}) {
    const infrastructureRef = referenceTo(await cluster.create(MetalClusters, { spec: {} }));
    const status = { initialization: { provisioned: true } };
    await site().kube.patch(MetalClusters, cluster.key, { status }, { subresource: 'status' });
    await cluster.apply(SPEC, { annotations, cluster: { infrastructureRef } });
  }

  function settled(cluster: Rke2Cluster, replicas: number, version: string) {
    return eventually(async () => {
      expect(cluster.provider.failures).toEqual([]);
      const { metadata, status } = await cluster.plane();
      const counts = { replicas, readyReplicas: replicas, upToDateReplicas: replicas };
      expect(status).toMatchObject({ ...counts, version, observedGeneration: metadata.generation });
      expect(status.availableServerIPs).toHaveLength(replicas);
      expect(['RollingOut', 'ScalingUp', 'ScalingDown'].filter((type) => isTrue({ status }, type))).toEqual([]);
      expect(await cluster.members()).toEqual(await cluster.machineNames());
      return cluster.machines();
    });
  }

  async function identity({ name, workload }: Rke2Cluster) {
    const kubectl = (...args: string[]) => site().kubectl(['get', '-n', name, ...args]);
    const secrets = ['ca', 'cca', 'etcd', 'peer-etcd', 'token'].map((purpose) => `secret/${name}-${purpose}`);
    return {
      machines: await kubectl('machines', '-o', 'jsonpath={.items[*].metadata.uid}'),
      members: await workload.etcd.list(),
      secrets: await kubectl(...secrets, '-o', 'jsonpath={.items[*].data}'),
    };
  }

  test("the bootstrap controller renders init and join data for Quorate's Machines", async () => {
    const { native } = clusters;
    await create(native, { [Annotation.paused]: 'quorate' });
    expect((await settled(native, 3, RKE2_VERSION.old)).filter(madeByQuorate)).toHaveLength(3);

    const [[first, init], ...joins] = [...native.provider.configs];
    const shared = { token: await secret('native', 'native-token', 'value'), cni: ['calico'] };
    expect(init).toMatchObject(shared);
    expect(init).not.toHaveProperty('server');
    const server = expect.stringMatching(/^https:\/\/127\.0\.0\.[23]:9345$/);
    expect(joins.map(([, config]) => config)).toMatchObject(Array(2).fill({ ...shared, server }));

    const bootData = await secret('native', first, 'value');
    expect(bootData).toContain('echo before rke2');
    expect(bootData).toContain(RKE2_VERSION.old);
    const files = { ca: 'server-ca', cca: 'client-ca', etcd: 'etcd/server-ca', 'peer-etcd': 'etcd/peer-ca' };
    for (const [purpose, file] of Object.entries(files))
      expect(filesOf(bootData)[`/var/lib/rancher/rke2/server/tls/${file}.crt`].trim()).toBe(
        (await secret('native', `native-${purpose}`, 'tls.crt')).trim(),
      );
  });

  test('that cluster leaves nothing behind when it is deleted', async () => {
    await clusters.native.delete();
    const left = () =>
      site().kubectl(['get', '-n', 'native', 'machines,rke2configs,rke2controlplanes,secrets', '-o', 'name']);
    await eventually(async () => expect(await left()).toBe(''));
  });

  test('a cluster that upstream has built has nothing proposed for it by shadow', async () => {
    await create(clusters.lent);
    expect((await settled(clusters.lent, 3, RKE2_VERSION.old)).filter(madeByQuorate)).toEqual([]);
    const shadow = async () => (await site().quorate(['shadow', '--namespace', 'lent'], 'shadow')).items[0];
    await eventually(async () =>
      expect(await shadow()).toMatchObject({ next: { action: 'none' }, outdated: [], differences: [] }),
    );
  });

  test('it keeps its Machines, members, CAs and token through a takeover', async () => {
    const before = await identity(clusters.lent);
    expect(await command('takeover', 'lent')).toMatchObject({ outcome: 'done', reasons: [] });
    await clusters.lent.settled();
    expect(await identity(clusters.lent)).toEqual(before);
  });

  test('it is upgraded by Quorate', async () => {
    const { lent } = clusters;
    const old = await lent.machineNames();
    await lent.edit({ version: RKE2_VERSION.new, machineTemplate: { metadata: { labels: { tier: 'gold' } } } });
    expect((await settled(lent, 3, RKE2_VERSION.new)).filter(madeByQuorate)).toHaveLength(3);
    expect(lent.provider.removals.toSorted()).toEqual(old.map((name) => `${name} as asked`));
    expect(lent.provider.configs.size).toBe(6);
  });

  test("upstream finds Quorate's Machines up to date after a release", async () => {
    const { lent } = clusters;
    await lent.settled();
    const before = await identity(lent);
    expect(await command('release', 'lent')).toMatchObject({ outcome: 'done', notes: [] });
    // Upstream takes the label off in a pass that also compares every Machine with the spec.
    await lent.edit({ machineTemplate: { metadata: null } });
    const labelled = () =>
      site().kubectl(['get', '-n', 'lent', 'machines,rke2configs,metalmachines', '-l', 'tier', '-o', 'name']);
    await eventually(async () => expect(await labelled()).toBe(''));
    await settled(lent, 3, RKE2_VERSION.new);
    expect(await identity(lent)).toEqual(before);
    expect(lent.provider.configs.size).toBe(6);
  });

  test("upstream removes one of Quorate's Machines when it shrinks", async () => {
    const { lent } = clusters;
    await lent.edit({ replicas: 2 });
    expect((await settled(lent, 2, RKE2_VERSION.new)).filter(madeByQuorate)).toHaveLength(2);
    expect(lent.provider.removals).toHaveLength(4);
  });
});
