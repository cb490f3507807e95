import { describe, expect, it } from 'vitest';
import { objectsIn } from '../../../../src/control-plane/check/objects.js';
import { forecast } from '../../../../src/control-plane/forecast/forecast.js';
import { beforeCreation, planeIn, propose, refusalsOf } from '../../../../src/control-plane/forecast/proposal.js';
import { shareable } from '../../../../src/control-plane/observe/export.js';
import { redact } from '../../../../src/control-plane/observe/redact.js';
import { plane as planeManifest } from '../../../support/check.js';
import { INFRA, manifest, REFERENCE, template } from '../../../support/proposed.js';
import { ago, booting, DAY, draining, find, object, site, times } from '../../../support/snapshot.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const older = (fields = {}) =>
  planeManifest(
    { 'spec.version': 'v1.33.4', 'spec.machineTemplate.infrastructureRef.apiVersion': `${INFRA}/v1beta1`, ...fields },
    'v1beta1',
  );

function proposal(snapshot, ...documents) {
  const { manifests } = objectsIn('new.yaml', documents);
  return propose(snapshot, manifests[0], manifests);
}
const fieldsOf = (...args: Parameters<typeof proposal>) => proposal(...args).changes.map(({ field }) => field);
const stepsOf = (snapshot) => forecast(snapshot).steps.map(({ action, machine }) => `${action} ${machine}`);

function withMetadata(snapshot, metadata) {
  Object.assign(find(snapshot, 'KubeadmControlPlane').metadata, metadata);
  return snapshot;
}

describe('a manifest', () => {
  const config = { preKubeadmCommands: ['login hunter2'] };
  const written = { 'spec.kubeadmConfigSpec': config };

  it('changes nothing by leaving out what webhooks fill in, or by having secrets that a snapshot hides', () => {
    const spec = { 'rollout.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } };
    const snapshot = redact(site({ config: { ...config, format: 'cloud-config' }, spec }));
    const proposed = proposal(snapshot, manifest({ ...written, 'spec.version': '1.33.4' }));
    expect([proposed.changes, proposed.notes, stepsOf(proposed.snapshot)]).toEqual([[], [], []]);
  });

  // Each right side is what Cluster API's conversion makes of the left, given a stored object that has the right.
  const API_SERVER = 'clusterConfiguration.apiServer';
  const mount = { name: 'a', hostPath: '/a', mountPath: '/a' };
  const limit = (resourceFieldRef) => [{ name: 'A', valueFrom: { resourceFieldRef } }];
  const args = (...names) => names.map((name) => ({ name, value: '' }));
  const taints = (timeAdded) => [{ key: 'a', effect: 'NoExecute', timeAdded }];
  it.each([
    [
      `${API_SERVER}.extraArgs`,
      { v: '', 'a-b': '', B: '', 9: '', 10: '', a: '' },
      args('10', '9', 'B', 'a', 'a-b', 'v'),
    ],
    ['joinConfiguration.nodeRegistration.kubeletExtraArgs', { v: '', a: '' }, args('a', 'v')],
    [`${API_SERVER}.extraVolumes`, [{ ...mount, readOnly: false }], [mount]],
    [`${API_SERVER}.extraVolumes`, [mount], [{ ...mount, readOnly: false }]],
    [`${API_SERVER}.extraVolumes`, [{ ...mount, readOnly: true }, mount], Array(2).fill({ ...mount, readOnly: true })],
    [`${API_SERVER}.extraEnvs`, limit({ resource: 'limits.cpu' }), limit({ resource: 'limits.cpu', divisor: '0' })],
    ['files', [{ path: '/a', append: false }], [{ path: '/a' }]],
    ['initConfiguration.localAPIEndpoint', { bindPort: 0 }, undefined],
    ['joinConfiguration.timeouts', undefined, { discoverySeconds: 60 }],
    [
      'joinConfiguration.nodeRegistration.taints',
      taints('2026-01-01T02:00:00.5+02:00'),
      taints('2026-01-01T00:00:00Z'),
    ],
  ])('replaces no Machine for %s as v1beta1 writes it: %j', (path, asWritten, asStored) => {
    const field = `spec.kubeadmConfigSpec.${path}`;
    const snapshot = site({ config: manifest({ [field]: asStored }).spec.kubeadmConfigSpec });
    const proposed = proposal(snapshot, older({ [field]: asWritten }));
    expect([proposed.changes, stepsOf(proposed.snapshot)]).toEqual([[], []]);
  });

  describe.each([
    ['the cluster', (snapshot) => snapshot],
    ['a snapshot with plain digests', redact],
    ['a keyed snapshot', shareable],
  ])("with a resource's divisor, against %s", (_, seen) => {
    const field = `spec.kubeadmConfigSpec.${API_SERVER}.extraEnvs`;
    const having = (divisor) => manifest({ [field]: limit({ resource: 'limits.cpu', ...divisor }) });

    it.each([
      [{}, { divisor: '0' }],
      [{ divisor: 1 }, { divisor: '1' }],
      [{ divisor: 1 }, { divisor: 1 }],
      [{}, {}],
    ])('replaces no Machine for %j where %j is stored', (asWritten, asStored) => {
      const proposed = proposal(seen(site({ config: having(asStored).spec.kubeadmConfigSpec })), having(asWritten));
      expect([proposed.changes, stepsOf(proposed.snapshot)]).toEqual([[], []]);
    });

    it('does not pass over one that is taken away', () => {
      const snapshot = seen(site({ config: having({ divisor: '1m' }).spec.kubeadmConfigSpec }));
      const { changes, notComparable } = proposal(snapshot, having({}));
      const named = [...changes.map((change) => change.field), ...notComparable];
      expect(named).toContain(`${field}[0].valueFrom.resourceFieldRef.divisor`);
    });
  });

  it('is converted when only its List says that it is v1beta1', () => {
    const { apiVersion, kind, ...item } = older();
    expect(fieldsOf(site(), { apiVersion, kind: `${kind}List`, items: [item] })).toEqual([]);
  });

  it('sees a flag that v1beta1 turns off', () => {
    const snapshot = site({ config: { files: [{ path: '/a', append: true }] } });
    const files = 'spec.kubeadmConfigSpec.files';
    expect(fieldsOf(snapshot, older({ [files]: [{ path: '/a', append: false }] }))).toEqual([`${files}[0].append`]);
  });

  it('changes nothing by being written in v1beta1', () => {
    const extraArgs = [{ name: 'v', value: '2' }];
    const snapshot = site({
      config: { clusterConfiguration: { apiServer: { extraArgs } } },
      spec: { 'machineTemplate.spec.deletion.nodeDrainTimeoutSeconds': 90 },
    });
    const fields = {
      'spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs': { v: '2' },
      'spec.machineTemplate.nodeDrainTimeout': '1m30s',
    };
    expect(fieldsOf(snapshot, older(fields))).toEqual([]);
    expect(fieldsOf(snapshot, older({ ...fields, 'spec.replicas': 5 }))).toEqual(['spec.replicas']);
  });

  it('has the paths of its changes shown, and only values that are never secret', () => {
    const edits = { 'spec.version': 'v1.34.3', 'spec.kubeadmConfigSpec.preKubeadmCommands': ['login hunter3'] };
    const { changes, snapshot } = proposal(site({ config }), manifest(edits));
    expect(changes).toEqual([
      { field: 'spec.kubeadmConfigSpec.preKubeadmCommands[0]' },
      { field: 'spec.version', from: 'v1.33.4', to: 'v1.34.3' },
    ]);
    expect(JSON.stringify(forecast(snapshot))).not.toContain('hunter');
  });

  const managed = (operation) => ({
    managedFields: [
      {
        operation,
        apiVersion: manifest().apiVersion,
        fieldsV1: { 'f:spec': { 'f:version': {}, 'f:kubeadmConfigSpec': { 'f:preKubeadmCommands': {} } } },
      },
    ],
  });
  const lastApplied = (last) => ({ ...managed('Update'), annotations: { [LAST_APPLIED]: JSON.stringify(last) } });
  const COMMANDS = 'spec.kubeadmConfigSpec.preKubeadmCommands';

  it.each([
    ['kubectl apply set it', lastApplied(manifest({ ...written, 'spec.replicas': undefined })), [COMMANDS]],
    ['a v1beta1 manifest set it', lastApplied(older({ ...written, 'spec.replicas': undefined })), [COMMANDS]],
    ['server-side apply set it', managed('Apply'), [COMMANDS]],
    ['no manifest set it', managed('Update'), []],
    ['a snapshot cannot say who set it', {}, [COMMANDS, 'spec.replicas']],
  ])('removes a field as kubectl would when %s', (_, metadata, removed) => {
    const { changes, notes } = proposal(
      withMetadata(site({ config }), metadata),
      manifest({ 'spec.replicas': undefined }),
    );
    expect(changes.map(({ field }) => field)).toEqual(removed);
    expect(notes.join().includes('spec.replicas')).toBe(!removed.includes('spec.replicas'));
  });

  it("takes its own annotations away, and leaves others'", () => {
    const last = manifest({ 'metadata.annotations': { mine: 'a' } });
    const annotations = { mine: 'a', theirs: 'b', [LAST_APPLIED]: JSON.stringify(last) };
    expect(fieldsOf(withMetadata(site(), { annotations }), manifest())).toEqual(['metadata.annotations.mine']);
  });

  it('brings its own template, and is blocked without one', () => {
    const renamed = manifest({ [`${REFERENCE}.name`]: 'large' });
    expect(stepsOf(proposal(site(), renamed, template('large')).snapshot)).toHaveLength(12);
    expect(forecast(proposal(site(), renamed).snapshot).end).toMatchObject({
      state: 'blocked',
      reason: 'TemplateMissing',
    });
  });

  it('is told that a template edited in place replaces no Machine', () => {
    const snapshot = site();
    find(snapshot, 'HostTemplate').spec = { image: 'a', defaulted: true };
    expect(proposal(snapshot, manifest(), template('small', { image: 'a' })).notes).toEqual([]);
    expect(proposal(snapshot, manifest(), template('small', { image: 'b' })).notes).toEqual([
      expect.stringContaining('changes in spec.image, which replaces no Machine'),
    ]);
  });

  it("is refused for a new fault, but not for an old one or for one that is the planner's to report", () => {
    const fields = (document, stored) =>
      refusalsOf(objectsIn('a', [document]).manifests[0], planeIn(stored)).map(({ field }) => field);
    expect(fields(manifest({ 'spec.replcas': 5 }), site())).toEqual(['spec.replcas']);
    expect(fields(manifest({ 'spec.replcas': 5 }), site({ spec: { replcas: 5 } }))).toEqual([]);
    expect(fields(manifest({ 'spec.replicas': 'five' }), site())).toEqual(['spec.replicas']);
    expect(fields(manifest({ 'spec.replicas': 2 }), site())).toEqual([]);
  });

  it("changes nothing by lacking what RKE2's webhook fills in and rewrites", () => {
    const rke2 = (fields) => ({
      ...manifest({ 'spec.version': 'v1.33.4+rke2r1', ...fields }),
      kind: 'RKE2ControlPlane',
    });
    const data = 'spec.agentConfig.additionalUserData.data';
    const stored = rke2({
      'spec.agentConfig.format': 'cloud-config',
      'spec.machineTemplate.spec.deletion.nodeDrainTimeoutSeconds': 120,
      [data]: { users: '\n- name: a\n' },
      'spec.remediationStrategy': { retryPeriod: '0s', minHealthyPeriod: '2h0m0s' },
    });
    const snapshot = { ...site(), management: [stored] };
    const period = { 'spec.remediationStrategy.minHealthyPeriod': '2h' };
    const same = {
      ...period,
      'spec.agentConfig.airGapped': false,
      [data]: { users: '[{name: a}]', runcmd: 'ignored' },
    };
    expect(fieldsOf(snapshot, rke2(same))).toEqual([]);
    expect(fieldsOf(snapshot, rke2({ ...period, [data]: { users: '[{name: b}]' } }))).toEqual([`${data}.users`]);
  });

  it('can describe a cluster that does not exist yet', () => {
    const spec = { controlPlaneRef: { name: 'cp' }, infrastructureRef: { kind: 'Site', name: 'site' } };
    const cluster = object('cluster.x-k8s.io/v1beta2', 'Cluster', 'site', { spec });
    const { manifests } = objectsIn('a', [manifest(), cluster, template('small')]);
    const { steps, end } = forecast(
      propose(beforeCreation(manifests[0], manifests, 'default', 0), manifests[0], manifests).snapshot,
    );
    expect([steps.map(({ etcd }) => etcd.canLose), end.state]).toEqual([[0, 0, 1], 'settled']);
  });
});

describe('a forecast', () => {
  it('finishes what is under way', () => {
    expect(stepsOf(site({ machines: [draining, {}, {}] }))).toEqual([
      'removeMember m1',
      'releaseMachine m1',
      'createMachine new#1',
    ]);
    expect(forecast(site({ machines: [{}, {}, booting] }))).toMatchObject({ steps: [], end: { state: 'settled' } });
  });

  it('says when a rollout that is set for later would begin', () => {
    const { steps } = forecast(site({ spec: { 'rollout.after': ago(-DAY) } }));
    expect([steps.length, steps[0].notBefore]).toEqual([12, ago(-DAY)]);
  });

  it('does not count on a recovery', () => {
    const unhealthy = site({ machines: times(3, { failing: 'kube-scheduler' }), spec: { version: 'v1.34.3' } });
    expect(forecast(unhealthy)).toMatchObject({ steps: [], end: { state: 'waiting', reason: 'MachineHealth' } });
    const unreachable = { ...site({ spec: { replicas: 5 } }), workload: { error: 'refused' } };
    expect(forecast(unreachable)).toMatchObject({ steps: [], end: { state: 'waiting', reason: 'Unreachable' } });
  });

  it('names a Machine that it leaves unhealthy', () => {
    const { end } = forecast(site({ machines: [{}, {}, { failing: 'kube-scheduler' }] }));
    expect(end).toEqual({
      state: 'waiting',
      reason: 'MachineHealth',
      message: expect.stringMatching(/m3 .*scheduler/),
    });
  });

  it('is bounded', { tags: 'heavy' }, () => {
    const { steps, end } = forecast(site({ external: true, spec: { replicas: 1_000_001 } }));
    expect([steps.length, end.state]).toEqual([100, 'unfinished']);
  });
});
