import type { Socket } from 'node:net';
import { afterEach, expect, test, vi } from 'vitest';
import { Nodes } from '../../../src/api/core.js';
import { scriptedApi } from '../../support/scripted-api.js';

// An API server whose etcd member has been removed takes connections and answers nothing. A Service or a load balancer
// goes on sending it its share of the new ones.

afterEach(() => vi.useRealTimers());

/** Of the first `burst` connections, every other one leads to a live server. No later one does. */
async function halfDead(burst: number) {
  const connections: Socket[] = [];
  let allArrived: () => void;
  const arrived = new Promise<void>((resolve) => {
    allArrived = resolve;
  });
  const api = await scriptedApi(async ({ socket }) => {
    if (!connections.includes(socket) && connections.push(socket) === burst) allArrived();
    await arrived;
    const index = connections.indexOf(socket);
    return index < burst && index % 2 === 0 ? { metadata: {} } : undefined;
  }, 'http/1.1');
  return { ...api, connections };
}

test('reads that went to it are sent again on the connections that have answered meanwhile', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const { kube, connections } = await halfDead(8);
  let answers = 0;
  async function read(name: string) {
    await kube.get(Nodes, { name });
    if (++answers === 4) vi.advanceTimersByTime(4_000);
  }
  await Promise.all([...'abcdefgh'].map(read));
  expect(connections).toHaveLength(8);
});

test('a write that fails there is not sent again, and leaves those connections to the next request', async () => {
  const { kube, connections, requests } = await halfDead(2);
  const writes = ['a', 'b'].map((name) => kube.patch(Nodes, { name }, {}));
  await Promise.any(writes);
  connections[1].destroy();
  await expect(Promise.all(writes)).rejects.toThrow('failed');
  expect(await kube.get(Nodes, { name: 'a' })).toMatchObject({ metadata: {} });
  expect(requests.map(({ method }) => method)).toEqual(['PATCH', 'PATCH', 'GET']);
});

test('a read on a new connection is not sent again while no other has answered', async () => {
  const { kube, requests } = await scriptedApi(({ socket }) => void socket.destroy(), 'http/1.1');
  await expect(kube.get(Nodes, { name: 'a' })).rejects.toThrow('failed');
  expect(requests).toHaveLength(1);
});
