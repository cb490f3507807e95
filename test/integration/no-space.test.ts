// On real etcd with a small quota, a real worker and Temporal. The tests follow each other on one cluster.
import getPort from 'get-port';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Annotation } from '../../src/api/names.js';
import type { TestCluster } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const MEBIBYTE = 2 ** 20;
const QUOTA = 16 * MEBIBYTE;
const base64 = (text: string) => Buffer.from(text).toString('base64');
/** Larger ones would leave many free pages. */
const VALUE = base64('x'.repeat(MEBIBYTE / 32));

let site: Site;
let edge: TestCluster;
let healthPort: number;

beforeAll(async () => {
  site = await startSite({ withWorker: false });
  healthPort = await getPort({ host: '127.0.0.1' });
  await site.startWorker(['--standalone', `--health-port=${healthPort}`]);
  edge = await site.cluster('edge');
  edge.workload.etcdFlags.push(`--quota-backend-bytes=${QUOTA}`);
  await edge.apply({ replicas: 3 });
  await edge.settled();
});
afterAll(() => site?.stop());

const ctl = (...args: string[]) => edge.workload.etcd.ctl(args);
const quorate = async (...args: string[]) => (await site.quorate([...args, 'edge', '-n', 'edge'])).stdout;
const record = async (annotation: string) => JSON.parse((await edge.plane()).metadata.annotations[annotation] ?? '{}');

async function put(key: string, value = VALUE) {
  const { etcd, hosts } = edge.workload;
  const { member } = [...hosts.values()].find((host) => host.member.process.running);
  await etcd.http(member, '/v3/kv/put', { key: base64(key), value });
}

/** Each member commits in batches of its own, so their sizes differ by some percent. */
async function smallestSize(): Promise<number> {
  const statuses = JSON.parse(await ctl('endpoint', 'status', '--cluster', '--write-out=json'));
  return Math.min(...statuses.map(({ Status }) => Status.dbSize));
}

/** Writes until etcd refuses. */
async function fill(keyOf: () => string) {
  const refusal = await (async () => {
    for (let count = 0; count < 1_000; count++) await put(keyOf());
  })().catch((error) => error);
  expect(refusal?.message).toContain('database space exceeded');
}

async function gauges(name: string): Promise<number[]> {
  const text = await (await fetch(`http://127.0.0.1:${healthPort}/metrics`)).text();
  return text.split('\n').flatMap((line) => (line.startsWith(`${name}{`) ? Number(line.split(' ').at(-1)) : []));
}

async function takesWrites() {
  await until(async () => expect(await ctl('alarm', 'list')).toBe(''));
  await put('/after', base64('yes'));
}

test("explain, a snapshot and the metrics have each member's size and quota", async () => {
  const sizes = Array(3).fill({ dbSize: expect.any(Number), dbSizeInUse: expect.any(Number), dbSizeQuota: QUOTA });
  expect(JSON.parse(await quorate('explain', '-o', 'json')).rows).toMatchObject(sizes);
  expect(JSON.parse(await quorate('snapshot', '-o', 'json')).workload.etcd.members).toMatchObject(sizes);
  expect((await quorate('explain')).match(/ MiB of 16\.0 MiB \(\d+%\), /g)).toHaveLength(3);
  await until(async () => expect(await gauges('quorate_etcd_db_quota_bytes')).toEqual(Array(3).fill(QUOTA)));
});

test('the probe of an idle cluster brings a warning before it is full', async () => {
  for (let count = 0; (await smallestSize()) < 0.81 * QUOTA; count++)
    for (const part of 'abcdefgh') await put(`/objects/${count}${part}`);
  await until(async () => expect((await edge.condition('NeedsAttention')).message).toContain('80% of its quota'));
  await until(async () =>
    expect(Math.min(...(await gauges('quorate_etcd_db_size_bytes')))).toBeGreaterThan(0.8 * QUOTA),
  );
  expect(await site.workflows('WorkflowType = "controlPlaneTask"')).toEqual([]);
});

test('once that is free, each member is defragmented unasked, the leader last', async () => {
  const leader = await edge.workload.etcd.leader();
  const { header } = JSON.parse(await ctl('del', '--prefix', '/objects/', '--write-out=json'));
  await ctl('compact', '--physical', String(header.revision));
  await until(async () => {
    // etcd counts pages as free only after later writes, which any real cluster has.
    await put('/lease', base64('renewed'));
    expect(Object.keys((await record(Annotation.autoDefragmented)).members ?? {})).toHaveLength(3);
  });
  expect(Object.keys((await record(Annotation.autoDefragmented)).members).at(-1)).toBe(leader.id);
  await edge.settled();
  expect(await edge.condition('NeedsAttention')).toMatchObject({ status: 'False' });
  await until(async () => expect(Math.max(...(await gauges('quorate_etcd_db_size_bytes')))).toBeLessThan(QUOTA / 4));
});

test('objects that fill the quota block, until some are deleted', async () => {
  await put('/kept', base64('for good'));
  // How many free pages the writes leave depends on their timing, so a first recovery may find room for more.
  let written = 0;
  await until(async () => {
    await fill(() => `/objects/${written++}`);
    expect((await edge.condition('Blocked')).message).toContain('Delete objects');
  });
  expect(await ctl('alarm', 'list')).toContain('NOSPACE');
  // Status is written before the workflow hears of it, and a deletion in between would let the same recovery go on.
  await until(async () => {
    const { items } = JSON.parse(await quorate('history', '-o', 'json'));
    expect(items.at(-1)).toMatchObject({ saga: 'spaceRecovery', outcome: 'failed' });
  });

  await ctl('del', '--prefix', '/objects/');
  await takesWrites();
  await edge.settled();
  expect(await record(Annotation.spaceRecovery)).toMatchObject({ disarmed: true });
});

test("history that fills it is dropped while a voter is dead, and a removed member's alarm goes too", async () => {
  // Without the record of the last attempts, this one does not have to pause.
  await site.management.patch(edge.planes, edge.key, {
    metadata: { annotations: { [Annotation.spaceRecovery]: null } },
  });
  const { etcd, hosts } = edge.workload;
  const leader = await etcd.leader();
  const { name } = [...hosts.values()].find(({ member }) => member !== leader);
  await edge.workload.powerOff(name);
  await fill(() => '/rewritten');
  await etcd.raiseAlarm(leader, 'NOSPACE', '12345678901234567890');
  await takesWrites();
  expect(await ctl('get', '/kept', '--print-value-only')).toBe('for good');
  await until(async () => {
    const { items } = JSON.parse(await quorate('history', '-o', 'json'));
    const outcomes = (wanted: string) => items.flatMap(({ saga, outcome }) => (saga === wanted ? outcome : []));
    expect(outcomes('defragmentation').at(-1)).toBe('done');
    // The block, its end, and this one. An alarm that is raised just after a disarming takes another.
    expect(outcomes('spaceRecovery').join()).toMatch(/failed(,done){2,}$/);
  });
});

test('beside CORRUPT nothing is done', async () => {
  const { etcd } = edge.workload;
  const [leader, before] = [await etcd.leader(), await record(Annotation.spaceRecovery)];
  await etcd.raiseAlarm(leader, 'CORRUPT', '12345678901234567890');
  await etcd.raiseAlarm(leader);
  await until(async () => expect((await edge.condition('Blocked')).message).toMatch(/CORRUPT.*NOSPACE.*Fix its cause/));
  expect(await record(Annotation.spaceRecovery)).toEqual(before);
  expect((await ctl('alarm', 'list')).match(/NOSPACE|CORRUPT/g).sort()).toEqual(['CORRUPT', 'NOSPACE']);
});
