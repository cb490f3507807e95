import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { askExtensions } from '../../../activities/control-plane/in-place/ask.js';
import { BackupPolicies } from '../../../src/api/backup.js';
import { Annotation } from '../../../src/api/names.js';
import { forecastLines } from '../../../src/cli/forecast-text.js';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';
import { inManagement, merged } from '../../../src/control-plane/forecast/edits.js';
import { forecast } from '../../../src/control-plane/forecast/forecast.js';
import { restartRequest } from '../../../src/control-plane/forecast/request.js';
import { refusalAmidUpdate } from '../../../src/control-plane/handover/release.js';
import { hostPatch } from '../../../src/control-plane/machines/in-place/host-patch.js';
import { STEPS } from '../../../src/control-plane/machines/steps.js';
import { keyed } from '../../../src/control-plane/observe/keyed.js';
import { redact } from '../../../src/control-plane/observe/redact.js';
import { inPlaceUpdaters } from '../../../src/control-plane/read/extensions.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import {
  ago,
  dead,
  find,
  MINUTE,
  marked,
  object,
  planOf,
  set,
  site,
  stepOf,
  times,
  without,
} from '../../support/snapshot.js';

const HOOKS = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const UPGRADE = { version: 'v1.34.3' };
const SUCCESS = { status: 'Success' };
const patchOf = (patch) => ({
  patchType: Array.isArray(patch) ? 'JSONPatch' : 'JSONMergePatch',
  patch: btoa(JSON.stringify(patch)),
});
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
      status: { handlers: [{ ...handler, failurePolicy: 'Fail' }] },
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

async function ask(snapshot, admit = (host) => host) {
  const plan = planOf(snapshot);
  const plane = find(snapshot, plan.state.plane.kind);
  const patch = async (_, { name }, body, { dryRun }) => {
    if (dryRun) return admit(merged(find(snapshot, 'Host', name), body));
    plane.metadata.annotations = { ...plane.metadata.annotations, ...body.metadata.annotations };
  };
  const task = plan.housekeeping.find(({ name }) => name === 'askExtensions');
  await askExtensions({ ports: { management: { patch, resolve: async () => ({}) } }, plane, plan, snapshot }, task);
  return snapshot;
}

const offered = async (options = {}) => ask((await served(site({ spec: UPGRADE, ...options }), OFFER)).snapshot);
const rke2Upgrade = () => rke2Site({ spec: { version: 'v1.34.3+rke2r1' } });

test.each([
  ['kubeadm', () => site({ spec: UPGRADE })],
  ['RKE2', rke2Upgrade],
])(
  'an upgrade of %s waits for the extension, and goes on when that declines, also in an exported snapshot',
  async (_, upgrade) => {
    const { snapshot } = await served(upgrade(), SUCCESS);
    expect(stepOf(snapshot)).toBe('wait ExtensionAnswer');
    await ask(snapshot);
    expect([stepOf(snapshot), stepOf(keyed(redact(snapshot)))]).toEqual(['createMachine', 'createMachine']);
    expect([taskOf(snapshot), planOf(snapshot).mayUpdateInPlace]).toEqual([undefined, undefined]);
  },
);

test.each([
  ['an empty JSON patch', patchOf([]), 'createMachine'],
  ['a patch to the status alone', patchOf([{ op: 'add', path: '/status', value: {} }]), 'createMachine'],
  ['an empty merge patch', patchOf({}), 'createMachine'],
  ['a merge patch that removes a field', patchOf({ spec: { files: null } }), 'blocked Unsupported'],
  ['a patch to the whole object', patchOf([{ op: 'replace', path: '', value: {} }]), 'blocked Unsupported'],
  ['a garbled patch', { patch: btoa('{') }, 'blocked Unsupported'],
  ['a patch that is no text', { patch: [] }, 'blocked Unsupported'],
])("only a patch that cannot touch a spec lets RKE2's rollout go on: %s", async (_, bootstrapConfigPatch, step) => {
  const { snapshot } = await served(rke2Upgrade(), { ...SUCCESS, bootstrapConfigPatch });
  expect(stepOf(await ask(snapshot))).toBe(step);
});

test('an offer is refused by name for RKE2, and in standalone mode', async () => {
  const rke2 = await ask((await served(rke2Upgrade(), OFFER)).snapshot);
  expect(planOf(rke2).next.reason).toMatch(/ExtensionConfig metal .* not support for RKE2ControlPlane/);
  const standalone = await offered();
  find(standalone, 'KubeadmControlPlane').metadata.annotations[Annotation.standalone] = 'true';
  for (const status of [find(standalone, 'ExtensionConfig').status, undefined]) {
    find(standalone, 'ExtensionConfig').status = status;
    expect(planOf(standalone).next).toMatchObject({
      action: 'blocked',
      reason: expect.stringMatching(/standalone.*UpdateMachine/),
    });
  }
});

test.each([
  ['a JSON patch', OFFER, 'updateMachine m1'],
  ['a merge patch', { machinePatch: patchOf({ spec: UPGRADE }) }, 'updateMachine m1'],
  [
    'a patch with more than the spec',
    { machinePatch: patchOf({ spec: UPGRADE, metadata: { name: 'x' } }) },
    'updateMachine m1',
  ],
  ['a patch to another version', { machinePatch: patchOf({ spec: { version: 'v1.34.2' } }) }, 'createMachine'],
  [
    'a patch that also alters the config',
    { ...OFFER, bootstrapConfigPatch: patchOf({ spec: { format: 'x' } }) },
    'createMachine',
  ],
  [
    'a patch that also alters the host',
    { ...OFFER, infrastructureMachinePatch: patchOf({ spec: { a: {} } }) },
    'createMachine',
  ],
])('a Machine is updated only if the patches give the desired specs: %s', async (_, answer, step) => {
  const snapshot = await ask((await served(site({ spec: UPGRADE }), { ...SUCCESS, ...answer })).snapshot);
  expect([stepOf(snapshot), stepOf(keyed(redact(snapshot)))]).toEqual([step, step]);
});

test.each([
  ['garbled', { patchType: 'JSONPatch', patch: btoa('{hunter2') }],
  ['of no known type', { patch: btoa('{}') }],
  ['to a path that is not there', patchOf([{ op: 'replace', path: '/spec/hunter2', value: 1 }])],
])('a patch that is %s is no refusal, and is not quoted', async (_, machinePatch) => {
  const { snapshot } = await served(site({ spec: UPGRADE }), { ...SUCCESS, machinePatch });
  await expect(ask(snapshot)).rejects.toThrow(/^(?!.*hunter2).*machinePatch cannot be applied/);
  expect(stepOf(snapshot)).toBe('wait ExtensionAnswer');
});

test('under the failure policy Ignore a failed call is a refusal, and an answer of Failure is not', async () => {
  const ignoring = async (answer, statusCode) => {
    const { snapshot } = await served(site({ spec: UPGRADE }), answer, statusCode);
    find(snapshot, 'ExtensionConfig').status.handlers[0].failurePolicy = 'Ignore';
    return ask(snapshot);
  };
  const ignored = await ignoring('', 500);
  expect(stepOf(ignored)).toBe('createMachine');
  expect(stepOf({ ...ignored, takenAt: ago(-MINUTE) })).toBe('wait ExtensionAnswer');
  await expect(ignoring({ status: 'Failure' }, 200)).rejects.toThrow('did not answer with Success');
});

test('no Machine is updated in place while a rotation of the CAs has lost its record', async () => {
  const snapshot = await offered();
  expect(stepOf(snapshot)).toMatch(/^updateMachine/);
  find(snapshot, 'Secret', 'site-ca').metadata.labels = { 'quorate.dev/ca-bundle': 'true' };
  expect(stepOf(snapshot)).toBe('createMachine');
});

test('an extension that does not answer in time gives a wait', async () => {
  const server = createServer(tls, () => {}).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const snapshot = extended(site({ spec: UPGRADE }), `https://127.0.0.1:${(server.address() as AddressInfo).port}`);
  find(snapshot, 'ExtensionConfig').status.handlers[0].timeoutSeconds = 1;
  await expect(ask(snapshot)).rejects.toThrow('it took longer than 1 s');
  expect(stepOf(snapshot)).toBe('wait ExtensionAnswer');
});

test('a second hook blocks, as it fails upstream', () => {
  const snapshot = extended(site({ spec: UPGRADE }));
  const { handlers } = find(snapshot, 'ExtensionConfig').status;
  handlers.push(handlers[0]);
  expect([stepOf(snapshot), taskOf(snapshot)]).toEqual(['blocked Unsupported', undefined]);
});

test('a forecast shows a replacement until the extension has been asked, and then the updates', async () => {
  const actions = (snapshot) => forecast(snapshot).steps.map(({ action }) => action);
  const unasked = extended(site({ spec: UPGRADE }));
  expect(forecast(unasked)).toMatchObject({ mayUpdateInPlace: ['m1', 'm2', 'm3'], end: { state: 'settled' } });
  expect(actions(unasked)).toEqual(actions(site({ spec: UPGRADE })));
  expect(forecastLines(forecast(unasked)).join()).toContain('may update m1, m2 and m3 in place');
  const { steps, end } = forecast(await offered());
  expect(steps).toMatchObject(times(3, { action: 'updateMachine', etcdMeanwhile: { canLose: 0 } }));
  expect(end.state).toBe('settled');
});

test('an update waits for the backup before an upgrade, and for a template to replace the Machine from', async () => {
  const snapshot = await offered();
  expect(stepOf(without(snapshot, 'small'))).toBe('blocked TemplateMissing');
  const spec = {
    selector: {},
    schedule: { every: '1h' },
    store: { secretName: 's', bucket: 'bucket' },
    keySecretName: 'k',
  };
  snapshot.management.push(object(BackupPolicies.apiVersion, BackupPolicies.kind, 'hourly', { spec }));
  expect(stepOf(snapshot)).toBe('wait Backup');
});

test("a stamp from before an update by upstream's controller is replaced, so that a revert rolls", () => {
  const snapshot = extended(site({ machines: [{ annotations: { [Annotation.stamp]: 'earlier' } }, {}, {}] }));
  const { state, housekeeping } = planOf(snapshot);
  const after = inManagement(snapshot, housekeeping.find(({ name }) => name === 'recordUpdate').effects);
  expect(find(after, 'Machine', 'm1').metadata.annotations[Annotation.stamp]).toBe(state.stamp);
});

describe('an update that has begun', () => {
  /** After so many writes of the start. */
  async function begun(count = Infinity) {
    const snapshot = await offered();
    find(snapshot, 'KubeadmConfig', 'm1').metadata.annotations = { [Annotation.certificatesExpiry]: ago(-MINUTE) };
    const { state, next } = planOf(snapshot);
    const inputs = { unredacted: (one) => one, desired: () => state.desired };
    return structuredClone(inManagement(snapshot, STEPS.updateMachine.effects(state, next, inputs).slice(0, count)));
  }
  const unmarked = (snapshot) => {
    const { annotations } = find(snapshot, 'Machine', 'm1').metadata;
    for (const mark of [Annotation.updateInProgress, Annotation.pendingHooks]) delete annotations[mark];
    return snapshot;
  };
  const reporting = (snapshot, kubeletVersion) => {
    find(snapshot, 'Node', 'm1').status.nodeInfo = { kubeletVersion };
    return snapshot;
  };

  test('counts as outdated and at its old version, whatever its kubelet says', async () => {
    const { next, status, saga } = planOf(reporting(await begun(), 'v1.34.3'));
    expect([saga, next.code]).toEqual(['rollout', 'InPlaceUpdate']);
    expect(status).toMatchObject({ upToDateReplicas: 0, versions: [{ version: 'v1.33.4', replicas: 3 }] });
  });

  test('is no repair while its member is down', async () => {
    const snapshot = await begun();
    Object.assign(snapshot.workload.etcd.members[0], dead.member);
    snapshot.workload.etcd.leaderId = '2';
    expect(planOf(snapshot)).toMatchObject({ saga: 'rollout', next: { code: 'InPlaceUpdate' } });
  });

  test("ends once the kubelet has the version, and drops the certificates' expiry", async () => {
    const ending = (snapshot) => planOf(snapshot).housekeeping.find(({ name }) => name === 'recordUpdate');
    const snapshot = unmarked(await begun());
    expect(ending(reporting(snapshot, 'v1.34.2'))).toBeUndefined();
    const ended = inManagement(snapshot, ending(reporting(snapshot, 'v1.34.3+vendor')).effects);
    expect(find(ended, 'KubeadmConfig', 'm1').metadata.annotations).not.toHaveProperty([Annotation.certificatesExpiry]);
    expect(planOf(ended).outdated.map(({ machine }) => machine)).toEqual(['m2', 'm3']);
  });

  test.each([1, 2])(
    'is finished after %i writes, also under a hold and after a revert, and is not released',
    async (count) => {
      const snapshot = await begun(count);
      const plane = find(snapshot, 'KubeadmControlPlane');
      [plane.spec.version, plane.metadata.annotations[Annotation.hold]] = ['v1.33.4', 'freeze'];
      const { state, next } = planOf(snapshot);
      const writes = STEPS.updateMachine.effects(state, next, { unredacted: (one) => one });
      expect(writes.map((write) => write.object.kind)).toEqual(['Host', 'Machine'].slice(count - 1));
      expect(writes.at(-1).patch.spec).toEqual(UPGRADE);
      expect(refusalAmidUpdate(state).reasons).toEqual([expect.stringContaining('m1 is half started')]);
    },
  );

  test("by upstream's controller is waited for, unless its start is half done", () => {
    const marks = { [Annotation.updateInProgress]: '', [Annotation.pendingHooks]: 'UpdateMachine' };
    const running = site({ machines: [{ annotations: { ...marks, [Annotation.stamp]: 'earlier' } }, {}, {}] });
    expect(stepOf(running)).toBe('wait InPlaceUpdate');
    const { effects } = planOf(running).housekeeping.find(({ name }) => name === 'recordUpdate');
    expect(find(inManagement(running, effects), 'Machine', 'm1').metadata.annotations).not.toHaveProperty([
      Annotation.stamp,
    ]);
    const half = site({ machines: [{ annotations: { [Annotation.updateInProgress]: '' } }, {}, {}] });
    expect(stepOf(half)).toBe('blocked InPlaceUpdate');
    find(running, 'KubeadmControlPlane').metadata.annotations[Annotation.standalone] = 'true';
    expect(stepOf(running)).toBe('blocked Unsupported');
  });
});

test("a new template takes away what the control plane's field manager owns, and leaves the provider's", () => {
  const entry = (manager, fields) => ({ manager, operation: 'Apply', fieldsV1: { 'f:spec': fields } });
  const host = {
    metadata: {
      managedFields: [
        entry('capi-kubeadmcontrolplane', { 'f:a': {}, 'f:shared': {}, 'f:net': { 'f:vlan': {} }, 'f:tags': {} }),
        entry('provider', { 'f:providerID': {}, 'f:shared': {}, 'f:net': { 'f:mac': {} } }),
      ],
    },
    spec: { a: 1, shared: 1, nobodys: 1, providerID: 'x', net: { vlan: 1, mac: 'm' }, tags: { old: 'y' } },
  };
  const template = object('infra/v1', 'HostTemplate', 'large', { spec: { template: { spec: { b: 2 } } } });
  const after = merged(
    host,
    hostPatch(planOf(site()).state, host, template, (one) => one),
  );
  expect(after.spec).toEqual({ b: 2, shared: 1, nobodys: 1, providerID: 'x', net: { mac: 'm' } });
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
  await ask(snapshot, (host) => set(structuredClone(host), 'spec.disks.0.bus', 'nvme'));

  expect(requests).toHaveLength(3);
  expect(JSON.stringify(requests)).not.toContain(token);
  for (const { current, desired, ...request } of requests) {
    const path = `/base/${HOOKS}/canupdatemachine/can-update?timeout=10s`;
    expect(request).toEqual({ path, apiVersion: HOOKS, kind: 'CanUpdateMachineRequest', settings: { site: 'edge' } });
    expect(desired.machine).toEqual(current.machine);
    expect(desired.bootstrapConfig.spec).toEqual({ ...current.bootstrapConfig.spec, files });
    expect(desired.infrastructureMachine.spec).toEqual({ providerID: 'metal://1', disks: [{ size: 2, bus: 'nvme' }] });
  }
});

test('a template that is only renamed needs no patch, unless the provider refuses the write', async () => {
  const renamed = async () => {
    const snapshot = site({ spec: { 'machineTemplate.spec.infrastructureRef.name': 'large' } });
    find(snapshot, 'HostTemplate').metadata.name = 'large';
    return (await served(snapshot, SUCCESS)).snapshot;
  };
  const refusing = (status, message) => () => Promise.reject(new KubeError(status, '', message));
  expect(stepOf(await ask(await renamed()))).toBe('updateMachine m1');
  expect(stepOf(await ask(await renamed(), refusing(422, 'spec is immutable')))).toBe('createMachine');
  await expect(ask(await renamed(), refusing(403, 'hosts is forbidden'))).rejects.toThrow('forbidden');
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
    [{ spec: { ...UPGRADE, replicas: 1 }, machines: [{}] }, 'createMachine'],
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
