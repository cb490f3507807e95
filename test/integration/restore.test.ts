// From a backup to a seed that others can join, on real etcd and a real S3 server, with the seed's own script. etcd does
// not document a start from a bare database file, so each release in ETCD_MINORS has to pass this.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, open, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generateIdentity } from 'age-encryption';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { BackupPolicies, type BackupRecord } from '../../src/api/backup.js';
import { ConfigMaps, Namespaces, Nodes, Secrets } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import type { RecoveryPoint } from '../../src/api/restore.js';
import { ChangeFollower } from '../../src/backup/changes/follow.js';
import { REVISION_BUMP } from '../../src/backup/database.js';
import { FILES, idAt, type Manifest, timelineOf } from '../../src/backup/format.js';
import { Keys } from '../../src/backup/keys.js';
import { Repository } from '../../src/backup/repository.js';
import { contentOf } from '../../src/backup/spool.js';
import { takeBackup } from '../../src/backup/take.js';
import { openDatabaseFile } from '../../src/cli/restore/file.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { createAuthority, createServiceAccountKey, type KeyPair } from '../../src/clients/pki/authority.js';
import { STORE_BUCKET } from '../../src/local/stack/store.js';
import { stackTools } from '../../src/local/tools.js';
import { buildDatabase, measure } from '../../src/restore/recovery-point.js';
import { SNAPSHOT_COUNT, seedScript } from '../../src/restore/seed-files.js';
import { clearLeftovers, Staging, startRevisions, uploadKey } from '../../src/restore/staging.js';
import { namesIn, scratchFile } from '../support/backup/database.js';
import { keyspaceOf } from '../support/backup/keyspace.js';
import { restoreAmong } from '../support/backup/management.js';
import { clientsOf } from '../support/backup/members.js';
import { EVERY_KEY, keysIn, restoredKeys, snapshotTool } from '../support/backup/restored.js';
import { startTestStore, type TestStore } from '../support/backup/store.js';
import { rke2Site } from '../support/rke2/snapshot.js';
import { find, object, set, site } from '../support/snapshot.js';
import { scratchDir, startTestApiServer } from '../support/stack.js';
import { type EtcdMember, EtcdMembers } from '../support/workload/etcd.js';
import { register } from '../support/workload/registration.js';
import { until } from '../support/workload.js';

const dir = scratchDir();
const NEVER = new AbortController().signal;
const QUICK = { flushMs: 20, reportMs: 150, retryMs: 10, longestRetryMs: 100 };
const algorithm = 'ECDSA-P256';
const OFF = { conditions: { InfrastructureReady: 'False PoweredOff' } };
const TWO_OFF = [{}, OFF, OFF];
const STALE = [
  '/registry/minions/old',
  ...['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(
    (name) => `/registry/pods/kube-system/${name}-old`,
  ),
  '/registry/leases/kube-node-lease/old',
  '/registry/leases/kube-system/kube-scheduler',
  '/registry/masterleases/192.0.2.1',
];

let bin: string;
let store: TestStore;
let identity: string;
let pairs: Record<string, KeyPair>;
let clusterUid: string;
let old: EtcdMembers;
let oldMember: EtcdMember;
let repository: Repository;
let backup: Manifest;
/** The old cluster's last state, and the keys of it that a seed is to have. */
let last: ReturnType<typeof keysIn>;
let wanted: typeof last.keys;

const secret = (name: string, texts: Record<string, string>) =>
  object('v1', 'Secret', name, { data: secretData(texts) });
const pairSecret = (purpose: string, { cert, key }: KeyPair) =>
  secret(`site-${purpose}`, { 'tls.crt': cert, 'tls.key': key });

/** What a real API server stores for a kubeadm cluster with the control plane Node `old` and a worker. */
async function kubernetesKeys() {
  const api = await startTestApiServer();
  try {
    await register(api.client, { name: 'old', version: 'v1.33.4' }, { host: '127.0.0.1', port: 10_250 });
    await api.client.create(Nodes, { apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker' } });
    const ClusterConfiguration = 'apiServer: {}\ncontrolPlaneEndpoint: api.example:6443\nkubernetesVersion: v1.33.4\n';
    const maps = { 'kubeadm-config': { ClusterConfiguration }, 'kube-root-ca.crt': { 'ca.crt': pairs.ca.cert } };
    for (const [name, data] of Object.entries(maps)) {
      const metadata = { namespace: 'kube-system', name };
      await api.client.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    }
    clusterUid = (await api.client.get(Namespaces, { name: 'kube-system' })).metadata.uid;
    const home = join(api.kubeconfigPath, '..');
    const tls = [`--cacert=${home}/ca.crt`, `--cert=${home}/server.crt`, `--key=${home}/server.key`];
    const endpoint = `--endpoints=https://127.0.0.1:${await readFile(join(home, 'etcd.port'), 'utf8')}`;
    const { keys } = keysIn((await execa(join(bin, 'etcdctl'), [endpoint, ...tls, ...EVERY_KEY])).stdout);
    return keys.filter(({ key }) => /^\/registry\/(namespaces|configmaps|minions|pods)\//.test(key));
  } finally {
    await api.stop();
  }
}

async function source() {
  const etcd = await clientsOf(dir, oldMember).stream();
  const { clusterId, version } = await etcd.status(NEVER);
  return { etcd, timeline: timelineOf(clusterUid, clusterId), etcdVersion: version };
}

beforeAll(async () => {
  [bin, identity] = [await stackTools(), await generateIdentity()];
  const authority = () => createAuthority({ commonName: 'test', algorithm });
  const sa = await createServiceAccountKey(algorithm);
  pairs = { ca: await authority(), etcd: await authority(), proxy: await authority(), sa };
  old = new EtcdMembers(bin, dir, pairs.etcd);
  const [objects] = await Promise.all([
    kubernetesKeys(),
    startTestStore().then((started) => (store = started)),
    old.add('old', '127.0.0.1').then((member) => (oldMember = member)),
  ]);
  const keys = await Keys.parse(identity, 'the key');
  repository = new Repository({ access: store.access, keys, namespace: 'default' }, 'site');

  const keyspace = keyspaceOf({ etcd: old, hosts: new Map([['old', { member: oldMember }]]) });
  const numbered = (folder: string) => Array.from({ length: 120 }, (_, index) => `/registry/${folder}/${index}`);
  for (const { key, value } of objects) await keyspace.put(key, Buffer.from(value, 'base64'));
  await keyspace.putAll([...STALE.slice(5, 7), '/registry/leases/kube-node-lease/worker', '/outside'], 'before');
  await keyspace.send('lease/grant', { ID: 1, TTL: 3_600 });
  await keyspace.put(STALE[7], 'leased', 1);
  for (const folder of ['kept', 'compacted', 'deleted']) await keyspace.putAll(numbered(folder), 'v'.repeat(3_000));
  await keyspace.delete('/registry/compacted/', '/registry/compacted0');
  await old.ctl(['compact', '--physical', String(keysIn(await old.ctl(EVERY_KEY)).revision)]);

  const record: BackupRecord = {};
  const amend = async (change) => Boolean(Object.assign(record, change(record)));
  const followed = { repository: async () => repository, source, read: async () => ({ ...record }), amend };
  const stop = new AbortController();
  const following = new ChangeFollower(followed, QUICK).run(stop.signal);
  await until(() => expect(record.chain).toBeDefined());
  const infrastructureRef = { apiGroup: 'test', kind: 'Template', name: 'small' };
  const order = {
    id: idAt(Date.now()),
    reason: 'Scheduled',
    controlPlane: { kind: 'KubeadmControlPlane', name: 'cp', infrastructureRef },
    kubernetesVersion: 'v1.33.4',
    secrets: Object.entries(pairs).map(([purpose, pair]) => pairSecret(purpose, pair)),
    chain: record.chain,
  };
  backup = await takeBackup(repository, await source(), order, NEVER, () => {});
  await keyspace.delete('/registry/deleted/', '/registry/deleted0');
  await keyspace.putAll(['/registry/kept/7', '/registry/added', '/registry/minions/old'], 'after');
  last = keysIn(await old.ctl(EVERY_KEY));
  await until(() => expect(record.chain.revision).toBe(last.revision));
  await Promise.all([stop.abort(), following]);
  wanted = last.keys.filter(({ key }) => !STALE.includes(key));
  expect(last.keys.length - wanted.length).toBe(STALE.length);

  await old.ctl(['snapshot', 'save', join(dir, 'saved.db')]);
  await old.stop();
});
afterEach(() => {
  store.fault = undefined;
});
afterAll(async () => {
  repository?.close();
  await Promise.all([old?.stop(), store?.stop()]);
  await rm(dir, { recursive: true });
});

/** The management cluster's objects after two of three hosts have lost power. */
function lost(snapshot = site({ machines: TWO_OFF })) {
  const plane = snapshot.management.find(({ metadata }) => metadata.name === 'cp');
  Object.assign(plane.metadata.annotations, { [Annotation.initialized]: 'true', [Annotation.clusterUid]: clusterUid });
  for (const [purpose, pair] of Object.entries(pairs))
    Object.assign(find(snapshot, 'Secret', `site-${purpose}`) ?? {}, { data: pairSecret(purpose, pair).data });
  const spec = { store: { secretName: 'store', bucket: STORE_BUCKET }, keySecretName: 'key' };
  snapshot.management.push(
    object(BackupPolicies.apiVersion, BackupPolicies.kind, 'hourly', { spec: { ...spec, selector: {} } }),
    object('v1', 'Namespace', 'kube-system'),
    secret('store', store.secret),
    secret('key', { 'key.txt': identity }),
  );
  return snapshot;
}

const request = (snapshot = lost(), spec = {}, name?: string) =>
  restoreAmong(snapshot.management, { backup: backup.id, withChanges: true, ...spec }, name);

async function uploaded(path: string) {
  const file = await openDatabaseFile(path);
  onTestFinished(() => file.close());
  const upload = await measure(file);
  await repository.bucket.upload(uploadKey(repository, upload.sha256), repository.encoded(contentOf(file)));
  return { backup: undefined, withChanges: undefined, upload };
}

/** Until the test ends. */
async function altered(key: string, change = (bytes: Buffer) => bytes.fill(7, 300, 310)) {
  const sound = await store.direct.get(key, 2 ** 30);
  onTestFinished(() => store.direct.put(key, sound));
  await store.rewrite(key, change);
}

describe('a refusal changes nothing', () => {
  const edited = (kind: string, name: string, path: string, value: unknown) => {
    const snapshot = lost();
    set(find(snapshot, kind, name), path, value);
    return snapshot;
  };
  const withSpec = (spec: object) => lost(site({ machines: TWO_OFF, spec }));
  const otherCa = async (purpose: string) => {
    const { data } = pairSecret(purpose, await createAuthority({ commonName: 'test', algorithm }));
    return edited('Secret', `site-${purpose}`, 'data', data);
  };
  const ofAnother = () => {
    const snapshot = lost();
    find(snapshot, 'KubeadmControlPlane').metadata.annotations[Annotation.clusterUid] = 'another';
    return snapshot;
  };
  const stored = (name: string) => repository.backupFolder(backup) + name;
  const file = () => uploaded(join(dir, 'saved.db'));

  async function expectRefusal(asked: ReturnType<typeof request>, cause: string, changed: string[]) {
    const kept = async () => (await store.keys(repository.root)).filter((key) => !key.endsWith('/ended'));
    const before = (await kept()).filter((key) => !key.includes('/uploads/'));
    expect(await asked.untilBuilt()).toMatchObject({ phase: 'Failed', message: expect.stringContaining(cause) });
    expect(asked.restore().status.message).toMatch(/^Nothing was changed: /);
    expect([...asked.changed]).toEqual(changed);
    expect(await kept()).toEqual(before);
  }

  test.each([
    ['Ignition', () => request(withSpec({ 'kubeadmConfigSpec.format': 'ignition' })), 'its hosts boot with Ignition'],
    ['external etcd', () => request(lost(site({ machines: TWO_OFF, external: true }))), 'it has external etcd'],
    ['RKE2', () => request(lost(rke2Site({ machines: TWO_OFF }))), 'Quorate restores no RKE2ControlPlane'],
    [
      'a cluster that hosts its management',
      () => request(edited('Namespace', 'kube-system', 'metadata.uid', clusterUid)),
      'it hosts its own management',
    ],
    ['hosts that may be well', () => request(lost(site())), 'may be well behind a partition'],
    ['a Machine that is not named', () => request(lost(), { destroyMachines: ['m1', 'm2'] }), 'it does not name m3'],
    [
      "a namesake's consent",
      () => request(lost(), { controlPlane: { name: 'cp', uid: 'another' } }),
      'no control plane with that name and UID',
    ],
  ])('in the check: %s', (_, ask, cause) => expectRefusal(ask(), cause, []));

  test.each([
    [
      'a wrong key',
      async () => request(edited('Secret', 'key', 'data', secretData({ 'key.txt': await generateIdentity() }))),
      'was signed with a key that the Secret lacks',
    ],
    ["another cluster's backup", () => request(ofAnother()), 'the data is of another cluster'],
    ["another cluster's file", async () => request(ofAnother(), await file()), 'the data is of another cluster'],
    ['an altered manifest', () => altered(stored(FILES.manifest)).then(() => request()), 'its manifest is altered'],
    [
      'an altered snapshot',
      () => altered(stored(FILES.snapshot)).then(() => request()),
      `${FILES.snapshot} in the store is truncated, altered`,
    ],
    [
      'altered Secrets',
      () => altered(stored(FILES.secrets)).then(() => request()),
      `${FILES.secrets} in the store is truncated, altered`,
    ],
    [
      'altered changes',
      async () => {
        await altered((await store.keys(repository.chainFolder(backup.timeline, backup.chain))).at(-1));
        return request();
      },
      'To go without them, add --at',
    ],
    [
      'an upload that is missing',
      () => request(lost(), { backup: undefined, upload: { bytes: 1, sha256: '0'.repeat(64) } }),
      'the uploaded file is not in the store',
    ],
    ['another CA', async () => request(await otherCa('etcd')), 'other keys than those in Secret site-etcd'],
    [
      "another CA than a file's",
      async () => request(await otherCa('ca'), await file()),
      'other keys than those in Secret site-ca. A file holds none',
    ],
    [
      'a version that does not fit',
      () => request(withSpec({ version: 'v1.34.3' })),
      'the data is of Kubernetes v1.33.4, and spec.version is v1.34.3',
    ],
    [
      'another endpoint',
      () => request(edited('Cluster', 'site', 'spec.controlPlaneEndpoint.host', 'new.example')),
      'the data has the endpoint api.example:6443',
    ],
    [
      'a webhook that is not there',
      () => request(lost(), { withoutWebhooks: ['mistyped'] }),
      'the data has no webhook configuration mistyped',
    ],
    // The control plane keeps the name of the restore that held it, which means nothing once that has ended.
  ])('in the build: %s', async (_, ask, cause) => expectRefusal(await ask(), cause, ['KubeadmControlPlane cp']));
});

test('a disk that is full is named', async () => {
  const full = await open('/dev/full', 'w');
  onTestFinished(() => full.close());
  const building = buildDatabase(repository, { backup: backup.id }, full, { signal: NEVER });
  await expect(building).rejects.toThrow('has no room for two copies of the database');
});

test('a download that breaks off does not end the restore, and lost CAs come back from the backup', async () => {
  const snapshot = lost();
  snapshot.management = snapshot.management.filter(({ metadata }) => metadata.name !== 'site-ca');
  const asked = request(snapshot);
  store.fault = ({ url }, answer) =>
    url.endsWith(FILES.snapshot) && Boolean(answer.writeHead(200).write('age', () => answer.destroy()) || true);
  await expect(asked.untilBuilt()).rejects.toThrow('The build failed, and is tried again: the store broke off');
  store.fault = undefined;
  expect(await asked.untilBuilt()).toMatchObject({ phase: 'Build', recoveryPoint: { revision: last.revision } });
  expect(asked.store.get(Secrets, 'site-ca').data).toEqual(pairSecret('ca', pairs.ca).data);
});

test.each(['saved.db', 'old.etcd/member/snap/db'])('the file %s gives the same keys as the backup', async (name) => {
  const built = await scratchFile();
  const found = await buildDatabase(repository, await uploaded(join(dir, name)), built, { signal: NEVER });
  expect(found).toMatchObject({
    revision: last.revision,
    clusterUid,
    kubernetesVersion: 'v1.33.4',
    etcdMinor: backup.etcdVersion.replace(/\.\d+$/, ''),
    endpoint: 'api.example:6443',
    rootCas: [pairs.ca.cert.trim()],
  });
  expect((await namesIn(built)).sort()).toEqual(wanted.map(({ key }) => key));
});

describe('a seed', () => {
  let point: RecoveryPoint;
  let staging: Staging;
  let folder: string;
  let serial = 0;

  beforeAll(async () => {
    const { id, recoveryPoint } = await request(lost(), {}, 'seeded').untilBuilt();
    [point, staging, folder] = [recoveryPoint, new Staging(repository, id), `${repository.root}restores/${id}/`];
  });

  /** Runs the script on a host that is one folder, where `sleep` is short. */
  async function boot({ init = 'true', before = async (_data: string): Promise<unknown> => undefined } = {}) {
    const [home, number] = [await mkdtemp(join(dir, "seed's ")), ++serial];
    const data = join(home, 'seed.etcd');
    await before(data);
    const script = seedScript(await staging.delivery(point, number), data, `touch initialised && ${init}`);
    await writeFile(join(home, 'restore.sh'), script.replaceAll(/(?<=[ >])\/run\//g, 'run/'));
    await writeFile(join(home, 'sleep'), '#!/bin/sh\ncommand -p sleep 0.02\n', { mode: 0o700 });
    const env = { PATH: `${home}:${process.env.PATH}` };
    const running = execa('sh', ['restore.sh'], { cwd: home, env, extendEnv: false, reject: false });
    onTestFinished(async () => void (await Promise.all([running.kill(), running])));
    const seed = {
      home,
      data,
      number,
      has: (path: string) => existsSync(join(home, path)),
      /** A report after this one began shows a whole turn of its loop. */
      async waits() {
        for (const _ of [1, 2]) {
          await staging.clearReport(number);
          await until(async () => expect(await staging.report(number)).toBe('ready'));
        }
        expect([seed.has('seed.etcd/member'), seed.has('initialised')]).toEqual([false, false]);
      },
      async ended() {
        const { exitCode } = await running;
        const succeeded = seed.has('run/cluster-api/bootstrap-success.complete');
        return { exitCode, report: await staging.report(number), initialised: seed.has('initialised'), succeeded };
      },
    };
    return seed;
  }

  async function placed() {
    const seed = await boot();
    await seed.waits();
    await staging.start(point, seed.number);
    expect(await seed.ended()).toEqual({ exitCode: 0, report: 'ready', initialised: true, succeeded: true });
    expect(await readdir(seed.data, { recursive: true })).toEqual(['member', 'member/snap', 'member/snap/db']);
    return seed;
  }

  /** etcd on the placed file. Those that join have etcd's own flags. */
  async function serving() {
    const { home } = await placed();
    const flags = [`--snapshot-count=${SNAPSHOT_COUNT}`];
    const members = new EtcdMembers(bin, home, pairs.etcd, flags);
    onTestFinished(() => members.stop());
    const add = async (name: string, host: string) => {
      const member = await members.add(name, host);
      await members.promote(member);
      const { etcd, close } = clientsOf(home, member);
      onTestFinished(close);
      const keys = async () => keysIn(await members.ctl(EVERY_KEY, [member]));
      await until(() => etcd.read());
      return { etcd, keys };
    };
    const seed = await add('seed', '127.0.0.1');
    flags.length = 0;
    return { members, seed, add };
  }

  test("gets a file that etcd's own tools accept, and its start is on record", async () => {
    expect(point).toMatchObject({ revision: last.revision, startRevision: last.revision + REVISION_BUMP, clusterUid });
    const path = join((await placed()).data, 'member/snap/db');
    const { stdout } = await execa(snapshotTool(bin), ['snapshot', 'status', path, '--write-out=json']);
    expect(JSON.parse(stdout)).toMatchObject({ revision: last.revision });
    expect(await restoredKeys(path)).toEqual({ revision: point.startRevision, keys: wanted });

    expect(await startRevisions(repository)).toEqual([point.startRevision]);
    const { recoveryPoint: next } = await request(lost(), { withChanges: false }).untilBuilt();
    expect(next).toMatchObject({ revision: backup.revision, startRevision: point.startRevision + REVISION_BUMP });
  });

  test('serves the data at the raised revision, but a member that joins before the raft log is cut lacks it', async () => {
    const { members, seed, add } = await serving();
    expect(await seed.keys()).toEqual({ revision: point.startRevision, keys: wanted });
    await expect(members.ctl([...EVERY_KEY, `--rev=${last.revision}`])).rejects.toThrow('has been compacted');
    expect(await seed.etcd.raftSnapshots()).toBeLessThan(2);
    expect(await (await add('early', '127.0.0.2')).keys()).toEqual({ revision: 1, keys: [] });
  });

  test('that has written two raft snapshots gives a member the same keys and hash', async () => {
    const { members, seed, add } = await serving();
    for (let sent = 0; sent < 2 * 1.2 * SNAPSHOT_COUNT; sent += 10)
      await Promise.all(Array.from({ length: 10 }, () => seed.etcd.alarms()));
    await until(async () => expect(await seed.etcd.raftSnapshots()).toBeGreaterThanOrEqual(2));

    const joined = await add('joined', '127.0.0.2');
    expect(await joined.keys()).toEqual({ revision: point.startRevision, keys: wanted });
    // etcd 3.4 gives no hash at the revision to which it is compacted. kubeadm has written by then.
    await members.ctl(['put', '/registry/since', 'the restore']);
    await joined.etcd.read();
    const theirs = await seed.etcd.hash(point.startRevision + 1);
    expect(theirs.compactRevision).toBe(String(point.startRevision));
    expect(await joined.etcd.hash(point.startRevision + 1)).toEqual(theirs);
  });

  const failed = (report: string, initialised = false) => ({ exitCode: 1, report, initialised, succeeded: false });

  test.each([
    ['altered', (bytes: Buffer) => bytes.fill(7, 300, 310)],
    ['cut short', (bytes: Buffer) => bytes.subarray(0, -100)],
  ])('whose staged file is %s reports that, and keeps none of it', async (_, change) => {
    await altered(`${folder}staged/${point.build}.db.gz.enc`, change);
    const seed = await boot();
    expect(await seed.ended()).toEqual(failed('failed: checksum'));
    expect(await readdir(seed.data)).toEqual([]);
  });

  test('that is refused its download reports that', async () => {
    store.fault = ({ url }, answer) => url.includes('.db.gz.enc') && Boolean(answer.writeHead(403).end());
    expect(await (await boot()).ended()).toEqual(failed('failed: download'));
  });

  test('leaves a data folder that is in use as it is', async () => {
    const before = (data: string) =>
      mkdir(join(data, 'member/snap'), { recursive: true }).then(() => writeFile(join(data, 'member/snap/db'), 'old'));
    const seed = await boot({ before });
    expect(await seed.ended()).toEqual(failed('failed: disk'));
    expect(await readFile(join(seed.data, 'member/snap/db'), 'utf8')).toBe('old');
  });

  test('starts on no token but its own, and reports an init that fails', async () => {
    const seed = await boot({ init: 'false' });
    for (const token of ['', (await staging.delivery(point, seed.number + 1)).token]) {
      await store.direct.put(`${folder}staged/${seed.number}.start`, Buffer.from(token));
      await seed.waits();
    }
    await staging.start(point, seed.number);
    await until(() => expect(seed.has('initialised')).toBe(true));
    expect(await seed.ended()).toEqual(failed('failed: init', true));
  });

  test.each(['ready, they say', 'ready'.repeat(1_000)])(
    'has no word passed on but the known ones: %#',
    async (text) => {
      await store.direct.put(`${folder}staged/99.report`, Buffer.from(text));
      expect(await staging.report(99)).toBeUndefined();
    },
  );

  test('leaves only the record of its start, which refuses the same request', async () => {
    await staging.start(point, 99);
    await staging.clear();
    expect(await store.keys(folder)).toEqual([`${folder}started.json`]);
    expect(await request(lost(), {}, 'seeded').untilBuilt()).toMatchObject({
      message: expect.stringContaining('has run before'),
    });
  });

  test("has an upload that lands late removed after the next backup, and no other restore's", async () => {
    const other = `${repository.root}restores/other/staged/1.db.gz.enc`;
    for (const key of [`${folder}staged/late.db.gz.enc`, other]) await store.direct.put(key, Buffer.of(1));
    await clearLeftovers(repository);
    expect(await store.keys(folder)).toEqual([`${folder}started.json`]);
    expect(await store.keys(other)).toEqual([other]);
  });
});
