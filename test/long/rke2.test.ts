// RKE2ControlPlane on real Temporal, upstream's CRDs and real etcd members. A double plays RKE2 on the hosts.
import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import getPort from 'get-port';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Nodes, Pods, Secrets } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { RKE2Configs } from '../../src/api/rke2-config.js';
import { RKE2ControlPlanes } from '../../src/api/rke2-control-plane.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { withBackup } from '../support/backup/policy.js';
import { RKE2_VERSION, Rke2Cluster } from '../support/rke2/cluster.js';
import { SHARED } from '../support/shared.js';
import { type Site, startSite } from '../support/site.js';
import { deregister, reportNode } from '../support/workload/registration.js';
import { until } from '../support/workload.js';

const folder = join(SHARED, 'upstream/crds/rke2');
const SECRET = 'hunter2-of-the-registry';

// The steps follow each other on one cluster.
describe.skipIf(!existsSync(folder))('an RKE2 control plane', () => {
  let site: Site;
  let edge: Rke2Cluster;
  let healthPort: number;
  let old: string[];
  let oldAddresses: string[];
  const secret = (purpose) => site.management.get(Secrets, { namespace: 'edge', name: `edge-${purpose}` });
  const offered = async () => (await edge.plane()).status?.availableServerIPs;
  const addressOf = (name) => edge.workload.hosts.get(name)?.member.address.host;

  beforeAll(async () => {
    site = await startSite({ withWorker: false });
    const items = readdirSync(folder).map((file) => parse(readFileSync(join(folder, file), 'utf8')));
    for (const { metadata } of items) metadata.labels = { 'cluster.x-k8s.io/v1beta2': 'v1beta1_v1beta2' };
    await site.kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    await site.kubectl(['wait', 'crd', '--all', '--for=condition=Established', '--timeout=2m']);
    healthPort = await getPort();
    await site.startWorker(['--standalone', `--health-port=${healthPort}`]);
    edge = (await site.cluster('edge', Rke2Cluster)).rendersBootData();
  });
  afterAll(() => site?.stop());

  test('comes up with four CAs, a kubeconfig from the client CA, and its Nodes annotated', async () => {
    const agentConfig = { nodeAnnotations: { rack: 'r7' } };
    const serverConfig = { cni: 'calico', kubeAPIServer: { extraArgs: [`oidc-secret=${SECRET}`] } };
    await edge.apply({ replicas: 3, agentConfig, serverConfig, preRKE2Commands: [`echo ${SECRET}`] });
    await edge.settled();

    const authorities = await Promise.all(['ca', 'cca', 'etcd', 'peer-etcd'].map(secret));
    const [serverCa, clientCa] = authorities.map((one) => secretText(one, 'tls.crt'));
    expect(new Set(authorities.map((one) => secretText(one, 'tls.key'))).size).toBe(4);
    expect([await secret('sa'), await secret('proxy')]).toEqual([undefined, undefined]);
    const { clusters, users } = parse(secretText(await secret('kubeconfig'), 'value'));
    const client = new X509Certificate(atob(users[0].user['client-certificate-data']));
    expect([serverCa, clientCa].map((ca) => client.verify(new X509Certificate(ca).publicKey))).toEqual([false, true]);
    expect(atob(clusters[0].cluster['certificate-authority-data'])).toBe(serverCa);

    const nodes = await edge.workload.kube.list(Nodes);
    expect(nodes.map(({ metadata }) => metadata.annotations?.rack)).toEqual(['r7', 'r7', 'r7']);
    const configs = await site.management.list(RKE2Configs, { namespace: 'edge' });
    expect(configs.map(({ spec }) => spec)).toEqual(
      Array(3).fill({ agentConfig, preRKE2Commands: [`echo ${SECRET}`] }),
    );
    expect((await offered())?.toSorted()).toEqual((await edge.machineNames()).map(addressOf).sort());
  });

  test('is backed up with its four CAs and its token, and a missing token is reported', () =>
    withBackup(site, edge, async () => {
      const quorate = async (...args: string[]) => (await site.quorate([...args, 'edge', '-n', 'edge'])).stdout;
      await until(async () => expect(await quorate('explain')).toContain('lacks the Secret edge-token'));
      await edge.create(Secrets, { metadata: { name: 'edge-token' }, data: { value: btoa('token') } });
      await quorate('backup', 'create');
      const file = join(site.dir, 'secrets.json');
      await quorate('backup', 'get', '--output-file', join(site.dir, 'edge.db'), '--secrets-file', file);
      const names = JSON.parse(readFileSync(file, 'utf8')).items.map(({ metadata }) => metadata.name);
      expect(names.sort()).toEqual(['edge-ca', 'edge-cca', 'edge-etcd', 'edge-peer-etcd', 'edge-token']);
    }));

  test("has the expiry of each server's certificate in its metrics, and of a CA without the label", async () => {
    const unlabelled = { metadata: { labels: { 'cluster.x-k8s.io/cluster-name': null } } };
    await site.management.patch(Secrets, { namespace: 'edge', name: 'edge-peer-etcd' }, unlabelled);
    const seconds = (cert) => Date.parse(new X509Certificate(cert).validTo) / 1000;
    const expected = {
      'edge-peer-etcd': seconds(secretText(await secret('peer-etcd'), 'tls.crt')),
      ...Object.fromEntries((await edge.machineNames()).map((name) => [name, seconds(edge.workload.serving.cert)])),
    };
    await until(async () => {
      const scrape = await (await fetch(`http://127.0.0.1:${healthPort}/metrics`)).text();
      const samples = [...scrape.matchAll(/^quorate_certificate_expiry.*object="(.*)"} (.*)$/gm)];
      expect(Object.fromEntries(samples.map(([, object, value]) => [object, Number(value)]))).toMatchObject(expected);
    });
  });

  test('is left alone once settled, and shows no secret in a snapshot', async () => {
    const revisions = async () =>
      [await edge.plane(), ...(await edge.machines())].map(({ metadata }) => metadata.resourceVersion);
    // A worker's static pod has the control plane's tier too.
    const metadata = {
      namespace: 'kube-system',
      name: 'kube-proxy-w',
      labels: { tier: 'control-plane', component: 'kube-proxy' },
      annotations: { 'kubernetes.io/config.mirror': 'x' },
    };
    const spec = { nodeName: 'w', containers: [{ name: 'kube-proxy', image: 'kube-proxy' }] };
    await edge.workload.kube.create(Pods, { apiVersion: 'v1', kind: 'Pod', metadata, spec });
    const before = await revisions();
    const [{ workflowId }] = await site.workflows("WorkflowType='controlPlane' AND ExecutionStatus='Running'");
    const workflow = site.temporal.workflow.getHandle(workflowId);
    const observations = async () =>
      (await workflow.fetchHistory()).events.filter((event) => event.activityTaskCompletedEventAttributes).length;
    const earlier = await observations();
    await workflow.signal('wake');
    await until(async () => expect(await observations()).not.toBe(earlier));

    const { stdout } = await site.quorate(['snapshot', 'edge', '-n', 'edge', '-o', 'json']);
    expect(stdout).toContain('rke2-server-configuration');
    expect(stdout).not.toMatch(new RegExp(`${SECRET}|kube-proxy`));
    const planned = await site.quorate(['plan', '--snapshot', '-', '-o', 'json'], stdout);
    expect(JSON.parse(planned.stdout)).toMatchObject({ next: { action: 'none' }, outdated: [] });
    expect(await revisions()).toEqual(before);
  });

  test('goes on with an upgrade when the worker is killed in the first removal', async () => {
    old = await edge.machineNames();
    oldAddresses = old.map(addressOf);
    await edge.workload.etcd.ctl(['put', 'written', 'before']);
    const annotations = { 'rke2.controlplane.cluster.x-k8s.io/load-balancer-exclusion': 'true' };
    await site.management.patch(RKE2ControlPlanes, edge.key, {
      metadata: { annotations },
      spec: { version: RKE2_VERSION.new },
    });
    await until(() => expect(edge.provider.removals).toHaveLength(1));
    await site.killWorker();
    await site.startWorker();
    await until(async () => expect(await edge.everMade(Machines)).toHaveLength(5));
  });

  test('ends that upgrade, each member leaving by its Node and each join going to a server that stays', async () => {
    for (const count of [2, 3]) await until(() => expect(edge.provider.removals).toHaveLength(count));
    await edge.settled();

    expect(edge.provider.removals.toSorted()).toEqual(old.map((name) => `${name} as asked`));
    expect(edge.provider.excluded.toSorted()).toEqual(old);
    expect(await edge.everMade(Machines)).toHaveLength(6);
    const dialled = [...edge.provider.configs.values()].slice(3).map(({ server }) => new URL(server).hostname);
    expect(dialled.map((address) => oldAddresses.includes(address))).toEqual([true, false, false]);
    expect((await edge.plane()).status?.version).toBe(RKE2_VERSION.new);
    expect(await edge.workload.etcd.ctl(['get', 'written', '--print-value-only'])).toBe('before');
  });

  test('keeps a deleted server until its replacement has joined, when another has lost its Node', async () => {
    const [sound, lost, deleted] = await edge.machineNames();
    await deregister(edge.workload.kube, lost);
    await until(() => expect(edge.provider.removals).toContain(`${lost} with its Node`));
    await reportNode(edge.workload.kube, deleted, 'Unknown');
    await until(async () => expect(await offered()).toEqual([addressOf(sound)]));
    await site.management.delete(Machines, { namespace: 'edge', name: deleted });

    await until(async () => expect(await edge.everMade(Machines)).toHaveLength(7));
    const replacement = (await edge.everMade(Machines)).at(-1);
    await until(async () => expect(await edge.machineNames()).toEqual([sound, lost, replacement].sort()));
    expect(edge.provider.peersAtJoin.get(replacement)).toEqual([sound, deleted]);
    expect(await edge.members()).toEqual([sound, replacement].sort());
    expect(edge.provider.configs.get(replacement)?.server).toBe(`https://${addressOf(sound)}:9345`);
  });

  test('has the server with no Node replaced by a health check', async () => {
    const selector = { matchLabels: { [Label.controlPlane]: '' } };
    const checks = { unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 1 }] };
    await edge.create(MachineHealthChecks, { spec: { clusterName: 'edge', selector, checks } });
    await until(async () => expect(await edge.everMade(Machines)).toHaveLength(8));
    await edge.settled();
  });

  test('has a dead leader replaced by a health check', async () => {
    const leader = (await edge.workload.etcd.leader()).name.replace(/-[0-9a-f]{8}$/, '');
    await edge.workload.powerOff(leader);
    await until(async () => expect(await edge.machineNames()).not.toContain(leader));
    await edge.settled();
    expect(edge.provider.removals.at(-1)).toBe(`${leader} as asked`);
    expect((await edge.plane()).status?.lastRemediation).toEqual({
      machine: leader,
      timestamp: expect.any(String),
      retryCount: expect.any(Number),
    });
    expect(await edge.workload.etcd.ctl(['get', 'written', '--print-value-only'])).toBe('before');
  });

  test('loses a dead member that is neither a Machine nor a Node', async () => {
    const { etcd } = edge.workload;
    const orphan = await etcd.add('orphan-0a1b2c3d', '127.0.0.99', { rke2: true });
    await etcd.promote(orphan);
    const machines = await edge.machineNames();
    expect(await edge.members()).toEqual([...machines, 'orphan'].sort());
    await orphan.process.stop();
    await until(async () => expect(await edge.members()).toEqual(machines));
    await edge.settled();
  });

  test('goes with its Cluster, under the misspelt finalizer too', async () => {
    const finalizers = [...(await edge.plane()).metadata.finalizers, 'rke2.controleplane.cluster.x-k8s.io'];
    await site.management.patch(RKE2ControlPlanes, edge.key, { metadata: { finalizers } });
    await edge.delete();
    expect(await site.management.list(RKE2ControlPlanes)).toEqual([]);
    expect(await edge.allMachines()).toEqual([]);
    expect(await site.workerLog()).not.toContain(SECRET);
  });
});
