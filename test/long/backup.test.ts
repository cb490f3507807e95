// Backups as a person meets them: through kubectl and the CLI, with a real worker, Temporal, etcd and S3 server.
// The tests follow each other on one cluster.
import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { generateIdentity } from 'age-encryption';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { BackupPolicies, BackupStatuses } from '../../src/api/backup.js';
import { Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import { portFor } from '../../src/local/stack/ports.js';
import { trailOf } from '../../src/objects/audit.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { keyspaceOf } from '../support/backup/keyspace.js';
import { durable, EVERY_KEY, keysIn, restoredKeys } from '../support/backup/restored.js';
import { isPart, refuseAsFull, startTestStore, type TestStore } from '../support/backup/store.js';
import { leaksIn, marked } from '../support/planted.js';
import { QUICK_KEYS, type TestCluster } from '../support/site/cluster.js';
import { readable } from '../support/site/histories.js';
import { type Site, startSite } from '../support/site.js';
import { scratchDir } from '../support/stack.js';
import { until } from '../support/workload.js';

const dir = scratchDir();
const POLICY = { namespace: 'edge', name: 'hourly' };
const [OLD, NEW] = ['v1.33.4', 'v1.34.3'];

let site: Site;
let store: TestStore;
let edge: TestCluster;
let keyspace: ReturnType<typeof keyspaceOf>;
let identity: string;
let flags: string[];
/** All that the commands have printed. */
let printed = '';

beforeAll(async () => {
  [site, store, identity] = await Promise.all([startSite({ withWorker: false }), startTestStore(), generateIdentity()]);
  flags = ['--standalone', `--health-port=${await portFor(dir, 'health')}`];
  await site.startWorker(flags);
  edge = await site.cluster('edge');
  await edge.apply({ version: OLD });
  await edge.settled();
  keyspace = keyspaceOf(edge.workload);
  await keyspace.seed(9);
});
afterEach(() => {
  store.fault = undefined;
});
afterAll(() => Promise.all([site?.stop(), store?.stop(), rm(dir, { recursive: true })]));

async function quorate(...args: string[]) {
  const result = await site.quorate([...args, '-n', 'edge']);
  printed += result.stdout + result.stderr;
  return result;
}

async function json(...args: string[]) {
  const { exitCode, stdout, stderr } = await quorate(...args, '-o', 'json');
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout);
}

async function putSecret(name: string, texts: Record<string, string>, namespace = 'edge') {
  await site.management.delete(Secrets, { namespace, name });
  await site.management.create(Secrets, {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace, name },
    data: secretData(texts),
  });
}

const applyExample = (namespace: string) =>
  site.kubectl(['apply', '-n', namespace, '-f', join(PACKAGE_ROOT, 'examples/backup-policy.yaml')]);
const record = async () => (await site.management.get(BackupStatuses, edge.key))?.status ?? {};
const readiness = async (key = POLICY) => conditionOf(await site.management.get(BackupPolicies, key), 'Ready');
const listed = async () => (await json('backup', 'list', 'edge')).items;
const request = () =>
  site.kubectl(['annotate', '--overwrite', '-n', 'edge', 'kcp', 'edge', `quorate.dev/backup=${Date.now()}`]);
const failsWith = (cause: string) => until(async () => expect((await readiness())?.message).toContain(cause));
const idle = () =>
  until(async () => expect([(await readiness())?.status, (await record()).running]).toEqual(['True', undefined]));

async function leftovers() {
  const finished = (await listed()).map(({ path }) => path);
  const snapshots = (await store.keys('edge/')).filter((key) => key.includes('/snapshots/'));
  return [
    ...snapshots.filter((key) => !finished.some((path) => key.startsWith(path))),
    ...(await store.direct.openUploads('edge/')),
  ];
}

test('without a policy, the commands say so', async () => {
  expect(await quorate('backup', 'create', 'edge')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('no BackupPolicy in namespace edge selects edge'),
  });
  expect(await quorate('backup', 'list', 'edge')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('has no BackupPolicy'),
  });
});

test("a policy reaches neither another namespace's cluster nor its Secrets", async () => {
  await putSecret('backup-store', store.secret, 'default');
  await putSecret('backup-key', { 'key.txt': identity }, 'default');
  await applyExample('default');
  await until(async () =>
    expect((await readiness({ ...POLICY, namespace: 'default' }))?.reason).toBe('NoControlPlane'),
  );
  expect(await site.management.list(BackupStatuses)).toEqual([]);

  await applyExample('edge');
  await failsWith('is missing. BackupPolicy hourly names it');
  expect(await store.keys('')).toEqual([]);
});

test('a wrong key or wrong credentials are named on the policy', async () => {
  await putSecret('backup-store', {
    ...store.secret,
    accessKeyId: marked('accesskey'),
    secretAccessKey: marked('secretkey'),
  });
  await putSecret('backup-key', { 'key.txt': `AGE-SECRET-KEY-1${marked('agekey')}` });
  await request();
  await failsWith('key.txt in Secret backup-key has a key that is cut short or mistyped');
  await putSecret('backup-key', { 'key.txt': `# made by hand\r\n${identity}\r\n` });
  expect(await quorate('backup', 'create', 'edge')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('HTTP 403 InvalidAccessKeyId'),
  });
  expect((await quorate('status')).stdout).toContain('none (failing)');
});

test("a backup is taken, listed and downloaded, and etcd's own tool restores it with its changes", async () => {
  await putSecret('backup-store', { ...store.secret, secretAccessKey: `${store.secret.secretAccessKey}\n` });
  await until(async () => expect((await record()).chain?.until).toBeDefined());
  const made = await json('backup', 'create', 'edge');
  expect((await listed()).at(-1)).toMatchObject({
    id: made.id,
    takenAt: made.takenAt,
    revision: made.revision,
    verified: true,
  });
  const before = keysIn(await edge.workload.etcd.ctl(EVERY_KEY));
  await keyspace.put('/registry/configmaps/later', marked('etcdvalue'));
  await keyspace.delete('/registry/large/0');
  const after = keysIn(await edge.workload.etcd.ctl(EVERY_KEY));

  const [file, secrets] = [join(dir, 'edge.db'), join(dir, 'secrets.json')];
  await json('backup', 'get', 'edge', '--output-file', file, '--secrets-file', secrets);
  expect(await restoredKeys(file)).toEqual(before);
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  const { items } = JSON.parse(await readFile(secrets, 'utf8'));
  expect(items.map(({ metadata }) => metadata.name).sort()).toEqual(['edge-ca', 'edge-etcd', 'edge-proxy', 'edge-sa']);
  expect(
    secretText(
      items.find(({ metadata }) => metadata.name === 'edge-ca'),
      'tls.key',
    ),
  ).toBe(edge.workload.authorities.ca.key);

  await until(async () =>
    expect((await json('backup', 'get', 'edge', '--output-file', file, '--with-changes')).revision).toBe(
      after.revision,
    ),
  );
  expect((await restoredKeys(file)).keys).toEqual(after.keys.filter(durable));
});

test('status, explain and the metrics give the recovery point', async () => {
  await idle();
  const { last } = await record();
  expect((await json('status')).items[0].backup).toMatchObject({
    policy: 'hourly',
    last: last.id,
    recoveryPoint: expect.any(String),
  });
  expect((await quorate('explain', 'edge')).stdout).toMatch(/The last recovery point is \w+ old: backup /);
  const metrics = await (await fetch(`http://127.0.0.1:${flags[1].split('=')[1]}/metrics`)).text();
  const labels = '{kind="KubeadmControlPlane",namespace="edge",name="edge"}';
  expect(metrics).toContain(`quorate_backup_last_timestamp_seconds${labels} ${Date.parse(last.takenAt) / 1000}\n`);
  expect(metrics).toContain(`quorate_backup_failing${labels} 0\n`);
});

test("a control plane that only carries the Cluster's name leaves its backups alone", async () => {
  const { uid } = (await site.management.get(BackupStatuses, edge.key)).metadata;
  const metadata = { name: 'replaced', labels: { 'cluster.x-k8s.io/cluster-name': 'edge' } };
  const stray = await edge.create(edge.planes, { metadata, spec: (await edge.plane()).spec });
  await until(async () => {
    const [run] = (await site.workflows('WorkflowType = "backup"')).filter(({ workflowId }) =>
      workflowId.includes('/replaced/'),
    );
    expect(readable(await site.temporal.workflow.getHandle(run.workflowId).fetchHistory())).toContain(
      'Wait for a Cluster',
    );
  });
  expect((await site.management.get(BackupStatuses, edge.key)).metadata.uid).toBe(uid);
  await site.management.delete(edge.planes, { ...edge.key, name: stray.metadata.name });
});

test('a full store fails a backup, and leaves nothing of it', async () => {
  const before = await listed();
  store.fault = (asked, answer) => isPart(asked) && refuseAsFull(asked, answer);
  await request();
  await failsWith('XMinioStorageFull. Make room in the store');
  await until(async () => expect(await leftovers()).toEqual([]));
  expect(await listed()).toEqual(before);
  store.fault = undefined;
  await json('backup', 'create', 'edge');
});

test('a worker that is killed in mid-upload is named as the cause, and the next one clears up', async () => {
  await idle();
  const before = await listed();
  await new Promise((resolve) => {
    store.fault = (asked) => isPart(asked) && !resolve(undefined);
    void request();
  });
  await site.killWorker();
  store.fault = undefined;
  expect(await leftovers()).not.toEqual([]);
  expect(await listed()).toEqual(before);

  // This one has a megabyte for its temporary files.
  const small = `mount -t tmpfs -o size=1m spool "$0"; TMPDIR=$0 exec "$@"`;
  await site.startWorker(flags, ['unshare', '--user', '--map-root-user', '--mount', 'sh', '-ec', small, dir]);
  await failsWith('its worker stopped in the phase');
});

test('a spool disk that is too small is named, and no spool file is ever left', async () => {
  await failsWith(`${dir} has 1.0 MiB free`);
  await site.killWorker();
  await site.startWorker(flags, ['env', `TMPDIR=${dir}`]);
  await json('backup', 'create', 'edge');
  expect(await leftovers()).toEqual([]);
  expect((await readdir(dir)).filter((name) => name.includes('quorate'))).toEqual([]);
});

test('a backup that is damaged later is reported with the next one, and is not handed out', async () => {
  await idle();
  const { id, path } = (await listed()).at(-1);
  await store.rewrite(`${path}snapshot.db.gz.age`, (bytes) => bytes.subarray(0, 1_000_000));
  const file = join(dir, 'damaged.db');
  expect(await quorate('backup', 'get', 'edge', '--output-file', file)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('truncated'),
  });
  expect((await readdir(dir)).filter((name) => name.includes('damaged'))).toEqual([]);
  await json('backup', 'create', 'edge');
  await failsWith(`Not verified: ${id}`);
  for (const key of await store.keys(path)) await store.direct.delete(key);
});

test('an upgrade waits for its backup, growth and a replacement keep the old version meanwhile, and another backup follows it', async () => {
  await store.absent(async () => {
    await edge.edit({ version: NEW });
    await until(async () =>
      expect(await edge.condition('Waiting')).toMatchObject({
        reason: 'Backup',
        message: expect.stringContaining('the store is unreachable'),
      }),
    );
    await edge.edit({ replicas: 3 });
    await until(async () => expect((await edge.plane()).status.readyReplicas).toBe(3));
    const [broken] = await edge.machineNames();
    await site.management.delete(Machines, { ...edge.key, name: broken });
    await until(async () =>
      expect([await edge.everMade(Machines), await edge.machines()].map(({ length }) => length)).toEqual([4, 3]),
    );
    await until(async () => expect((await edge.condition('Waiting')).reason).toBe('Backup'));
    expect(new Set((await edge.versions(Machines)).map(({ spec }) => spec.version))).toEqual(new Set([OLD]));
    await edge.edit({ replicas: 1 });
    await until(async () => expect(await edge.machines()).toHaveLength(1));
  });
  await site.management.patch(BackupPolicies, POLICY, { spec: { continuous: false } });
  const [machine] = await edge.settled({ version: NEW });
  const around = async () => (await listed()).filter(({ reason }) => reason.endsWith('Upgrade'));
  await until(async () =>
    expect(await around()).toMatchObject([
      { reason: 'BeforeUpgrade', version: OLD },
      { reason: 'AfterUpgrade', version: NEW },
    ]),
  );
  expect(Date.parse((await around())[0].takenAt)).toBeLessThan(Date.parse(machine.metadata.creationTimestamp) + 1_000);
});

test('a person can waive that wait', async () => {
  expect(await quorate('backup', 'skip', 'edge')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Change its version first'),
  });
  await store.absent(async () => {
    await edge.edit({ version: 'v1.34.4' });
    await until(async () => expect((await edge.condition('Waiting')).reason).toBe('Backup'));
    await json('backup', 'skip', 'edge', '--reason', 'the store is down');
    expect(trailOf(await edge.plane())).toMatchObject([
      { action: 'skipBackup', subject: 'v1.34.4', by: expect.any(String), reason: 'the store is down' },
    ]);
    await edge.settled({ version: 'v1.34.4' });
  });
});

test('a control plane that was not handed over is backed up, and is not written to', async () => {
  await site.killWorker();
  await site.startWorker([]);
  const { metadata } = await edge.plane();
  await site.management.patch(BackupPolicies, POLICY, { spec: { store: { prefix: 'other/place' } } });
  await until(async () =>
    expect(await listed()).toMatchObject([
      { verified: true, path: expect.stringMatching(/^other\/place\/edge\/edge\//) },
    ]),
  );
  await idle();
  expect((await edge.plane()).metadata.resourceVersion).toBe(metadata.resourceVersion);
  await site.killWorker();
  await site.startWorker(flags);
});

test('external etcd is refused by name', async () => {
  const outside = await site.cluster('outside');
  const external = { endpoints: ['https://etcd.test:2379'], caFile: '/ca', certFile: '/crt', keyFile: '/key' };
  const kubeadmConfigSpec = { clusterConfiguration: { ...QUICK_KEYS, etcd: { external } } };
  await outside.apply({ kubeadmConfigSpec }, { annotations: { 'quorate.dev/initialized': '' } });
  await applyExample('outside');
  await until(async () =>
    expect((await readiness({ ...POLICY, namespace: 'outside' }))?.message).toContain('it has external etcd'),
  );
  expect((await site.quorate(['backup', 'create', 'outside', '-n', 'outside'])).stderr).toContain(
    'it has external etcd',
  );
});

test('no key, credential or stored value is in a history, a log, an Event, a status or any output', async () => {
  const runs = await site.workflows('WorkflowType = "backup"');
  const histories = await Promise.all(
    runs.map(({ workflowId, runId }) => site.temporal.workflow.getHandle(workflowId, runId).fetchHistory()),
  );
  const objects = await site.kubectl(['get', '-A', '-o', 'json', 'events,backuppolicies,backupstatuses,kcp']);
  const texts = [histories.map(readable).join(), await site.workerLog(), objects, printed];
  for (const text of texts) expect(text).toContain('InvalidAccessKeyId');
  const caKey = edge.workload.authorities.ca.key.split('\n')[1];
  expect(leaksIn(texts.join(), [identity.slice(16), store.secret.secretAccessKey, caKey, 'Signature='])).toEqual([]);
  const stored = await Promise.all((await store.keys('')).map((key) => store.direct.get(key, 2 ** 30)));
  expect(leaksIn(stored.map((bytes) => bytes.toString('latin1')).join(), [caKey, 'the namespace'])).toEqual([]);
});

test('deleting the cluster and the policy prunes nothing, and the store alone lists the backups', async () => {
  const [before, backups] = [await store.keys(''), await listed()];
  await edge.delete();
  await site.management.delete(BackupPolicies, POLICY);
  const running = 'WorkflowType = "backup" AND ExecutionStatus = "Running"';
  await until(async () =>
    expect(
      (await site.workflows(running)).filter(({ workflowId }) => /\/edge\/.*@quorate-standalone@/.test(workflowId)),
    ).toEqual([]),
  );
  expect(await store.keys('')).toEqual(before);

  await applyExample('edge');
  await site.management.patch(BackupPolicies, POLICY, { spec: { store: { prefix: 'other/place/' } } });
  expect((await json('backup', 'list')).items).toEqual(backups);
  await json('backup', 'get', 'edge', '--output-file', join(dir, 'edge.db'));
});
