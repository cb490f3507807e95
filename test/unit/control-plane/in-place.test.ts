import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { askExtensions } from '../../../activities/control-plane/in-place.js';
import { Annotation } from '../../../src/api/names.js';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';
import { restartRequest } from '../../../src/control-plane/forecast/request.js';
import { keyed } from '../../../src/control-plane/observe/keyed.js';
import { redact } from '../../../src/control-plane/observe/redact.js';
import { inPlaceUpdaters } from '../../../src/control-plane/read/extensions.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { ago, dead, find, MINUTE, marked, object, planOf, set, site, stepOf, times } from '../../support/snapshot.js';

const HOOKS = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const UPGRADE = { version: 'v1.34.3' };
const SUCCESS = { status: 'Success' };
const patchOf = (patch) => ({ patch: btoa(JSON.stringify(patch)) });
const OFFER = { ...SUCCESS, machinePatch: patchOf([{ op: 'replace', path: '/spec/version', value: 'v1.34.3' }]) };

const algorithm = 'ECDSA-P256';
const ca = await createAuthority({ commonName: 'extensions', algorithm });
const tls = await issueCertificate(ca, {
  commonName: 'metal',
  usages: ['server'],
  hosts: ['127.0.0.1'],
  lifeMs: 86_400_000,
  algorithm,
});

function extended(snapshot, url = 'https://127.0.0.1:1') {
  const handler = { name: 'can-update.metal', requestHook: { apiVersion: HOOKS, hook: 'CanUpdateMachine' } };
  snapshot.management.push(
    object('runtime.cluster.x-k8s.io/v1beta2', 'ExtensionConfig', 'metal', {
      metadata: { namespace: undefined, generation: 1 },
      spec: { clientConfig: { url, caBundle: btoa(ca.cert) }, settings: { site: 'edge' } },
      status: { handlers: [{ ...handler, failurePolicy: 'Ignore' }] },
    }),
  );
  // The activity finds the objects as they were read by their UIDs.
  for (const { kind, metadata } of snapshot.management)
    if (['KubeadmConfig', 'RKE2Config', 'Host'].includes(kind)) metadata.uid = `uid-${kind}-${metadata.name}`;
  return snapshot;
}

/** An extension that gives one answer, and the snapshot with it registered. */
async function served(snapshot, answer, statusCode = 200) {
  const requests = [];
  const server = createServer(tls, async (request, response) => {
    requests.push({ path: request.url, ...((await json(request)) as object) });
    response.writeHead(statusCode, { location: '/elsewhere' }).end(JSON.stringify(answer));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return { requests, snapshot: extended(snapshot, `https://127.0.0.1:${(server.address() as AddressInfo).port}/base`) };
}

const taskOf = (snapshot) => planOf(snapshot).housekeeping.find(({ name }) => name === 'askExtensions');

async function ask(snapshot) {
  const plan = planOf(snapshot);
  const plane = find(snapshot, plan.state.plane.kind);
  const patch = async (_, __, { metadata }) => {
    plane.metadata.annotations = { ...plane.metadata.annotations, ...metadata.annotations };
  };
  const task = plan.housekeeping.find(({ name }) => name === 'askExtensions');
  await askExtensions({ ports: { management: { patch } }, plane, plan, snapshot }, task);
  return snapshot;
}

describe.each([
  ['kubeadm', () => site({ spec: UPGRADE })],
  ['RKE2', () => rke2Site({ spec: { version: 'v1.34.3+rke2r1' } })],
])('an upgrade of %s', (_, upgrade) => {
  test('waits for the extension, and is blocked by name when that offers it', async () => {
    const { snapshot } = await served(upgrade(), OFFER);
    expect(stepOf(snapshot)).toBe('wait ExtensionAnswer');
    const reason = expect.stringContaining('ExtensionConfig metal');
    expect(planOf(await ask(snapshot)).next).toMatchObject({ action: 'blocked', code: 'Unsupported', reason });
    expect(taskOf(snapshot)).toBeUndefined();
  });

  test('goes on when the extension declines, also in an exported snapshot', async () => {
    const snapshot = await ask((await served(upgrade(), SUCCESS)).snapshot);
    expect([stepOf(snapshot), stepOf(keyed(redact(snapshot)))]).toEqual(['createMachine', 'createMachine']);
  });
});

test.each([
  ['an empty JSON patch', patchOf([]), 'createMachine'],
  ['a patch to the status alone', patchOf([{ op: 'add', path: '/status', value: {} }]), 'createMachine'],
  ['an empty merge patch', patchOf({}), 'createMachine'],
  ['a merge patch that removes a field', patchOf({ spec: { files: null } }), 'blocked Unsupported'],
  ['a patch to the whole object', patchOf([{ op: 'replace', path: '', value: {} }]), 'blocked Unsupported'],
  ['a garbled patch', { patch: btoa('{') }, 'blocked Unsupported'],
  ['a patch that is no text', { patch: [] }, 'blocked Unsupported'],
])('only a patch that cannot touch a spec lets a rollout go on: %s', async (_, bootstrapConfigPatch, step) => {
  const { snapshot } = await served(site({ spec: UPGRADE }), { ...SUCCESS, bootstrapConfigPatch });
  expect(stepOf(await ask(snapshot))).toBe(step);
});

test('the request has the plain change and the settings, and no join token', async () => {
  const files = [{ path: '/etc/motd', content: 'hello' }];
  const spec = { 'kubeadmConfigSpec.files': files, 'machineTemplate.spec.infrastructureRef.name': 'large' };
  const changed = site({ machines: [{ init: true }, {}, {}], spec });
  Object.assign(find(changed, 'HostTemplate'), { spec: { template: { spec: { disks: [{ size: 2 }] } } } });
  find(changed, 'HostTemplate').metadata.name = 'large';
  for (const name of ['m1', 'm2', 'm3'])
    find(changed, 'Host', name).spec = { providerID: 'metal://1', disks: [{ size: 1, bus: 'nvme' }] };
  const token = 'abcdef.0123456789abcdef';
  set(find(changed, 'KubeadmConfig', 'm2'), 'spec.joinConfiguration.discovery.bootstrapToken.token', token);
  const { snapshot, requests } = await served(changed, SUCCESS);
  await ask(snapshot);

  expect(requests).toHaveLength(3);
  expect(JSON.stringify(requests)).not.toContain(token);
  for (const { current, desired, ...request } of requests) {
    const path = `/base/${HOOKS}/canupdatemachine/can-update`;
    expect(request).toEqual({ path, apiVersion: HOOKS, kind: 'CanUpdateMachineRequest', settings: { site: 'edge' } });
    expect(desired.machine).toEqual(current.machine);
    expect(desired.bootstrapConfig.spec).toEqual({ ...current.bootstrapConfig.spec, files });
    expect(desired.infrastructureMachine.spec).toEqual({ providerID: 'metal://1', disks: [{ size: 2, bus: 'nvme' }] });
  }
});

test('a template that is only renamed needs no patch, and so is blocked', async () => {
  const renamed = site({ spec: { 'machineTemplate.spec.infrastructureRef.name': 'large' } });
  find(renamed, 'HostTemplate').metadata.name = 'large';
  expect(stepOf(await ask((await served(renamed, SUCCESS)).snapshot))).toBe('blocked Unsupported');
});

test.each([
  ['a failure', { status: 'Failure', message: 'password: hunter2' }, 200, 'did not answer with Success'],
  ['a server error', 'password: hunter2', 500, 'HTTP 500'],
  ['a redirect', SUCCESS, 307, 'HTTP 307'],
])('%s is not taken for a refusal, and is not quoted', async (_, answer, statusCode, cause) => {
  const { snapshot } = await served(site({ spec: UPGRADE }), answer, statusCode);
  const { message } = await ask(snapshot).catch((error) => error);
  expect(message).toMatch(new RegExp(`^ExtensionConfig metal gave no answer: .*${cause}`));
  expect(message).not.toContain('hunter2');
  expect(stepOf(snapshot)).toBe('wait ExtensionAnswer');
});

test('a server that the CA bundle does not vouch for is sent nothing', async () => {
  const { snapshot, requests } = await served(site({ spec: UPGRADE }), SUCCESS);
  const other = await createAuthority({ commonName: 'other', algorithm });
  find(snapshot, 'ExtensionConfig').spec.clientConfig.caBundle = btoa(other.cert);
  await expect(ask(snapshot)).rejects.toThrow(/certificate/);
  expect(requests).toEqual([]);
});

test.each([
  ['the spec', (snapshot) => set(find(snapshot, 'KubeadmControlPlane'), 'spec.version', 'v1.34.4')],
  ['the ExtensionConfig', (snapshot) => set(find(snapshot, 'ExtensionConfig'), 'metadata.generation', 2)],
])('the extension is asked again when %s changes', async (_, change) => {
  const snapshot = await ask((await served(site({ spec: UPGRADE }), SUCCESS)).snapshot);
  change(snapshot);
  expect([stepOf(snapshot), taskOf(snapshot)?.name]).toEqual(['wait ExtensionAnswer', 'askExtensions']);
});

test('the answer is cleared once nothing is outdated', async () => {
  const snapshot = await ask((await served(site({ spec: UPGRADE }), OFFER)).snapshot);
  find(snapshot, 'KubeadmControlPlane').spec.version = 'v1.33.4';
  const { effects } = planOf(snapshot).housekeeping.find(({ name }) => name === 'clearLeftovers');
  expect(effects).toMatchObject([{ patch: { metadata: { annotations: { [Annotation.inPlaceAnswer]: null } } } }]);
});

test('quorate restart has the Machines replaced all the same', async () => {
  const snapshot = await ask((await served(site({ spec: UPGRADE }), OFFER)).snapshot);
  find(snapshot, 'KubeadmControlPlane').status = planOf(snapshot).status;
  expect(restartRequest(snapshot)).toMatchObject({ forecast: { end: { state: 'settled' } } });
});

test('what upstream would replace too goes on unasked, and nothing else changes', () => {
  const toDelete = times(3, { annotations: { [Annotation.deleteMachine]: '' } });
  for (const [options, step] of [
    [{}, 'none'],
    [{ spec: { 'rollout.after': ago(MINUTE) } }, 'createMachine'],
    [{ spec: { ...UPGRADE, 'rollout.after': ago(MINUTE) } }, 'createMachine'],
    [{ spec: UPGRADE, machines: toDelete }, 'createMachine'],
  ] as const) {
    const snapshot = extended(site(options));
    expect([stepOf(snapshot), taskOf(snapshot)]).toEqual([step, undefined]);
  }
  const broken = site({ spec: UPGRADE, machines: [{}, {}, { ...dead, ...marked }] });
  expect([stepOf(extended(broken)), taskOf(broken)]).toEqual(['deleteMachine m3', undefined]);
});

test('a failed read of the extensions is not taken for none', () => {
  const unread = [{ kind: 'ExtensionConfig', error: 'forbidden' }];
  expect(stepOf({ ...site({ spec: UPGRADE }), unread })).toBe('wait ExtensionsUnread');
  expect(stepOf({ ...site(), unread })).toBe('none');
});

test('an extension whose hooks are not known is not taken for none', async () => {
  const snapshot = extended(site({ spec: UPGRADE }));
  const extension = find(snapshot, 'ExtensionConfig');
  const kube = { list: async () => [extension], get: async () => ({ metadata: {} }) };
  const discovered = (status) => ({ conditions: [{ type: 'Discovered', status }] });
  for (const [status, count] of [
    [discovered('True'), 0],
    [{ ...discovered('False'), handlers: [{ requestHook: { hook: 'GeneratePatches' } }] }, 0],
    [discovered('False'), 1],
    [undefined, 1],
  ]) {
    extension.status = status;
    expect(await inPlaceUpdaters(kube, 'sites')).toHaveLength(count);
  }
  expect([stepOf(snapshot), taskOf(snapshot)]).toEqual(['wait ExtensionAnswer', undefined]);
  expect(planOf(snapshot).next.reason).toContain('Discovered condition');
});
