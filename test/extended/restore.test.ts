import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { Secrets } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation } from '../../src/api/objects.js';
import { ClusterRestores, RestorePhase, SEED_FILES } from '../../src/api/restore.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { CLUSTER, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import { boxOf, processesOf } from '../support/live/processes.js';
import {
  backedUp,
  expectSameData,
  loseHosts,
  lossBefore,
  restore,
  restoreWhen,
  watchForTwoClusters,
} from '../support/live/restore.js';
import { runsOf } from '../support/live/temporal.js';
import { leaksIn } from '../support/planted.js';
import { readable } from '../support/site/histories.js';

// The first story makes the cluster, and each of the others starts from three healthy machines.
// To run only one: npm run test:extended -- restore.test -t 'come up|mistake'

const NOTHING = { created: [], marked: [], deleted: [], released: [] };

const story = storiesOnOneCluster();

story('three machines come up', async (live) => {
  await live.demo.create();
  await live.settled({ replicas: 3, created: 3 });
  await backedUp(live);
});

story('with quorum, and behind a partition, --yes is not enough', async (live) => {
  expect(await restore(live, '--dry-run')).toMatchObject({ quorum: 'held', needsConsent: expect.any(String) });
  await expect(restore(live, '--yes')).rejects.toThrow(/the cluster has quorum.*--even-with-quorum/);

  const names = await live.machineNames();
  await live.local('cut-off', ...names);
  await expect(restore(live, '--yes')).rejects.toThrow(/behind a partition.*--even-with-quorum/);
  await live.local('heal', ...names);
  await live.settled({ replicas: 3, created: 0 });
  expect(await live.dev.management.list(ClusterRestores)).toEqual([]);
  expect(live.witness.machines).toEqual(NOTHING);
  await live.keptEveryWrite();
});

story('an old host powers on before the fence, and the restore ends with nothing lost', async (live) => {
  const old = await live.machineNames();
  const { lost } = await loseHosts(live, 2);
  const explained = await live.dev.run('quorate', 'explain', CLUSTER);
  expect(/power on (\S+) and (\S+),/.exec(explained)?.slice(1).sort()).toEqual(lost);
  expect(explained).toContain(`quorate restore -n default ${CLUSTER}`);

  const ending = restore(live, '--yes').catch(String);
  await live.until('the seed', async () => live.witness.machines.created.length > 0);
  // Or a fast seed would decide the story.
  await live.patch('cluster', CLUSTER, { paused: true });
  await live.local('power-on', lost[0]);
  await live.keptEveryWrite();
  await live.patch('cluster', CLUSTER, { paused: false });
  expect(await ending).toMatch(/Nothing was changed: .*--even-with-quorum/);
  await live.local('power-on', lost[1]);
  await expectOnlySeedGone(live, old);
});

story('a restore that is cancelled before the fence changes nothing', async (live) => {
  const old = await live.machineNames();
  const { lost } = await loseHosts(live, 2);
  const ending = restore(live, '--yes').catch(String);
  await live.until('the seed', async () => live.witness.machines.created.length > 0);
  await live.kubectl('delete', 'clusterrestores', '--all');
  expect(await ending).toMatch(/has been deleted|it was cancelled/);
  await live.local('power-on', ...lost);
  await expectOnlySeedGone(live, old);
});

story('a namespace is deleted by mistake, and --at brings it back', async (live) => {
  await backedUp(live);
  await live.inWorkload('create', 'namespace', 'shop');
  await live.inWorkload('create', 'configmap', '-n', 'shop', 'prices', '--from-literal=tea=3');
  await sleep(2_000);
  const before = Date.now();
  await sleep(2_000);
  await live.inWorkload('delete', 'namespace', 'shop');

  const overlaps = watchForTwoClusters(live);
  const done = await restore(live, '--yes', '--even-with-quorum', '--at', new Date(before).toISOString());
  expect(done).toMatchObject({ phase: 'Done', backupBefore: expect.any(String) });
  await expectRestored(live, overlaps, 4);
  expect(await live.inWorkload('get', 'configmap', '-n', 'shop', 'prices', '-o', 'jsonpath={.data.tea}')).toBe('3');
  expect(await live.inWorkload('get', 'namespace', 'shop', '-o', 'jsonpath={.status.phase}')).toBe('Active');
  expect(await lossBefore(live, before)).toBeLessThan(1);
});

story('the worker dies in each phase, Temporal is erased, a host cannot be deleted, and a seed fails', async (live) => {
  await backedUp(live);
  const { lost, lastWrite } = await loseHosts(live, 2);
  const stuck = (await live.machines()).find(({ metadata }) => metadata.name === lost[0]);
  const host = ['localmachine', stuck.spec.infrastructureRef.name];
  const hold = [{ op: 'add', path: '/metadata/finalizers/-', value: 'example.com/stuck' }];
  await live.kubectl('patch', ...host, '--type=json', '-p', JSON.stringify(hold));
  const overlaps = watchForTwoClusters(live);
  await live.kubectl('delete', 'clusterrestores', '--all');
  const killedIn = killWorkerInEachPhase(live);
  const ending = restore(live, '--yes');

  await restoreWhen(live, 'the fence to be left with one host', async ({ status }) => {
    return status.phase === 'Fence' && (await live.machines()).length === 2 && status.message.includes(lost[0]);
  });
  await eraseWorkflows(live);
  const [secrets, snapshot] = [await secretsOfSeed(live), await live.dev.run('quorate', 'snapshot', PLANE)];
  const seed = (await live.machines()).find((machine) => hasAnnotation(machine, Annotation.seed)).metadata.name;
  const member = join(boxOf(live.dir, seed).disk, 'var/lib/etcd/member');
  await mkdir(member, { recursive: true });
  await writeFile(join(member, 'snap'), 'in the way');
  await sleep(10_000);
  expect((await live.dev.management.list(ClusterRestores))[0].status.phase).toBe('Fence');
  await live.kubectl('annotate', 'machine', lost[0], `${Annotation.hostIsOff}=true`);

  expect(await ending).toMatchObject({ phase: 'Done', notes: [expect.stringContaining(`The seed ${seed} failed`)] });
  expect(await killedIn).toEqual(RestorePhase.options.slice(0, -2));
  await live.kubectl('patch', ...host, '--type=merge', '-p', '{"metadata":{"finalizers":null}}');
  await live.until('the stuck Machine to go', async () => (await live.machines()).length === 3);
  await expectRestored(live, overlaps, 5);
  await expectNoLeak(live, secrets, snapshot);
  expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
});

story('a restore that GitOps applies again does not run twice', async (live) => {
  const { apiVersion, kind, metadata, spec } = await restoreWhen(
    live,
    'the last one',
    ({ status }) => status.phase === 'Done',
  );
  await live.kubectl('delete', 'clusterrestores', '--all');
  await live.apply({ apiVersion, kind, metadata: { name: metadata.name }, spec });
  const { status } = await restoreWhen(live, 'it to end', (again) => again.status.phase === 'Failed');
  expect(status.message).toMatch(/^Nothing was changed/);
  expect(live.witness.machines).toEqual(NOTHING);
  await live.keptEveryWrite();
});

story("without continuous backup, a survivor's last snapshot has every write", async (live) => {
  await live.patch('backuppolicy', 'hourly', { continuous: false });
  // The load balancer closes the connections of whichever API server turns unready first.
  await live.patch('localcluster', CLUSTER, { virtualIP: true });
  await live.dev.run('quorate', 'backup', 'create', CLUSTER);
  // The probe has to have found the leader.
  await sleep(25_000);
  const [, ...followers] = await live.leaderFirst();
  for (const name of followers)
    process.kill(processesOf(boxOf(live.dir, name)).find(({ program }) => program === 'etcd').pid, 'SIGSTOP');
  const reason = () => live.kubectl('get', 'backupstatus', CLUSTER, '-o', 'jsonpath={.status.last.reason}');
  await expect.poll(reason, SOON).toBe('QuorumLost');
  await live.local('power-off', ...followers);

  expect(await live.dev.run('quorate', 'restore', CLUSTER, '--dry-run')).toContain("a minority's view");
  const overlaps = watchForTwoClusters(live);
  expect(await restore(live, '--yes')).toMatchObject({ phase: 'Done' });
  await expectRestored(live, overlaps, 4);
  await live.keptEveryWrite();
  await live.patch('backuppolicy', 'hourly', { continuous: true });
});

story('a database that is copied from a dead host restores with --from-file and --fence-first', async (live) => {
  const { lost, lastWrite } = await loseHosts(live, 3);
  const file = join(live.dir, 'copied.db');
  await copyFile(join(boxOf(live.dir, lost[0]).disk, 'var/lib/etcd/member/snap/db'), file);
  const overlaps = watchForTwoClusters(live);
  expect(await restore(live, '--yes', '--from-file', file, '--fence-first')).toMatchObject({ phase: 'Done' });
  await expectRestored(live, overlaps, 4);
  expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
});

story(
  'with only the store, the key and the manifests, no empty cluster is made, and the old one returns',
  async (live) => {
    await backedUp(live);
    const { controlPlaneEndpoint } = JSON.parse(await live.kubectl('get', 'cluster', CLUSTER, '-o', 'json')).spec;
    const { lastWrite } = await loseHosts(live, 3);
    await sleep(5_000);
    await live.kubectl('delete', 'cluster', CLUSTER, '--timeout=5m');
    await expect.poll(() => live.kubectl('get', 'secrets,kcp', '-o', 'name'), SOON).not.toContain(CLUSTER);
    await live.witness.verdict();

    const items = example('cluster.yaml');
    items.find(({ kind }) => kind === 'LocalCluster').spec = { controlPlaneEndpoint };
    await live.apply({ apiVersion: 'v1', kind: 'List', items });
    expect(await live.held('Blocked', 'BackupsExist')).toContain(`quorate restore -n default ${PLANE}`);
    await expect(restore(live, '--yes')).rejects.toThrow(/no old host is known.*--even-with-quorum/);
    expect(live.witness.machines.created).toEqual([]);

    const overlaps = watchForTwoClusters(live);
    expect(await restore(live, '--yes', '--even-with-quorum')).toMatchObject({ phase: 'Done' });
    await expectRestored(live, overlaps, 4);
    // The writer still has the kubeconfig of the lost management cluster.
    expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
    await live.keptEveryWrite();
  },
);

async function expectOnlySeedGone(live: LiveCluster, old: string[]): Promise<void> {
  await live.until('the seed to go', async () => (await live.machines()).length === 3);
  await live.settled({ replicas: 3, created: 1 });
  expect(await live.machineNames()).toEqual(old);
  await live.keptEveryWrite();
}

async function expectRestored(live: LiveCluster, overlaps: () => Promise<string[]>, created: number): Promise<void> {
  expect(await overlaps()).toEqual([]);
  await live.settled({ replicas: 3, created });
  await expectSameData(live, 3);
}

/** Each phase is seen by a watch, since some last less than a second. Resolves with them once the restore has ended. */
function killWorkerInEachPhase(live: LiveCluster): Promise<string[]> {
  const stop = new AbortController();
  const phases = new Set<string>();
  let kills: Promise<unknown> = Promise.resolve();
  return new Promise((resolve, reject) => {
    const options = { signal: stop.signal, onError: reject };
    new Informer(async () => live.dev.management, ClusterRestores, options).onChange(({ object: { status } }) => {
      if (!status?.phase || phases.has(status.phase)) return;
      if (status.phase === 'Done' || status.phase === 'Failed') {
        stop.abort();
        return resolve(kills.then(() => [...phases]));
      }
      phases.add(status.phase);
      kills = kills.then(() => live.dev.killWorker());
    });
  });
}

async function eraseWorkflows(live: LiveCluster): Promise<void> {
  const runs = await runsOf(live, 'ExecutionStatus="Running"');
  expect(runs.map(({ type }) => type)).toEqual(expect.arrayContaining(['restore', 'controlPlane']));
  await Promise.all(runs.map((run) => run.erase()));
}

/** The signatures of its URLs, the key of its file and its signal to start. */
async function secretsOfSeed(live: LiveCluster): Promise<string[]> {
  const { status } = await restoreWhen(live, 'a seed', (one) => one.status.seed);
  const secret = await live.dev.management.get(Secrets, { namespace: 'default', name: status.seed.secretName });
  const found = secretText(secret, SEED_FILES.script.key).match(/(?<=Signature=|-K |" = )[0-9a-f]{32,}/g);
  expect(found).toHaveLength(5);
  return found;
}

async function expectNoLeak(live: LiveCluster, secrets: string[], snapshot: string): Promise<void> {
  const histories = await Promise.all((await runsOf(live)).map((run) => run.history().then(readable)));
  const places = {
    snapshot,
    histories: histories.join(),
    log: await readFile(join(live.dir, 'worker.log'), 'utf8'),
    objects: await live.kubectl('get', 'events,clusterrestores,kcp,machines,kubeadmconfigs', '-o', 'json'),
  };
  for (const [place, text] of Object.entries(places)) {
    expect(text, place).toMatch(/restore/i);
    expect(leaksIn(text, secrets), place).toEqual([]);
  }
}
