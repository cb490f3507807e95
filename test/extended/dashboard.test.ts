// A real Prometheus scrapes two replicas of `quorate run` over the simulated fleet. The tests are one story, in order.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { generateIdentity } from 'age-encryption';
import { execaNode } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { populate } from '../../bench/fleet/populate.js';
import { Site } from '../../bench/fleet/site.js';
import { STATUS } from '../../bench/fleet/world/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { startTestStore } from '../support/backup/store.js';
import { interpolated, NAMESPACES, PANELS, rowsOf } from '../support/dashboard.js';
import { startPrometheus } from '../support/prometheus.js';
import { kubectlFor, scratchDir } from '../support/stack.js';
import { QUOTA, shareOfQuota, snapshotParts } from '../support/stored-etcd.js';
import { until } from '../support/workload/server.js';

vi.mock('../../bench/fleet/world/etcd.js', async (original) => {
  const { withDatabase } = await import('../support/stored-etcd.js');
  return { answerEtcd: withDatabase((await original()).answerEtcd) };
});

const [OLD, NEW, TOO_NEW] = ['v1.34.0', 'v1.34.1', 'v1.36.0'];
const KIND = KubeadmControlPlanes.kind;
const dir = scratchDir();
const began = Date.now();
let site: Site;
let store: Awaited<ReturnType<typeof startTestStore>>;
let prometheus: Awaited<ReturnType<typeof startPrometheus>>;
let kubeconfigPath: string;

const quorate = (...args: string[]) =>
  execaNode(join(PACKAGE_ROOT, 'bin/quorate.js'), args, {
    nodeOptions: [],
    stdin: 'ignore',
    env: {
      KUBECONFIG: kubeconfigPath,
      TEMPORAL_ADDRESS: site.temporalAddress,
      TEMPORAL_CONFIG_FILE: join(dir, 'temporal.toml'),
    },
  });
const plane = (index: number) => ({ Namespace: site.keys[index].namespace, Name: site.keys[index].name });
const between = (least: number, most: number) => expect.toSatisfy((value) => value >= least && value <= most);
/** An age, in seconds, of something that has happened in this test. */
const recent = expect.toSatisfy((seconds) => seconds >= 0 && seconds < (Date.now() - began) / 1000);

/** The shipped rules, with a second for a day and no time to wait. Every rollout would fire the one that is left alone. */
function hastyRules() {
  const file = parse(readFileSync(join(PACKAGE_ROOT, 'deploy/monitoring/alerts.yaml'), 'utf8'));
  for (const rule of file.groups[0].rules) {
    if (rule.alert !== 'QuorateNotSettled') rule.for = '0s';
    if (rule.alert.endsWith('Overdue')) rule.expr = rule.expr.replace('86400', '1');
  }
  return file;
}

const answered = new Set<string>();

/** A number for a stat, the last values by legend for a graph, and the rows of a table. */
async function shown(title: string, namespace?: string) {
  const panel = PANELS.find((one) => one.title === title);
  const answers = await Promise.all(panel.targets.map(({ expr }) => prometheus.query(interpolated(expr, namespace))));
  for (const [index, { refId }] of panel.targets.entries()) if (answers[index][0]) answered.add(`${title} ${refId}`);
  if (panel.type === 'table') return rowsOf(panel, answers);
  if (panel.type === 'stat') return answers[0].length > 1 ? answers[0] : answers[0][0]?.value;
  const legend = (labels) => panel.targets[0].legendFormat.replace(/{{(\w+)}}/g, (_, label) => labels[label]);
  return Object.fromEntries(answers[0].map(({ labels, value }) => [legend(labels), value]));
}

const shows = (panels: Record<string, unknown>, namespace?: string) =>
  until(async () => {
    for (const [title, expected] of Object.entries(panels))
      expect(await shown(title, namespace), title).toEqual(expected);
  });

const ALWAYS = ['QuorateBackupFailing', 'QuorateBackupStale', 'QuorateBlocked', 'QuorateEtcdNearlyFull'];
/** Each of them once, and no other. */
const firing = (...alerts: string[]) => ({
  'Firing alerts': [...ALWAYS, ...alerts].sort().map((Alert) => ({ Alert, Severity: expect.any(String), Firing: 1 })),
});

const NONE = { Policy: 'fleet', Done: 0, Rolling: 0, Soaking: 0, Waiting: 0, Failed: 0, 'To approve': 0 };
const canary = (state: string, rest = {}) => ({
  ...NONE,
  ...{ Wave: 'canary', Position: 1, Done: 1, Gate: 'smoke', 'Gate state': state, ...rest },
});
const production = (rest: object) => ({ ...NONE, Wave: 'production', Position: 2, ...rest });

// Plane 0 is the canary, and 1 to 3 are production. 4 is blocked, and the backups of 5 fail.
beforeAll(async () => {
  [site, store] = await Promise.all([Site.start(dir), startTestStore()]);
  kubeconfigPath = site.stack.management.kubeconfigPath;
  const kubectl = kubectlFor({ kubeconfigPath });
  shareOfQuota.set('plane-00002', 0.85);
  await populate(site, 6, 3);
  await site.startQuorate();
  const urls = site.replicas.map(({ metricsUrl }) => metricsUrl);
  prometheus = await startPrometheus(join(dir, 'prometheus'), urls, hastyRules());

  for (const [index, ring] of ['canary', 'production', 'production', 'production', 'none', 'lab'].entries())
    await site.management.patch(KubeadmControlPlanes, site.keys[index], { metadata: { labels: { ring } } });
  const ring = (...values: string[]) => ({ matchExpressions: [{ key: 'ring', operator: 'In', values }] });
  const ours = (kind: string, metadata: object, spec: object) => ({
    ...{ apiVersion: 'quorate.dev/v1alpha1', kind, metadata, spec },
  });
  const secret = (name: string, stringData: object) => ({
    ...{ apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'fleet-0', name }, stringData },
  });
  const backups = {
    schedule: { every: '24h' },
    store: { secretName: 'store', bucket: 'backups' },
    keySecretName: 'key',
  };
  const waves = [
    { name: 'canary', selector: ring('canary'), gate: 'smoke' },
    { name: 'production', approval: true },
  ];
  const pacing = { selector: ring('canary', 'production'), landingTime: '0s', maxConcurrent: 3, waves };
  const items = [
    secret('store', store.secret),
    secret('key', { 'key.txt': await generateIdentity() }),
    ours('BackupPolicy', { namespace: 'fleet-0', name: 'daily' }, { ...backups, selector: {} }),
    ours('BackupPolicy', { namespace: 'fleet-1', name: 'no-store' }, { ...backups, selector: ring('lab') }),
    ours('RolloutPolicy', { name: 'fleet' }, pacing),
  ];
  await kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
});

afterAll(async () => {
  await prometheus?.stop();
  await site?.stop();
  await store?.stop();
  await rm(dir, { recursive: true, force: true });
});

test('each control plane counts once, although two replicas report it', async () => {
  await site.edit(site.keys[4], { version: TOO_NEW });
  await until(async () => expect(await prometheus.query('quorate_state{state="Settled"}')).toHaveLength(12));
  await shows({
    'Control planes': 6,
    Unavailable: 0,
    'No fault tolerance': 0,
    Blocked: 1,
    'Replicas watching': 2,
    'Replicas without Temporal': 0,
    States: { Settled: 5, Blocked: 1, Working: 0, Waiting: 0, Paused: 0, Pending: 0 },
    'Not settled': [
      { Kind: KIND, ...plane(4), State: 'Blocked', Reason: expect.stringMatching(/^\w+$/), 'Without progress': recent },
    ],
    Held: 0,
    Holds: [],
    Operations: [],
  });
  const offered = await prometheus.api(`label/${NAMESPACES.label}/values`, { 'match[]': NAMESPACES.selector });
  expect(offered).toEqual(['fleet-0', 'fleet-1']);
});

test("it shows etcd's sizes, the backups and the certificates", async () => {
  const all = [0, 1, 2, 3, 4, 5];
  const share = (index: number) => (index === 2 ? 0.85 : 0.05);
  const Size = Buffer.concat(await snapshotParts()).length;
  const backedUp = { 'Age of backup': recent, 'Age of recovery point': recent, Size, Failing: 0 };
  const days = (pem: string) => expect.closeTo((Date.parse(new X509Certificate(pem).validTo) - began) / 86_400_000, 1);
  // Cluster API's core records this, and the simulated one does not.
  for (const [index, { metadata }] of site.machinesOf(site.keys[5]).entries()) {
    const status = { certificatesExpiryDate: new Date(began + (100 + index) * 86_400_000).toISOString() };
    await site.management.patch(Machines, { namespace: metadata.namespace, name: metadata.name }, { status }, STATUS);
  }
  await shows({
    'Fullest databases': Object.fromEntries(all.map((i) => [Object.values(plane(i)).join('/'), share(i)])),
    'Database sizes': all.map((index) => ({
      ...plane(index),
      'Of quota': share(index),
      Size: share(index) * QUOTA,
      'In use': 0.9 * (share(index) * QUOTA),
      Quota: QUOTA,
    })),
    'Under a backup policy': 4,
    'Without a backup policy': 2,
    'Backups failing': 1,
    'Backups stale': 1,
    'Last backups': [
      ...[0, 1, 2].map((index) => ({ ...plane(index), Every: 86_400, ...backedUp })),
      { ...plane(5), Every: 86_400, Failing: 1 },
    ],
    'Certificates that expire first': [
      ...all.map((index) => ({
        ...plane(index),
        Certificate: 'kubeconfig',
        'Days left': days(site.network.admin.cert),
      })),
      { ...plane(5), Certificate: 'machine', 'Days left': expect.closeTo(100, 1) },
    ],
    'CAs that expire first': all.flatMap((index) =>
      ['ca', 'etcd', 'proxy'].map((purpose) => ({
        ...plane(index),
        Object: `${plane(index).Name}-${purpose}`,
        'Days left': days(site.network.ca.cert),
      })),
    ),
    // The gate of the canaries is shut, and no rollout waits for it.
    ...firing(),
  });
});

test("rollouts that wait for a wave's gate give one alert, and are not stalled", async () => {
  const editedAt = Date.now();
  for (const key of site.keys.slice(0, 4)) await site.edit(key, { version: NEW });
  const waits = { 'Waits for': 'RolloutWaveGate' };
  await shows({
    Waves: [canary('waiting', waits), production({ Waiting: 3, 'To approve': 3, ...waits })],
    Waits: { RolloutWaveGate: 3 },
    Versions: [
      { Kind: KIND, Running: OLD, Wanted: OLD, Count: 1 },
      { Kind: KIND, Running: OLD, Wanted: NEW, Count: 3 },
      { Kind: KIND, Running: OLD, Wanted: TOO_NEW, Count: 1 },
      { Kind: KIND, Running: NEW, Wanted: NEW, Count: 1 },
    ],
    ...firing('QuorateWaveGateShut'),
  });
  await shows(
    { 'Not settled': [1, 2].map((i) => ({ Kind: KIND, ...plane(i), State: 'Waiting', Reason: 'RolloutWaveGate' })) },
    'fleet-0',
  );
  const Mean = between(0.1, (Date.now() - editedAt) / 1000);
  await shows({
    Operations: [{ Operation: 'rollout', Outcome: 'done', Ended: 1, Mean, '90th percentile': between(1, 300) }],
  });
});

test('a failed gate gives one alert, and names the canary', async () => {
  await quorate('gate', 'fail', 'fleet', 'canary');
  await shows({
    'Halted policies': 1,
    'Causes of halts': [{ Policy: 'fleet', Wave: 'canary', ...plane(0) }],
    Waits: { RolloutHalted: 3 },
    ...firing('QuorateRolloutsHalted'),
  });
});

test('a pending approval gives one alert for the wave', async () => {
  await quorate('gate', 'open', 'fleet', 'canary');
  await shows({
    'Halted policies': 0,
    'Causes of halts': [],
    'Approvals pending': 3,
    Waves: [
      canary('open'),
      production({ Waiting: 3, 'To approve': 3, 'Approval due for': recent, 'Waits for': 'RolloutApproval' }),
    ],
    ...firing('QuorateApprovalOverdue'),
  });
});

test('a freeze of the fleet and its policy gives one alert, and its reason is in no label', async () => {
  const freeze = ['--name', 'INC-42', '--reason', 'the registry is down'];
  await quorate('hold', '-A', ...freeze);
  await quorate('hold', 'policy/fleet', ...freeze);
  await shows({
    Held: 6,
    'Paused policies': 1,
    Waits: { RolloutHeld: 3 },
    Holds: [
      { Hold: 'INC-42', Objects: 6, Oldest: recent },
      { Hold: 'INC-42', Policy: 'fleet', Objects: 1, Oldest: recent },
    ],
    ...firing('QuorateHoldOverdue'),
  });
  expect(await (await fetch(site.replicas[0].metricsUrl)).text()).not.toContain('the registry');
});

test('the variable narrows the panels to a namespace, and to the policies of its control planes', async () => {
  const some = { 'Control planes': 3, Held: 3, 'Paused policies': 1, 'Under a backup policy': 1, Blocked: 1 };
  await shows(some, 'fleet-1');
  await shows({ 'Control planes': 6 }, '(fleet-0|fleet-1)');
  await shows({ Waves: [], Holds: [], 'Paused policies': 0, 'Control planes': undefined }, 'quorate-system');
});

test('each rollout is timed once, with its waits, and a hold by kubectl has a time too', async () => {
  const [{ value: heldFor }] = await prometheus.query('time() - max(quorate_held_since_timestamp_seconds)');
  const sum = async () => (await prometheus.query('sum(quorate_operation_duration_seconds_sum)'))[0].value;
  const before = await sum();
  await quorate('resume', '-A', '--name', 'INC-42');
  await quorate('resume', 'policy/fleet', '--name', 'INC-42');
  await quorate('approve', 'fleet', 'production');
  const annotations = { 'quorate.dev/hold': 'by hand' };
  await site.management.patch(KubeadmControlPlanes, site.keys[5], { metadata: { annotations } });
  await shows({
    Waves: [canary('open'), production({ Done: 3 })],
    'Approvals pending': 0,
    Holds: [{ Hold: '(no name)', Objects: 1, Oldest: recent }],
    Operations: [expect.objectContaining({ Operation: 'rollout', Outcome: 'done', Ended: 4 })],
    ...firing('QuorateHoldOverdue'),
  });
  expect(await sum()).toBeGreaterThan(before + 3 * heldFor);
  expect(await prometheus.query('sum(quorate_operation_duration_seconds_count)')).toMatchObject([{ value: 4 }]);
});

test('a voter that is down takes the fault tolerance', async () => {
  site.network.cluster(plane(3).Name).members.at(-1).downSince = performance.now();
  await shows({ 'No fault tolerance': 1 });
});

test('every query has had an answer, and every rule has been evaluated without an error', async () => {
  const queries = PANELS.flatMap(({ title, targets }) => targets.map(({ refId }) => `${title} ${refId}`));
  expect(answered).toEqual(new Set(queries));
  const [{ rules }] = (await prometheus.api('rules')).groups;
  expect(rules.map(({ health }) => health)).toEqual(hastyRules().groups[0].rules.map(() => 'ok'));
  expect(readFileSync(join(dir, 'prometheus/prometheus.log'), 'utf8')).not.toContain('Evaluating rule failed');
});
