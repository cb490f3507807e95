import getPort from 'get-port';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { Nodes, Pods, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { LocalMachines } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { conditionOf, timestamp } from '../../src/objects/conditions.js';
import { standaloneRoles } from '../../workers/roles/standalone.js';
import { startTestStack, type TestStack } from './stack.js';
import { machineOf, namespace, nodeFor, objectOf } from './standalone.js';
import { until, WorkloadCluster } from './workload.js';

// Real servers and the standalone roles, and the moves of the providers and kubelets that a test plays.

export const grace = { connectionMs: 2_000, conditionsMs: 5_000 };
export const HELD = 'example.com/held';
const watching = new AbortController();
const health = { host: '127.0.0.1', port: 0 };
let roles: { stop(): Promise<void> } | undefined;
export let stack: TestStack;
export let workload: WorkloadCluster;

export const get = (resource, name) => stack.management.get(resource, { namespace, name });
export const create = (resource, name, fields) => stack.management.create(resource, objectOf(resource, name, fields));
export const patch = (resource, name, change) => stack.management.patch(resource, { namespace, name }, change);
export const report = (resource, name, status) =>
  stack.management.patch(resource, { namespace, name }, { status }, { subresource: 'status' });
export const remove = (resource, name) => stack.management.delete(resource, { namespace, name });
export const letGo = (resource, name) => patch(resource, name, { metadata: { finalizers: null } });
export const annotate = (name, annotations) => patch(Machines, name, { metadata: { annotations } });
export const shows = (resource, name, type, expected) =>
  until(async () => expect(conditionOf(await get(resource, name), type)).toMatchObject(expected));
export const gone = (resource, name) => until(async () => expect(await get(resource, name)).toBeUndefined());
export const saying = (text) => ({ message: expect.stringContaining(text) });

export async function addMachine(name, options = {}) {
  await create(KubeadmConfigs, name, { spec: options.config ?? {} });
  await create(LocalMachines, name, { spec: {}, metadata: { finalizers: options.held ? [HELD] : [] } });
  await stack.management.create(Machines, machineOf(name, options));
}

export const bootData = (name) =>
  until(async () => {
    expect((await get(Machines, name)).spec.bootstrap.dataSecretName).toBe(name);
    return parse(secretText(await get(Secrets, name), 'value'));
  });

export function reportNode(name, status, since = Date.now()) {
  const ready = {
    type: 'Ready',
    status,
    lastTransitionTime: timestamp(since),
    lastHeartbeatTime: timestamp(Date.now()),
  };
  return workload.kube.patch(Nodes, { name }, { status: { conditions: [ready] } }, { subresource: 'status' });
}

export async function boot(name, nodeSpec = {}) {
  await patch(LocalMachines, name, { spec: { providerID: `test://${name}` } });
  const addresses = [{ type: 'InternalIP', address: '192.0.2.1' }];
  await report(LocalMachines, name, { initialization: { provisioned: true }, addresses });
  await workload.kube.create(Nodes, nodeFor(name, [], nodeSpec));
  await reportNode(name, 'True');
}

export async function tokenOf(name) {
  const { token } = (await get(KubeadmConfigs, name)).spec.joinConfiguration.discovery.bootstrapToken;
  const key = { namespace: 'kube-system', name: `bootstrap-token-${token.slice(0, 6)}` };
  return { token, key, stored: () => workload.kube.get(Secrets, key) };
}

export async function addPod(name, nodeName, labels = {}) {
  const spec = { nodeName, automountServiceAccountToken: false, containers: [{ name: 'app', image: 'app' }] };
  await workload.kube.create(Pods, objectOf(Pods, name, { metadata: { labels, finalizers: [HELD] }, spec }));
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  await workload.kube.patch(Pods, { namespace, name }, { status }, { subresource: 'status' });
}

export const isEvicted = async (name) =>
  !!(await workload.kube.get(Pods, { namespace, name })).metadata.deletionTimestamp;

/** Every value that `read` takes on an object from now on, without repeats. */
export function record(resource, name, read) {
  const values = [];
  const options = { selection: { fields: { 'metadata.name': name } }, signal: watching.signal, onError: () => {} };
  new Informer(async () => stack.management, resource, options).onChange(({ object }) => {
    if (values.at(-1) !== read(object)) values.push(read(object));
  });
  return until(() => expect(values).not.toEqual([])).then(() => values);
}

export async function workflows(query = 'ExecutionStatus = "Running"') {
  const found = [];
  for await (const { workflowId, runId } of stack.temporal.workflow.list({ query })) {
    const { events } = await stack.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    found.push({ workflowId, events });
  }
  return found.sort((a, b) => a.workflowId.localeCompare(b.workflowId));
}

export async function start() {
  workload = await WorkloadCluster.reserve();
  [stack] = await Promise.all([startTestStack(), workload.boot()]);
  await workload.kube.transport.json({
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/serviceaccounts`,
    body: { metadata: { name: 'default' } },
  });
  await restartRoles();
}

export async function restartRoles(tokenTtlMs = 6_000) {
  await roles?.stop();
  health.port = await getPort({ host: health.host });
  roles = stack.serve(standaloneRoles({ grace, tokenTtlMs }), undefined, health);
}

export const metrics = async () => (await fetch(`http://${health.host}:${health.port}/metrics`)).text();

export async function stop() {
  watching.abort();
  await Promise.all([stack?.stop(), workload?.stop()]);
}

/** As a kubelet does. */
export async function stopOnceEvicted(name) {
  await until(async () => expect(await isEvicted(name)).toBe(true));
  await workload.kube.patch(Pods, { namespace, name }, { metadata: { finalizers: null } });
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  await workload.kube.transport.json({ method: 'DELETE', path, body: { gracePeriodSeconds: 0 } });
}

/** A history with its bytes as text. */
export function payloadsOf(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(payloadsOf) : value;
}
