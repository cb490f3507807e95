import { join } from 'node:path';
import { expect } from 'vitest';
import { Annotation } from '../../src/api/names.js';
import { ClusterRestores } from '../../src/api/restore.js';
import { namesIn } from '../../src/local/files.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { durable, EVERY_KEY, keysIn, restoredKeys } from '../support/backup/restored.js';
import { namesOf } from '../support/cluster.js';
import { CLUSTER, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { etcdLeader, etcdSays } from '../support/live/etcdctl.js';
import { LivePool, POOL } from '../support/live/pool.js';
import { fleetProcesses, isRunning } from '../support/live/processes.js';
import { expectSameData, lossBefore, watchForTwoClusters } from '../support/live/restore.js';

const story = storiesOnOneCluster();
let objectsAtFirst: string[];

story('the demo: three machines come up, and are upgraded through the death of the worker', async (live) => {
  objectsAtFirst = await objectsIn(live);
  await live.demo.firstAct();

  const names = namesOf(await live.settled({ replicas: 3, created: 6 }));
  const { created, released, marked } = live.witness.machines;
  expect(released).toEqual(created.slice(0, 3));
  expect(names).toEqual(created.slice(3).sort());
  expect(marked).toEqual([]);
  await live.keptEveryWrite();
});

story('the demo: two hosts of three lose power, and one command brings the cluster back', async (live) => {
  const [old, overlaps] = [await live.machineNames(), watchForTwoClusters(live)];
  await live.demo.secondAct();
  expect(await overlaps()).toEqual([]);
  await live.settled({ replicas: 3, created: 4 });
  expect(live.witness.machines.deleted).toEqual(expect.arrayContaining(old));

  const times = live.writer.acknowledged.map(({ at }) => at);
  const [{ status }] = await live.dev.management.list(ClusterRestores);
  expect(
    await lossBefore(
      live,
      times.findLast((at) => at < Date.parse(status.fencedAt)),
    ),
  ).toBeLessThan(5);
  await live.keptEveryWrite();
  await expectSameData(live, 3);
  await live.kubectl('delete', 'clusterrestores', '--all');
});

story("the example policy backs it up, and etcd's own tool restores every key at that revision", async (live) => {
  const { id, revision } = await backup(live, 'create');
  expect((await backup(live, 'list')).items.at(-1)).toMatchObject({ id, revision, verified: true });
  const file = join(live.dir, 'demo.db');
  await backup(live, 'get', '--output-file', file);
  expect(await restoredKeys(file)).toEqual({ revision, keys: await keysAt(live, revision) });
});

story('a worker joins, once its version has caught up', async (live) => {
  const pool = new LivePool(live);
  await live.kubectl('apply', '-f', join(PACKAGE_ROOT, 'examples', 'workers.yaml'));
  // The example is a minor version behind the control plane by now.
  await expect.poll(async () => conditionOf(await pool.get(), 'Blocked')?.reason, SOON).toBe('KubeadmVersionSkew');
  await live.patch('md', POOL, { replicas: 1, template: { spec: { version: 'v1.34.3' } } });
  await pool.settled(1);
});

story('the etcd leader is powered off, and a health check has it replaced', async (live) => {
  await live.checkHealth({ unknownSeconds: 5 });
  const [leader] = await live.leaderFirst();
  await live.local('power-off', leader);

  expect(await live.held('Waiting', 'DeadVoter')).toContain(leader);
  await live.settled({ replicas: 3, created: 1 });
  expect(live.witness.machines).toMatchObject({ marked: [leader], deleted: [leader], released: [leader] });
  await live.keptEveryWrite();
});

story('three machines become one, with the etcd leader among those that leave', async (live) => {
  const [leader] = await live.leaderFirst();
  await live.kubectl('annotate', 'machine', leader, `${Annotation.deleteMachine}=`);
  // Another party's hook keeps the member in place long enough to see that it leads while its Machine is deleting.
  const hook = 'pre-drain.delete.hook.machine.cluster.x-k8s.io/test';
  await live.kubectl('annotate', 'machine', leader, `${hook}=`);
  await live.kubectl('scale', 'kcp', PLANE, '--replicas=1');

  await live.held('Waiting', 'Drain');
  await expect.poll(() => live.witness.machines.deleted, SOON).toEqual([leader]);
  await expect.poll(() => etcdLeader(live.dir), SOON).toBe(leader);
  await live.kubectl('annotate', 'machine', leader, `${hook}-`);

  await live.settled({ replicas: 1, created: 0 });
  expect(live.witness.machines.released).toEqual([leader, expect.any(String)]);
  await live.keptEveryWrite();
});

story('the changes that were stored through all of that give every key that has no lease', async (live) => {
  const file = join(live.dir, 'demo.db');
  const latest = keysIn(await etcdSays(live.dir, ['get', 'health', '--write-out=json'])).revision;
  const { revision } = await live.until('the last changes', async () => {
    const written = await backup(live, 'get', '--output-file', file, '--with-changes');
    return written.revision >= latest && written;
  });
  expect((await restoredKeys(file)).keys.filter(durable)).toEqual((await keysAt(live, revision)).filter(durable));
  await live.kubectl('delete', '-f', join(PACKAGE_ROOT, 'examples', 'backup-policy.yaml'));
});

story('deleting the Cluster leaves no object, folder, process or running workflow', async (live) => {
  const folders = () => ['machines', 'hubs'].flatMap((kind) => namesIn(join(live.dir, kind)));
  const workflows = async () => {
    const list = ['workflow', 'list', '--query', 'ExecutionStatus="Running"', '-o', 'json'];
    return JSON.parse(await live.dev.run('temporal', ...list)).map(({ execution }) => execution.workflowId);
  };
  const processes = fleetProcesses(live.dir);
  expect(processes.map(({ program }) => program)).toEqual(expect.arrayContaining(['etcd', 'kube-apiserver']));
  expect(folders()).toHaveLength(3);
  expect(await workflows()).toContainEqual(expect.stringContaining(PLANE));
  expect(await objectsIn(live)).toContain(`secret/${CLUSTER}-ca`);

  await live.kubectl('delete', 'cluster', CLUSTER, '--timeout=5m');

  expect(folders()).toEqual([]);
  expect([...processes.filter(isRunning), ...fleetProcesses(live.dir)]).toEqual([]);
  await expect.poll(() => objectsIn(live), SOON).toEqual(objectsAtFirst);
  await expect.poll(workflows, SOON).toEqual([]);
});

async function backup(live: LiveCluster, verb: string, ...flags: string[]) {
  return JSON.parse(await live.dev.run('quorate', 'backup', verb, CLUSTER, ...flags, '-o', 'json'));
}

async function keysAt(live: LiveCluster, revision: number) {
  return keysIn(await etcdSays(live.dir, [...EVERY_KEY, `--rev=${revision}`])).keys;
}

/** Of every kind but events, which expire by themselves. */
async function objectsIn(live: LiveCluster): Promise<string[]> {
  const kinds = (await live.kubectl('api-resources', '--namespaced', '--verbs=list', '-o', 'name')).split('\n');
  // A Lease is a process's, not a cluster's.
  const lasting = kinds.filter((kind) => !/^(events|leases)/.test(kind));
  return (await live.kubectl('get', lasting.join(), '-o', 'name')).split('\n');
}
