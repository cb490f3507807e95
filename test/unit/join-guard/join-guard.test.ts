import { describe, expect, test } from 'vitest';
import { take } from '../../../activities/join-guard/steps.js';
import type { Node, Secret } from '../../../src/api/core.js';
import { type KubeOneMachine, osmNames } from '../../../src/api/kubeone.js';
import type { GuardMemory } from '../../../src/api/temporal/join-guard.js';
import { type Kube, KubeError } from '../../../src/clients/kube/kube.js';
import { credentialIn, kubeadmTokenIn } from '../../../src/join-guard/boot-data.js';
import { diagnose } from '../../../src/join-guard/diagnosis.js';
import { DEFAULT_DELAYS, heal, type Policy } from '../../../src/join-guard/healing.js';
import { offerOf, type Pool } from '../../../src/join-guard/pool.js';
import * as make from '../../support/kubeone/objects.js';

const { MINUTE } = make;
const NOW = Date.parse('2026-12-01T12:00:00Z');
const TOKEN = 'abc123.0123456789abcdef';
const OTHER = 'xyz789.fedcba9876543210';
const POLICY: Policy = { ...DEFAULT_DELAYS, reviveInline: false, joinTimeoutMs: 10 * MINUTE };
const SETTLED = { troubleSince: NOW - MINUTE };

const ago = (minutes: number) => make.timeAt(NOW - minutes * MINUTE);
const mark = (minutes: number) => String((NOW - minutes * MINUTE) / 1000);
const labelled = (minutesLeft: number, token = TOKEN, more = {}) =>
  make.tokenSecret(token, NOW + minutesLeft * MINUTE, 'web', more);
const boot = (texts: Record<string, string>, revision = '1') =>
  make.secret('cloud-init-settings', 'boot', texts, {
    annotations: { 'k8c.io/machine-deployment-revision': revision },
  });
const BAKED_FILES = [{ path: make.KUBELET_KUBECONFIG, text: make.kubeconfigWith(TOKEN) }];
const BAKED = { provisioning: boot({ 'cloud-config': make.cloudConfig(BAKED_FILES) }) };

function machine(name: string, ageMinutes = 60, rest: object = {}, metadata = {}): KubeOneMachine {
  const identity = { name, uid: `${name}-uid`, creationTimestamp: ago(ageMinutes) };
  return { apiVersion: 'cluster.k8s.io/v1alpha1', kind: 'Machine', metadata: { ...identity, ...metadata }, ...rest };
}

/** By default a good token, which nodes download, and one Machine that waits. */
function poolWith({
  tokens = [labelled(50)],
  labels = {},
  ...parts
}: Partial<Pool> & { tokens?: Secret[]; labels?: object } = {}): Pool {
  const plain = make.deployment('web');
  const pool = {
    deployment: { ...plain, metadata: { ...plain.metadata, labels: { ...labels } } },
    profile: make.profile('osp-ubuntu', 'downloads'),
    userData: boot({}),
    provisioning: boot({ 'cloud-config': make.cloudConfig([]) }),
    kubeconfig: boot({ kubeconfig: make.kubeconfigWith(TOKEN) }),
    machines: [machine('web-1')],
    labelled: tokens.filter(({ metadata }) => metadata.labels?.[make.TOKEN_LABEL]),
    stored: tokens.find(({ metadata }) => metadata.name === 'bootstrap-token-abc123'),
    ...parts,
  };
  return { ...pool, offer: offerOf(pool) };
}

describe('could a new node join', () => {
  const unlabelled = (minutesLeft: number) => make.tokenSecret(TOKEN, NOW + minutesLeft * MINUTE);
  const revived = unlabelled(-1);
  Object.assign(revived.metadata, { annotations: { 'quorate.dev/revived-for': 'kube-system/web' } });
  const idle = { tokens: [], machines: [] };
  const unfit = make.profile('osp-ubuntu', 'downloads');
  unfit.spec.osName = 'flatcar';
  const foreign = make.deployment('web', '');

  test.each<[string, Parameters<typeof poolWith>[0], string]>([
    ['a good token', {}, 'canJoin'],
    ['a token near its end, and a Machine that waits', { tokens: [labelled(14)] }, 'canJoin Nudge'],
    ['a token near its end, and no Machine that waits', { tokens: [labelled(14)], machines: [] }, 'canJoin'],
    ['a token that ends this second', { tokens: [labelled(0)] }, 'cannotJoin Nudge'],
    ['no token and no Machine', idle, 'idle'],
    [
      'no token, and a Machine on its way out',
      { tokens: [], machines: [machine('web-1', 60, {}, { deletionTimestamp: ago(1) })] },
      'idle',
    ],
    ['an idle pool whose profile has gone', { ...idle, profile: undefined }, 'cannotJoin ProfileMissing'],
    ['an idle pool whose profile is for another system', { ...idle, profile: unfit }, 'cannotJoin ProfileUnfit'],
    [
      'the right ID with another secret',
      { tokens: [labelled(50, 'abc123.ffffffffffffffff')] },
      'cannotJoin ResetKubeconfig TokenMismatch',
    ],
    [
      'a mismatch while the downloaded token still works',
      { tokens: [unlabelled(5), labelled(50, OTHER)] },
      'canJoin TokenMismatch',
    ],
    [
      'a mismatch with two labelled tokens',
      { tokens: [labelled(50, OTHER), labelled(50, 'second.0000000000000000')] },
      'cannotJoin DuplicateTokens',
    ],
    [
      'a kubeconfig that is no YAML',
      { kubeconfig: boot({ kubeconfig: `{ ${TOKEN}` }) },
      'cannotJoin ResetKubeconfig TokenMismatch',
    ],
    ['no kubeconfig', { kubeconfig: undefined, machines: [] }, 'cannotJoin Nudge'],
    [
      'a token that may not authenticate',
      { tokens: [labelled(50, TOKEN, { 'usage-bootstrap-authentication': 'false' })] },
      'cannotJoin TokenDamaged',
    ],
    [
      'a token with a forbidden group',
      { tokens: [labelled(50, TOKEN, { 'auth-extra-groups': 'ops' })] },
      'cannotJoin TokenDamaged',
    ],
    [
      'an expiration that is no time',
      { tokens: [labelled(50, TOKEN, { expiration: 'May 2099' })] },
      'cannotJoin TokenDamaged',
    ],
    ['user data of another revision', { userData: boot({}, '0') }, 'cannotJoin Nudge'],
    ['no second stage', { provisioning: undefined }, 'cannotJoin Nudge'],
    ["a service account's token", { kubeconfig: boot({ kubeconfig: make.kubeconfigWith('e30.e30.sig') }) }, 'unknown'],
    ['a pool that OSM does not serve', { deployment: foreign, provisioning: undefined }, 'unknown'],
    ['a baked token that has gone, in an idle pool', { ...BAKED, ...idle }, 'cannotJoin TokenBaked'],
    [
      'a baked token that has gone, beside a good download',
      { ...BAKED, tokens: [labelled(50, OTHER)], kubeconfig: boot({ kubeconfig: make.kubeconfigWith(OTHER) }) },
      'cannotJoin ReviveToken TokenBaked',
    ],
    ['a baked token that OSM can still renew', { ...BAKED, tokens: [labelled(-1)] }, 'cannotJoin Nudge TokenBaked'],
    ['a revived token that has expired', { ...BAKED, tokens: [revived] }, 'cannotJoin ReviveToken TokenBaked'],
    [
      "a baked token in somebody else's expired Secret",
      { ...BAKED, tokens: [unlabelled(-1)] },
      'cannotJoin TokenBaked',
    ],
  ])('%s', (_, parts, expected) => {
    const { answer, remedy } = diagnose(poolWith(parts), NOW);
    const found = [answer.verdict, remedy, ...answer.findings.map(({ reason }) => reason)];
    expect(found.filter(Boolean).join(' ')).toBe(expected);
    expect(JSON.stringify(answer)).not.toContain(TOKEN.slice(7));
  });

  test('an outdated stock profile needs a newer OSM, and a custom one its owner', () => {
    const advice = (name: string) => diagnose(poolWith({ profile: make.profile(name, 'bakes') }), NOW).answer.findings;
    expect(advice('osp-ubuntu')).toEqual([
      { reason: 'ProfileOutdated', message: expect.stringContaining('Upgrade OSM') },
    ]);
    expect(advice('ours')).toEqual([{ reason: 'ProfileOutdated', message: expect.stringContaining('custom profile') }]);
  });
});

describe('the token that a node would get', () => {
  const inline = { source: 'inline', credential: { id: 'abc123', secret: '0123456789abcdef' } };
  const configOf = (files: typeof BAKED_FILES) => ({
    ...make.deployment('web'),
    spec: { provisioningConfig: make.stage(files) },
  });

  test('is the one in the Secret, whatever the config says', () => {
    expect(poolWith({ ...BAKED, config: configOf([]) }).offer).toEqual(inline);
    expect(poolWith({ config: configOf(BAKED_FILES) }).offer.source).toBe('download');
  });

  test("is the config's when the Secret is not understood, and unknown without a config", () => {
    const provisioning = boot({ 'cloud-config': `#!/bin/sh\necho ${TOKEN}` });
    expect(poolWith({ provisioning, config: configOf(BAKED_FILES) }).offer).toEqual(inline);
    expect(() => poolWith({ provisioning })).toThrow('Secret boot is neither cloud-config nor Ignition');
  });

  test('is found in Ignition, in either encoding', () => {
    const text = make.kubeconfigWith(TOKEN);
    for (const source of [`data:,${encodeURIComponent(text)}`, `data:text/plain;base64,${btoa(text)}`]) {
      const ignition = { storage: { files: [{ path: make.KUBELET_KUBECONFIG, contents: { source } }] } };
      expect(poolWith({ provisioning: boot({ 'cloud-config': JSON.stringify(ignition) }) }).offer).toEqual(inline);
    }
  });

  test('is the download when a script puts that over the baked file', () => {
    const files = [...BAKED_FILES, { path: '/opt/bin/setup', text: 'fetch kube-system-web-kubelet-bootstrap-config' }];
    expect(poolWith({ provisioning: boot({ 'cloud-config': make.cloudConfig(files) }) }).offer.source).toBe('download');
  });

  test("is the current context's", () => {
    const users = [
      { name: 'a', user: { token: OTHER } },
      { name: 'b', user: { token: TOKEN } },
    ];
    const kubeconfig = { users, contexts: [{ name: 'c', context: { user: 'b' } }], 'current-context': 'c' };
    expect(credentialIn(JSON.stringify(kubeconfig))).toEqual(inline.credential);
  });

  test("is kubeadm's discovery token, and no other in the boot data", () => {
    const data = `agent:\n  token: ${OTHER}\ndiscovery:\n  bootstrapToken:\n    apiServerEndpoint: api:6443\n    token: ${TOKEN}\n`;
    for (const text of [data, encodeURIComponent(data)]) expect(kubeadmTokenIn(text)).toEqual(inline.credential);
    expect(kubeadmTokenIn(`bootstrapTokens:\n- token: ${TOKEN}`)).toBeUndefined();
  });

  test('goes by the bare name once namespace and name reach 63 characters', () => {
    const label = (length: number) => osmNames({ namespace: 'ns', name: 'x'.repeat(length) }).tokenLabel;
    expect([label(59), label(60)]).toEqual([`ns-${'x'.repeat(59)}`, 'x'.repeat(60)]);
  });
});

describe('healing', () => {
  const next = (pool: Pool, memory: GuardMemory = SETTLED, policy = POLICY) => heal(pool, [], memory, policy, NOW);

  test('gives OSM a moment first', () => {
    expect(next(poolWith({ tokens: [] }), {})).toMatchObject({
      requeueAt: NOW + 5_000,
      memory: { troubleSince: NOW },
    });
    expect(next(poolWith({ tokens: [] }), {}).step).toBeUndefined();
    expect(next(poolWith({ tokens: [] })).step).toMatchObject({ name: 'Nudge', repairs: true });
  });

  test('keeps nudges apart by the label, even when the workflow has forgotten them', () => {
    const after = (time: string) => next(poolWith({ tokens: [], labels: { 'quorate.dev/nudged-at': time } }));
    expect(after(mark(0.25))).toMatchObject({ step: undefined, requeueAt: NOW + 15_000 });
    for (const time of [mark(0.5), mark(-600), 'soon']) expect(after(time).step?.name).toBe('Nudge');
  });

  test('stops after three nudges, and counts anew once the pool has been well', () => {
    const memory = { ...SETTLED, nudges: 3 };
    expect(next(poolWith({ tokens: [] }), memory)).toMatchObject({
      step: undefined,
      requeueAt: undefined,
      warning: { reason: 'OsmNotResponding' },
    });
    expect(next(poolWith(), memory).memory).toEqual({ goodSince: NOW });
  });

  test('sleeps until a waiting Machine needs a renewal, and sets no timer for an idle pool', () => {
    expect(next(poolWith()).requeueAt).toBe(NOW + 35 * MINUTE);
    expect(next(poolWith({ tokens: [], machines: [] }))).toMatchObject({
      step: undefined,
      warning: undefined,
      requeueAt: undefined,
    });
  });

  test('blames no Machine on the token while no server could be started', () => {
    expect(next(poolWith({ tokens: [], userData: undefined })).step).toMatchObject({ name: 'Nudge', repairs: false });
  });

  test('revives a baked token only when allowed, and once for each Machine', () => {
    const allowed = { ...POLICY, reviveInline: true };
    const dead = { ...BAKED, tokens: [] };
    const again = { ...dead, labels: { 'quorate.dev/token-revived-at': mark(31) } };
    expect(next(poolWith(dead))).toMatchObject({ step: undefined, warning: { reason: 'TokenBaked' } });
    expect(next(poolWith(dead), SETTLED, allowed).step?.name).toBe('ReviveToken');
    expect(next(poolWith(again), SETTLED, allowed)).toMatchObject({
      step: undefined,
      warning: { reason: 'RevivalSpent' },
    });
    expect(next(poolWith({ ...again, machines: [machine('web-2', 1)] }), SETTLED, allowed).step?.name).toBe(
      'ReviveToken',
    );
  });

  test('keeps the token out of a refusal that quotes the Secret', async () => {
    const create = async (_, { data }) => {
      throw new KubeError(403, 'Forbidden', `denied ${data['token-secret']} ${atob(data['token-secret'])}`);
    };
    const step = { name: 'ReviveToken', summary: '', repairs: true } as const;
    await expect(
      take({ create } as unknown as Kube, poolWith({ ...BAKED, tokens: [] }), step, {}, NOW),
    ).rejects.toThrow(/^denied \*{3} \*{3}$/);
  });
});

describe('a Machine that never joined', () => {
  const labels = { 'quorate.dev/token-repaired-at': mark(11) };
  const good = { goodSince: NOW - 11 * MINUTE };
  function doomed(parts: Parameters<typeof poolWith>[0] = {}, memory: GuardMemory = good, nodes: Node[] = []) {
    const { step } = heal(poolWith({ labels, ...parts }), nodes, memory, POLICY, NOW);
    return step?.name === 'DeleteMachine' ? step.machine.metadata.name : undefined;
  }
  const node = (metadata: object, rest = {}): Node => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'elsewhere', creationTimestamp: ago(600), ...metadata },
    ...rest,
  });

  test('is deleted once the token has been good for the join timeout, the oldest first', () => {
    expect(doomed({ machines: [machine('web-1', 20), machine('web-2', 30)] })).toBe('web-2');
    const others = [
      node({}),
      node({ creationTimestamp: ago(1), labels: { 'machine-controller/owned-by': 'another' } }),
      node({ creationTimestamp: ago(1), labels: { 'node-role.kubernetes.io/control-plane': '' } }),
    ];
    expect(doomed({}, good, others)).toBe('web-1');
  });

  const paused = make.deployment('web');
  const leaving = machine('web-0', 60, {}, { deletionTimestamp: ago(1) });
  test.each<[string, Parameters<typeof poolWith>[0], GuardMemory?]>([
    ['while the token is dead', { tokens: [] }, { ...good, ...SETTLED }],
    ['when the guard repaired nothing', { labels: {} }],
    ['when it came after the repair', { machines: [machine('web-1', 10.5)] }],
    ['when OSM answered late', {}, { goodSince: NOW - 9 * MINUTE }],
    ['when the workflow has lost its memory', {}, {}],
    ['when only the workflow says that it is time', { labels: { 'quorate.dev/token-repaired-at': mark(9) } }],
    ['just after another deletion', {}, { ...good, deletedAt: NOW - 1_000 }],
    ['while two are being replaced', { machines: [machine('web-1'), leaving, machine('web-2', 1)] }],
    ['when it had a Node once', { machines: [machine('web-1', 60, { status: { versions: { kubelet: 'v1.33.4' } } })] }],
    [
      'in a paused pool',
      { deployment: { ...paused, metadata: { ...paused.metadata, labels }, spec: { ...paused.spec, paused: true } } },
    ],
  ])('is kept %s', (_, parts, memory = good) => {
    expect(doomed(parts, memory)).toBeUndefined();
  });

  const addresses = [{ type: 'InternalIP', address: '192.0.2.7' }];
  test.each<[string, Node]>([
    ['its label', node({ labels: { 'machine-controller/owned-by': 'web-1-uid' } })],
    ['its name', node({ name: 'web-1.example.test' })],
    ['its provider ID', node({}, { spec: { providerID: 'HCLOUD://7' } })],
    ['its address', node({}, { status: { addresses } })],
    ['no owner, and came after it', node({ creationTimestamp: ago(30) })],
  ])('is kept when a Node has %s', (_, one) => {
    const machines = [machine('web-1', 60, { spec: { providerID: 'hcloud://7' }, status: { addresses } })];
    expect([doomed({ machines }), doomed({ machines }, good, [one])]).toEqual(['web-1', undefined]);
  });
});
