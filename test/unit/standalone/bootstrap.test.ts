import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { Annotation } from '../../../src/api/names.js';
import { asController } from '../../../src/api/objects.js';
import { MachineSets } from '../../../src/api/pool.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import { createAuthority } from '../../../src/clients/pki/authority.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { planBootstrap } from '../../../src/standalone/bootstrap/plan.js';
import { machineOf, objectOf, runningCluster } from '../../support/standalone.js';

const now = Date.parse('2026-12-01T12:00:00Z');
const minutes = 60_000;
const ca = await createAuthority({ commonName: 'kubernetes', algorithm: 'ECDSA-P256' });
const pairs = ['ca', 'etcd', 'proxy', 'sa', 'apiserver-etcd-client'].map((purpose) =>
  objectOf(Secrets, `edge-${purpose}`, { data: secretData({ 'tls.crt': ca.cert, 'tls.key': `${purpose} key` }) }),
);
const lockOf = (machineName) =>
  objectOf(ConfigMaps, 'edge-lock', { data: { 'lock-information': JSON.stringify({ machineName }) } });

function first(spec, { sources = {}, ...view } = {}) {
  return planBootstrap({
    now,
    tokenTtlMs: 15 * minutes,
    config: objectOf(KubeadmConfigs, 'one', { metadata: { uid: 'config' }, spec }),
    machine: machineOf('one', { controlPlane: true }),
    cluster: runningCluster({ initialized: false }),
    sources: { secrets: pairs, lock: lockOf('one'), machines: [], freshToken: 'abcdef.0123456789abcdef', ...sources },
    ...view,
  });
}
const textOf = (plan) => secretText(plan.step.effects.at(-1).object, 'value');
const dataOf = (plan) => parse(textOf(plan), { version: '1.1' });
const fileOf = (plan, path) => dataOf(plan).write_files.find((file) => file.path === path);

describe('boot data', () => {
  test('runs kubeadm between the commands, and marks success only if it succeeds', () => {
    const plan = first({ preKubeadmCommands: ['before'], postKubeadmCommands: ['after'], verbosity: 5 });
    expect(textOf(plan)).toMatch(/^## template: jinja\n#cloud-config\nwrite_files:/);
    expect(dataOf(plan).runcmd).toEqual([
      'before',
      'kubeadm init --config /run/kubeadm/kubeadm.yaml --v 5 && echo success > /run/cluster-api/bootstrap-success.complete',
      'after',
    ]);
    expect(fileOf(plan, '/etc/kubernetes/pki/etcd/ca.key')).toMatchObject({
      content: 'etcd key',
      permissions: '0600',
    });
  });

  test.each([
    'no',
    '0640',
    '12:30',
    '~',
    '',
    ' lead\n\ttab \n\n',
    'a: "b" #c',
    "'\nruncmd: [x]",
    '---',
    '*a',
    ' {{ x }} \n',
    'é😀',
  ])('keeps %j as text', (text) => {
    const plan = first({ bootCommands: [text], users: [{ name: text }], files: [{ path: '/f', content: text }] });
    const { content, encoding } = fileOf(plan, '/f');
    expect(dataOf(plan)).toMatchObject({ bootcmd: [text], users: [{ name: text }] });
    expect(Buffer.from(content, encoding).toString()).toBe(text);
  });

  test('leaves a Jinja expression whole and unescaped, also inside the kubeadm configuration', () => {
    const name = `{{ ds.meta_data["local-hostname"] | default('${'x '.repeat(60)}') }}`;
    const text = textOf(first({ preKubeadmCommands: [name], initConfiguration: { nodeRegistration: { name } } }));
    const expanded = parse(text.replaceAll(name, '1234'));
    expect(expanded.runcmd[0]).toBe('1234');
    expect(expanded.write_files.at(-2).content).toContain('name: |-\n    1234\n');
  });

  test('takes files and passwords from Secrets, byte for byte', () => {
    const bytes = Buffer.from([0, 0xff, 0x0d, 0x0a]);
    const data = {
      raw: bytes.toString('base64'),
      zip: gzipSync(bytes).toString('base64'),
      ...secretData({ hash: '$6$x\n' }),
    };
    const from = (key) => ({ secret: { name: 'extra', key } });
    const spec = {
      files: [
        { path: '/raw', contentFrom: from('raw') },
        { path: '/zip', contentFrom: from('zip'), encoding: 'gzip' },
      ],
      users: [{ name: 'ops', passwdFrom: from('hash'), lockPassword: false, sshAuthorizedKeys: ['key'] }],
    };
    expect(first(spec).state).toBe('Waiting for the key raw of Secret extra.');
    const plan = first(spec, { sources: { secrets: [...pairs, objectOf(Secrets, 'extra', { data })] } });
    expect(fileOf(plan, '/raw')).toEqual({ path: '/raw', encoding: 'base64', content: data.raw });
    expect(fileOf(plan, '/zip').encoding).toBe('gzip+base64');
    expect(gunzipSync(Buffer.from(fileOf(plan, '/zip').content, 'base64'))).toEqual(bytes);
    expect(dataOf(plan).users).toEqual([
      { name: 'ops', passwd: '$6$x', lock_passwd: false, ssh_authorized_keys: ['key'] },
    ]);
  });

  test('renders disks, mounts and time', () => {
    const diskLayout = [{ percentage: 40, partitionType: 'LinuxSwap' }, { percentage: 60 }];
    const diskSetup = {
      partitions: [{ device: '/dev/sdb', tableType: 'gpt', diskLayout }],
      filesystems: [{ device: '/dev/sdb2', filesystem: 'ext4', replaceFS: 'ntfs', extraOpts: ['-F'] }],
    };
    const rest = { mounts: [['/dev/sdb2', '/var/lib/etcd']], ntp: { enabled: true, servers: ['time.example'] } };
    expect(dataOf(first({ diskSetup, ...rest }))).toMatchObject({
      ...rest,
      disk_setup: { '/dev/sdb': { table_type: 'gpt', layout: [[40, '82'], 60] } },
      fs_setup: [{ device: '/dev/sdb2', filesystem: 'ext4', replace_fs: 'ntfs', extra_opts: ['-F'] }],
    });
  });

  test('carries a client certificate, and no CA key, for external etcd', () => {
    const external = { endpoints: ['https://etcd.example'], caFile: '/e/ca', certFile: '/e/crt', keyFile: '/e/key' };
    const plan = first({ clusterConfiguration: { etcd: { external } } });
    expect(fileOf(plan, '/e/key').content).toBe('apiserver-etcd-client key');
    expect(textOf(plan)).not.toContain('etcd key');
  });

  test.each([
    [{ format: 'ignition' }, 'spec.format'],
    [{ postCommands: ['hunter2'] }, 'spec.postCommands'],
    [{ files: [{ path: '/f', mode: 'hunter2' }] }, 'spec.files[0].mode'],
    [{ files: [{ path: '/f', contentFormat: 'Template' }] }, 'spec.files[0].contentFormat'],
    [{ files: [{ path: '/f' }, { path: '/f' }] }, 'spec.files[1].path'],
    [{ users: [{ name: 'a', passwd: 'hunter2', passwdFrom: { secret: { name: 'a', key: 'b' } } }] }, 'spec.users[0]'],
    [{ users: [{ name: 'a', sudo: ['hunter2'] }] }, 'spec.users[0].sudo'],
    [{ joinConfiguration: { discovery: { file: { kubeConfigPath: '/k', kubeConfig: {} } } } }, 'file.kubeConfig'],
    [{ clusterConfiguration: { networking: { podSubnet: '10.0.0.0/8' } } }, 'spec.clusterConfiguration.networking'],
    [{ clusterConfiguration: { kubernetesVersion: 'v1.33.4' } }, 'spec.clusterConfiguration.kubernetesVersion'],
    [{ clusterConfiguration: { clusterName: 'other' } }, 'spec.clusterConfiguration.clusterName'],
  ])('refuses %j by name', (spec, field) => {
    const { step, state } = first(spec);
    expect(step).toBeUndefined();
    expect(state).toContain(field);
    expect(state).not.toContain('hunter2');
  });

  test('lets a Machine join although its spec has a field that an init would refuse', () => {
    const spec = { clusterConfiguration: { networking: { podSubnet: '10.0.0.0/8' } } };
    expect(first(spec, { cluster: runningCluster() }).step.name).toBe('ChooseToken');
  });

  test('does not replace a Secret that is somebody else’s', () => {
    expect(first({}, { data: objectOf(Secrets, 'one') })).toMatchObject({
      step: undefined,
      state: expect.stringContaining('in the way'),
    });
  });

  test('replaces what an earlier config of the same name left', () => {
    const earlier = objectOf(KubeadmConfigs, 'one', { metadata: { uid: 'earlier' } });
    const data = objectOf(Secrets, 'one', { metadata: { ownerReferences: [asController(earlier)] } });
    expect(first({}, { data }).step.effects.map(({ verb }) => verb)).toEqual(['delete', 'create']);
  });
});

describe('a Cluster that does not say it is initialised', () => {
  const other = (bootstrap = {}) => machineOf('two', { controlPlane: true, spec: { bootstrap } });

  test.each([
    ['takes a free lock', {}, { lock: undefined }, 'TakeInitLock'],
    ['takes the lock of a Machine that is gone', {}, { lock: lockOf('two') }, 'TakeInitLock'],
    ['leaves the lock to its holder', {}, { lock: lockOf('two'), machines: [other()] }, undefined],
    [
      'is not initialised twice when the lock is lost',
      {},
      { lock: undefined, machines: [other({ dataSecretName: 'two' })] },
      undefined,
    ],
    [
      'is not initialised by a Machine that was made to join',
      { joinConfiguration: { controlPlane: {} } },
      {},
      undefined,
    ],
  ])('%s', (_, spec, sources, expected) => {
    expect(first(spec, { sources }).step?.name).toBe(expected);
  });
});

describe('a join token', () => {
  const bootstrapToken = { token: 'abcdef.0123456789abcdef', apiServerEndpoint: 'e:1', caCertHashes: ['sha256:0'] };
  const stored = (leftMs, secret = '0123456789abcdef') =>
    objectOf(Secrets, 'token', { data: secretData({ 'token-secret': secret, expiration: timestamp(now + leftMs) }) });
  const viewOf = (value, { machine = {}, state = 'issued', ...view } = {}) => ({
    config: objectOf(KubeadmConfigs, 'one', {
      metadata: { annotations: state ? { [Annotation.joinToken]: state } : {} },
      spec: { joinConfiguration: { discovery: { bootstrapToken } } },
    }),
    machine: machineOf('one', machine),
    cluster: runningCluster(),
    token: { known: true, value },
    ...view,
  });
  const joining = (...args) => first({}, viewOf(...args));
  const booting = (...args) => planBootstrap({ now, tokenTtlMs: 15 * minutes, ...viewOf(...args) });

  test('is valid before the data is published', () => {
    expect(joining(undefined).step.name).toBe('IssueToken');
    expect(joining(stored(-minutes)).step.name).toBe('RenewToken');
    expect(joining(undefined, { token: { known: false, cause: 'refused', since: now } }).step).toBeUndefined();
    expect(joining(stored(20 * minutes)).step.name).toBe('PublishData');
  });

  test('is renewed before it has less than its stated life left, and made again when it has vanished', () => {
    expect(booting(stored(22.5 * minutes))).toMatchObject({ step: undefined, deadlines: [now + 5 * minutes] });
    const [{ patch }] = booting(stored(17.5 * minutes)).step.effects;
    expect(secretText(patch, 'expiration')).toBe(timestamp(now + 22.5 * minutes));
    expect(booting(undefined).step.name).toBe('IssueToken');
  });

  test('is not brought back for a Machine that its pool can replace, once a host may have it', () => {
    const machine = { metadata: { ownerReferences: [asController(objectOf(MachineSets, 'set'))] } };
    for (const token of [undefined, stored(-minutes), stored(minutes, 'another')]) {
      const { step, desiredConditions } = booting(token, { machine });
      expect(step).toBeUndefined();
      expect(desiredConditions).toContainEqual(
        expect.objectContaining({ type: 'Ready', status: 'False', reason: 'TokenGone' }),
      );
    }
    expect(booting(stored(minutes), { machine }).step.name).toBe('RenewToken');
    expect(joining(undefined, { machine }).step.name).toBe('IssueToken');
  });

  test.each([{ deletionTimestamp: timestamp(now) }, { annotations: { [Annotation.tokenRevoked]: '{}' } }])(
    'is never made or revived for a Machine with %j',
    (metadata) => {
      const machine = { metadata };
      for (const token of [undefined, stored(minutes)])
        for (const plan of [joining(token, { machine }), booting(token, { machine })])
          expect(plan.step).toBeUndefined();
      expect(first({}, { machine: machineOf('one', machine), cluster: runningCluster() }).step).toBeUndefined();
    },
  );

  test('is revoked once the Node exists, and stays revoked when a restore drops the status', () => {
    const { step } = booting(stored(minutes), { machine: { status: { nodeRef: { name: 'one' } } } });
    expect(step.effects.map(({ verb }) => verb)).toEqual(['delete', 'patch']);
    expect(booting(undefined, { state: 'retired' })).toMatchObject({ step: undefined, deadlines: [] });
  });

  test('is left alone when a person supplied it, or when another token has its ID', () => {
    const machine = { status: { nodeRef: { name: 'one' } } };
    expect(booting(stored(minutes), { machine, state: '' }).step).toBeUndefined();
    expect(booting(stored(minutes, 'another')).step).toBeUndefined();
    expect(booting(stored(minutes, 'another'), { machine }).step.effects.map(({ verb }) => verb)).toEqual(['patch']);
  });
});
