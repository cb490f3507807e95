// A team runs twenty clusters for a day: real Temporal, a real API server, and Quorate under the roles in deploy/.

import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { quote } from 'shell-quote';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { VERSION as OLD } from '../../bench/fleet/planes.js';
import { populate } from '../../bench/fleet/populate.js';
import { Site } from '../../bench/fleet/site.js';
import { Clusters } from '../../src/api/cluster.js';
import { Events } from '../../src/api/core.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { waitOrBlock } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { accountOn } from '../support/accounts.js';
import { pictureOfTerminal } from '../support/browser.js';
import { playWorkers } from '../support/fleet-workers.js';
import { kubectlFor, scratchDir } from '../support/stack.js';

const SOON = { timeout: 300_000, interval: 250 };
const NEW = 'v1.34.1';
const WAVES = ['canary', 'staging', 'production'];
const [ALICE, BOB] = ['alice', 'bob'].map((name) => `system:serviceaccount:default:${name}`);

const dir = scratchDir();
const kubeconfigs = { admin: join(dir, 'management', 'kubeconfig'), alice: '', bob: '' };
const kubectl = kubectlFor({ kubeconfigPath: kubeconfigs.admin });
const stopping = new AbortController();
let site: Site;
let workers: ReturnType<typeof playWorkers>;

const envOf = (who) => ({ ...site.commandEnv, KUBECONFIG: kubeconfigs[who] });
const attempt = (who, ...args: string[]) =>
  execa(process.execPath, [QUORATE_BIN, ...args], { env: envOf(who), reject: false });
async function quorate(who, ...args: string[]) {
  const { exitCode, stdout, stderr } = await attempt(who, ...args);
  expect(exitCode, stderr).toBe(0);
  return stdout;
}
const json = async (who, ...args: string[]) => JSON.parse(await quorate(who, ...args, '-o', 'json'));
const onTerminal = (who, answer: string, ...args: string[]) =>
  execa('script', ['-qec', quote([process.execPath, QUORATE_BIN, ...args]), '/dev/null'], {
    env: envOf(who),
    input: `${answer}\n`,
    reject: false,
  });

const inWave = (wave: number) => site.keys.filter((_, index) => (index < 2 ? 0 : index < 6 ? 1 : 2) === wave);
const named = ({ namespace, name }) => ['-n', namespace, name];
const keyOf = ({ namespace, name }) => `${namespace}/${name}`;
const policy = () => site.management.get(RolloutPolicies, { name: 'fleet' });
const editPolicy = (spec) => site.management.patch(RolloutPolicies, { name: 'fleet' }, { spec });
const reasons = (keys) => [...new Set(keys.map((key) => waitOrBlock(site.controlPlanes.get(key))?.reason))];
const touched = () => site.keys.filter((key) => site.machinesOf(key).some(({ spec }) => spec.version === NEW));
const isUpgraded = (key) => site.machinesOf(key).every(({ spec }) => spec.version === NEW) && site.isSettled(key);

beforeAll(async () => {
  site = await Site.start(dir);
  await populate(site, 20, 5);
  await site.stopQuorate();
  await kubectl(['apply', '-k', 'deploy']);
  await kubectl(['apply', '-f', 'deploy/policy/approver.yaml']);
  await kubectl([
    'create',
    'clusterrole',
    'on-call',
    '--verb=patch',
    '--resource=kubeadmcontrolplanes,machinedeployments',
  ]);
  kubeconfigs.alice = await accountOn(kubeconfigs.admin, 'default', 'alice', 'quorate-approver', 'on-call');
  kubeconfigs.bob = await accountOn(kubeconfigs.admin, 'default', 'bob', 'quorate-approver');
  await site.startQuorate('--kubeconfig', await accountOn(kubeconfigs.admin, 'quorate-system', 'quorate'));
  workers = playWorkers(site, OLD, stopping.signal);

  for (const [wave, tier] of WAVES.entries())
    for (const key of inWave(wave)) await site.management.patch(Clusters, key, { metadata: { labels: { tier } } });
  const [canary, staging, production] = WAVES.map((name) => ({
    name,
    clusterSelector: { matchLabels: { tier: name } },
  }));
  const waves = [
    { ...canary, soak: '5s', gate: 'smoke' },
    { ...staging, soak: '2s' },
    { ...production, approval: true },
  ];
  const spec = { clusterSelector: {}, landingTime: '5s', maxConcurrent: 4, waves };
  const { apiVersion, kind } = RolloutPolicies;
  await site.management.create(RolloutPolicies, { apiVersion, kind, metadata: { name: 'fleet' }, spec });
});
afterAll(async () => {
  stopping.abort();
  await workers?.ended;
  await site?.stop();
  await rm(dir, { recursive: true });
});

test('a bad worker image stops at the canaries, and the halt shows on them', async () => {
  await expect.poll(async () => (await policy()).status?.summary?.counts.done, SOON).toBe(20);
  Object.assign(workers.template, { version: NEW, image: 'bad', broken: true });
  for (const [index, key] of site.keys.entries()) {
    const files = index === 19 ? [{ path: '/etc/registry', content: 'hunter2' }] : undefined;
    await site.edit(key, { version: NEW, kubeadmConfigSpec: { files } });
  }
  await expect.poll(async () => (await policy()).status.summary.reason, SOON).toBe('RolloutWorkers');
  await expect.poll(() => inWave(0).every((key) => workers.imagesOf(key).includes('bad')), SOON).toBe(true);
  expect(await quorate('bob', 'explain', 'policy/fleet')).toMatch(
    /plane-00001 +soaking +v1.34.1 +Its soak waits, because its workers are not up to date/,
  );
  expect(await kubectl(['get', 'rolloutpolicy'])).toMatch(/fleet +Waiting +canary +0 +0 +2 +18 +0 +RolloutWorkers/);

  await editPolicy({ progressDeadline: '5s' });
  const waited = await attempt('bob', 'wait', 'policy/fleet');
  expect([waited.exitCode, waited.stderr]).toEqual([1, expect.stringContaining('wave canary has missed its deadline')]);
  await expect.poll(() => reasons(site.keys.slice(2)), SOON).toEqual(['RolloutHalted']);
  await expect.poll(async () => (await policy()).status.summary.counts.failed, SOON).toBe(2);
  expect(touched()).toEqual(inWave(0));
  const { items } = await json('bob', 'status', '-A');
  expect(items.filter(({ pacing }) => pacing.haltsPolicy).map(keyOf)).toEqual(inWave(0).map(keyOf));
  expect(await quorate('admin', 'explain', ...named(site.keys[0]))).toContain('That has halted the policy');
});

test('one account freezes the fleet, and only what it overrides moves', async () => {
  const [colleagues, urgent] = [site.keys[19], site.keys[18]];
  await quorate('admin', 'hold', ...named(colleagues), '--reason', 'a migration is on');
  expect((await attempt('bob', 'hold', '-A')).exitCode).toBe(1);
  const frozen = await json('alice', 'hold', '-A', '--name', 'INC-42', '--reason', 'the image is bad');
  expect(frozen.items.filter(({ written }) => written)).toHaveLength(20);

  Object.assign(workers.template, { image: 'fixed', broken: false });
  await editPolicy({ progressDeadline: '1h' });
  await quorate('bob', 'wait', 'policy/fleet', '--wave', 'canary', '--while-blocked');
  const { gate } = (await json('bob', 'explain', 'policy/fleet')).waves[0];
  expect(gate).toMatchObject({ name: 'smoke', state: 'waiting' });
  const override = ['override', ...named(urgent), '--reason', 'too early'];
  expect(await quorate('alice', ...override, '--dry-run')).toMatch(/v1.34.0 -> v1.34.1.*hold INC-42/s);
  expect((await attempt('alice', ...override, '--generation', '3')).stderr).toContain('at generation 2, not 3');
  expect((await onTerminal('alice', 'n', ...override)).exitCode).toBe(1);
  await quorate('alice', 'override', ...named(urgent), '--reason', 'it needs the fix today');
  await expect.poll(() => isUpgraded(urgent), SOON).toBe(true);
  expect(touched()).toEqual([...inWave(0), urgent]);
  await expect
    .poll(() => site.controlPlanes.get(urgent).metadata.annotations, SOON)
    .not.toHaveProperty(['quorate.dev/override']);
  expect(reasons(site.keys.slice(2, 18))).toEqual(['RolloutHeld']);
});

test("it lifts only its own hold, and the canaries' gate then decides", async () => {
  const { items } = await json('alice', 'resume', '-A', '--name', 'INC-42', '--reason', 'the image is fixed');
  expect(items.filter(({ hold }) => hold).map(({ name, hold }) => [name, hold])).toEqual([
    ['plane-00019', 'a migration is on'],
  ]);
  await expect.poll(() => reasons(inWave(1)), SOON).toEqual(['RolloutWaveGate']);
  const { ticket } = (await policy()).status.waves[0].gate;
  await quorate('bob', 'gate', 'fail', 'fleet', 'canary', '--ticket', ticket, '--reason', 'DNS is slow');
  await expect.poll(() => reasons(inWave(1)), SOON).toEqual(['RolloutHalted']);
  expect((await attempt('bob', 'gate', 'open', 'fleet', 'canary', '--ticket', '0123456789ab')).exitCode).toBe(1);
  expect(touched()).toHaveLength(3);
  await quorate('bob', 'gate', 'open', 'fleet', 'canary', '--ticket', ticket);
  await quorate('bob', 'wait', 'policy/fleet', '--wave', 'staging');
  expect(inWave(1).every(isUpgraded)).toBe(true);
  await expect.poll(() => reasons(site.keys.slice(6, 18)), SOON).toEqual(['RolloutApproval']);
});

test('the approver can read no Secret and edit no policy, and sees what it approves', async () => {
  const asBob = kubectlFor({ kubeconfigPath: kubeconfigs.bob });
  for (const args of [
    ['get', 'secrets', '-A'],
    ['get', 'kubeadmconfigs', '-A'],
    ['annotate', 'rolloutpolicy', 'fleet', 'a=b'],
  ])
    await expect(asBob(args)).rejects.toThrow('forbidden');
  const { groups, earlierWaves } = await json('bob', 'approve', 'fleet', 'production', '--dry-run');
  const version = { field: 'spec.version', from: OLD, to: NEW };
  const file = { field: 'spec.kubeadmConfigSpec.files[/etc/registry].content', to: '(hidden)' };
  expect(groups).toEqual([
    { changes: [version], controlPlanes: site.keys.slice(6, 18).map(keyOf) },
    { changes: [file, version], controlPlanes: [keyOf(site.keys[19])] },
  ]);
  expect(earlierWaves.map(({ counts }) => counts.done)).toEqual([2, 4]);

  const declined = await onTerminal('bob', 'n', 'approve', 'fleet', 'production');
  expect([declined.exitCode, declined.stdout]).toEqual([
    1,
    expect.stringMatching(/spec.version +v1.34.0 -> v1.34.1.*Approve these 13\?/s),
  ]);
  expect(declined.stdout).not.toContain('hunter2');
  expect((await policy()).metadata.annotations).not.toHaveProperty(['approved.quorate.dev/production']);
});

test('an approval shows, and its revocation stops what has begun', async () => {
  await quorate('admin', 'hold', 'policy/fleet', '--reason', 'lunch');
  expect((await onTerminal('bob', 'y', 'approve', 'fleet', 'production', '--reason', 'CHG-7')).exitCode).toBe(0);
  await expect.poll(() => reasons(site.keys.slice(6, 18)), SOON).toEqual(['RolloutHeld']);
  const approvalOf = async () =>
    (await json('bob', 'status', '-A')).items.find(({ name }) => name === 'plane-00017').pacing.approval;
  expect(await approvalOf()).toMatchObject({ state: 'approved', by: BOB, reason: 'CHG-7' });
  expect(touched()).toHaveLength(7);

  // The soak keeps those that begin from finishing.
  await editPolicy({ soak: '1h' });
  await quorate('admin', 'resume', 'policy/fleet');
  await expect.poll(() => touched().length, SOON).toBe(11);
  if (process.env.QUORATE_SCREENSHOT) {
    await expect.poll(() => reasons(site.keys.slice(6, 18)).sort(), SOON).toEqual(['RolloutSoak', 'RolloutTurn']);
    const view = await quorate('bob', 'explain', 'policy/fleet');
    await pictureOfTerminal(
      process.env.QUORATE_SCREENSHOT,
      `$ quorate explain policy/fleet\n${view}\n\n$ kubectl get rolloutpolicy\n${await kubectl(['get', 'rolloutpolicy'])}`,
    );
  }
  await quorate('bob', 'revoke', 'fleet', 'production', '--reason', 'errors are up');
  await editPolicy({ soak: null });
  await expect.poll(() => reasons(site.keys.slice(6, 18)), SOON).toEqual(['RolloutApproval']);
  await sleep(5_000);
  const upgraded = site.keys
    .slice(6, 18)
    .flatMap((key) => site.machinesOf(key).filter(({ spec }) => spec.version === NEW));
  expect([upgraded.length, await approvalOf()]).toEqual([4, expect.objectContaining({ state: 'revoked', by: BOB })]);

  expect(await quorate('bob', 'approve', 'fleet', 'production')).toMatch(
    /^Change \w+ is approved in wave production, for:/,
  );
  await quorate('admin', 'resume', ...named(site.keys[19]));
  await quorate('bob', 'wait', 'policy/fleet');
  expect(site.keys.filter((key) => !isUpgraded(key) || workers.imagesOf(key).join() !== 'fixed,fixed,fixed')).toEqual(
    [],
  );
});

test('the Events and the log tell who did what', async () => {
  const events = await site.management.list(Events, { fields: { source: 'quorate' } });
  const told = (name: string, ...wanted: string[]) =>
    events
      .filter(({ involvedObject, reason }) => involvedObject.name === name && wanted.includes(reason))
      .map(({ message }) => message.replace(/ at \S+Z/, ''))
      .sort();
  expect(told('plane-00018', 'Held', 'Resumed', 'Overridden')).toEqual([
    `Hold INC-42 lifted by ${ALICE}: "the image is fixed"`,
    `Hold INC-42 placed by ${ALICE}: "the image is bad"`,
    `Holds and policy overridden for generation 2 at ${NEW} by ${ALICE}: "it needs the fix today"`,
  ]);
  expect(told('fleet', 'GateFailed', 'GateOpened')).toEqual([
    `Gate of wave canary failed by ${BOB}: "DNS is slow"`,
    `Gate of wave canary opened by ${BOB}`,
  ]);
  expect(told('fleet', 'Approved', 'ApprovalRevoked').map((message) => message.replace(/ for .* by/, ' by'))).toEqual([
    `Approval of wave production revoked by ${BOB}: "errors are up"`,
    `Wave production approved by ${BOB}`,
    `Wave production approved by ${BOB}: "CHG-7"`,
  ]);
  expect([told('fleet', 'Halted'), told('fleet', 'HaltEnded')].map(({ length }) => length)).toEqual([2, 2]);
  expect(told('plane-00000', 'Halted')).toContainEqual(expect.stringContaining('wave canary of RolloutPolicy fleet'));

  const log = await readFile(site.replicas[0].logPath, 'utf8');
  const lines = log
    .split('\n')
    .filter((line) => line.includes('"msg":"audit"'))
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ by, subject }) => by === ALICE && subject === 'INC-42')).toHaveLength(40);
  expect(lines.filter(({ by }) => by === BOB).map(({ action }) => action)).toEqual([
    'failGate',
    'openGate',
    'approve',
    'revoke',
    'approve',
  ]);
  expect(log).not.toContain('is forbidden');
});

test("history tells the same, to somebody who has only the approver's role", async () => {
  const { audit, items } = await json('bob', 'history', ...named(site.keys[17]), '--steps');
  expect(audit.filter(({ by }) => [ALICE, BOB].includes(by)).map(({ action, by }) => [action, by])).toEqual([
    ['hold', ALICE],
    ['resume', ALICE],
    ['approve', BOB],
    ['revoke', BOB],
    ['approve', BOB],
  ]);
  const steps = items.flatMap((item) => item.steps).map(({ name }) => name);
  expect(steps.filter((name) => name === 'removeMember')).toHaveLength(3);
  expect(steps).toEqual(expect.arrayContaining(['RolloutHeld', 'RolloutApproval']));
  expect(await quorate('bob', 'history', '-A', '--steps', '--since', '1h')).toMatch(
    new RegExp(`override .*${ALICE} .*it needs the fix today`),
  );
  expect(await quorate('bob', 'history', 'policy/fleet')).toMatch(new RegExp(`failGate .*${BOB} .*DNS is slow`));
});
