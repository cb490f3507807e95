import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { KubeadmControlPlane } from '../../../src/api/kubeadm-control-plane.js';
import { ago, DAY, find, MINUTE, planOf, set, site, stepOf, times } from '../../support/snapshot.js';

/** Every field of a schema that holds no further fields, with its own schema. */
function leaves(schema, path = []) {
  if (schema.properties)
    return Object.entries(schema.properties).flatMap(([key, part]) => leaves(part, [...path, key]));
  return [[path.join('.'), schema]];
}

/** A value that no default equals. */
function sample(schema) {
  if (schema.enum) return schema.enum.at(-1);
  if (schema.properties)
    return Object.fromEntries(Object.entries(schema.properties).map(([key, part]) => [key, sample(part)]));
  if (schema.type === 'object') return { other: sample(schema.additionalProperties) };
  if (schema.type === 'array') return [sample(schema.items)];
  return { string: 'other', integer: 30, boolean: true }[schema.type];
}

const FIELDS = leaves(z.toJSONSchema(KubeadmControlPlane.shape.spec, { io: 'input' }));
const CLUSTER = 'kubeadmConfigSpec.clusterConfiguration';

/** The first match counts. A field that is added outside the bootstrap subtree matches none, and fails. */
const CLASSES = [
  [/^machineTemplate\.(metadata\.(labels|annotations)$|spec\.(readinessGates$|taints$|deletion\.node))/, 'propagates'],
  [/^machineTemplate\.spec\.infrastructureRef\.(apiGroup|kind|name)$/, 'rolls'],
  [/^(version|rollout\.after|rollout\.before\.certificatesExpiryDays)$/, 'rolls'],
  [/^(replicas|machineNaming\.template|rollout\.strategy\.(type|rollingUpdate\.maxSurge))$/, 'replaces nothing'],
  [/^remediation\.(maxRetry|retryPeriodSeconds|minHealthyPeriodSeconds)$/, 'replaces nothing'],
  [/\.(clusterConfiguration\.(dns\.|controlPlaneEndpoint$)|joinConfiguration\.discovery\.)/, 'replaces nothing'],
  [/^kubeadmConfigSpec\.initConfiguration\./, 'rolls the first Machine'],
  [/^kubeadmConfigSpec\./, 'rolls'],
];
const VALUES = { version: 'v1.33.5', 'rollout.after': ago(MINUTE), 'rollout.strategy.rollingUpdate.maxSurge': 0 };

function classOf(path) {
  return CLASSES.find(([pattern]) => pattern.test(path))?.[1];
}

function fieldsThat(what) {
  return FIELDS.filter(([path]) => classOf(path) === what).map(([path, schema]) => [
    path,
    VALUES[path] ?? sample(schema),
  ]);
}

/** Sets one field, and the fields that have to come with it. */
function changed(path, value, machines = times(3, { expiresIn: 20 * DAY })) {
  const external = path.includes('.etcd.external.');
  return planOf(site({ machines, external, spec: { [path]: value } }));
}

describe('a spec field, changed alone', () => {
  it('has a class', () => {
    expect(FIELDS.length).toBeGreaterThan(60);
    expect(FIELDS.map(([path]) => path).filter((path) => !classOf(path))).toEqual([]);
  });

  it.each(fieldsThat('rolls'))('%s outdates every Machine, and is named', (path, value) => {
    const named = expect.stringContaining(`spec.${path.replace('apiGroup', 'kind')}`);
    expect(changed(path, value).outdated).toEqual(['m1', 'm2', 'm3'].map((machine) => ({ machine, fields: [named] })));
  });

  it.each(fieldsThat('replaces nothing'))('%s replaces nothing', (path, value) => {
    expect(changed(path, value).outdated).toEqual([]);
  });

  // As upstream: a first Machine that is what a join would make needs no replacement.
  it.each(fieldsThat('rolls the first Machine'))(
    '%s outdates only a first Machine that differs from a join',
    (path, value) => {
      const machines = [{ init: true }, {}, {}];
      const config = { joinConfiguration: { skipPhases: ['preflight'] } };
      const { outdated } = planOf(site({ machines, config, spec: { [path]: value } }));
      expect(outdated).toEqual([{ machine: 'm1', fields: [expect.stringContaining(path)] }]);
      expect(changed(path, value, machines).outdated).toEqual([]);
    },
  );

  it.each(fieldsThat('propagates'))('%s reaches every Machine in place', (path, value) => {
    const { next, housekeeping } = changed(path, value);
    const writes = housekeeping.flatMap((task) => task.effects ?? []).filter(({ object }) => object.kind === 'Machine');
    const expected = set(
      {},
      path.replace('machineTemplate.', ''),
      Array.isArray(value) ? expect.arrayContaining(value) : value,
    );
    expect(next.action).toBe('none');
    expect(writes.map(({ patch }) => patch)).toMatchObject(times(3, expected));
  });

  it('rolls when it is an unknown key of the bootstrap subtree', () => {
    expect(changed('kubeadmConfigSpec.ntp.enabled', true).outdated[0].fields).toEqual([
      'spec.kubeadmConfigSpec.ntp.enabled',
    ]);
  });
});

describe('rollout triggers', () => {
  const expiry = { 'rollout.before.certificatesExpiryDays': 30 };

  it('spares Machines made since rollout.after', () => {
    const { outdated } = changed('rollout.after', ago(DAY), [{}, {}, { age: MINUTE }]);
    expect(outdated.map(({ machine }) => machine)).toEqual(['m1', 'm2']);
  });

  it.each([
    ['rollout.after', { spec: { 'rollout.after': ago(-DAY) } }],
    ['certificate renewal', { spec: expiry, machines: times(3, { expiresIn: 31 * DAY }) }],
  ])('sets a timer for a coming %s', (_, options) => {
    expect(planOf(site(options))).toMatchObject({ next: { action: 'none' }, recheckAt: Date.parse(ago(-DAY)) });
  });

  it.each([
    ['leaves an unknown expiry alone', {}, {}, 'none'],
    ['renews expiring certificates', { expiresIn: DAY }, {}, 'createMachine'],
    ['blocks on certificates that were due at birth', { expiresIn: DAY, age: DAY }, {}, 'blocked CertificateLife'],
    [
      'blocks on a life within the window',
      { expiresIn: DAY },
      { clusterConfiguration: { certificateValidityPeriodDays: 30 } },
      'blocked CertificateLife',
    ],
  ])('%s', (_, traits, config, step) => {
    expect(stepOf(site({ machines: times(3, traits), config, spec: expiry }))).toBe(step);
  });

  it('reports a stamped Machine that was altered, and replaces it only for a new reason', () => {
    const annotations = { 'quorate.dev/stamp': planOf(site()).state.stamp };
    const snapshot = site({ machines: times(3, { annotations }) });
    find(snapshot, 'KubeadmConfig', 'm2').spec.verbosity = 5;
    const { next, status } = planOf(snapshot);
    expect(next.action).toBe('none');
    expect(status.conditions.find(({ type }) => type === 'NeedsAttention').message).toMatch(/m2 .*verbosity/);
    set(find(snapshot, 'KubeadmControlPlane'), 'spec.rollout.after', ago(1));
    expect(stepOf(snapshot)).toBe('createMachine');
  });

  it('takes a host without its origin to be current, and an unread one to be unknown', () => {
    const snapshot = site({ spec: { 'machineTemplate.spec.infrastructureRef.name': 'large' } });
    for (const name of ['m1', 'm2', 'm3']) find(snapshot, 'Host', name).metadata.annotations = {};
    expect(stepOf(snapshot)).toBe('none');
    expect(stepOf({ ...snapshot, unread: [{ kind: 'Host', error: 'forbidden' }] })).toBe('wait HostsUnread');
  });
});

describe('spellings of a bootstrap config', () => {
  const outdatedBy = (stored, wanted) => {
    const machines = [{ init: true }, {}, {}];
    return planOf(site({ machines, config: stored, spec: { kubeadmConfigSpec: wanted } })).outdated.length;
  };
  const registration = (nodeRegistration) => ({
    initConfiguration: { nodeRegistration },
    joinConfiguration: { nodeRegistration },
  });
  const flags = (...names) => ({
    clusterConfiguration: { apiServer: { extraArgs: names.map((name) => ({ name, value: '1' })) } },
  });

  it.each([
    { clusterConfiguration: {} },
    { clusterConfiguration: { apiServer: { extraArgs: [], certSANs: [] }, etcd: { local: {} }, imageRepository: '' } },
    { clusterConfiguration: { featureGates: { ControlPlaneKubeletLocalMode: true } } },
    { format: 'cloud-config', files: [], users: [], preKubeadmCommands: [] },
    registration({ imagePullPolicy: 'IfNotPresent', kubeletExtraArgs: [] }),
    { joinConfiguration: { controlPlane: {}, timeouts: { controlPlaneComponentHealthCheckSeconds: 240 } } },
    { joinConfiguration: { discovery: { bootstrapToken: { token: 'abcdef.0123456789abcdef' } } } },
  ])('%j means the same as nothing, on either side', (config) => {
    expect([outdatedBy(config, undefined), outdatedBy({}, config)]).toEqual([0, 0]);
  });

  it.each([
    ['no taints from the default taints', registration({ taints: [] }), {}],
    ['one order of flags from another', flags('a', 'b'), flags('b', 'a')],
    ['one secret command from another', { preKubeadmCommands: ['a'] }, { preKubeadmCommands: ['b'] }],
  ])('tells %s', (_, a, b) => {
    expect([outdatedBy(a, b), outdatedBy(b, a), outdatedBy(a, a)]).toEqual([3, 3, 0]);
  });

  it('reads a join without the control plane marker as a join', () => {
    const snapshot = site({ config: registration({ name: 'host' }) });
    find(snapshot, 'KubeadmConfig', 'm2').spec.joinConfiguration.controlPlane = undefined;
    expect(stepOf(snapshot)).toBe('none');
  });
});

describe('a spec that cannot be carried out', () => {
  it.each([
    ['replicas', 0, 'at least 1'],
    ['replicas', 2, 'odd'],
    ['replicas', 4, 'odd'],
    ['version', 'latest', 'not a version'],
    ['version', 'v1.35.0', 'skips a minor'],
    ['version', 'v1.32.9', 'downgrade'],
    ['rollout.strategy.rollingUpdate.maxSurge', 2, '0 or 1'],
    ['rollout.strategy.rollingUpdate.maxSurge', '2', '0 or 1'],
    ['machineNaming.template', 'fixed', 'must contain'],
    ['machineNaming.template', '{{ .zone }}-{{ .random }}', 'may use only'],
    ['machineNaming.template', 'CP_{{ .random }}', 'not a DNS name'],
    [`${CLUSTER}.etcd.external`, { endpoints: [], caFile: 'a', certFile: 'b', keyFile: 'c' }, 'runs stacked etcd'],
  ])('blocks on %s %j', (path, value, words) => {
    const snapshot = site({ spec: { [path]: value } });
    const client = structuredClone(find(snapshot, 'Secret', 'site-ca'));
    snapshot.management.push(set(client, 'metadata.name', 'site-apiserver-etcd-client'));
    expect(planOf(snapshot).next).toMatchObject({ action: 'blocked', reason: expect.stringContaining(words) });
  });

  it.each(['v1.33.1', '1.34.0', 'v1.34.0-rc.1'])('does not include a move to %s', (version) => {
    expect(stepOf(site({ spec: { version } }))).toBe('createMachine');
  });

  it('stops a rollout for an unknown field, by name, and not a scale-up', () => {
    const spec = { 'rollout.pace': 'slow', version: 'v1.34.3' };
    expect(planOf(site({ spec })).next).toMatchObject({
      action: 'blocked',
      reason: expect.stringContaining('spec.rollout.pace'),
    });
    expect(stepOf(site({ spec, machines: times(2) }))).toBe('createMachine');
  });
});
