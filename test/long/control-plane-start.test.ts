import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, HANDED_OVER } from '../../src/api/names.js';
import { controllerOf } from '../../src/api/objects.js';
import { QUICK_KEYS, type TestCluster } from '../support/site/cluster.js';
import { ownerlessMachines } from '../support/site/ownerless.js';
import { Gate } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

let site: Site;

beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site?.stop());

describe('no endless rollout', () => {
  const EMPTY = { absent: {}, null: { clusterConfiguration: null }, '{}': { clusterConfiguration: {} } };

  /** Goes from each empty form to each other one. A merge patch could not send a null. */
  async function changeEmptyForms(cluster: TestCluster) {
    for (const form of ['absent', 'null', '{}', 'absent', '{}', 'null', 'absent'] as const) {
      const patch = JSON.stringify([{ op: 'add', path: '/spec/kubeadmConfigSpec', value: EMPTY[form] }]);
      const { name } = cluster;
      await site.kubectl(['patch', KubeadmControlPlanes.plural, name, '-n', name, '--type=json', '-p', patch]);
      await cluster.settled();
    }
  }

  test.concurrent.for(Object.keys(EMPTY) as (keyof typeof EMPTY)[])(
    'a clusterConfiguration that is %s settles at one Machine, and stays so in any other empty form',
    async (form) => {
      const cluster = await site.cluster(`empty-${Object.keys(EMPTY).indexOf(form)}`);
      await cluster.apply({ kubeadmConfigSpec: EMPTY[form] });
      await cluster.settled();
      await changeEmptyForms(cluster);
      expect(await cluster.condition('NeedsAttention')).toMatchObject({ status: 'False' });
      expect(await cluster.everMade(Machines)).toHaveLength(1);
      await cluster.delete();
    },
  );

  test('a Machine that a webhook alters at birth is kept, and the drift is reported', async () => {
    const cluster = await site.cluster('altered');
    await cluster.intercept({
      resource: Machines,
      operation: 'CREATE',
      admit: () => [{ op: 'replace', path: '/spec/version', value: 'v1.34.2' }],
    });
    await cluster.intercept({
      resource: KubeadmConfigs,
      operation: 'CREATE',
      admit: () => [{ op: 'add', path: '/spec/preKubeadmCommands', value: ['harden'] }],
    });
    await cluster.apply();
    await cluster.settled();

    const [name, ...others] = await cluster.everMade(Machines);
    expect(others).toEqual([]);
    const attention = await cluster.condition('NeedsAttention');
    expect(attention?.status).toBe('True');
    for (const named of [name, 'spec.version', 'spec.kubeadmConfigSpec.preKubeadmCommands'])
      expect(attention?.message).toContain(named);
    await cluster.delete();
  });
});

describe('no missed event', () => {
  async function awaitingEndpoint(name: string) {
    const cluster = await site.cluster(name);
    // These tests end at the first Machine, so it needs no host.
    await cluster.provider.stop();
    await cluster.apply({}, { endpoint: false });
    await expectNamedWait(cluster);
    return cluster;
  }

  function expectNamedWait(cluster: TestCluster) {
    const message = `Waiting for Cluster ${cluster.name} to have a control plane endpoint. Set it in the spec.`;
    return until(async () =>
      expect(await cluster.condition('Waiting')).toMatchObject({ status: 'True', reason: 'Endpoint', message }),
    );
  }

  /** This wait is shorter than the ten minutes after which a waiting control plane looks again by itself. */
  async function expectToGoOn(cluster: TestCluster) {
    await until(async () => expect(await cluster.machines()).toHaveLength(1));
    await until(async () => expect((await cluster.condition('Waiting'))?.reason).not.toBe('Endpoint'));
    expect(await cluster.everMade(Machines)).toHaveLength(1);
    await cluster.delete();
  }

  const provokeObservation = (cluster: TestCluster) => cluster.edit({ remediation: { maxRetry: 3 } });

  test.concurrent.for([0, 10, 20, 40, 80, 160, 320])(
    'an endpoint that is set %i ms after the cause of an observation is acted on',
    async (offsetMs) => {
      const cluster = await awaitingEndpoint(`offset-${offsetMs}`);
      await provokeObservation(cluster);
      await sleep(offsetMs);
      await cluster.setEndpoint();
      await expectToGoOn(cluster);
    },
  );

  test('an endpoint that is set between the reads of an observation and its end is acted on', async () => {
    const cluster = await awaitingEndpoint('within');
    const gate = new Gate();
    await cluster.intercept({
      resource: KubeadmControlPlanes,
      subresource: 'status',
      operation: 'UPDATE',
      admit: () => gate.pass(),
    });
    const statusWrite = gate.close();
    await provokeObservation(cluster);
    await statusWrite.reached();

    const [workflow] = await site.workflows(
      'WorkflowId STARTS_WITH "controlPlane/within/" AND ExecutionStatus = "Running"',
    );
    const wakeUps = async () => {
      const { events } = await site.temporal.workflow.getHandle(workflow?.workflowId ?? '').fetchHistory();
      return events?.filter((event) => event.workflowExecutionSignaledEventAttributes).length ?? 0;
    };
    const before = await wakeUps();
    await cluster.setEndpoint();
    await until(async () => expect(await wakeUps()).toBeGreaterThan(before));
    statusWrite.allow();
    await expectToGoOn(cluster);
  });

  test('an endpoint that is set while the watcher is down is acted on', async () => {
    const cluster = await awaitingEndpoint('unwatched');
    await site.killWorker();
    await cluster.setEndpoint();
    await site.startWorker();
    await expectToGoOn(cluster);
  });

  test('ownerless Machines are adopted while the endpoint is missing, and none is replaced', async () => {
    const cluster = await site.cluster('ownerless');
    const names = await ownerlessMachines(cluster, 3);
    const authorities = async () =>
      (await site.management.list(Secrets, { namespace: cluster.name }))
        .filter(({ data }) => data?.['tls.crt'])
        .map(({ data }) => data);
    const before = await authorities();
    await cluster.apply({ replicas: 3, kubeadmConfigSpec: { clusterConfiguration: QUICK_KEYS } }, { endpoint: false });
    await expectNamedWait(cluster);
    await cluster.setEndpoint();
    await cluster.settled();

    const { uid } = (await cluster.plane()).metadata;
    expect((await cluster.machines()).map((machine) => controllerOf(machine)?.uid)).toEqual([uid, uid, uid]);
    expect(await cluster.everMade(Machines)).toEqual(names);
    expect(before).toHaveLength(4);
    expect(await authorities()).toEqual(before);
    await cluster.delete();
  });
});

test('a control plane that was not handed over is left alone, unless --all is given', async () => {
  await site.killWorker();
  const [theirs, ours] = [await site.cluster('theirs'), await site.cluster('ours')];
  for (const cluster of [theirs, ours]) await cluster.apply();
  const handover = { metadata: { annotations: { [Annotation.paused]: HANDED_OVER } } };
  await site.management.patch(KubeadmControlPlanes, ours.key, handover);
  const untouched = await theirs.plane();

  await site.startWorker([]);
  // Both were in the watcher's first list, so by now it has passed over the other one.
  await until(async () => expect(await ours.condition('Waiting')).toMatchObject({ reason: 'Handover' }));
  await theirs.edit({ replicas: 3 });
  const { metadata } = await ours.edit({ replicas: 3 });
  await until(async () => expect((await ours.condition('Waiting'))?.observedGeneration).toBe(metadata.generation));
  expect((await theirs.versions(KubeadmControlPlanes)).map(({ spec }) => spec.replicas)).toEqual([1, 3]);
  expect((await theirs.plane()).status).toEqual(untouched.status);
  expect(await site.workflows('WorkflowId STARTS_WITH "controlPlane/theirs/"')).toEqual([]);

  await site.killWorker();
  await site.startWorker(['--all']);
  await until(async () => expect(await theirs.condition('Waiting')).toMatchObject({ reason: 'Cluster' }));
});
