// The store's format and etcd's streams, on real etcd behind real tunnels and a real S3 server, without Temporal.
import { cp, open, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { generateIdentity } from 'age-encryption';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { BackupRecord } from '../../src/api/backup.js';
import { Secrets } from '../../src/api/core.js';
import { catalogue } from '../../src/backup/catalogue.js';
import { ChangeFollower } from '../../src/backup/changes/follow.js';
import { replay } from '../../src/backup/changes/replay.js';
import { build, REVISION_BUMP } from '../../src/backup/database.js';
import { FILES, idAt, type Manifest, rangeOf, timeOf } from '../../src/backup/format.js';
import { Keys } from '../../src/backup/keys.js';
import { clearUnfinished, prune } from '../../src/backup/prune.js';
import { Repository } from '../../src/backup/repository.js';
import { openSource } from '../../src/backup/source.js';
import { takeBackup } from '../../src/backup/take.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { Bucket } from '../../src/clients/s3/bucket.js';
import { WorkloadPool } from '../../src/clients/workload/pool.js';
import { ageTools } from '../../src/local/tools.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { Random } from '../simulation/random.js';
import { keyspaceOf } from '../support/backup/keyspace.js';
import { durable, EVERY_KEY, keysIn, restoredKeys } from '../support/backup/restored.js';
import { isPart, refuseAsFull, startTestStore, type TestStore } from '../support/backup/store.js';
import { scratchDir } from '../support/stack.js';
import { until, WorkloadCluster } from '../support/workload.js';

const dir = scratchDir();
const NEVER = new AbortController().signal;
const QUICK = { flushMs: 20, reportMs: 150, retryMs: 10, longestRetryMs: 100 };
const SEEDS = Number(process.env.QUORATE_BACKUP_SEEDS ?? 3);

let cluster: WorkloadCluster;
let keyspace: ReturnType<typeof keyspaceOf>;
let store: TestStore;
let pool: WorkloadPool;
let keys: Keys;

beforeAll(async () => {
  [store, cluster] = await Promise.all([startTestStore(), WorkloadCluster.reserve()]);
  await cluster.boot();
  for (const name of ['a', 'b', 'c']) await cluster.addNode({ name });
  keyspace = keyspaceOf(cluster);
  keys = await Keys.parse(await generateIdentity(), 'the key');
  // The cluster's API server also holds its Secrets.
  const { cert, key } = cluster.authorities.etcdCa;
  const secrets = { kubeconfig: { value: cluster.kubeconfig }, etcd: { 'tls.crt': cert, 'tls.key': key } };
  for (const [purpose, texts] of Object.entries(secrets)) {
    const metadata = { namespace: 'default', name: `demo-${purpose}` };
    await cluster.kube.create(Secrets, { apiVersion: 'v1', kind: 'Secret', metadata, data: secretData(texts) });
  }
  pool = new WorkloadPool(cluster.kube);
});
afterEach(() => {
  store.fault = undefined;
});
afterAll(async () => {
  pool?.close();
  await Promise.all([cluster?.stop(), store?.stop(), rm(dir, { recursive: true })]);
});

function source(signal = NEVER) {
  const metadata = {
    namespace: 'default',
    name: 'demo',
    uid: 'demo',
    labels: { 'cluster.x-k8s.io/cluster-name': 'demo' },
  };
  const management = { get: async () => ({ metadata, spec: {} }) };
  return openSource({ management, workloads: pool }, { metadata }, signal);
}

const repositoryOf = (name: string, more = {}) =>
  new Repository({ access: store.access, keys, namespace: 'default', ...more }, name);

async function backUp(
  repository: Repository,
  { progress = () => {}, timeline = undefined, from = undefined, ...more } = {},
) {
  const infrastructureRef = { apiGroup: 'test', kind: 'Template', name: 'small' };
  const controlPlane = { kind: 'KubeadmControlPlane', name: 'demo', infrastructureRef };
  const order = {
    id: idAt(Date.now()),
    reason: 'Scheduled',
    controlPlane,
    kubernetesVersion: 'v1.34.3',
    secrets: [],
    ...more,
  };
  const opened = from ?? (await source());
  return takeBackup(repository, { ...opened, timeline: timeline ?? opened.timeline }, order, NEVER, progress).finally(
    () => opened.etcd.close(),
  );
}

async function download(repository: Repository, backup: Manifest) {
  const path = join(dir, 'snapshot.db');
  const file = await open(path, 'w+');
  await file
    .writeFile(repository.read(repository.backupFolder(backup) + FILES.snapshot, backup.snapshot))
    .finally(() => file.close());
  return path;
}

async function withChanges(repository: Repository, backup: Manifest, upTo?: number) {
  const path = join(dir, 'built.db');
  const [snapshot, built] = [await open(await download(repository, backup)), await open(path, 'w+')];
  const replayed = await replay(repository, backup, upTo);
  await build(snapshot, replayed.changes, replayed.revision, built);
  await Promise.all([snapshot.close(), built.close()]);
  const restored = await restoredKeys(path);
  expect(restored.revision).toBe(replayed.revision + REVISION_BUMP);
  return { ...replayed, keys: restored.keys.filter(durable) };
}

const liveKeys = async (...flags: string[]) => keysIn(await cluster.etcd.ctl([...EVERY_KEY, ...flags]));
const verdicts = async (repository: Repository) =>
  (await catalogue(repository)).map(({ problem }) => problem ?? 'verified');

test("a database without kube-system is not taken for a cluster's", async () => {
  await expect(backUp(repositoryOf('empty'))).rejects.toThrow('no Namespace kube-system');
  expect(await store.keys('default/empty/')).toEqual([]);
  await keyspace.seed();
});

describe('continuous backup', () => {
  /** The BackupStatus, and followers that share it as replicas do. */
  function followersOf(repository: Repository) {
    const running: { stop: AbortController; ended: Promise<void> }[] = [];
    const followers = {
      record: {} as BackupRecord,
      start() {
        const stop = new AbortController();
        const amend = async (change) => {
          const amendment = change(followers.record);
          for (const [name, value] of Object.entries(amendment ?? {}))
            if (value !== undefined) followers.record[name] = value ?? undefined;
          return Boolean(amendment);
        };
        const followed = {
          repository: async () => repository,
          source,
          read: async () => ({ ...followers.record }),
          amend,
        };
        running.push({ stop, ended: new ChangeFollower(followed, QUICK).run(stop.signal) });
      },
      async stop() {
        for (const { stop, ended } of running.splice(0)) await Promise.all([stop.abort(), ended]);
      },
      async caughtUp() {
        const { revision } = await liveKeys('--keys-only');
        await until(() => expect(followers.record.chain?.revision).toBe(revision));
        return followers.record.chain;
      },
    };
    return followers;
  }
  const dropTunnels = () => [...cluster.hosts.values()].map(({ kubelet }) => kubelet.dropTunnels());
  const compact = async () =>
    cluster.etcd.ctl(['compact', String((await liveKeys('--keys-only')).revision)]).catch(() => {});

  test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
    'seed %i: a snapshot with its changes gives the live keys, through overlaps, compactions and broken streams',
    async (seed) => {
      const random = new Random(seed);
      const repository = repositoryOf(`seed-${seed}`);
      const followers = followersOf(repository);
      await keyspace.send('lease/grant', { ID: seed, TTL: 3_600 });
      followers.start();
      const backups: Manifest[] = [];
      const snapshot = async () => {
        const chain = await followers.caughtUp();
        backups.push(await backUp(repository, { chain }));
      };
      const name = () =>
        `${random.pick(['/registry/pods/', '/registry/pods/', '/registry/leases/', '/outside/é'])}${random.between(0, 30)}`;
      const value = () => 'v'.repeat(random.pick([0, 10, 500, 9_000]));
      const writes = [
        () => keyspace.put(name(), value()),
        () => keyspace.put(name(), value()),
        () => keyspace.put(name(), value(), seed),
        () => keyspace.putAll([...new Set([name(), name(), name()])], value()),
        () => keyspace.delete(name()),
        () => keyspace.delete(`/registry/pods/${random.between(0, 2)}`, '/registry/pods/3'),
      ];
      const faults = [
        dropTunnels,
        compact,
        snapshot,
        () => followers.start(),
        () => followers.stop().then(followers.start),
        // As after a kill: the record is behind the store, so the next segments overlap those that are there.
        async () => {
          const chain = await followers.caughtUp();
          await keyspace.put(name(), value());
          await followers.stop();
          followers.record.chain = chain;
          followers.start();
        },
        () => store.absent(() => keyspace.put(name(), value()).then(() => sleep(50))),
      ];
      await snapshot();
      for (const fault of random.shuffled([...faults, ...faults])) {
        for (let count = random.between(1, 15); count > 0; count--) await random.pick(writes)();
        await fault();
      }
      for (const write of writes) await write();
      // After a gap, Quorate takes a snapshot.
      if ((await followers.caughtUp()).id !== backups.at(-1).chain) await snapshot();
      const chain = await followers.caughtUp();
      await followers.stop();

      const live = await liveKeys();
      const usable = backups.filter((backup) => backup.chain === chain.id);
      for (const backup of new Set([usable[0], usable.at(-1)]))
        expect(await withChanges(repository, backup)).toMatchObject({
          revision: live.revision,
          keys: live.keys.filter(durable),
        });
      await keyspace.send('lease/revoke', { ID: seed });
    },
  );

  test('a compaction that overtakes the stream ends the chain, and what was stored stays usable', async () => {
    const repository = repositoryOf('gap');
    const followers = followersOf(repository);
    followers.start();
    const backup = await backUp(repository, { chain: await followers.caughtUp() });
    await keyspace.put('/before', 'the gap');
    const first = await followers.caughtUp();
    const before = await liveKeys();
    await followers.stop();
    for (const value of ['one', 'two']) await keyspace.put('/in', value);
    await compact();

    followers.start();
    expect((await followers.caughtUp()).id).not.toBe(first.id);
    await followers.stop();
    expect(await withChanges(repository, backup)).toMatchObject({
      revision: before.revision,
      keys: before.keys.filter(durable),
    });
  });

  test('changes stop at a time, or before a segment that is missing or forged', async () => {
    const repository = repositoryOf('time');
    const followers = followersOf(repository);
    followers.start();
    const backup = await backUp(repository, { chain: await followers.caughtUp() });
    const moments = [];
    for (const value of ['first', 'second', 'third']) {
      await keyspace.put('/moment', value);
      moments.push({ revision: (await followers.caughtUp()).revision, at: Date.now() });
      await sleep(2);
    }
    await followers.stop();
    const { keys: restored } = await withChanges(repository, backup, moments[1].at);
    expect(atob(restored.find(({ key }) => key === '/moment').value)).toBe('second');

    const stored = await store.keys(repository.chainFolder(backup.timeline, backup.chain));
    const [first, second] = moments.map(({ revision }) => stored.find((key) => rangeOf(key).last === revision));
    await store.direct.put(second, await store.direct.get(first, 2 ** 20));
    expect(await replay(repository, backup)).toMatchObject({
      revision: moments[0].revision,
      problem: expect.stringContaining('was not written for'),
    });
    await store.direct.delete(second);
    expect(await replay(repository, backup)).toMatchObject({
      revision: moments[0].revision,
      problem: expect.stringContaining('lacks revision'),
    });
  });

  test('a time is reached through overlapping segments, and is not claimed where changes came late', async () => {
    const repository = repositoryOf('late');
    const followers = followersOf(repository);
    followers.start();
    const start = await followers.caughtUp();
    const backup = await backUp(repository, { chain: start });
    const write = async (value: string, followed = true) => {
      await keyspace.put('/late', value);
      const revision = followed && (await followers.caughtUp()).revision;
      await sleep(2);
      return { revision, at: Date.now() };
    };
    await write('first');
    const second = await write('second');
    await followers.stop();
    const [unseen] = [await write('third', false), await write('fourth', false)];
    // As after a kill: the next replica gets all four at once.
    followers.record.chain = start;
    followers.start();
    await followers.caughtUp();
    await followers.stop();

    expect((await replay(repository, backup, second.at)).revision).toBe(second.revision);
    const during = await replay(repository, backup, unseen.at);
    expect(during).toMatchObject({ revision: second.revision, problem: undefined });
    expect(Date.parse(during.until)).toBeLessThan(second.at);
  });

  test.each([
    ['is behind the chain', ({ revision }) => ({ revision: revision + 1_000 })],
    ['has other changes at the same revision', () => ({ digest: 'other' })],
  ])('a history that %s begins a new one', async (_, replaced) => {
    const followers = followersOf(repositoryOf('replaced'));
    followers.start();
    await followers.caughtUp();
    await keyspace.put('/replaced', 'value');
    const chain = await followers.caughtUp();
    await followers.stop();
    followers.record.chain = { ...chain, ...replaced(chain) };
    followers.start();
    await until(() => expect(followers.record.chain.id).not.toBe(chain.id));
    await followers.stop();
  });

  test("pruning keeps the changes of another key's backups, and a backup that was only rewritten", async () => {
    const repository = repositoryOf('rotated', { keys: await Keys.parse(await generateIdentity(), 'the old key') });
    const followers = followersOf(repository);
    followers.start();
    const chain = await followers.caughtUp();
    // The replica that takes the backup has a slower clock than the one that began the chain.
    const old = await backUp(repository, { chain, id: idAt(Date.parse(timeOf(chain.id)) - 1_000) });
    await keyspace.put('/rotated', 'value');
    const { revision } = await followers.caughtUp();
    await followers.stop();

    const present = repositoryOf('rotated');
    const [copied, , newest] = [await backUp(present), await backUp(present), await backUp(present)];
    await store.rewrite(present.backupFolder(copied) + FILES.snapshot, (bytes) => bytes.reverse());
    await prune(present, newest, { last: 1, hourly: 0, daily: 0, weekly: 2 }, undefined);
    expect((await catalogue(present)).map(({ id }) => id)).toContain(copied.id);
    expect((await replay(repository, old)).revision).toBe(revision);
  });

  test('a stream that breaks is flushed at once, and a store that fails loses nothing', async () => {
    const repository = repositoryOf('flush');
    const followers = followersOf(repository);
    followers.start();
    const backup = await backUp(repository, { chain: await followers.caughtUp() });
    store.fault = refuseAsFull;
    await keyspace.put('/last', 'words');
    await until(() => expect(followers.record.chainFailure).toContain('XMinioStorageFull'));
    // No watch can bring it again.
    cluster.api.cut();
    dropTunnels();
    store.fault = undefined;
    await until(async () => expect([...(await replay(repository, backup)).changes.keys()]).toEqual([btoa('/last')]));
    cluster.api.restore();
    await until(() => expect(followers.record.chainFailure).toBeUndefined());
    await followers.stop();
  });

  test('pruning keeps the changes since the oldest of the last backups', async () => {
    const repository = repositoryOf('pruned');
    const followers = followersOf(repository);
    followers.start();
    const backups = [];
    for (const value of ['first', 'second', 'third']) {
      backups.push(await backUp(repository, { chain: await followers.caughtUp() }));
      await keyspace.put('/pruned', value);
    }
    const { id, timeline, revision } = await followers.caughtUp();
    await followers.stop();
    await prune(repository, backups[2], { last: 2, hourly: 0, daily: 0, weekly: 0 }, id);
    expect((await catalogue(repository)).map((entry) => entry.id)).toEqual([backups[1].id, backups[2].id]);
    expect((await store.keys(repository.chainFolder(timeline, id))).map(rangeOf)[0].first).toBe(
      backups[1].revision + 1,
    );
    expect((await replay(repository, backups[1])).revision).toBe(revision);
  });
});

describe('a snapshot', () => {
  beforeAll(() => keyspace.seed(18));

  test("comes from a follower, and etcd's own tool restores every key at its revision, under a writer", async () => {
    const leader = await cluster.etcd.leader();
    const opened = await source();
    opened.etcd.close();
    expect(opened.etcd.member).not.toBe(`etcd-${leader.name}`);

    let writing = true;
    const writer = (async () => {
      for (let count = 0; writing; count++) await keyspace.put(`/written/${count}`, 'meanwhile');
    })();
    const repository = repositoryOf('whole');
    const backup = await backUp(repository);
    writing = false;
    await writer;
    const restored = await restoredKeys(await download(repository, backup));
    expect(restored).toEqual({ ...(await liveKeys(`--rev=${backup.revision}`)), revision: backup.revision });
    expect(await verdicts(repository)).toEqual(['verified']);
  });

  test('has the right revision when a compaction has taken the last one away', async () => {
    await keyspace.delete('/written/', '/written0');
    const { revision } = await liveKeys('--keys-only');
    await cluster.etcd.ctl(['compact', '--physical', String(revision)]);
    expect((await backUp(repositoryOf('compacted'))).revision).toBe(revision);
  });

  test('goes on through a change of leader', async () => {
    const leader = await cluster.etcd.leader();
    const next = [...cluster.hosts.values()].find(({ member }) => member !== leader).member;
    let moving: Promise<void>;
    const repository = repositoryOf('elected');
    await backUp(repository, { progress: () => (moving ??= cluster.etcd.moveLeader(leader, next)) });
    await moving;
    expect(await verdicts(repository)).toEqual(['verified']);
  });

  test('that is cut off in mid-stream stores nothing', async () => {
    const progress = () => [...cluster.hosts.values()].map(({ kubelet }) => kubelet.dropTunnels());
    await expect(backUp(repositoryOf('cut'), { progress })).rejects.toThrow(/the connection to etcd-. broke/);
    expect(await store.keys('default/cut/')).toEqual([]);
  });

  test('that the store has no room for leaves no object and no open upload, and no word of the request', async () => {
    const repository = repositoryOf('full');
    const [id, { timeline, etcd }] = [idAt(Date.now()), await source()];
    etcd.close();
    store.fault = (asked, answer) => isPart(asked) && asked.url.includes('partNumber=2') && refuseAsFull(asked, answer);
    const error = await backUp(repository, { id }).catch((caught) => caught);
    expect(error.message).toBe(
      'the store refused an upload in bucket backups with HTTP 507 XMinioStorageFull. Make room in the store.',
    );
    expect(await verdicts(repository)).toEqual([]);

    await clearUnfinished(repository, { timeline, id: idAt(0) });
    expect(await store.direct.openUploads('default/full/')).toHaveLength(1);
    // As MinIO does, it now lists open uploads only by their whole key.
    store.fault = ({ url }, answer) =>
      url.includes('?uploads') && !url.endsWith(FILES.snapshot) && Boolean(answer.end('<ListMultipartUploadsResult/>'));
    await clearUnfinished(repository, { timeline, id });
    expect([await store.keys('default/full/'), await store.direct.openUploads('default/full/')]).toEqual([[], []]);
  });

  test.each([
    ['truncated', (bytes: Buffer) => bytes.subarray(0, -70_000), /has \d+ bytes, not/],
    ['altered', (bytes: Buffer) => bytes.fill(7, 100_000, 100_010), /rewritten since it was verified/],
  ])(
    'that is %s fails its verification, and later is neither listed as good nor handed out',
    async (name, damage, problem) => {
      const repository = repositoryOf(name);
      const snapshotKey = async () =>
        (await store.keys(repository.root)).findLast((key) => key.endsWith(FILES.snapshot));
      store.fault = ({ method, url }, _, pass) => {
        if (method !== 'GET' || !url.endsWith(FILES.snapshot)) return false;
        void snapshotKey()
          .then((key) => store.rewrite(key, damage))
          .then(pass);
        return true;
      };
      await expect(backUp(repository)).rejects.toThrow('is truncated, altered');
      expect(await verdicts(repository)).toEqual([]);

      store.fault = undefined;
      const backup = await backUp(repository);
      await store.rewrite(await snapshotKey(), damage);
      expect(await verdicts(repository)).toEqual([expect.stringMatching(problem)]);
      await expect(download(repository, backup)).rejects.toThrow('is truncated, altered');
    },
  );

  test("is trusted only under its own key and name, and pruning leaves what is not this cluster's", async () => {
    const repository = repositoryOf('trust');
    const otherKeys = await Keys.parse(await generateIdentity(), 'another key');
    const earlierCluster = await backUp(repository, { timeline: `${'0'.repeat(36)}.1` });
    const otherKey = await backUp(repositoryOf('trust', { keys: otherKeys }));
    const [expired, newest] = [await backUp(repository), await backUp(repository)];
    const manifest = await store.direct.get(repository.backupFolder(newest) + FILES.manifest, 2 ** 20);
    const elsewhere = repositoryOf('trust', { namespace: 'tenant' });
    await store.direct.put(elsewhere.backupFolder(newest) + FILES.manifest, manifest);
    expect(await verdicts(elsewhere)).toEqual(['it was copied from another backup']);

    const warning = await prune(repository, newest, { last: 1, hourly: 0, daily: 0, weekly: 0 }, undefined);
    expect(warning).toContain(
      `In ${otherKey.id}, its manifest is altered, or was signed with a key that the Secret lacks`,
    );
    expect((await catalogue(repository)).map(({ id }) => id)).toEqual([earlierCluster.id, otherKey.id, newest.id]);
    expect(await store.keys(repository.backupFolder(expired))).toEqual([]);
  });

  test('is not taken from a corrupt member', async () => {
    const leader = await cluster.etcd.leader();
    for (const { member } of cluster.hosts.values())
      if (member !== leader) await cluster.etcd.raiseAlarm(leader, 'CORRUPT', member.id);
    const { etcd } = await source();
    etcd.close();
    expect(etcd.member).toBe(`etcd-${leader.name}`);
    await cluster.etcd.raiseAlarm(leader, 'CORRUPT');
    await expect(source()).rejects.toThrow('it has the alarm CORRUPT');
  });
});

describe('a backup in format 1, as it was first written', () => {
  const folder = join(PACKAGE_ROOT, 'test/backups/format-1');
  const files = globSync('**', { cwd: join(folder, 'bucket') });
  const values = (some) => Object.fromEntries(some.map(({ key, value }) => [key.split('/').at(-1), atob(value)]));
  const SNAPSHOT = { 'kube-system': 'the namespace', kept: 'unchanged', edited: 'before', deleted: 'before' };

  test('opens whole from another bucket and prefix', async () => {
    for (const key of files) await store.direct.put(`copied/${key}`, await readFile(join(folder, 'bucket', key)));
    const key = await Keys.parse(await readFile(join(folder, 'key.txt'), 'utf8'), 'key.txt');
    const repository = repositoryOf('demo', { keys: key, prefix: 'copied' });
    const [{ manifest, problem }] = await catalogue(repository);
    expect([manifest.format, manifest.revision, problem]).toEqual([1, 5, undefined]);
    expect(values((await restoredKeys(await download(repository, manifest))).keys)).toEqual(SNAPSHOT);
    const changed = { ...SNAPSHOT, edited: 'after', deleted: undefined, added: 'after' };
    expect(values((await withChanges(repository, manifest)).keys)).toEqual(changed);
    const secrets = await json(repository.read(repository.backupFolder(manifest) + FILES.secrets, manifest.secrets));
    expect(secrets).toMatchObject({ kind: 'List', items: [{ data: secretData({ value: 'not a real token' }) }] });
  });

  test("opens with the manual's commands, and no Quorate", async () => {
    const manual = await readFile(join(PACKAGE_ROOT, 'docs/backups.md'), 'utf8');
    const commands = manual.match(/^age --decrypt .*$/gm).join('\n');
    const cwd = join(dir, 'by-hand');
    await cp(join(folder, 'bucket', dirname(files.find((name) => name.endsWith(FILES.manifest)))), cwd, {
      recursive: true,
    });
    await cp(join(folder, 'key.txt'), join(cwd, 'key.txt'));
    await execa('bash', ['-eo', 'pipefail', '-c', commands], {
      cwd,
      env: { PATH: `${await ageTools()}:${process.env.PATH}` },
    });
    expect(values((await restoredKeys(join(cwd, 'snapshot.db'))).keys)).toEqual(SNAPSHOT);
    expect(await readFile(join(cwd, 'secrets.json'), 'utf8')).toContain('demo-token');
  });
});

describe('the store', () => {
  const list = (access: object, silenceMs?: number) =>
    new Bucket({ ...store.access, ...access }, undefined, silenceMs).folders('');

  test.each([
    [{ secretAccessKey: 'wrong' }, "HTTP 403 SignatureDoesNotMatch. Check the credentials in the store's Secret."],
    [{ accessKeyId: 'nobody' }, "HTTP 403 InvalidAccessKeyId. Check the credentials in the store's Secret."],
    [{ bucket: 'missing' }, 'HTTP 404 NoSuchBucket. Create the bucket.'],
  ])('names the cause of %o', (access, cause) => expect(list(access)).rejects.toThrow(cause));

  test('that is absent, silent or no store at all says so', async () => {
    await store.absent(() => expect(list({})).rejects.toThrow('the store is unreachable: connect ECONNREFUSED'));
    store.fault = () => true;
    await expect(list({}, 200)).rejects.toThrow('the store was silent for 0.2 s during a list');
    store.fault = (_, answer) => Boolean(answer.writeHead(200).write('<ListBucketResult>')) || true;
    await expect(list({}, 200)).rejects.toThrow('the store was silent for 0.2 s during a list');
    store.fault = (_, answer) => Boolean(answer.end('<html><body>Welcome</body></html>'));
    await expect(list({})).rejects.toThrow('is no S3 endpoint');
  });

  test('is listed past its first page', async () => {
    const names = Array.from({ length: 1_010 }, (_, index) => `many/${String(index).padStart(4, '0')}`);
    for (let at = 0; at < names.length; at += 10)
      await Promise.all(names.slice(at, at + 10).map((key) => store.direct.put(key, Buffer.of(1))));
    expect(await store.keys('many/')).toEqual(names);
  });
});

// It ends the cluster's quorum, and so comes last.
test('a member without quorum gives every write over the tunnel that a probe has left open', async () => {
  const workload = await pool.connect({ namespace: 'default', name: 'demo', uid: 'demo' });
  await cluster.etcd.raiseAlarm(cluster.hosts.get('a').member, 'CORRUPT');
  const alarmed = await workload.etcdStream('a');
  expect(await alarmed.status(NEVER).finally(() => alarmed.close())).toMatchObject({ isCorrupt: true });
  await cluster.etcd.ctl(['alarm', 'disarm']);
  await cluster.etcd.ctl(['put', '/last', 'word']);
  const { timeline } = await source().then(({ etcd, ...rest }) => etcd.close() ?? rest);
  for (const open of workload.takeEtcdStreams()) open.close();
  await workload.etcd('a', undefined, 'again').read();
  const { keys: before } = await liveKeys();
  for (const name of ['b', 'c']) await cluster.hosts.get(name).member.process.stop();

  const [etcd, ...others] = workload.takeEtcdStreams();
  expect(others).toEqual([]);
  await until(async () => expect(await etcd.status(NEVER)).toMatchObject({ hasLeader: false, isCorrupt: false }));
  const repository = repositoryOf('survivor');
  const backup = await backUp(repository, { from: { etcd, timeline, etcdVersion: '3' } });
  expect((await restoredKeys(await download(repository, backup))).keys.filter(durable)).toEqual(before.filter(durable));
});
