import { symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Machines } from '../../src/api/machine.js';
import { stackTools } from '../../src/local/tools.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { CHROMIUM, openBrowser } from '../support/browser.js';
import type { TestCluster } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

// A host dies, no health check covers it, and somebody has to find out what is going on.

let site: Site;
let edge: TestCluster;
let dead: string;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply({ replicas: 3 });
  await edge.settled();
  dead = (await edge.everMade(Machines)).at(-1);
  await edge.workload.powerOff(dead);
  await until(async () => expect(await edge.condition('Blocked')).toMatchObject({ reason: 'DeadVoter' }));
});
afterAll(() => site?.stop());

const BLOCKED = 'QuorateState="Blocked" AND ExecutionStatus="Running"';

test('one query finds all that is blocked, and every activity and timer has a summary', async () => {
  const [blocked] = await until(async () => {
    const found = await site.workflows(BLOCKED);
    expect(found).toHaveLength(1);
    return found;
  });
  expect(blocked.searchAttributes).toMatchObject({
    QuorateCluster: ['edge'],
    QuorateSaga: ['remediation'],
    QuorateVersion: ['v1.34.3'],
  });
  expect(await site.workflows('QuorateSaga="scaleUp" AND ExecutionStatus="ContinuedAsNew"')).not.toEqual([]);

  for (const { workflowId, runId } of await site.workflows()) {
    const { events } = await site.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const steps = events.filter(
      (event) => event.activityTaskScheduledEventAttributes || event.timerStartedEventAttributes,
    );
    for (const { userMetadata } of steps) expect(JSON.parse(String(userMetadata.summary.data))).toMatch(/\w+/);
  }
});

test.skipIf(!CHROMIUM)('the Temporal UI leads from that query to what is wrong (needs chromium)', async () => {
  const { page, close } = await openBrowser(site.uiUrl);
  onTestFinished(close);
  await page.goto(`/namespaces/default/workflows?query=${encodeURIComponent(BLOCKED)}`);
  await page.getByText('controlPlane/edge/edge/').first().click();
  await page.getByText(`The etcd member of ${dead} is down, and no MachineHealthCheck covers it.`).first().waitFor();

  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = page.frameLocator('iframe[src*="Serving"]').locator('main');
  expect(await details.innerText()).toContain('Quorum: 2 of 3 etcd voters alive: it can lose none');
  const { stdout } = await site.quorate(['explain', '-n', 'edge', 'edge']);
  const table = (await details.locator('pre').innerText()).trim().split('\n');
  expect(table).toHaveLength(4);
  for (const line of table) expect(stdout).toContain(line);
  if (process.env.QUORATE_SCREENSHOT) await page.screenshot({ path: process.env.QUORATE_SCREENSHOT });
});

test('status and explain answer with Temporal down, also as a kubectl plugin', async () => {
  await symlink(QUORATE_BIN, join(site.dir, 'kubectl-quorate'));
  const env = { ...site.env, PATH: [site.dir, process.env.PATH].join(delimiter) };
  const kubectl = async (...args: string[]) =>
    (await execa(join(await stackTools(), 'kubectl'), ['quorate', ...args], { env })).stdout;
  await site.killWorker();
  await site.withoutTemporal(async () => {
    expect(
      (await kubectl('status', '-A')).split('\n').map((line) => line.split(/ {3,}/).slice(0, -1).join(' | ')),
    ).toEqual([
      'NAMESPACE | NAME | AVAILABLE | READY | UP-TO-DATE | CAN-LOSE | VERSION | OPERATION | STATE',
      'edge | edge | True | 2/3 | 3 | 0 | v1.34.3 | - | Blocked (DeadVoter)',
    ]);
    expect(await kubectl('status', '-A', '-l', 'site=other', '-o', 'yaml')).toBe('items: []');
    expect(await kubectl('explain', '--help')).toContain('kubectl quorate explain demo');
    expect(JSON.parse(await kubectl('explain', '-n', 'edge', 'edge', '-o', 'json'))).toMatchObject({
      serving: true,
      etcd: { voters: 3, alive: 2, canLose: 0 },
      state: 'Blocked',
      since: (await edge.condition('Blocked')).lastTransitionTime,
      rows: expect.arrayContaining([expect.objectContaining({ machine: dead, memberState: 'voter, disconnected' })]),
    });
  });
});
