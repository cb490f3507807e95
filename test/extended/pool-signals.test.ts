import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { LocalMachineTemplates } from '../../src/api/local.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { type RunProcess, startRun } from '../support/deployed/run-process.js';
import { startTestStack, type TestStack } from '../support/stack.js';
import { namespace, objectOf, poolOf } from '../support/standalone.js';
import { until } from '../support/workload.js';

// One pool whose Machines never boot, in order.

const key = { namespace, name: 'web' };
let stack: TestStack;
let quorate: RunProcess;

beforeAll(async () => {
  stack = await startTestStack();
  const flags = ['--standalone', '--remote-connection-grace-period=1s'];
  quorate = await startRun([process.execPath, QUORATE_BIN, 'run', ...flags], stack.env);
  await quorate.ready();
  await stack.management.create(Clusters, objectOf(Clusters, 'edge', { spec: { paused: false } }));
  await stack.management.create(MachineDeployments, poolOf('web', { spec: { replicas: 2 } }));
});
afterAll(async () => {
  await quorate?.stop('SIGKILL');
  await stack?.stop();
});

async function events() {
  const { items } = JSON.parse(
    await stack.kubectl(['get', 'events', '-A', '--field-selector=source=quorate', '-ojson']),
  );
  return items.map(({ type, reason, message }) => `${type} ${reason} ${message}`).toSorted();
}
const scrape = async () => (await quorate.probe('/metrics')).text;
const outage = async () => conditionOf(await stack.management.get(MachineDeployments, key), 'TemporalUnavailable');

test('a pool that is blocked says so in an Event and a metric', async () => {
  await until(async () =>
    expect(await events()).toEqual([expect.stringMatching(/^Warning Blocked TemplateMissing: /)]),
  );
  expect(await scrape()).toMatch(/^quorate_blocked{kind="MachineDeployment".*reason="TemplateMissing"} 1$/m);
});

test('its Machines are made and deleted with an Event for each batch', async () => {
  for (const templates of [LocalMachineTemplates, KubeadmConfigTemplates])
    await stack.management.create(templates, objectOf(templates, 'web', { spec: { template: { spec: {} } } }));
  await until(async () => expect((await events())[0]).toMatch(/^Normal MachineCreated Create 2 Machines/));
  await stack.management.patch(MachineDeployments, key, { spec: { replicas: 0 } });
  await until(async () => expect((await events())[1]).toMatch(/^Normal MachineDeleted Delete Machine web-.* and web-/));
  expect(await scrape()).not.toMatch(/^quorate_blocked/m);
});

test('an outage of Temporal shows on it for as long as it lasts, and leaves no Event', async () => {
  const before = await events();
  await stack.withoutTemporal(() => until(async () => expect(await outage()).toMatchObject({ status: 'True' })));
  await until(async () => expect(await outage()).toBeUndefined());
  expect(await events()).toEqual(before);
});
