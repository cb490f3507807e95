// `npm run record:histories` plays one cluster's life, and adds a history for each workflow type and each saga.

import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { LocalClusters, LocalMachines } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import type { RunMemo } from '../../src/api/temporal/run-memo.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { localRole } from '../../workers/roles/local.js';
import { withBackup } from '../support/backup/policy.js';
import type { TestCluster } from '../support/site/cluster.js';
import { keep, readable, recording } from '../support/site/histories.js';
import { MetalMachineTemplates } from '../support/site/metal.js';
import { type Site, startSite } from '../support/site.js';
import { reference } from '../support/standalone.js';
import { until } from '../support/workload.js';

/** Each recording, and the activity that its run must hold. */
const WANTED = {
  'controlPlane.initialize': 'createMachine',
  'controlPlane.adoption': 'adoptMachines',
  'controlPlane.rollout': 'moveLeader',
  'controlPlane.scaleUp': 'createMachine',
  'controlPlane.remediation': 'removeMember',
  'controlPlane.scaleDown': 'removeMember',
  'controlPlane.defragmentation': 'startTask',
  'controlPlane.spaceRecovery': 'disarmNoSpace',
  controlPlaneTask: 'runTask',
  'controlPlane.deletion': 'removeFinalizer',
  backup: 'takeBackup',
  rolloutPolicy: 'observePolicy',
  cluster: 'clusterOwnParts',
  machine: 'machineCordonNode',
  bootstrap: 'bootstrapChooseToken',
  health: 'healthObserve',
  pool: 'poolCreateSet',
  localCluster: 'reconcileLocalCluster',
  localMachine: 'reconcileLocalMachine',
};

async function live(site: Site, edge: TestCluster) {
  const oldest = async () => ({ namespace: edge.name, name: (await edge.everMade(Machines)).at(-3) ?? '' });
  const { apiVersion, kind } = RolloutPolicies;
  const policy = { apiVersion, kind, metadata: { name: 'fleet' }, spec: { selector: {} } };
  await site.management.create(RolloutPolicies, policy);
  await edge.apply();
  await edge.settled();

  const [first = ''] = await edge.machineNames();
  await site.management.patch(Machines, { ...edge.key, name: first }, { metadata: { ownerReferences: null } });
  await until(async () => expect((await edge.machines())[0]?.metadata.ownerReferences?.[0]?.controller).toBe(true));
  await edge.settled();

  for (const spec of [{ kubeadmConfigSpec: { preKubeadmCommands: ['true'] } }, { replicas: 3 }]) {
    await edge.edit(spec);
    await edge.settled();
  }

  await site.management.delete(RolloutPolicies, policy.metadata);
  expect(await site.quorate(['etcd', 'defragment', edge.name, '-n', edge.name])).toMatchObject({ exitCode: 0 });
  await edge.settled();

  const { etcd } = edge.workload;
  await etcd.raiseAlarm(await etcd.leader());
  await until(async () => expect(await etcd.ctl(['alarm', 'list'])).toBe(''));
  await edge.settled();

  await withBackup(site, edge);

  const selector = { matchLabels: { [Label.controlPlane]: '' } };
  await edge.create(MachineHealthChecks, { spec: { clusterName: edge.name, selector } });
  const marked = await oldest();
  await site.management.patch(Machines, marked, { metadata: { annotations: { [Annotation.remediateMachine]: '' } } });
  await until(async () => expect(await edge.machineNames()).not.toContain(marked.name));
  await edge.settled();
  await site.management.delete(MachineHealthChecks, edge.key);

  const infrastructureRef = reference(MetalMachineTemplates, edge.name);
  const template = { spec: { clusterName: edge.name, bootstrap: { dataSecretName: 'given' }, infrastructureRef } };
  await edge.create(MachineDeployments, { spec: { clusterName: edge.name, replicas: 0, selector: {}, template } });

  await edge.edit({ replicas: 1 });
  await edge.settled();
  await edge.delete();
}

async function comeAndGo(site: Site, edge: TestCluster) {
  site.serve([localRole({ dir: join(site.dir, 'local') })], 'local');
  for (const resource of [LocalClusters, LocalMachines] as const) {
    await edge.create(resource, { spec: {} });
    const read = () => site.management.get(resource, edge.key);
    await until(async () => expect(conditionOf((await read()) ?? {}, 'Ready')).toBeDefined());
    await site.management.delete(resource, edge.key);
    await until(async () => expect(await read()).toBeUndefined());
  }
}

test('records histories', async () => {
  const site = await startSite();
  onTestFinished(() => site.stop());
  const edge = await site.cluster('edge');
  await live(site, edge);
  await comeAndGo(site, edge);
  await until(async () => expect(await site.workflows('ExecutionStatus = "Running"')).toEqual([]));

  const runs = await Promise.all(
    (await site.workflows()).map(async ({ type, workflowId, runId, memo }) => {
      const history = await site.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
      const text = readable(history);
      // A run also holds the end of the operation before its own, and the decision for the next.
      const name = type === 'controlPlane' ? `${type}.${(memo as RunMemo)?.operation?.saga}` : type;
      return { name, text, json: recording(history) };
    }),
  );
  for (const [wanted, activity] of Object.entries(WANTED)) {
    const [shortest] = runs
      .filter(({ name, text }) => name === wanted && text.includes(`\n${activity}\n`))
      .map(({ json }) => json)
      .sort((a, b) => a.length - b.length);
    expect.soft(shortest, `a run of ${wanted} with ${activity}`).toBeDefined();
    if (shortest) await keep(wanted, shortest, site.dir);
  }
});
