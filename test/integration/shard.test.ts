import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Leases } from '../../src/api/core.js';
import { Label } from '../../src/api/names.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { type ApiServer, startApiServer } from '../../src/local/stack/api-server.js';
import { LeaseShard } from '../../workers/watcher/shard.js';
import { until } from '../support/workload.js';

const CLUSTERS = Array.from({ length: 300 }, (_, index) => `edge-${index}`);

let dir: string;
let server: ApiServer;

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'quorate-shard-'));
  server = await startApiServer(dir, []);
});
afterAll(async () => {
  server?.client.close();
  await server?.stop();
  await rm(dir, { recursive: true });
});

/** A `dead` replica writes nothing more, as after SIGKILL. */
function replica(taskQueue: string, namespace = 'default', started = undefined) {
  const [stopping, { client }] = [new AbortController(), server];
  const { signal } = stopping;
  const state = { ready: true, dead: false };
  const call =
    (verb) =>
    (...args) =>
      state.dead ? Promise.reject(new Error('dead')) : client[verb](...args);
  const shard = new LeaseShard({
    management: { create: call('create'), patch: call('patch'), delete: call('delete') },
    watch: (selection) => new Informer(async () => client, Leases, { selection, signal, onError() {} }),
    namespace,
    taskQueue,
    isReady: () => state.ready,
    started,
    log: pino({ level: 'silent' }),
  });
  const held = shard.hold(signal);
  const stop = () => {
    stopping.abort();
    return held;
  };
  onTestFinished(stop);
  return Object.assign(state, { stop, owned: () => CLUSTERS.filter((name) => shard.owns('sites', name)) });
}

/** Every cluster has one of them, and each has a fair part. */
function shareAll(...replicas) {
  return until(() => {
    const parts = replicas.map((one) => one.owned());
    expect(parts.flat().sort()).toEqual(CLUSTERS.toSorted());
    for (const part of parts) expect(part.length).toBeGreaterThan(CLUSTERS.length / parts.length / 2);
  });
}

test("replicas share a fleet, and only a dead one's clusters move", async () => {
  const [a, b, c] = [replica('one'), replica('one'), replica('one')];
  await shareAll(a, b, c);
  const kept = a.owned();
  c.dead = true;
  await shareAll(a, b);
  expect(a.owned()).toEqual(expect.arrayContaining(kept));
  c.dead = false;
  await shareAll(a, b, c);
});

test('one that stops gives up its Lease, and the one that is left writes nothing more', async () => {
  const [a, b] = [replica('two', 'kube-public'), replica('two', 'kube-public')];
  await shareAll(a, b);
  await b.stop();
  await shareAll(a);
  const leases = () => server.client.list(Leases, { namespace: 'kube-public' });
  await until(async () => {
    const before = await leases();
    await sleep(2_500);
    expect([before.length, await leases()]).toEqual([1, before]);
  });
});

test('one that stays unready leaves its part to the others, and an outage of all moves nothing', async () => {
  const [a, b] = [replica('three'), replica('three')];
  await shareAll(a, b);
  a.ready = false;
  await until(() => expect([a.owned(), b.owned()]).toEqual([[], CLUSTERS]));
  b.ready = false;
  await sleep(3_000);
  expect([a.owned(), b.owned()]).toEqual([[], CLUSTERS]);
  a.ready = b.ready = true;
  await shareAll(a, b);
});

test('one of another task queue, and one that can have no Lease, watch all', async () => {
  for (const alone of [replica('four'), replica('five'), replica('four', 'missing')]) await shareAll(alone);
});

test('Leases that are deleted come back', async () => {
  const replicas = [replica('six', 'kube-system'), replica('six', 'kube-system')];
  await shareAll(...replicas);
  const leases = () => server.client.list(Leases, { namespace: 'kube-system', labels: { [Label.watcherOf]: true } });
  await Promise.all(
    (await leases()).map(({ metadata: { namespace, name } }) => server.client.delete(Leases, { namespace, name })),
  );
  await until(async () => expect(await leases()).toHaveLength(2));
  await shareAll(...replicas);
});

test('a replica takes no cluster until its watches have been listed', async () => {
  let start: (value: unknown) => void;
  const late = replica('starting', 'default', new Promise((resolve) => (start = resolve)));
  const other = replica('starting');
  await until(() => {
    expect(other.owned().length).toBeGreaterThan(0);
    expect(other.owned().length).toBeLessThan(CLUSTERS.length);
  });
  expect(late.owned()).toEqual([]);
  start(undefined);
  await shareAll(late, other);
});
