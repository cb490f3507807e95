// Real Temporal and a real API server, with the benchmark's simulated clusters. The steps follow each other on one fleet.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { populate } from '../../bench/fleet/populate.js';
import { Site } from '../../bench/fleet/site.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { ControlPlaneClient } from '../../src/sdk/index.js';
import { CHROMIUM, openBrowser } from '../support/browser.js';
import { scratchDir } from '../support/stack.js';

const SOON = { timeout: 120_000, interval: 250 };
const VERSION = 'v1.34.1';
const WAVES = ['canary', 'staging', 'production'];
const waveOf = (index: number) => (index < 2 ? 0 : index < 7 ? 1 : 2);

const dir = scratchDir();
let site: Site;
const quorate = (...args: string[]) =>
  execa(process.execPath, [QUORATE_BIN, ...args], {
    env: { KUBECONFIG: join(dir, 'management', 'kubeconfig') },
    reject: false,
  });
const json = async (...args: string[]) => JSON.parse((await quorate(...args, '-o', 'json')).stdout);
const policy = () => site.management.get(RolloutPolicies, { name: 'edge' });
const reasonOf = (key) => conditionOf(site.controlPlanes.get(key), 'Waiting')?.reason;
const inWave = (wave: number) => site.keys.filter((_, index) => waveOf(index) === wave);
const isUpgraded = (key) => site.machinesOf(key).every(({ spec }) => spec.version === VERSION);
async function policyWorkflow() {
  const query = 'WorkflowType="rolloutPolicy" AND ExecutionStatus="Running"';
  const first = async () => (await site.temporal.workflow.list({ query })[Symbol.asyncIterator]().next()).value;
  let found: { workflowId: string };
  await expect.poll(async () => (found = await first()), SOON).toBeDefined();
  return site.temporal.workflow.getHandle(found.workflowId);
}

const violations: string[] = [];
let mostAtOnce = 0;

beforeAll(async () => {
  site = await Site.start(dir);
  await populate(site, 20, 5);
  const waves = WAVES.map((name) => ({
    name,
    selector: { matchLabels: { tier: name } },
    soak: '3s',
    approval: name === 'production',
  }));
  const spec = {
    selector: {},
    soak: '1s',
    landingTime: '5s',
    maxConcurrent: 4,
    maxConcurrentPerLabel: { site: 1 },
    waves,
  };
  const { apiVersion, kind } = RolloutPolicies;
  await site.management.create(RolloutPolicies, { apiVersion, kind, metadata: { name: 'edge' }, spec });
  for (const [index, key] of site.keys.entries()) {
    const labels = { tier: WAVES[waveOf(index)], site: `s${index % 6}` };
    await site.management.patch(KubeadmControlPlanes, key, { metadata: { labels } });
  }
  site.machines.onChange(() => {
    const begun = site.keys.flatMap((key, index) =>
      site.machinesOf(key).some(({ spec }) => spec.version === VERSION) ? index : [],
    );
    const rolling = begun.filter((index) => !isUpgraded(site.keys[index]));
    mostAtOnce = Math.max(mostAtOnce, rolling.length);
    if (new Set(rolling.map((index) => index % 6)).size < rolling.length) violations.push(`one site: ${rolling}`);
    const latest = Math.max(0, ...begun.map(waveOf));
    if (site.keys.some((key, index) => waveOf(index) < latest && !isUpgraded(key))) violations.push(`order: ${begun}`);
  });
});
afterAll(async () => {
  await site?.stop();
  await rm(dir, { recursive: true });
});

test('a change that reaches the canaries last waits for them, and for a hold that came through Temporal', async () => {
  const [first, second] = inWave(0);
  const client = new ControlPlaneClient(site.temporal, first);
  await client.hold('the *audit* is on');
  for (const key of site.keys.toReversed()) await site.edit(key, { version: VERSION });
  await expect.poll(() => isUpgraded(second), SOON).toBe(true);
  expect(await client.standing()).toMatchObject({
    state: 'Paused',
    message: expect.stringContaining('the *audit* is on'),
  });
  expect(new Set(site.keys.slice(2).map(reasonOf))).toEqual(new Set(['RolloutWave']));

  const last = site.keys.at(-1);
  const { items } = await json('status', '-A');
  expect(items.flatMap(({ pacing }) => pacing.place ?? []).sort((a, b) => a - b)).toEqual(
    Array.from({ length: 18 }, (_, i) => i + 1),
  );
  const { pacing } = items.find(({ name }) => name === last.name);
  expect(pacing).toMatchObject({ policy: 'edge', wave: 'production', phase: 'queued' });
  expect((await quorate('status', '-A')).stdout).toMatch(
    new RegExp(`${last.name}.* pending +production +${pacing.place} +- `),
  );
  for (const command of ['explain', 'plan'])
    expect((await quorate(command, '-n', last.namespace, last.name)).stdout).toContain(
      `wave production, place ${pacing.place} in`,
    );

  await expect(client.resume()).rejects.toMatchObject({ code: 'Refused', message: expect.stringContaining('RBAC') });
  const { change } = (await policy()).status.waves[2];
  const approving = (await policyWorkflow()).executeUpdate('approve', { args: [{ wave: 'production', change }] });
  await expect(approving).rejects.toMatchObject({ cause: { message: expect.stringContaining('RBAC') } });
  expect(site.controlPlanes.get(first).metadata.annotations).toHaveProperty([Annotation.hold]);
  expect(await json('resume', '-n', first.namespace, first.name)).toMatchObject({ hold: null, written: true });
});

test('the second wave outlives its worker, and the third waits for approval', async () => {
  await expect.poll(() => inWave(1).filter((key) => site.machinesOf(key).length === 4).length, SOON).toBeGreaterThan(1);
  const [worker] = site.replicas.splice(0);
  process.kill(worker.pid, 'SIGKILL');
  await worker.ended;
  await site.startQuorate('--trust-temporal');
  await site.until('approval is asked for', () => inWave(2).every((key) => reasonOf(key) === 'RolloutApproval'));
  expect(site.keys.filter(isUpgraded)).toEqual([...inWave(0), ...inWave(1)]);
});

test.skipIf(!CHROMIUM)('the Temporal UI shows the queue, and what to approve (needs chromium)', async () => {
  const { page, close } = await openBrowser(site.uiUrl);
  onTestFinished(close);
  await page.goto(
    `/namespaces/default/workflows?query=${encodeURIComponent('WorkflowType="rolloutPolicy" AND ExecutionStatus="Running"')}`,
  );
  await page.getByText('rolloutPolicy//edge/').first().click();
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = page.frameLocator('iframe[src*="WAVE"]').locator('main');
  await expect.poll(() => details.innerText(), SOON).toContain('Places 1 to 13, wave production');
  expect(await details.innerText()).toContain(
    JSON.stringify({ wave: 'production', change: (await policy()).status.waves[2].change }),
  );
});

test('an approval is for the change that was seen', async () => {
  const { change } = (await policy()).status.waves[2];
  const [edited] = inWave(2);
  await site.edit(edited, { kubeadmConfigSpec: { preKubeadmCommands: ['true'] } });
  await expect.poll(async () => (await policy()).status.waves[2].change, SOON).not.toBe(change);
  const stale = await quorate('approve', 'edge', 'production', '--change', change);
  expect([stale.exitCode, stale.stderr]).toEqual([1, expect.stringContaining('now waits with change')]);

  const workflow = await policyWorkflow();
  await expect(workflow.executeUpdate('approve', { args: ['production'] })).rejects.toMatchObject({
    cause: { message: expect.stringContaining('"change"') },
  });
  const request = { wave: 'production', change: (await policy()).status.waves[2].change };
  expect((await workflow.executeUpdate('approve', { args: [request] })).controlPlanes).toHaveLength(13);
  expect((await quorate('approve', 'edge', 'production')).stderr).toContain('no rollout in wave production waits');
});

test('all twenty end upgraded, within the limits, and deleting the policy ends its workflow', async () => {
  await site.until('all are upgraded', () => site.keys.every((key) => isUpgraded(key) && site.isSettled(key)));
  expect([violations, mostAtOnce]).toEqual([[], 4]);
  const recorded = () => site.controlPlanes.all().filter(({ metadata }) => metadata.annotations[Annotation.progress]);
  await expect.poll(recorded, SOON).toEqual([]);
  const workflow = await policyWorkflow();
  await site.management.delete(RolloutPolicies, { name: 'edge' });
  await expect(workflow.result()).resolves.toBeUndefined();
});
