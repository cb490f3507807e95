// plan, restart and replace against a real API server, Temporal and etcd. The steps follow each other on one cluster.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { asController } from '../../src/api/objects.js';
import { MachineDeployments, MachineSets } from '../../src/api/pool.js';
import { root } from '../support/check.js';
import { namesOf } from '../support/cluster.js';
import { QUICK_KEYS, type TestCluster, VERSION } from '../support/site/cluster.js';
import { METAL_GROUP, MetalMachineTemplates } from '../support/site/metal.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const SECRET = 'hunter2-of-the-registry';
const namespace = 'edge';

let site: Site;
let edge: TestCluster;

const run = (args: string[], input?: string) => site.quorate([...args, '-n', namespace], input);
const json = async (args: string[], input?: string) => {
  const { exitCode, stdout, stderr } = await run([...args, '-o', 'json'], input);
  expect([stderr.replace(/^Using context .*/, ''), stdout.includes(SECRET)]).toEqual(['', false]);
  return { exitCode, ...JSON.parse(stdout) };
};
const revisions = async () =>
  [await edge.plane(), ...(await edge.machines())].map(({ metadata }) => metadata.resourceVersion);

function manifest({ template = 'edge', commands = [`echo ${SECRET}`] } = {}) {
  const { apiVersion, kind } = edge.planes;
  const infrastructureRef = { apiGroup: METAL_GROUP, kind: MetalMachineTemplates.kind, name: template };
  const kubeadmConfigSpec = { clusterConfiguration: QUICK_KEYS, preKubeadmCommands: commands ?? undefined };
  const spec = { version: VERSION, machineTemplate: { spec: { infrastructureRef } }, kubeadmConfigSpec };
  return JSON.stringify({ apiVersion, kind, metadata: edge.key, spec });
}

async function replaced(old: string) {
  await until(async () => expect(await edge.machineNames()).not.toContain(old));
  await edge.settled();
  await until(async () => expect((await edge.plane()).metadata.annotations).not.toHaveProperty([Annotation.replace]));
}

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster(namespace);
  await edge.apply(JSON.parse(manifest()).spec);
  await site.kubectl(['apply', '-f', '-'], manifest());
  await edge.settled();
});
afterAll(() => site?.stop());

test('plan sees no change in the manifest that was applied, sees each that kubectl would make, and writes nothing', async () => {
  await edge.create(MetalMachineTemplates, { metadata: { name: 'large' }, spec: { template: { spec: {} } } });
  const before = await revisions();
  const plan = (input: string) => json(['plan', 'edge', '-f', '-', '--detailed-exitcode'], input);
  expect(await plan(manifest())).toMatchObject({ exitCode: 0, changes: [], steps: [] });
  expect(await plan(manifest({ commands: null, template: 'large' }))).toMatchObject({
    exitCode: 3,
    changes: [{ field: 'spec.kubeadmConfigSpec.preKubeadmCommands' }, { from: 'edge', to: 'large' }],
    steps: ['createMachine', 'deleteMachine', 'removeMember', 'releaseMachine'].map((action) => ({ action })),
  });
  expect(await plan(manifest({ template: 'absent' }))).toMatchObject({
    exitCode: 4,
    end: { reason: 'TemplateMissing' },
  });
  expect(await json(['restart', 'edge', '--dry-run'])).toMatchObject({ written: false, end: { state: 'settled' } });
  expect(await revisions()).toEqual(before);
});

test('plan without a name gives the same forecast, beside a cluster that is new', async () => {
  const example = readFileSync(join(root, 'examples/cluster.yaml'), 'utf8');
  const plan = (input: string) => json(['plan', '-f', '-', '--detailed-exitcode'], input);
  expect(await plan(manifest())).toMatchObject({ exitCode: 0, items: [], unchanged: { controlPlanes: 1 } });
  const changed = manifest({ template: 'large' });
  const { steps, changes } = await json(['plan', '-f', '-', 'edge'], changed);
  expect(await plan(`${example}---\n${changed}`)).toMatchObject({
    exitCode: 3,
    items: [
      { cluster: 'demo', action: 'create', machines: { add: 3 }, end: { state: 'settled' } },
      { cluster: 'edge', action: 'change', machines: { replace: 1 }, changes, steps, end: { state: 'settled' } },
    ],
  });
});

test('plan foresees the creation of the example cluster', async () => {
  const example = readFileSync(join(root, 'examples/cluster.yaml'), 'utf8');
  const { steps, end } = await json(['plan', 'demo', '-f', '-'], example);
  expect([steps.map(({ action }) => action), end.state]).toEqual([Array(3).fill('createMachine'), 'settled']);
});

test.each(['restart', 'replace'])('%s replaces the only Machine once, and leaves the spec alone', async (verb) => {
  const [[old], made, { metadata }] = [await edge.machineNames(), await edge.everMade(Machines), await edge.plane()];
  expect(await json([verb, verb === 'restart' ? 'edge' : old])).toMatchObject({ written: true, machines: [old] });
  await replaced(old);
  expect(await edge.everMade(Machines)).toHaveLength(made.length + 1);
  expect((await edge.plane()).metadata.generation).toBe(metadata.generation);
});

test("replace deletes a pool's Machine only while the pool can spare it, and restart points to rollout.after", async () => {
  // The test plays the pool's controller, as Cluster API would beside Quorate.
  await site.killWorker();
  const labels = { [Label.clusterName]: 'edge' };
  const infrastructureRef = { apiGroup: METAL_GROUP, kind: 'MetalMachine', name: 'none' };
  const machineSpec = { clusterName: 'edge', bootstrap: { dataSecretName: 'none' }, infrastructureRef };
  const spec = { clusterName: 'edge', replicas: 2, selector: {}, template: { spec: machineSpec } };
  const pool = await edge.create(MachineDeployments, { metadata: { name: 'web' }, spec });
  const set = await edge.create(MachineSets, {
    metadata: { name: 'web-1', ownerReferences: [asController(pool)] },
    spec,
  });
  const conditions = [
    { type: 'Available', status: 'True', reason: 'Available', message: '', lastTransitionTime: '2026-01-01T00:00:00Z' },
  ];
  for (const name of ['web-a', 'web-b']) {
    await edge.create(Machines, {
      metadata: { name, labels, ownerReferences: [asController(set)] },
      spec: machineSpec,
    });
    await site.management.patch(Machines, { namespace, name }, { status: { conditions } }, { subresource: 'status' });
  }

  expect(await json(['replace', 'web-a', '--dry-run'])).toMatchObject({ written: false });
  expect(await json(['replace', 'web-a'])).toMatchObject({ written: true });
  expect(await run(['replace', 'web-b'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('only 1 of the 2'),
  });
  expect(namesOf(await edge.allMachines()).filter((name) => name.startsWith('web'))).toEqual(['web-b']);
  expect(await run(['restart', 'web'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('spec.rollout.after'),
  });
});
