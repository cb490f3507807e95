import { X509Certificate } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ClusterRoleBindings, ConfigMaps, DaemonSets, Deployments, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { refOf } from '../../src/api/objects.js';
import { INTENT_LIFE_MS } from '../../src/api/temporal/decision.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import { issueCertificate } from '../../src/clients/pki/authority.js';
import { currentContext, renderKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import { QUICK_KEYS, type TestCluster, VERSION } from '../support/site/cluster.js';
import { readable } from '../support/site/histories.js';
import { type Site, startSite } from '../support/site.js';
import { kubectlFor } from '../support/stack.js';
import { Relay } from '../support/workload/relay.js';
import { until } from '../support/workload.js';

const DAY_MS = 86_400_000;
/** A workflow that is new, or has observed slowly, looks once more after an intent's life. Probes are quicker. */
const LAST_LOOK_MS = INTENT_LIFE_MS + 1_000;
const RUNNING = 'ExecutionStatus = "Running"';
const namespace = 'kube-system';

const kubeadmConfigSpec = {
  clusterConfiguration: {
    ...QUICK_KEYS,
    apiServer: {
      extraArgs: [{ name: 'oidc-client-secret', value: 'canary-api-argument' }],
      extraEnvs: [{ name: 'HTTPS_PROXY', value: 'canary-environment' }],
    },
  },
  initConfiguration: { bootstrapTokens: [{ token: 'canary.0123456789abcdef' }] },
  joinConfiguration: { nodeRegistration: { kubeletExtraArgs: [{ name: 'vault-token', value: 'canary-kubelet' }] } },
  bootCommands: ['echo canary-boot'],
  preKubeadmCommands: ['echo canary-before'],
  postKubeadmCommands: ['echo canary-after'],
  files: [{ path: '/etc/cloud.conf', content: 'canary-file' }],
  users: [{ name: 'operator', passwd: 'canary-password' }],
};

let site: Site;
let edge: TestCluster;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply({ replicas: 3, kubeadmConfigSpec }, { host: { bmcPassword: 'canary-template' } });
  // As kubectl leaves it, with a copy of the spec in an annotation.
  const { apiVersion, kind, spec } = await edge.plane();
  await site.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion, kind, metadata: edge.key, spec }));
  await edge.settled();
});
afterAll(() => site?.stop());

describe('housekeeping', () => {
  async function addOn(resource: typeof DaemonSets, name: string, image: string, volumes = []) {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: { containers: [{ name, image, args: ['--kept'] }], volumes } };
    const spec = { selector: { matchLabels: labels }, template };
    const { apiVersion, kind } = resource;
    await edge.workload.kube.create(resource, { apiVersion, kind, metadata: { namespace, name }, spec });
    return async () => (await edge.workload.kube.get(resource, { namespace, name }))?.spec.template.spec.containers;
  }

  async function storedConfiguration() {
    const stored = await edge.workload.kube.get(ConfigMaps, { namespace, name: 'kubeadm-config' });
    return parse(stored?.data?.ClusterConfiguration ?? '');
  }

  test("joining Machines find kubeadm-config as the first one left it, and kubeadm's role bindings", async () => {
    // The first host left out the spec's arguments, so a rewrite would show.
    expect(await storedConfiguration()).toEqual({
      apiVersion: 'kubeadm.k8s.io/v1beta4',
      kind: 'ClusterConfiguration',
      kubernetesVersion: VERSION,
      controlPlaneEndpoint: edge.workload.api.endpoint,
      etcd: { local: { dataDir: '/var/lib/etcd' } },
    });
    const roleOf = async (name: string) => (await edge.workload.kube.get(ClusterRoleBindings, { name }))?.roleRef.name;
    expect(await roleOf('kubeadm:cluster-admins')).toBe('cluster-admin');
    expect(await roleOf('kubeadm:apiserver-kubelet-client')).toBe('system:kubelet-api-admin');
  });

  test('kube-proxy and CoreDNS get their images, CoreDNS its own Corefile back, and nothing else changes', async () => {
    const proxy = await addOn(DaemonSets, 'kube-proxy', 'registry.k8s.io/kube-proxy:v1.33.4');
    // As upstream's controller leaves it when it is stopped half way through a migration.
    const mounting = (key) => [
      { name: 'config-volume', configMap: { name: 'coredns', items: [{ key, path: 'Corefile', mode: 288 }] } },
      { name: 'zones', configMap: { name: 'zones', items: [{ key: 'Corefile-backup', path: 'old' }] } },
    ];
    const image = 'registry.k8s.io/coredns/coredns:v1.12.0';
    const dns = await addOn(Deployments, 'coredns', image, mounting('Corefile-backup'));
    await edge.edit({ kubeadmConfigSpec: { clusterConfiguration: { dns: { imageTag: 'v1.12.1' } } } });
    await until(async () => {
      expect(await proxy()).toMatchObject([{ image: `registry.k8s.io/kube-proxy:${VERSION}`, args: ['--kept'] }]);
      expect(await dns()).toMatchObject([{ image: 'registry.k8s.io/coredns/coredns:v1.12.1', args: ['--kept'] }]);
    });
    const { spec, metadata } = await edge.workload.kube.get(Deployments, { namespace, name: 'coredns' });
    expect([spec.template.spec.volumes, metadata.generation]).toMatchObject([mounting('Corefile'), 2]);
    expect((await storedConfiguration()).dns).toEqual({ imageTag: 'v1.12.1' });
    await edge.settled();
    expect(await edge.everMade(Machines)).toHaveLength(3);
  });

  test('a kubeconfig that is past half of its life is renewed', async () => {
    const { authorities, api } = edge.workload;
    const client = await issueCertificate(authorities.ca, {
      commonName: 'kubernetes-admin',
      organization: 'system:masters',
      usages: ['client'],
      lifeMs: 100 * DAY_MS,
      algorithm: 'ECDSA-P256',
    });
    const server = `https://${api.endpoint}`;
    const value = renderKubeconfig({ cluster: 'edge', server, caCert: authorities.ca.cert, client });
    const key = { namespace: 'edge', name: 'edge-kubeconfig' };
    await site.management.patch(Secrets, key, { data: secretData({ value }) });
    await until(async () => {
      const { user } = currentContext(secretText(await site.management.get(Secrets, key), 'value') ?? '') ?? {};
      const { validTo } = new X509Certificate(Buffer.from(String(user?.['client-certificate-data']), 'base64'));
      expect(Date.parse(validTo)).toBeGreaterThan(Date.now() + 364 * DAY_MS);
    });
    await edge.settled();
  });
});

describe.concurrent('once settled', () => {
  /** Of every object in the management cluster, but for the lease that the API server renews for itself. */
  async function resourceVersions() {
    const kinds = (await site.kubectl(['api-resources', '--verbs=list,watch', '-o', 'name'])).split('\n');
    const columns = 'custom-columns=:kind,:metadata.namespace,:metadata.name,:metadata.resourceVersion';
    const rows = (await site.kubectl(['get', kinds.join(), '-A', '--no-headers', '-o', columns])).split('\n');
    return rows.filter((row) => !/^Lease +kube-system +apiserver-/.test(row));
  }

  async function historyLengths() {
    const ids = new Set((await site.workflows()).map(({ workflowId }) => workflowId));
    const latest = await Promise.all([...ids].sort().map((id) => site.temporal.workflow.getHandle(id).describe()));
    return latest.map(({ workflowId, runId, historyLength }) => `${workflowId} ${runId} ${historyLength}`);
  }

  /** The canaries, the join tokens, and a line from each private key, also as a Secret holds them. */
  async function expectNoSecret(text: string) {
    const secrets = await site.management.list(Secrets, { namespace: 'edge' });
    const pems = secrets.flatMap((secret) => secretText(secret, 'tls.key')?.split('\n')[2] ?? []);
    const values = secrets.flatMap(({ data }) => data?.['tls.key'] ?? data?.value ?? []);
    const tokens = (await site.management.list(KubeadmConfigs, { namespace: 'edge' })).flatMap(
      ({ spec }) => spec?.joinConfiguration?.discovery?.bootstrapToken?.token?.split('.')[1] ?? [],
    );
    expect([pems.length, values.length, tokens.length]).toEqual([4, 8, 2]);
    const found = ['canary', 'PRIVATE KEY', 'client-key-data', ...pems, ...values, ...tokens]
      .filter((secret) => text.includes(secret))
      .map((secret) => text.slice(Math.max(0, text.indexOf(secret) - 100), text.indexOf(secret) + 30));
    expect(found).toEqual([]);
  }

  // The other tests run meanwhile, which also shows that the commands write nothing.
  test('a minute passes with no write and no history event', async () => {
    await until(async () => {
      const lengths = await historyLengths();
      await sleep(LAST_LOOK_MS);
      expect(await historyLengths()).toEqual(lengths);
    });
    const [versions, lengths] = [await resourceVersions(), await historyLengths()];
    expect(versions.filter((row) => row.startsWith('Machine '))).toHaveLength(3);
    expect(lengths).toHaveLength(8);
    await sleep(60_000);
    expect(await resourceVersions()).toEqual(versions);
    expect(await historyLengths()).toEqual(lengths);
  });

  test.for(['json', 'yaml'])('a snapshot in %s holds no secret, and plans to the live status', async (format) => {
    const plane = await edge.plane();
    expect(JSON.stringify(plane.metadata.annotations)).toContain('canary-file');
    const snapshot = await site.quorate(['snapshot', 'edge', '-n', 'edge', '-o', format]);
    expect(snapshot).toMatchObject({ exitCode: 0, stderr: '' });
    await expectNoSecret(snapshot.stdout);
    const { management, workload } = parse(snapshot.stdout);
    expect(management.map(({ kind }: { kind: string }) => kind)).toEqual(
      expect.arrayContaining([KubeadmControlPlanes.kind, KubeadmConfigs.kind, 'MetalMachine', 'Secret']),
    );
    expect(workload.etcd.members).toHaveLength(3);

    const planned = await site.quorate(['plan', '--snapshot', '-', '-o', 'json'], snapshot.stdout);
    expect(planned).toMatchObject({ exitCode: 0, stderr: '' });
    const { next, outdated, housekeeping, status } = JSON.parse(planned.stdout);
    expect([next.action, outdated, housekeeping]).toEqual(['none', [], []]);
    expect(status).toEqual(plane.status);
  });

  test("no workflow history and no line of the worker's log holds a secret", async () => {
    const runs = await site.workflows();
    const histories = await Promise.all(
      runs.map(({ workflowId, runId }) => site.temporal.workflow.getHandle(workflowId, runId).fetchHistory()),
    );
    const text = histories.map(readable).join('\n');
    expect(text).toContain('"saga":"initialize"');
    await expectNoSecret(text);
    expect(await site.workerLog()).toContain('createMachine');
    await expectNoSecret(await site.workerLog());
  });

  test('quorate kubeconfig prints one that kubectl can use', async () => {
    const kubeconfigPath = join(site.dir, 'edge.kubeconfig');
    await writeFile(kubeconfigPath, (await site.quorate(['kubeconfig', 'edge', '-n', 'edge'])).stdout);
    const nodes = await kubectlFor({ kubeconfigPath })(['get', 'nodes', '-o', 'name']);
    expect(nodes.split('\n')).toEqual((await edge.machineNames()).map((name) => `node/${name}`));
  });

  test.for([
    ['kubeconfig', 'namespace edge has no Cluster nowhere'],
    ['snapshot', 'namespace edge has no control plane nowhere, and no such Cluster with one'],
  ])('quorate %s names what it cannot find or reach', async ([command = '', complaint]) => {
    const unknown = await site.quorate([command, 'nowhere', '-n', 'edge']);
    expect(unknown).toMatchObject({ exitCode: 1, stdout: '', stderr: `quorate: ${complaint}` });

    const dead = await Relay.listen();
    const path = join(site.dir, `${command}.kubeconfig`);
    await writeFile(path, edge.workload.kubeconfig.replace(edge.workload.api.endpoint, dead.endpoint));
    const unreachable = await site.quorate([command, 'edge', '--kubeconfig', path]);
    expect(unreachable).toMatchObject({ exitCode: 1, stdout: '' });
    expect(unreachable.stderr.split('\n')).toEqual([expect.stringContaining(dead.endpoint)]);
    await dead.close();
  });
});

test('workflows that were terminated or have failed are started again', async () => {
  const before = await site.workflows(RUNNING);
  const { workflowId = '', taskQueue = '' } = before.find(({ type }) => type === 'controlPlane') ?? {};
  const others = before.filter(({ type }) => type !== 'controlPlane');
  await Promise.all(others.map((other) => site.temporal.workflow.getHandle(other.workflowId).terminate()));
  // What an incompatible release might have carried over makes the workflow's own code throw.
  const doomed = await site.temporal.workflow.start('controlPlane', {
    workflowId,
    taskQueue,
    args: [refOf(await edge.plane()), { attempts: null }],
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
  });
  await expect(doomed.result()).rejects.toThrow('Workflow execution failed');

  expect(new Set(others.map(({ type }) => type))).toEqual(new Set(['cluster', 'machine', 'bootstrap']));
  await until(async () => {
    for (const earlier of before)
      expect((await site.temporal.workflow.getHandle(earlier.workflowId).describe()).status.name).toBe('RUNNING');
  });
  await edge.edit({ remediation: { maxRetry: 3 } });
  await edge.settled();
});
