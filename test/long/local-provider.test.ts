import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { Clusters } from '../../src/api/cluster.js';
import { type Node, Nodes, Pods, Secrets } from '../../src/api/core.js';
import { LocalClusters, LocalMachines } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { CLOUD_TAINT, Label } from '../../src/api/names.js';
import { referenceTo } from '../../src/api/objects.js';
import { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { portForward, portForwardTls } from '../../src/clients/kube/port-forward.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { selfContainedConfig } from '../../src/clients/kube/self-contained.js';
import { publicKeyPins } from '../../src/clients/pki/inspect.js';
import { Box } from '../../src/local/box.js';
import { stopAll } from '../../src/local/fleet.js';
import { Hub } from '../../src/local/hub.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { localRole } from '../../workers/roles/local.js';
import { startTestStack, type TestStack } from '../support/stack.js';

// The local role alone: the test plays the part of the Machine and bootstrap controllers. Each test builds on the last.

const namespace = 'default';
const TOKEN = 'abcdef.0123456789abcdef';
const SHARED_FILES = ['ca', 'front-proxy-ca', 'etcd/ca']
  .flatMap((name) => [`${name}.crt`, `${name}.key`])
  .concat('sa.pub', 'sa.key')
  .map((name) => `/etc/kubernetes/pki/${name}`);

let stack: TestStack;
let role: { stop(): Promise<void> };
let dir: string;
let endpoint: string;
let workload: KubeClient;

const until = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 180_000, interval: 250 });
const boxOf = (name: string) => Box.all(dir).find((box) => box.identity()?.name === name) as Box;
const fileOf = (name: string, path: string) => readFileSync(join(boxOf(name).disk, path), 'utf8');
const readiness = async (name: string) =>
  conditionOf(await stack.management.get(LocalMachines, { namespace, name }), 'Ready');
const nodeStatus = async (name: string) => conditionOf(await workload.get(Nodes, { name }), 'Ready')?.status;

/** Resolves with the command's exit code, and with what it said. */
async function local(...args: string[]) {
  const flags = ['--dir', dir, '--kubeconfig', stack.env.KUBECONFIG];
  const { exitCode, all } = await execa(QUORATE_BIN, ['local', ...args, ...flags], { all: true, reject: false });
  return `${exitCode}: ${all.replace(/^Using context .*\n/, '')}`;
}

const patchCluster = (spec: object) => stack.management.patch(LocalClusters, { namespace, name: 'c' }, { spec });
const virtualIpHost = async () =>
  (await stack.management.get(LocalClusters, { namespace, name: 'c' }))?.status?.virtualIPHost;

function create(resource, name: string, rest: object, metadata = {}) {
  const { apiVersion, kind } = resource;
  return stack.management.create(resource, { apiVersion, kind, metadata: { namespace, name, ...metadata }, ...rest });
}

async function addMachine(name: string, cloudConfig: object, version = 'v1.33.4', settings = {}) {
  const value = `## template: jinja\n#cloud-config\n${stringify(cloudConfig)}`;
  await create(Secrets, name, { data: secretData({ value }) });
  const infrastructureRef = referenceTo(await create(LocalMachines, name, { spec: settings }));
  const spec = {
    clusterName: 'c',
    version,
    failureDomain: 'a',
    infrastructureRef,
    bootstrap: { dataSecretName: name },
  };
  await create(Machines, name, { spec }, { labels: { [Label.controlPlane]: '' }, finalizers: ['example.com/hold'] });
}

function kubeadm(verb: string, documents: object[], files: object[] = []) {
  const content = documents.map((body) => stringify({ apiVersion: 'kubeadm.k8s.io/v1beta4', ...body })).join('---\n');
  return {
    write_files: [...files, { path: '/run/kubeadm/kubeadm.yaml', content }, { path: '/run/cluster-api/placeholder' }],
    runcmd: [`kubeadm ${verb} --config /run/kubeadm/kubeadm.yaml && touch /run/cluster-api/bootstrap-success.complete`],
  };
}

async function bootstrapped(name: string) {
  await until(async () => expect((await readiness(name))?.reason).toMatch(/^(Ready|BootstrapFailed)$/));
  expect((await readiness(name))?.reason, fileOf(name, '/var/log/bootstrap.log')).toBe('Ready');
}

/** The names of the machines whose API servers answer a few new connections. */
async function servers() {
  const names = new Set();
  for (let turn = 0; turn < 6; turn++) {
    const client = new KubeClient(workload.transport.access);
    try {
      const { socket } = await client.transport.open({ path: '/version' }, AbortSignal.timeout(10_000));
      names.add((socket as TLSSocket).getPeerCertificate().subjectaltname?.match(/DNS:(m\d)/)?.[1]);
    } finally {
      client.close();
    }
  }
  return [...names].sort();
}

beforeAll(async () => {
  stack = await startTestStack();
  dir = join(stack.dir, 'local');
  role = stack.serve([localRole({ dir })]);
});

afterAll(async () => {
  workload?.close();
  await role?.stop();
  await stopAll(dir);
  await stack?.stop();
});

test('a LocalCluster gets a loopback endpoint, and reports its failure domains', async () => {
  const failureDomains = [{ name: 'a', controlPlane: true }];
  const infrastructureRef = referenceTo(await create(LocalClusters, 'c', { spec: { failureDomains } }));
  await create(Clusters, 'c', { spec: { infrastructureRef } });
  await until(async () => {
    const { spec, status } = (await stack.management.get(LocalClusters, { namespace, name: 'c' })) ?? {};
    expect(status).toMatchObject({ initialization: { provisioned: true }, failureDomains });
    expect(spec?.controlPlaneEndpoint?.host).toBe('127.0.0.1');
    endpoint = `127.0.0.1:${spec?.controlPlaneEndpoint?.port}`;
  });
});

test('kubeadm init makes a cluster that the host reaches with the kubeconfig as kubeadm wrote it', async () => {
  const extraArgs = [
    { name: 'node-monitor-grace-period', value: '10s' },
    { name: 'node-monitor-period', value: '1s' },
  ];
  await addMachine(
    'm1',
    kubeadm('init', [
      { kind: 'InitConfiguration', skipPhases: ['preflight'], bootstrapTokens: [{ token: TOKEN }] },
      {
        kind: 'ClusterConfiguration',
        kubernetesVersion: 'v1.33.4',
        controlPlaneEndpoint: endpoint,
        encryptionAlgorithm: 'ECDSA-P256',
        etcd: { local: { imageTag: '3.4.16-0' } },
        controllerManager: { extraArgs },
      },
    ]),
  );
  await bootstrapped('m1');
  workload = new KubeClient(selfContainedConfig(fileOf('m1', '/etc/kubernetes/admin.conf'), 'admin.conf'));

  const local = await stack.management.get(LocalMachines, { namespace, name: 'm1' });
  const node = await workload.get(Nodes, { name: 'm1' });
  expect(node?.spec?.providerID).toMatch(/^local:\/\/m1\//);
  expect(local).toMatchObject({
    spec: { providerID: node?.spec?.providerID },
    status: { initialization: { provisioned: true }, failureDomain: 'a', addresses: node?.status?.addresses },
  });
});

test('two machines join, one with a late provider ID, and one with none and the next minor version', async () => {
  const files = SHARED_FILES.map((path) => ({ path, content: fileOf('m1', path), permissions: '0600' }));
  const caCertHashes = publicKeyPins(fileOf('m1', '/etc/kubernetes/pki/ca.crt'));
  const joining = {
    kind: 'JoinConfiguration',
    skipPhases: ['preflight'],
    controlPlane: {},
    nodeRegistration: { name: '{{ ds.meta_data.local_hostname }}' },
    discovery: { bootstrapToken: { apiServerEndpoint: endpoint, token: TOKEN, caCertHashes } },
  };
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const asRegistered = new Map<string, Node>();
  new Informer(async () => workload, Nodes, { selection: {}, signal: stopping.signal, onError: () => {} }).onChange(
    ({ object, before }) => before ?? asRegistered.set(object.metadata.name, object),
  );
  for (const [name, version, nodeProviderID] of [
    ['m2', 'v1.33.4', 'Late'],
    ['m3', 'v1.34.3', 'Never'],
  ]) {
    await addMachine(name, kubeadm('join', [joining], files), version, { nodeProviderID });
    await bootstrapped(name);
    expect((await workload.get(Nodes, { name }))?.status?.nodeInfo?.kubeletVersion).toBe(version);
  }
  await until(async () => {
    const pods = await workload.list(Pods, { namespace: 'kube-system', labels: { tier: 'control-plane' } });
    expect(pods.filter((pod) => isTrue(pod, 'Ready'))).toHaveLength(12);
  });
  await until(async () => expect(await servers()).toEqual(['m1', 'm2', 'm3']));

  const { spec, status } = await stack.management.get(LocalMachines, { namespace, name: 'm2' });
  expect(asRegistered.get('m2').spec?.providerID).toBeUndefined();
  expect(asRegistered.get('m2').status.addresses).toEqual([{ type: 'Hostname', address: 'm2' }]);
  expect(asRegistered.get('m2').spec.taints.map(({ key }) => key)).toContain(CLOUD_TAINT);
  await until(async () =>
    expect(await workload.get(Nodes, { name: 'm2' })).toMatchObject({
      spec: { providerID: spec.providerID, taints: [{ key: Label.controlPlaneNode }] },
      status: { addresses: status.addresses },
    }),
  );
});

test('port-forward reaches etcd and the API server, and says why a closed port fails', async () => {
  const pod = { namespace: 'kube-system', name: 'etcd-m2' };
  const [ca, cert, key] = ['ca.crt', 'healthcheck-client.crt', 'healthcheck-client.key'].map((name) =>
    fileOf('m1', `/etc/kubernetes/pki/etcd/${name}`),
  );
  const etcd = await portForwardTls(workload.transport, pod, 2379, { ca, cert, key, servername: 'm2' });
  etcd.write('POST /v3/cluster/member/list HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}');
  const { members } = JSON.parse((await text(etcd)).split('\r\n\r\n')[1]);
  expect(members.map(({ name, isLearner }) => `${name} ${isLearner ? 'learner' : 'voter'}`).sort()).toEqual([
    'm1 voter',
    'm2 voter',
    'm3 voter',
  ]);

  const trust = { ca: fileOf('m1', '/etc/kubernetes/pki/ca.crt'), servername: 'm2' };
  const apiServer = await portForwardTls(workload.transport, pod, 6443, trust);
  expect(apiServer.getPeerCertificate().subject.CN).toBe('kube-apiserver');
  apiServer.destroy();
  await expect(portForward(workload.transport, pod, 9).then(text)).rejects.toThrow('ECONNREFUSED');
});

test('a machine that is cut off leaves the load balancer, and returns when healed', async () => {
  expect(await local('cut-off', 'm2')).toMatch(/^0: .*m2 is cut off/);
  await until(async () => expect(await servers()).toEqual(['m1', 'm3']));
  expect((await readiness('m2'))?.status).toBe('True');
  expect(await local('heal', 'm2')).toMatch(/^0: .*m2 is connected/);
  await until(async () => expect(await servers()).toEqual(['m1', 'm2', 'm3']));
});

test('the Node of a powered-off machine goes NotReady, and the role leaves the machine off', async () => {
  expect(await local('power-off', 'm3')).toMatch(/^0: .*m3 is powered off/);
  expect(await readiness('m3')).toMatchObject({ status: 'False', reason: 'PoweredOff' });
  await until(async () => expect(await nodeStatus('m3')).toBe('Unknown'));
  expect(await local('power-off', 'm3')).toMatch(/^0: .*already/);
  expect(await local('power-on', 'm3')).toMatch(/^0: .*m3 is powered on/);
  expect((await readiness('m3'))?.status).toBe('True');
  await until(async () => expect(await nodeStatus('m3')).toBe('True'));
  expect((await workload.get(Nodes, { name: 'm3' })).spec?.providerID).toBeUndefined();
});

test('a fault is refused for a Machine that is unknown or not local', async () => {
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'Metal3Machine', name: 'm1' };
  await create(Machines, 'metal', { spec: { clusterName: 'c', infrastructureRef, bootstrap: {} } });
  expect(await local('power-off', 'metal')).toMatch(/^2: .*not a local machine.*Metal3Machine/);
  expect(await local('power-off', 'absent')).toMatch(/^1: .*no Machine absent/);
  expect(await local('power-off')).toMatch(/^2: .*machine/);
  expect(boxOf('m1').state()).toBe('running');
});

test('a virtual IP stays on a host whose API server has stopped, and moves when the host is off', async () => {
  await patchCluster({ virtualIP: true });
  await until(async () => expect(await virtualIpHost()).toBeDefined());
  const holder = await virtualIpHost();
  expect(await servers()).toEqual([holder]);

  const manifest = join(boxOf(holder).disk, 'etc/kubernetes/manifests/kube-apiserver.yaml');
  const content = readFileSync(manifest);
  rmSync(manifest);
  await until(() => expect(servers()).rejects.toThrow());
  // Several times as long as the load balancer takes to drop an API server.
  await sleep(5_000);
  await expect(servers()).rejects.toThrow();

  await local('power-off', holder);
  await until(async () => expect([holder, undefined]).not.toContain(await virtualIpHost()));
  const successor = await virtualIpHost();
  writeFileSync(manifest, content);
  await local('power-on', holder);
  expect(await servers()).toEqual([successor]);

  await patchCluster({ virtualIP: null });
  await until(async () => expect(await servers()).toEqual(['m1', 'm2', 'm3']));
  await until(async () => expect(await virtualIpHost()).toBeUndefined());
});

test('after everything has stopped, the role brings the same cluster back at the same endpoint', async () => {
  const { metadata } = (await workload.get(Nodes, { name: 'm1' })) ?? {};
  await role.stop();
  await stopAll(dir);
  expect(Box.all(dir).map((box) => box.state())).toEqual(['stopped', 'stopped', 'stopped']);
  await expect(workload.list(Nodes)).rejects.toThrow('ECONNREFUSED');
  role = stack.serve([localRole({ dir })]);
  await until(async () => expect(await servers()).toEqual(['m1', 'm2', 'm3']));
  await until(async () => expect((await workload.get(Nodes, { name: 'm1' }))?.metadata.uid).toBe(metadata?.uid));
});

test('the load balancer drops a machine as soon as its Machine is deleting, while its host still runs', async () => {
  await stack.management.delete(Machines, { namespace, name: 'm1' });
  await until(async () => expect(await servers()).toEqual(['m2', 'm3']));
  expect(boxOf('m1').state()).toBe('running');
});

test('a Machine waits for a free host, and gets the name, address and provider ID that the host had', async () => {
  const get = (name: string) => stack.management.get(LocalMachines, { namespace, name });
  const idle = { runcmd: ['mkdir /run/cluster-api && touch /run/cluster-api/bootstrap-success.complete'] };
  await patchCluster({ hosts: 3 });
  await addMachine('first', idle);
  await until(async () => expect((await readiness('first'))?.reason).toBe('WaitingForHost'));
  await patchCluster({ hosts: 4 });
  await until(async () => expect((await readiness('first'))?.reason).toBe('Ready'));
  const { spec, status } = await get('first');

  await addMachine('second', idle);
  await until(async () => expect((await readiness('second'))?.reason).toBe('WaitingForHost'));
  const waiting = await get('second');
  expect([waiting.spec.providerID, waiting.status.addresses]).toEqual([undefined, undefined]);
  expect(await local('cut-off', 'second')).toMatch(/^1: .*No host is free/);

  const first = { namespace, name: 'first' };
  await stack.management.patch(Machines, first, {
    metadata: { finalizers: null },
    spec: { providerID: spec.providerID },
  });
  await stack.management.delete(LocalMachines, first);
  await until(async () => expect(await get('first')).toBeUndefined());
  await sleep(3_000);
  expect((await readiness('second'))?.reason).toBe('WaitingForHost');
  await stack.management.delete(Machines, first);
  await until(async () => expect((await readiness('second'))?.reason).toBe('Ready'));
  expect(await get('second')).toMatchObject({ spec, status: { addresses: status.addresses } });
  await stack.management.delete(LocalMachines, { namespace, name: 'second' });
  await until(async () => expect(await get('second')).toBeUndefined());
  await patchCluster({ hosts: null });
});

test('a version that cannot be run is named on the LocalMachine', async () => {
  await addMachine('old', {}, 'v1.20.0');
  await until(async () => expect((await readiness('old'))?.message).toContain('cannot run Kubernetes v1.20.0'));
});

test('deletion leaves no process, folder or workflow, and the network goes last', async () => {
  const pids = [...Box.all(dir), ...Hub.all(dir)].flatMap(({ daemon }) => daemon.pid() ?? []);
  expect(pids).toHaveLength(4);
  await stack.management.delete(LocalClusters, { namespace, name: 'c' });
  await until(async () => {
    const [network] = await stack.management.list(LocalClusters);
    expect(conditionOf(network, 'Ready')?.reason).toBe('Deleting');
  });
  for (const { metadata } of await stack.management.list(LocalMachines))
    await stack.management.delete(LocalMachines, { namespace, name: metadata.name });
  await until(async () => expect(await stack.management.list(LocalClusters)).toEqual([]));
  expect([...Box.all(dir), ...Hub.all(dir)]).toEqual([]);
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
  await until(async () => expect((await stack.temporal.workflow.count('ExecutionStatus = "Running"')).count).toBe(0));
});
