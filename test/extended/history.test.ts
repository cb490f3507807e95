// A rollout that is frozen, approved and refused once, as `history` and a support bundle tell it. The steps follow each other.
import { randomUUID } from 'node:crypto';
import { readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Namespaces } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { ControlPlaneClient, taskQueueOf } from '../../src/sdk/index.js';
import { unpacked } from '../support/bundle.js';
import { policyOf } from '../support/policy.js';
import { type TestCluster, VERSION } from '../support/site/cluster.js';
import { Denial } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { poolOf } from '../support/standalone.js';
import { until } from '../support/workload.js';

const APPROVER = 'system:serviceaccount:edge:approver';

let site: Site;
let edge: TestCluster;
let asApprover: string[];
let asViewer: string[];
let beforeRollout: string;

async function quorate(...args: string[]) {
  const { exitCode, stdout, stderr } = await site.quorate(args);
  expect(exitCode, stderr).toBe(0);
  return { stdout, stderr };
}
const history = async (...args: string[]) => JSON.parse((await quorate('history', ...args, '-o', 'json')).stdout);
const titles = (entries) => entries.map(({ action, name, type }) => action ?? name ?? type);

/** The watcher may see a wait first, and then the workflow's history need not have it. */
async function waitsFor(reason: string) {
  await until(async () => expect(await edge.condition('Waiting')).toMatchObject({ reason }));
  const workflow = new ControlPlaneClient(site.temporal, edge.key);
  await workflow.wake();
  await until(async () => expect(await workflow.standing()).toMatchObject({ reason }));
}

/** The flags of a service account that has this ClusterRole alone. */
async function account(name: string, role: string) {
  await site.kubectl(['create', 'serviceaccount', name, '-n', 'edge']);
  await site.kubectl(['create', 'clusterrolebinding', name, `--clusterrole=${role}`, `--serviceaccount=edge:${name}`]);
  const config = parse(await readFile(site.env.KUBECONFIG, 'utf8'));
  config.users[0].user = { token: await site.kubectl(['create', 'token', name, '-n', 'edge']) };
  await writeFile(join(site.dir, name), JSON.stringify(config));
  return ['--kubeconfig', join(site.dir, name)];
}

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply({ version: 'v1.33.4' });
  await site.kubectl(['apply', '-f', join(PACKAGE_ROOT, 'deploy/policy/approver.yaml')]);
  await site.kubectl([
    'create',
    'clusterrole',
    'viewer',
    '--verb=get,list',
    '--resource=kubeadmcontrolplanes,clusters',
  ]);
  [asApprover, asViewer] = [await account('approver', 'quorate-approver'), await account('viewer', 'viewer')];
  await edge.settled();
  await site.kubectl(['label', 'cluster', 'edge', '-n', 'edge', 'site=north']);
  await site.management.create(
    MachineDeployments,
    poolOf('web', { metadata: { ...edge.key, name: 'web' }, spec: { replicas: 0 } }),
  );
  await site.management.create(RolloutPolicies, policyOf({ waves: [{ name: 'production', approval: true }] }));
  await quorate('hold', '-A', '--name', 'INC-42', '--reason', 'Latency. Stop all');

  beforeRollout = new Date().toISOString();
  await edge.edit({ version: VERSION });
  await waitsFor('RolloutHeld');
  await quorate('resume', '-A', '--name', 'INC-42');
  await waitsFor('RolloutApproval');
});
afterAll(() => site?.stop());

test('a wait that lasts is shown as running, with what ends it', async () => {
  const { items } = await history('edge', '-n', 'edge', '--steps');
  expect(items.at(-1)).toMatchObject({ saga: 'rollout', outcome: 'running' });
  expect(items.at(-1).steps.at(-1)).toMatchObject({
    type: 'wait',
    name: 'RolloutApproval',
    outcome: 'running',
    message: expect.stringContaining('quorate approve'),
  });
});

test('an approver sees each step, wait, failure, hold and approval of the rollout', async () => {
  let refuses = true;
  await edge.intercept({
    resource: Machines,
    operation: 'CREATE',
    admit: () => (refuses ? new Denial('no quota') : undefined),
  });
  await quorate('approve', 'fleet', 'production', '--reason', 'CHG-7', ...asApprover);
  await until(async () => expect((await edge.condition('Blocked'))?.message).toContain('no quota'));
  refuses = false;
  await edge.settled();
  const named = ['edge', '-n', 'edge', ...asApprover];
  await until(async () => expect((await history(...named)).items[1]).toMatchObject({ outcome: 'done' }));

  const { items, entries, audit, notes } = await history(...named, '--steps');
  const { steps } = items[1];
  expect(titles(steps).join(' ')).toMatch(
    /RolloutHeld.* RolloutApproval.* createMachine.* Join.* deleteMachine.* removeMember.* releaseMachine/,
  );
  expect(titles(steps).filter((title) => title === 'RolloutApproval')).toHaveLength(1);
  expect(steps).toContainEqual(expect.objectContaining({ action: 'approve', by: APPROVER, reason: 'CHG-7' }));
  expect(steps).toContainEqual(
    expect.objectContaining({ name: 'createMachine', outcome: 'failed', failure: expect.stringContaining('no quota') }),
  );
  expect(steps.filter(({ outcome }) => outcome === 'running')).toEqual([]);
  expect(entries).toContainEqual(expect.objectContaining({ action: 'hold', subject: 'INC-42' }));
  expect([titles(audit), notes]).toEqual([['hold', 'resume', 'approve'], []]);

  const { stdout, stderr } = await quorate('history', ...named, '--steps');
  expect(stderr).toBe('');
  expect(stdout).toMatch(
    /Z {3}hold .*"Latency. Stop all"\n.*Z {3}rollout .*Z {5}approve +- +- +system:\S+:approver +policy\/fleet: /s,
  );
  expect(Object.keys(await history(...named))).toEqual(['namespace', 'name', 'uid', 'retentionSeconds', 'items']);
});

test('whoever may not read policies is warned, and sees the rest', async () => {
  const { stdout, stderr } = await quorate('history', 'edge', '-n', 'edge', '--steps', '-o', 'json', ...asViewer);
  expect(stderr).toContain('the holds of policies are left out');
  expect(titles(JSON.parse(stdout).audit)).toEqual(['hold', 'resume']);
});

test('a fleet is selected by namespace, label and time, without other management clusters', async () => {
  const system = await site.management.get(Namespaces, { name: 'kube-system' });
  const operation = { saga: 'adoption', generation: 1, startedAt: '2020-01-01T00:00:00.000Z' };
  const start = (name: string, management: string) =>
    site.temporal.workflow.start('controlPlane', {
      workflowId: `controlPlane/other/${name}/${randomUUID()}@${taskQueueOf(management)}`,
      taskQueue: 'unserved',
      memo: { opening: 'idle', operation },
    });
  await Promise.all([start('gone', system.metadata.uid), start('foreign', randomUUID())]);
  await until(async () => expect(await site.workflows('TaskQueue = "unserved"')).toHaveLength(2));
  const listed = async (...args: string[]) =>
    (await history(...args)).items.slice(0, 3).map(({ name, saga }) => `${name} ${saga}`);

  expect(await listed('-A', ...asApprover)).toEqual(['gone adoption', 'edge initialize', 'edge rollout']);
  expect(await listed('-n', 'other')).toEqual(['gone adoption']);
  expect((await listed('-A', '-l', 'site=north', '--since', '7d', ...asApprover))[0]).toBe('edge initialize');
  expect(await listed('-A', '-l', 'site=south')).toEqual([]);
  expect((await listed('-n', 'edge', '--since', beforeRollout))[0]).toBe('edge rollout');

  const { stdout } = await quorate('history', '-A', '--steps', ...asApprover);
  expect(stdout).toMatch(/hold .*"Latency. Stop all" +edge\/edge and edge\/pool\/web\n/);
  expect(stdout).toMatch(/approve .*policy\/fleet\n.*^edge\/edge:\n.*createMachine.*^other\/gone \(deleted/ms);
});

test("a policy has its trail and its members' rollouts, and a pool its trail and its steps", async () => {
  const policy = await history('policy/fleet', '--steps', ...asApprover);
  expect(policy.audit).toMatchObject([{ action: 'approve', subject: 'production', by: APPROVER }]);
  expect(policy.waves).toMatchObject([{ name: 'production', items: [{ name: 'edge', saga: 'rollout' }] }]);
  expect(titles(policy.waves[0].items[0].steps)).toContain('deleteMachine');
  expect((await quorate('history', 'policy/fleet')).stdout).toMatch(
    /CHG-7"\n\nWave production:\n.*edge +edge .*rollout/s,
  );

  for (const name of ['pool/web', 'web'])
    expect(titles((await history(name, '-n', 'edge', ...asApprover)).entries)).toEqual(
      expect.arrayContaining(['claim', 'hold', 'resume']),
    );
});

test.each([
  [['edge', '-A'], 2],
  [['--since', 'yesterday'], 2],
  [['--since', '2027-01-31T14:05'], 2],
  [['pool/"'], 2],
  [['policy/none'], 1],
  [['none', '--steps'], 1],
])('history %j exits with %i', async (args, exitCode) => {
  expect(await site.quorate(['history', ...args])).toMatchObject({ exitCode, stdout: '' });
});

const bundleAt = (file: string, ...flags: string[]) =>
  site.quorate(['support-bundle', 'edge', '-n', 'edge', '--output-file', join(site.dir, file), ...flags]);

test('a bundle has every part, and its snapshot gives the plan', async () => {
  expect(await bundleAt('whole.tar.gz')).toMatchObject({ exitCode: 0, stderr: '' });
  expect((await stat(join(site.dir, 'whole.tar.gz'))).mode & 0o777).toBe(0o600);
  const files = await unpacked(join(site.dir, 'whole.tar.gz'));
  const read = (name: string) => JSON.parse(files[`${name}.json`]);
  expect(read('versions')).toMatchObject({
    node: process.version,
    kubernetes: expect.stringMatching(/^v1\./),
    temporal: expect.stringMatching(/^1\./),
  });
  const planned = await site.quorate(['plan', '--snapshot', '-', '-o', 'json'], files['snapshot.json']);
  expect(JSON.parse(planned.stdout)).toMatchObject({ next: { action: 'none' }, outdated: [] });
  expect(read('explain')).toMatchObject({ state: 'Settled', version: VERSION });
  expect(files['explain.txt']).toContain('KubeadmControlPlane edge/edge');
  expect(read('status').items).toMatchObject([{ name: 'edge', state: 'Settled' }, { name: 'web' }]);
  expect(files['events.txt']).toMatch(/Held +KubeadmControlPlane\/edge.*Approved +RolloutPolicy\/fleet/s);
  expect(files['history.txt']).toContain('CHG-7');
  expect(read('rollout-policies').items).toMatchObject([{ metadata: { name: 'fleet' } }]);
  expect(read('backup-policies').items).toEqual([]);
});

test('a bundle replaces no file, and follows no link', async () => {
  await writeFile(join(site.dir, 'mine'), 'mine');
  await symlink(join(site.dir, 'nowhere'), join(site.dir, 'link'));
  for (const file of ['mine', 'link'])
    expect(await bundleAt(file)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('exists') });
  expect(await readFile(join(site.dir, 'mine'), 'utf8')).toBe('mine');
});

test('while Temporal is down, the audit entries are printed, and a bundle says what it lacks', async () => {
  await site.killWorker();
  await site.withoutTemporal(async () => {
    expect(await site.quorate(['history', 'edge', '-n', 'edge', '--steps'])).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('CHG-7'),
      stderr: expect.stringContaining('cannot read the history from Temporal'),
    });
    const { exitCode, stderr } = await bundleAt('part.tar.gz', ...asApprover);
    const files = await unpacked(join(site.dir, 'part.tar.gz'));
    expect(exitCode).toBe(0);
    for (const part of ['snapshot and explain', 'operations and steps', 'Events', "Temporal's version"])
      for (const text of [stderr, files['missing.txt']]) expect(text).toContain(part);
    expect(Object.keys(files).sort()).toEqual([
      'backup-policies.json',
      'history.json',
      'history.txt',
      'missing.txt',
      'rollout-policies.json',
      'status.json',
      'versions.json',
    ]);
    expect(files['history.txt']).toContain('CHG-7');
  });
});
