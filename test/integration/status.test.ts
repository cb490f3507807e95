import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { BackupPolicies } from '../../src/api/backup.js';
import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { auditing, trailOf } from '../../src/objects/audit.js';
import { timestamp } from '../../src/objects/conditions.js';
import { placing } from '../../src/objects/hold.js';
import { PACKAGE_ROOT, QUORATE_BIN } from '../../src/package-root.js';
import { deciding } from '../../src/rollout-policy/decisions.js';
import { planFleet } from '../../src/rollout-policy/fleet.js';
import { membersOf } from '../../src/rollout-policy/members.js';
import { newOverride } from '../../src/rollout-policy/override.js';
import { subjectsIn } from '../../src/rollout-policy/rules.js';
import { installCrds, standaloneResources } from '../../src/standalone/crds/install.js';
import { accountOn } from '../support/accounts.js';
import { kubectlFor, startTestApiServer, type TestApiServer } from '../support/stack.js';
import { machineOf, objectOf, poolOf, reference } from '../support/standalone.js';
import { Relay } from '../support/workload/relay.js';
import { until } from '../support/workload/server.js';

// No controller runs here. The statuses are written as Quorate writes them, and the policy's by its own planner.

const [OLD, NEW] = ['v1.33.4', 'v1.34.3'];
const EARLIER = timestamp(Date.now() - 3 * 3_600_000);
const STATUS = { subresource: 'status' } as const;

let server: TestApiServer;
const keyOf = (name, namespace = 'default') => ({ namespace, name });
const condition = (type, status, reason = type, message = '') => ({
  type,
  status,
  reason,
  message,
  lastTransitionTime: EARLIER,
  observedGeneration: 1,
});
const counts = (replicas) => ({ observedGeneration: 1, replicas, readyReplicas: replicas, upToDateReplicas: replicas });
const settled = {
  ...counts(3),
  version: NEW,
  conditions: [condition('Available', 'True'), condition('Settled', 'True')],
};
const waiting = (reason) => ({
  ...counts(3),
  upToDateReplicas: 0,
  version: OLD,
  versions: [{ version: OLD, replicas: 3 }],
  conditions: [
    condition('Available', 'True'),
    condition('RollingOut', 'True'),
    condition('Waiting', 'True', reason, 'It waits.'),
  ],
});

async function addCluster(name, labels, status, { namespace = 'default', progress = undefined } = {}) {
  const controlPlaneRef = reference(KubeadmControlPlanes, `${name}-cp`);
  await server.client.create(
    Clusters,
    objectOf(Clusters, name, { metadata: { namespace, labels }, spec: { controlPlaneRef } }),
  );
  const record = progress && {
    policy: 'fleet',
    change: 'c',
    ticket: `t-${name}`,
    since: EARLIER,
    left: 3,
    ...progress,
  };
  const annotations = record && { [Annotation.progress]: JSON.stringify(record) };
  const plane = await server.client.create(
    KubeadmControlPlanes,
    objectOf(KubeadmControlPlanes, `${name}-cp`, {
      metadata: { namespace, labels: { [Label.clusterName]: name }, annotations },
      spec: {
        version: NEW,
        replicas: 3,
        machineTemplate: { spec: { infrastructureRef: reference(Machines, 'none') } },
      },
    }),
  );
  await server.client.patch(KubeadmControlPlanes, plane.metadata, { status }, STATUS);
}

async function addPool(name, cluster, status, machines) {
  await server.client.create(
    MachineDeployments,
    poolOf(name, { spec: { clusterName: cluster, replicas: machines.length } }),
  );
  await server.client.patch(MachineDeployments, keyOf(name), { status }, STATUS);
  const labels = { [Label.clusterName]: cluster, [Label.deploymentName]: name };
  for (const [at, machineStatus] of machines.entries()) {
    await server.client.create(
      Machines,
      machineOf(`${name}-${at}`, { metadata: { labels }, spec: { clusterName: cluster } }),
    );
    await server.client.patch(Machines, keyOf(`${name}-${at}`), { status: machineStatus }, STATUS);
  }
}

async function annotate(resource, key, annotationsFor) {
  const annotations = await annotationsFor(await server.client.get(resource, key));
  await server.client.patch(resource, key, { metadata: { annotations } });
}

const hold = (resource, key, request) =>
  annotate(resource, key, (object) => placing(object, request, Date.now()).annotations);
const subjects = async () =>
  (await server.client.list(KubeadmControlPlanes)).map(subjectsIn(await server.client.list(Clusters)));
const decide = (action, ticket, by) =>
  annotate(RolloutPolicies, { name: 'fleet' }, async (policy) =>
    deciding(
      policy,
      membersOf(policy, await subjects()),
      { action, wave: 'production', tickets: [ticket], by },
      Date.now(),
    ),
  );

/** The flags of a kubeconfig that impersonates a user, or goes to another address. */
async function through(name, { user = {}, cluster = {} }) {
  const config = parse(await readFile(server.kubeconfigPath, 'utf8'));
  Object.assign(config.users[0].user, user);
  Object.assign(config.clusters[0].cluster, cluster);
  const path = `${server.kubeconfigPath}.${name}`;
  await writeFile(path, JSON.stringify(config), { mode: 0o600 });
  return ['--kubeconfig', path];
}

async function withRole(name, resources = undefined) {
  if (resources) await server.kubectl(['create', 'clusterrole', name, '--verb=list', `--resource=${resources}`]);
  await server.kubectl(['create', 'clusterrolebinding', name, `--clusterrole=${name}`, `--user=${name}`]);
  await until(() => server.kubectl(['auth', 'can-i', 'list', 'kubeadmcontrolplanes', `--as=${name}`]));
  return through(name, { user: { as: name } });
}

const quorate = (...args) =>
  execa(process.execPath, [QUORATE_BIN, ...args], { env: { KUBECONFIG: server.kubeconfigPath }, reject: false });
const json = async (...args) => JSON.parse((await quorate(...args, '-o', 'json')).stdout);
const names = async (...args) => (await quorate('status', ...args, '-o', 'name')).stdout.split('\n').join(' ');

/** The cells of each row, by its name and their headings. */
function rowsIn(text) {
  const [headings, ...rows] = text.split('\n').map((line) => line.split(/ {3,}/));
  const records = rows.map((row) => Object.fromEntries(row.map((cell, at) => [headings[at], cell])));
  return Object.fromEntries(records.map((record) => [record.NAME, record]));
}

beforeAll(async () => {
  server = await startTestApiServer();
  const { client, kubectl } = server;
  await installCrds(client, standaloneResources);
  await kubectl(['create', 'namespace', 'lab']);
  await kubectl(['apply', '-f', join(PACKAGE_ROOT, 'deploy/policy/approver.yaml')]);

  const [canary, production] = ['canary', 'production'].map((tier) => ({ fleet: 'edge', tier }));
  await addCluster('canary', canary, waiting('MachineJoining'), {
    progress: { phase: 'rolling', movingSince: EARLIER },
  });
  for (const name of ['paris', 'rome', 'urgent'])
    await addCluster(name, production, waiting('RolloutHalted'), { progress: { phase: 'queued' } });
  await addCluster('oslo', production, settled, { namespace: 'lab' });
  await addCluster('stray', {}, settled, { namespace: 'lab' });

  const ready = (version) => ({
    nodeInfo: { kubeletVersion: version },
    nodeRef: { name: 'node' },
    conditions: [condition('Ready', 'True')],
  });
  const blockedOr = (...others) => [condition('Available', 'True'), condition('Blocked', 'False'), ...others];
  const slow = [
    condition('RollingOut', 'True', 'RollingOut', '1 outdated'),
    condition('Waiting', 'True', 'MachineAvailability', 'web-1 is coming.'),
  ];
  await addPool('web', 'paris', { ...counts(2), upToDateReplicas: 1, conditions: blockedOr(...slow) }, [
    ready(OLD),
    { conditions: [condition('Ready', 'False', 'NotReady', 'no Node yet')] },
  ]);
  await addPool('batch', 'rome', { ...counts(1), conditions: blockedOr() }, [ready(NEW)]);
  await addPool('far', 'urgent', { ...counts(1), readyReplicas: 0, conditions: [condition('Available', 'Unknown')] }, [
    { conditions: [condition('Ready', 'Unknown', 'ConnectionDown', `Not observed since ${EARLIER}`)] },
  ]);

  const waves = [
    { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } },
    { name: 'production', approval: true },
  ];
  await client.create(
    RolloutPolicies,
    objectOf(RolloutPolicies, 'fleet', { spec: { clusterSelector: { matchLabels: { fleet: 'edge' } }, waves } }),
  );
  await decide('approve', 't-paris', 'ada');
  await decide('approve', 't-rome', 'ada');
  await decide('revoke', 't-rome', 'bob');
  await hold(RolloutPolicies, { name: 'fleet' }, { name: 'INC-42', reason: 'freeze', by: 'ada' });
  await hold(KubeadmControlPlanes, keyOf('rome-cp'), { reason: 'audit', by: 'bob' });
  await hold(MachineDeployments, keyOf('web'), { name: 'sale', reason: 'busy', by: 'bob' });
  const policy = await client.get(RolloutPolicies, { name: 'fleet' });
  await annotate(KubeadmControlPlanes, keyOf('urgent-cp'), (plane) => ({
    [Annotation.override]: JSON.stringify(newOverride({ plane, policies: [policy] })),
    ...auditing(plane, [{ action: 'override', by: 'eve' }], Date.now()),
  }));
  await client.patch(
    RolloutPolicies,
    { name: 'fleet' },
    { status: planFleet(policy, await subjects(), Date.now()).status },
    STATUS,
  );

  const spec = {
    selector: {},
    schedule: { every: '1h' },
    store: { secretName: 's', bucket: 'backups' },
    keySecretName: 'k',
  };
  await client.create(BackupPolicies, objectOf(BackupPolicies, 'hourly', { spec }));
  await client.patch(BackupPolicies, keyOf('hourly'), { status: { controlPlanes: 4 } }, STATUS);
});
afterAll(() => server?.stop());

describe('status', () => {
  test('shows an approver versions, approvals, holds, the halt and what no policy covers', async () => {
    const approver = await withRole('quorate-approver');
    const { stdout, stderr } = await quorate('status', '-A', ...approver);
    expect(stderr).toBe('quorate: RolloutPolicy fleet has halted (TooManyFailures). See: quorate explain policy/fleet');
    const frozen = 'policy/fleet: INC-42: freeze';
    expect(rowsIn(stdout)).toMatchObject({
      'canary-cp': {
        VERSION: NEW,
        RUNNING: OLD,
        WAVE: 'canary',
        APPROVAL: '-',
        NOTE: 'rollout failed, halts policy/fleet',
      },
      'paris-cp': { WAVE: 'production', APPROVAL: 'approved', NOTE: '-', HOLD: frozen },
      'rome-cp': { APPROVAL: 'revoked', HOLD: `audit; ${frozen}` },
      'urgent-cp': { APPROVAL: 'pending', NOTE: 'overridden' },
      'oslo-cp': { NAMESPACE: 'lab', RUNNING: NEW, STATE: 'Settled', NOTE: 'no BackupPolicy' },
      'stray-cp': { WAVE: '-', NOTE: 'no RolloutPolicy, no BackupPolicy', HOLD: '-' },
      'pool/web': { RUNNING: `${OLD},${NEW}`, HOLD: 'sale: busy', NOTE: '-' },
      'pool/batch': { RUNNING: NEW, STATE: 'Settled' },
      'pool/far': { READY: `0/1 (1 unknown, last seen ${EARLIER})` },
    });
    expect(rowsIn((await quorate('status', '-o', 'wide', ...approver)).stdout)).toMatchObject({
      'paris-cp': { CLUSTER: 'paris', POLICY: 'fleet', APPROVAL: 'approved by ada', MESSAGE: 'It waits.' },
      'rome-cp': { APPROVAL: 'revoked by bob', HOLD: `audit (bob); ${frozen} (ada)` },
      'urgent-cp': { NOTE: 'overridden by eve' },
      'pool/web': { RUNNING: `${OLD}(1),${NEW}(1)` },
    });
  });

  test('marks a control plane when the others that are covered are out of view', async () => {
    const { items } = await json('status', '-n', 'lab', 'stray');
    expect(items).toMatchObject([
      { name: 'stray-cp', version: NEW, runningVersion: NEW, uncovered: ['RolloutPolicy', 'BackupPolicy'] },
    ]);
  });

  test.for([
    [['paris'], 'paris-cp pool/web'],
    [['paris-cp', 'pool/batch', 'far', 'paris-cp'], 'paris-cp pool/batch pool/far'],
    [['policy/fleet'], 'canary-cp paris-cp rome-cp urgent-cp oslo-cp'],
    [['policy/fleet', '-n', 'lab'], 'oslo-cp'],
    [
      ['-A', '-l', 'tier=production', '--state', 'SETTLED,blocked', '--state', 'working'],
      'oslo-cp pool/batch pool/far',
    ],
  ])('%j selects %s', async ([args, expected]) => {
    expect(await names(...args)).toBe(expected);
  });

  test('prints what it finds, and fails for a name that it does not', async () => {
    expect(await quorate('status', 'batch', 'oslo', 'pool/paris', 'policy/none', '-o', 'name')).toMatchObject({
      exitCode: 1,
      stdout: 'pool/batch',
      stderr: [
        'quorate: namespace default has no control plane, Cluster or pool oslo',
        'quorate: namespace default has no pool paris',
        'quorate: there is no RolloutPolicy none',
      ].join('\n'),
    });
  });

  test.for([
    [['--state', 'settled,stuck'], 'Allowed choices are Settled'],
    [['machine/web-0'], 'is not a name'],
  ])('%j is wrong usage', async ([args, complaint]) => {
    expect(await quorate('status', ...args)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(complaint) });
  });

  test('says what it leaves out for whoever may list only control planes, and marks nothing', async () => {
    const { exitCode, stdout, stderr } = await quorate(
      'status',
      '-A',
      '-o',
      'json',
      ...(await withRole('planes', 'kubeadmcontrolplanes')),
    );
    expect([exitCode, JSON.parse(stdout).items.length]).toEqual([0, 6]);
    expect(stdout).not.toMatch(/uncovered|pacing/);
    for (const loss of ['backups are', 'policies are', 'worker pools are'])
      expect(stderr).toContain(`${loss} left out`);
  });

  test('guesses no wave and no gap without the Clusters, and lists pools without their Machines', async () => {
    const role = await withRole('no-clusters', 'kubeadmcontrolplanes,rolloutpolicies,machinedeployments');
    const { exitCode, stdout, stderr } = await quorate('status', '-A', ...role);
    expect([exitCode, rowsIn(stdout)['pool/web'].RUNNING]).toEqual([0, '-']);
    expect(stdout).not.toMatch(/no RolloutPolicy|WAVE/);
    expect(stderr).toMatch(/labels of Clusters are not seen.*running versions are left out/s);
    // A row whose status tells all needs no Machine.
    expect((await quorate('status', 'pool/batch', 'rome-cp', ...role)).stderr).not.toContain('running versions');
  });
});

describe('status --watch', () => {
  function watch(...args) {
    const [process, seen] = [quorate('status', '-w', '-n', 'lab', ...args), { stdout: '', stderr: '' }];
    for (const stream of ['stdout', 'stderr'])
      process[stream].on('data', (chunk) => {
        seen[stream] += chunk;
      });
    onTestFinished(() => void process.kill('SIGKILL'));
    const lines = (count) =>
      until(() => {
        const all = seen.stdout.split('\n').slice(0, -1);
        expect(all, seen.stderr).toHaveLength(count);
        return all;
      });
    return { process, seen, lines };
  }
  const report = (name, status) => server.client.patch(KubeadmControlPlanes, keyOf(name, 'lab'), { status }, STATUS);

  test('prints the rows that change, also after a broken watch, until Ctrl-C', async () => {
    const relay = await Relay.listen();
    onTestFinished(() => relay.close());
    relay.targetPort = Number(new URL(server.client.transport.server).port);
    relay.restore();
    const { process, seen, lines } = watch(
      ...(await through('relay', {
        user: { as: 'quorate-approver' },
        cluster: { server: `https://${relay.endpoint}` },
      })),
    );
    await lines(3);
    await server.client.patch(KubeadmControlPlanes, keyOf('oslo-cp', 'lab'), { metadata: { labels: { shown: 'no' } } });
    await report('stray-cp', { readyReplicas: 2 });
    expect((await lines(4))[3]).toMatch(/^stray-cp +True +2\/3 /);

    relay.cut();
    await until(() => expect(seen.stderr).toContain('the watch has broken'));
    await report('stray-cp', { readyReplicas: 3 });
    relay.restore();
    expect((await lines(5))[4]).toMatch(/^stray-cp +True +3\/3 /);
    await until(() => expect(seen.stderr).toContain('the watch is back'));

    await report('stray-cp', { version: OLD });
    expect(rowsIn((await lines(7)).slice(5).join('\n'))).toMatchObject({ 'stray-cp': { RUNNING: OLD } });
    process.kill('SIGINT');
    expect((await process).exitCode).toBe(0);
    expect(seen.stderr.match(/has broken|has halted|left out/g)).toEqual(['has halted', 'has broken']);
  });

  test('gives one object for each change, the last one when it leaves the selection or is deleted', async () => {
    const { seen, lines } = watch('--state', 'waiting', '-o', 'json');
    await until(() => expect(seen.stderr).toContain('is selected yet'));
    await report('stray-cp', waiting('Unreachable'));
    await lines(1);
    await report('stray-cp', settled);
    await lines(2);
    await report('stray-cp', waiting('Unreachable'));
    await lines(3);
    await server.client.delete(KubeadmControlPlanes, keyOf('stray-cp', 'lab'));
    expect((await lines(4)).map((line) => JSON.parse(line)).map(({ state, deleted }) => [state, deleted])).toEqual([
      ['Waiting', undefined],
      ['Settled', undefined],
      ['Waiting', undefined],
      ['Waiting', true],
    ]);
  });
});

describe('the names that status prints', () => {
  test('explain tells what a pool waits for, its holds and its Machines', async () => {
    const { stdout } = await quorate('explain', 'pool/web');
    expect(stdout).toMatch(/State: +Waiting \(MachineAvailability\) since .*\n +web-1 is coming\./);
    expect(stdout).toMatch(/The hold sale was placed by bob.*quorate resume -n default pool\/web --name sale/s);
    expect(stdout).toMatch(/^web-1 +v1.34.3 +- +False +Unknown +not ready: no Node yet$/m);
    expect(await json('explain', 'web')).toMatchObject({
      runningVersion: OLD,
      rows: [{ machine: 'web-0' }, { machine: 'web-1' }],
    });
  });

  test('restart sets the time of a pool once, and records who did', async () => {
    const pool = () => server.client.get(MachineDeployments, keyOf('batch'));
    expect(await json('restart', 'pool/batch', '--dry-run')).toMatchObject({ machines: ['batch-0'], written: false });
    expect((await pool()).metadata.generation).toBe(1);
    expect(await json('restart', 'pool/batch', '--reason', 'new kernel')).toMatchObject({ written: true });
    expect(await json('restart', 'pool/batch')).toMatchObject({ written: false });
    const [restarted, machine] = [await pool(), await server.client.get(Machines, keyOf('batch-0'))];
    expect(restarted.spec.rollout.after > machine.metadata.creationTimestamp).toBe(true);
    expect(trailOf(restarted)).toMatchObject([{ action: 'restart', by: expect.any(String), reason: 'new kernel' }]);
  });

  test("wait ends with the policy's holds and the wave, as status has them", async () => {
    expect(await json('wait', 'oslo', '-n', 'lab', '--timeout', '1s')).toMatchObject({
      hold: 'policy/fleet: INC-42: freeze',
      pacing: { policy: 'fleet', wave: 'production' },
    });
  });

  test('wait ends all the same for a user who may not read policies, and says what it leaves out', async () => {
    const role = ['create', 'clusterrole', 'pipeline', '--verb=get,list,watch'];
    await kubectlFor(server)([...role, '--resource=kubeadmcontrolplanes,machines,machinedeployments,clusters']);
    const env = { KUBECONFIG: await accountOn(server.kubeconfigPath, 'lab', 'pipeline', 'pipeline') };
    const args = [QUORATE_BIN, 'wait', 'oslo', '--timeout', '1s', '-o', 'json'];
    const { stdout, stderr } = await execa(process.execPath, args, { env, reject: false });
    expect(JSON.parse(stdout)).toMatchObject({ name: 'oslo-cp', outcome: 'timeout' });
    expect(JSON.parse(stdout).pacing).toBeUndefined();
    expect(stderr).toMatch(/its RolloutPolicy is left out: .*forbidden/);
  });

  test("a command that reads takes a pool for its cluster, and kubeconfig a control plane's name", async () => {
    const value = btoa(await readFile(server.kubeconfigPath, 'utf8'));
    await server.client.create(Secrets, objectOf(Secrets, 'paris-kubeconfig', { data: { value } }));
    for (const name of ['paris-cp', 'pool/web'])
      expect(parse((await quorate('kubeconfig', name)).stdout)).toHaveProperty('clusters');
    const { management } = await json('snapshot', 'pool/batch');
    expect(management).toContainEqual(
      expect.objectContaining({ metadata: expect.objectContaining({ name: 'rome-cp' }) }),
    );
    // It has come as far as the policy's store.
    expect((await quorate('backup', 'list', 'pool/web')).stderr).toMatch(/Secret (default\/)?[sk]\b/);
  });

  test.for([
    [['etcd', 'defragment', 'pool/web'], 'give the name paris-cp'],
    [['backup', 'create', 'pool/web'], 'give the name paris-cp'],
    [['release', 'pool/web'], 'give the name paris-cp'],
    [['restart', 'policy/fleet'], 'quorate status policy/fleet'],
    [['kubeconfig', 'policy/fleet'], 'quorate status policy/fleet'],
    [['backup', 'list', 'policy/fleet'], 'quorate status policy/fleet'],
    [['replace', 'pool/web'], 'quorate explain pool/web'],
  ])('%j says what to name instead', async ([args, advice]) => {
    expect(await quorate(...args)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(advice) });
  });
});
