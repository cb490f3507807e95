import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Nodes } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf } from '../../src/api/objects.js';
import { conditionOf } from '../../src/objects/conditions.js';
import type { TestCluster } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const OUTAGE_MS = 40_000;

let site: Site;
let edge: TestCluster;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply({ replicas: 3 });
  await edge.settled();
});
afterAll(() => site?.stop());

/** Each status that the control plane and its Machines have had, without repeats, and without the condition `except`. */
async function statuses(except?: string) {
  const versions = [...(await edge.versions(KubeadmControlPlanes)), ...(await edge.versions(Machines))];
  const writes = new Map<string, unknown[]>();
  for (const { metadata, status: whole } of versions) {
    const status = { ...whole, conditions: whole?.conditions?.filter(({ type }) => type !== except) };
    const earlier = writes.get(metadata.name) ?? [];
    if (JSON.stringify(earlier.at(-1)) !== JSON.stringify(status)) writes.set(metadata.name, [...earlier, status]);
  }
  return writes;
}

async function expectNoStatusWrite(during: () => Promise<void>, except?: string) {
  const before = await statuses(except);
  await during();
  expect(await statuses(except)).toEqual(before);
}

/** Makes the workflows of the control plane and its Machines observe now, and waits until each has. */
async function observeAll() {
  const query = 'ExecutionStatus = "Running" AND WorkflowType IN ("controlPlane", "machine")';
  const running = await site.workflows(query);
  expect(running).toHaveLength(4);
  await Promise.all(
    running.map(async ({ workflowId }) => {
      const handle = site.temporal.workflow.getHandle(workflowId);
      const since = Date.now();
      await handle.signal('wake');
      await until(async () => {
        const { events } = await handle.fetchHistory();
        const observed = events?.some(({ activityTaskCompletedEventAttributes: done }) => {
          const scheduled = done && events[Number(done.scheduledEventId) - 1]?.eventTime;
          return scheduled && Number(scheduled.seconds) * 1000 + (scheduled.nanos ?? 0) / 1e6 >= since;
        });
        expect(observed).toBe(true);
      });
    }),
  );
}

async function unreachableSince() {
  return annotationOf(await edge.plane(), Annotation.unreachableSince);
}

async function connection() {
  return conditionOf((await site.management.get(Clusters, edge.key)) ?? {}, 'RemoteConnectionProbe');
}

test('no counter or condition moves when the worker is killed and started again', () =>
  expectNoStatusWrite(async () => {
    await site.killWorker();
    await site.startWorker();
    await observeAll();
  }));

test("no counter or condition moves while etcd's leader changes", () =>
  expectNoStatusWrite(async () => {
    const { etcd, hosts } = edge.workload;
    let observing = true;
    const observed = observeAll().finally(() => {
      observing = false;
    });
    do {
      const leader = await etcd.leader();
      const transferee = [...hosts.values()].find(({ member }) => member !== leader)?.member;
      await etcd.moveLeader(leader, transferee ?? leader);
      expect(await etcd.leader()).toBe(transferee);
    } while (observing);
    await observed;
    await observeAll();
  }));

test('in a 40 s outage of the workload API only Settled moves, to Unknown and back', async () => {
  const earlier = (await edge.versions(KubeadmControlPlanes)).length;
  await expectNoStatusWrite(async () => {
    edge.workload.api.cut();
    const over = sleep(OUTAGE_MS).then(() => edge.workload.api.restore());
    await observeAll();
    await over;
    await observeAll();
    await until(async () => expect(await unreachableSince()).toBeUndefined());
    await edge.settled();
  }, 'Settled');

  const written = (await edge.versions(KubeadmControlPlanes)).slice(earlier);
  expect(written.filter((plane) => annotationOf(plane, Annotation.unreachableSince))).not.toEqual([]);
  const desiredConditions = written.map((plane) => conditionOf(plane, 'Settled')?.status);
  expect(desiredConditions.filter((verdict, index) => verdict !== (desiredConditions[index - 1] ?? 'True'))).toEqual([
    'Unknown',
    'True',
  ]);
});

test('a Node that is really unready shows with no grace period', async () => {
  const [name = ''] = await edge.machineNames();
  const report = (status: string) =>
    edge.workload.kube.patch(
      Nodes,
      { name },
      { status: { conditions: [{ type: 'Ready', status }] } },
      { subresource: 'status' },
    );
  await report('False');
  // The wait is shorter than the five minutes for which a last-known condition stands.
  await until(async () => {
    expect((await edge.plane()).status).toMatchObject({ replicas: 3, readyReplicas: 2, availableReplicas: 2 });
    expect(await edge.condition('MachinesReady')).toMatchObject({ status: 'False', message: `Not ready: ${name}` });
  });
  await report('True');
  await edge.settled();
});

test('past the grace periods the connection is down, then the conditions are Unknown, and all recovers', async () => {
  await site.killWorker();
  await site.startWorker([
    '--standalone',
    '--remote-connection-grace-period=2s',
    '--remote-conditions-grace-period=10s',
  ]);
  await observeAll();
  const earlier = (await edge.versions(KubeadmControlPlanes)).length;
  const machines = await edge.machineNames();
  edge.workload.api.cut();

  const since = await until(async () => (await unreachableSince()) ?? Promise.reject(new Error('not noticed yet')));
  await until(async () => {
    const unknown = { status: 'Unknown', reason: 'ConnectionDown', message: `Not observed since ${since}` };
    for (const type of ['Available', 'EtcdClusterHealthy', 'ControlPlaneComponentsHealthy'])
      expect(await edge.condition(type)).toMatchObject(unknown);
    for (const machine of await edge.machines()) {
      expect(conditionOf(machine, 'EtcdMemberHealthy')).toMatchObject(unknown);
      expect(conditionOf(machine, 'NodeReady')).toMatchObject({ status: 'Unknown', reason: 'ConnectionDown' });
    }
    expect(await edge.condition('MachinesReady')).toMatchObject({ status: 'Unknown' });
    expect(await edge.condition('Blocked')).toMatchObject({ status: 'True', reason: 'Unreachable' });
    expect(await connection()).toMatchObject({ status: 'False', reason: 'ProbeFailed' });
  });
  edge.workload.api.restore();
  await edge.settled();

  const written = (await edge.versions(KubeadmControlPlanes)).slice(earlier);
  const stages = written.map((plane) => {
    const told = ['Waiting', 'Blocked'].find((type) => conditionOf(plane, type)?.reason === 'Unreachable');
    return `${told ?? 'Quiet'}, Available=${conditionOf(plane, 'Available')?.status}`;
  });
  expect(stages.filter((stage, index) => stage !== stages[index - 1])).toEqual([
    'Quiet, Available=True',
    'Waiting, Available=True',
    'Blocked, Available=Unknown',
    'Quiet, Available=True',
  ]);
  expect(await unreachableSince()).toBeUndefined();
  expect(await edge.everMade(Machines)).toHaveLength(3);
  expect(await edge.machineNames()).toEqual(machines);
});
