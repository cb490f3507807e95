import { once } from 'node:events';
import { createServer as createHttpsServer, get } from 'node:https';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createAuthority } from '../../../src/clients/pki/authority.js';
import { type BackendState, Balancer } from '../../../src/local/hub/balancer.js';

const [A, B] = ['127.0.0.2', '127.0.0.3'];
const tls = await createAuthority({ commonName: 'test', algorithm: 'ECDSA-P256' });

let duties: Map<string, BackendState>;
let unready: Set<string>;
let servers: Server[];
let balancer: Balancer;
let timer: NodeJS.Timeout;

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000 });
const portOf = (server: Server) => (server.address() as AddressInfo).port;

async function listen(server: Server, port: number, host: string) {
  servers.push(server.listen(port, host));
  await once(server, 'listening');
  return portOf(server);
}

/** Answers with its address, and leaves the answer to /watch open. */
function backend(address: string) {
  return createHttpsServer(tls, ({ url }, response) => {
    response.writeHead(url === '/readyz' && unready.has(address) ? 500 : 200).write(address);
    if (url !== '/watch') response.end();
  });
}

async function ask(path: string) {
  const options = { host: '127.0.0.1', port: portOf(servers[2]), path, agent: false, rejectUnauthorized: false };
  return (await once(get(options), 'response'))[0];
}

async function answering() {
  const addresses = new Set();
  for (let turn = 0; turn < 4; turn++) addresses.add(await text(await ask('/')));
  return [...addresses].sort();
}

beforeEach(async () => {
  duties = new Map([A, B].map((address) => [address, 'serving']));
  unready = new Set();
  servers = [];
  balancer = new Balancer(await listen(backend(B), await listen(backend(A), 0, A), B));
  const front = createServer((client) => balancer.accept(client));
  await listen(front, 0, '127.0.0.1');
  timer = setInterval(() => balancer.update(duties), 10);
  await until(async () => expect(await answering()).toEqual([A, B]));
});

afterEach(() => {
  clearInterval(timer);
  balancer.update(new Map());
  for (const server of servers) server.close();
});

test('a backend that fails its health check gets nothing until it passes again', async () => {
  unready.add(A);
  await until(async () => expect(await answering()).toEqual([B]));
  unready.delete(A);
  await until(async () => expect(await answering()).toEqual([A, B]));
});

test('a leaving backend loses its open connections, and the others keep theirs', async () => {
  const watches = new Map();
  while (watches.size < 2) {
    const watch = (await ask('/watch')).on('error', () => {});
    watches.set(String(await once(watch, 'data')), watch);
  }
  duties.set(A, 'leaving');
  await until(() => expect(watches.get(A).destroyed).toBe(true));
  await until(async () => expect(await answering()).toEqual([B]));
  expect(watches.get(B).destroyed).toBe(false);
});

test('a leaving backend still serves while no other is ready', async () => {
  duties.set(A, 'leaving');
  unready.add(B);
  await until(async () => expect(await answering()).toEqual([A]));
});

test('a backend that refuses connections is passed over before its health check notices', async () => {
  servers[0].close();
  expect(await answering()).toEqual([B]);
});
