/** @module-tag heavy */
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { Nodes, Pods } from '../../../src/api/core.js';
import type { Channel } from '../../../src/clients/etcd/channel.js';
import { GrpcEtcdClient } from '../../../src/clients/etcd/grpc-client.js';
import { metricsOnChannel } from '../../../src/clients/etcd/metrics.js';
import { KubeClient } from '../../../src/clients/kube/client.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { LIMITS } from '../../../src/clients/kube/limits.js';
import { portForward } from '../../../src/clients/kube/port-forward.js';
import { frameDecoder } from '../../../src/clients/kube/tunnel/spdy-frames.js';
import { CONTROL_PLANE_NODES, etcdNodes, readControlPlane, STATIC_PODS } from '../../../src/control-plane/read/read.js';
import { type Script, scriptedApi } from '../../support/scripted-api.js';
import { site } from '../../support/snapshot.js';

afterEach(() => vi.useRealTimers());

const MIB = 2 ** 20;
const node = (name: string, bytes = 0) => ({
  metadata: { name, uid: name, resourceVersion: '1' },
  spec: { pad: 'x'.repeat(bytes) },
});
const page = (next: unknown, items: object[] = []) => ({
  metadata: { resourceVersion: '1', continue: next && `${next}` },
  items,
});
const watchOf = (kube: KubeClient, selection = {}) =>
  Readable.from(
    kube.watch(Nodes, selection, { resourceVersion: '1', seconds: 600, signal: new AbortController().signal }),
  ).toArray();

/** Sends `head`, and then `piece` for as long as the client reads. */
const endless =
  (head: string, piece: string, status = 200): Script =>
  (_, response) => {
    response.writeHead(status).write(head);
    const bytes = Buffer.from(piece.repeat(Math.ceil(65_536 / piece.length)));
    const more = () => response.write(bytes, (error) => error || more());
    more();
  };

describe('a list', () => {
  test.each<[string, Script]>([
    ['never ends: each page points to itself', () => page('same')],
    ['has more than 100 pages', (_, __, count) => page(count)],
    ['has more than 500 items', (_, __, count) => page(count, Array(200).fill(node('a')))],
    ['is larger than 16 MiB', (_, __, count) => page(count, [node('a', 5 * MIB)])],
    ['is larger than 16 MiB', endless('{"items":["', 'x')],
    ['has more than 1048576 JSON objects and arrays', endless('{"items":[', '{},')],
    ['did not end within 10 s', (_, __, count) => vi.setSystemTime(Date.now() + 3_000) && page(count)],
  ])('of control plane Nodes fails when it %s (%#)', async (cause, script) => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { kube, cluster } = await scriptedApi(script);
    await expect(kube.list(Nodes, CONTROL_PLANE_NODES)).rejects.toThrow(
      `the list of nodes from ${cluster.server} ${cause}`,
    );
  });

  test('of all Nodes may be as large as Kubernetes allows, but not endless', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const items = Array(500).fill(node('a', 20_000));
    const largest = await scriptedApi((_, __, count) => page(count < 10 ? count : undefined, items));
    expect(await largest.kube.list(Nodes)).toHaveLength(5_000);
    const { kube } = await scriptedApi((_, __, count) => page(count, Array(500).fill({})));
    await expect(kube.list(Nodes)).rejects.toThrow('has more than 100000 items');
  });

  test('past a limit leaves its cluster unknown, with the cause', async () => {
    const { kube } = await scriptedApi((_, __, count) => page(count, Array(200).fill(node('a'))));
    const objects = site().management;
    const ofKind = ({ kind }) => objects.filter((object) => object.kind === kind);
    const management = {
      get: async (resource, { name }) => ofKind(resource).find(({ metadata }) => metadata.name === name),
      list: async (resource) => ofKind(resource),
      resolve: async () => undefined,
    };
    const sources = { management, workloads: { connect: async () => ({ kube }) }, now: Date.now };
    const found = await readControlPlane(sources, ofKind({ kind: 'KubeadmControlPlane' })[0].metadata);
    expect(found?.snapshot.workload).toMatchObject({ error: expect.stringContaining('has more than 500 items') });
    expect(STATIC_PODS.few).toBe(true);
  });
});

test('an object and a refusal are cut off', async () => {
  const { kube } = await scriptedApi(endless('{"a":"', 'x'));
  await expect(kube.get(Pods, { name: 'a' })).rejects.toThrow(/^the answer from \S+ is larger than 8 MiB/);
  const refusing = await scriptedApi(endless('{"message":"', 'x', 403));
  await expect(refusing.kube.get(Pods, { name: 'a' })).rejects.toMatchObject({ status: 403, message: 'HTTP 403' });
});

describe.each(['h2', 'http/1.1'] as const)('a watch over %s', (protocol) => {
  test.each([
    ['a watch event is larger than 8 MiB', endless('{"type":"', 'x')],
    ['a watch event is larger than 8 MiB', endless('', ' ')],
    [
      'a watch on nodes is larger than 16 MiB',
      endless('', JSON.stringify({ type: 'MODIFIED', object: node('a', MIB) })),
    ],
  ])('fails when %s (%#)', async (cause, script) => {
    const { kube } = await scriptedApi(script, protocol);
    await expect(watchOf(kube, CONTROL_PLANE_NODES)).rejects.toThrow(cause);
  });

  test('is short only where it cannot be pinged, and fails if the server does not end it', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    const { kube, server } = await scriptedApi((_, response) => void response.writeHead(200).write('\n'), protocol);
    const ended = expect(watchOf(kube)).rejects.toThrow('a watch on nodes fell silent');
    const [{ url, httpVersionMajor }] = await once(server, 'request');
    expect([httpVersionMajor, /timeoutSeconds=(\d+)/.exec(url)?.[1]]).toEqual(
      protocol === 'h2' ? [2, '600'] : [1, '15'],
    );
    vi.advanceTimersByTime(700_000);
    await ended;
  });
});

test('quiet watches share a connection, which pings keep in use', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const responses = [];
  const { kube, server } = await scriptedApi((_, response) => void responses.push(response.writeHead(200)));
  const other = await scriptedApi(() => ({}));
  const sessions = [];
  let pings = 0;
  server.on('session', (session) => sessions.push(session.on('ping', () => pings++)));
  const watches = Promise.all([watchOf(kube), watchOf(kube)]);
  while (responses.length < 2) await once(server, 'request');
  for (let tick = 0; tick < 30; tick++) {
    vi.advanceTimersByTime(2_000);
    // Two round trips on another connection give a ping the time for one.
    for (const _ of [1, 2]) await other.kube.get(Pods, { name: 'a' });
  }
  for (const response of responses) response.end(JSON.stringify({ type: 'ADDED', object: node('a') }));
  expect((await watches).flat()).toHaveLength(2);
  expect([sessions.length, pings > 1]).toEqual([1, true]);
});

test.each([
  [{ items: 3 }, 'the watched nodes are more than 3'],
  [{ bytes: MIB }, 'the watched nodes are larger than 1 MiB'],
])('an informer does not grow past %j from watch to watch', async (limit, message) => {
  const { cluster } = await scriptedApi(({ url }, _, count) =>
    url.includes('watch=') ? { type: 'ADDED', object: node(`n${count}`, 0.3 * MIB) } : page(undefined),
  );
  const kube = new KubeClient({ cluster, user: {} }, { ...LIMITS.workload, ...limit });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  let informer: Informer<never>;
  await new Promise((onError) => {
    informer = new Informer(async () => kube, Nodes, { signal: stop.signal, onError });
  });
  expect([informer.failure.message, informer.all().length]).toEqual([message, 4]);
});

test("a tunnel's frames are limited", async () => {
  expect(() => frameDecoder()(Buffer.of(0, 0, 0, 3, 0, 255, 255, 255))).toThrow('larger than 1 MiB');
  const { kube, server } = await scriptedApi(() => {}, 'http/1.1');
  new WebSocketServer({ server }).on('connection', (socket) =>
    socket.on('error', () => {}).send(Buffer.alloc(2 * MIB)),
  );
  await expect(portForward(kube.transport, { name: 'a' }, 7).then(buffer)).rejects.toThrow('Max payload size exceeded');
});

test("etcd's hosts, members and unpacked metrics are limited", async () => {
  const pods = Array.from({ length: 51 }, (_, n) => ({ metadata: { name: `etcd-${n}` }, spec: { nodeName: `${n}` } }));
  expect(() => etcdNodes(pods)).toThrow('more than 50 Nodes');
  const answering = (headers: object, body: Buffer) =>
    new GrpcEtcdClient(async () => ({ exchange: async () => ({ headers, body }) }) as Channel);
  const members = Buffer.concat([Buffer.of(0, 0, 0, 0, 202), Buffer.alloc(202, Buffer.of(0x12, 0))]);
  await expect(answering({ 'grpc-status': '0' }, members).members()).rejects.toThrow('more than 100 members');
  const packed = {
    exchange: async () => ({
      headers: { ':status': 200, 'content-encoding': 'gzip' },
      body: gzipSync(Buffer.alloc(9 * MIB)),
    }),
  };
  await expect(metricsOnChannel(packed as Channel)).rejects.toThrow("etcd's /metrics is larger than 8 MiB");
});
