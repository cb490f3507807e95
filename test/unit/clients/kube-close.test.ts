// A workload cluster's client is closed when its kubeconfig changes, and a command's when the command ends.
import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Nodes } from '../../../src/api/core.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { Throttle } from '../../../src/clients/kube/throttle.js';
import { type Script, scriptedApi } from '../../support/scripted-api.js';

const key = { name: 'a' };
const CLOSED = /the connection to .* was closed/;

/** Lists nothing, and then has one Node appear. */
const showing =
  (name: string): Script =>
  ({ url }, response) => {
    if (!url.includes('watch=true')) return { metadata: { resourceVersion: '1' } };
    response.writeHead(200).write(JSON.stringify({ type: 'ADDED', object: { metadata: { name } } }));
  };

test.each(['h2', 'http/1.1'] as const)('an informer over %s moves on to the next client', async (protocol) => {
  const [old, next] = [await scriptedApi(showing('old'), protocol), await scriptedApi(showing('next'), protocol)];
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  let { kube } = old;
  const informer = new Informer(async () => kube, Nodes, { signal: stop.signal, onError() {} });
  await new Promise((resolve) => informer.onChange(resolve));
  ({ kube } = next);
  old.kube.close();
  await Promise.race([once(old.server, 'request'), once(next.server, 'request')]);
  expect([old.requests.length, next.requests.length]).toEqual([2, 1]);
});

test('no watch begins on a closed client', async () => {
  const { kube } = await scriptedApi(showing('old'));
  kube.close();
  const options = { resourceVersion: '1', seconds: 60, signal: new AbortController().signal };
  await expect(kube.watch(Nodes, {}, options).next()).rejects.toThrow(CLOSED);
});

test('a write that waits for a throttling server is never sent', async () => {
  const { kube, requests } = await scriptedApi((_, response, count) =>
    count > 1 ? {} : void response.writeHead(429, { 'retry-after': '1' }).end(),
  );
  const { note } = Throttle.prototype;
  const noted = vi.spyOn(Throttle.prototype, 'note').mockImplementation(function (this: Throttle, ...args) {
    note.apply(this, args);
    setImmediate(() => kube.close());
  });
  onTestFinished(() => noted.mockRestore());
  await expect(kube.delete(Nodes, key)).rejects.toThrow(CLOSED);
  expect(requests).toHaveLength(1);
});

test('a read that is cut off is not sent again', async () => {
  const { kube, requests } = await scriptedApi((_request, _response, count) => (count === 2 ? kube.close() : {}));
  await kube.get(Nodes, key);
  await expect(kube.get(Nodes, key)).rejects.toThrow(CLOSED);
  expect(requests).toHaveLength(2);
});
