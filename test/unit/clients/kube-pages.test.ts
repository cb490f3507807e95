import { expect, onTestFinished, test, vi } from 'vitest';
import { Machines } from '../../../src/api/machine.js';
import { KubeClient } from '../../../src/clients/kube/client.js';
import { NoAnswer } from '../../../src/clients/kube/transport.js';

/** Lists from a server that takes these seconds over its answers. Returns each request's token and limit. */
async function requestsOf(seconds: number[], persists = true) {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const kube = new KubeClient({ cluster: { server: 'https://127.0.0.1:1' }, user: {} });
  const requests = [];
  vi.spyOn(kube.transport, 'json').mockImplementation(async ({ query }) => {
    const count = requests.push(`${query.continue ?? 0}:${query.limit}`);
    vi.advanceTimersByTime(seconds[count - 1] * 1000);
    if (seconds[count - 1] >= 8) throw new NoAnswer('no answer');
    const next = count < seconds.length ? String(Number(query.continue ?? 0) + 1) : undefined;
    return { items: [], metadata: { continue: next, resourceVersion: '1' } };
  });
  await kube.listing(Machines, {}, { persists });
  return requests.join(' ');
}

test('pages grow while they come quickly, and shrink when they do not', async () => {
  expect(await requestsOf([0, 0, 0, 1, 2, 2, 2, 2, 0])).toBe('0:100 1:200 2:400 3:500 4:500 5:250 6:125 7:62 8:50');
});

test("a watch's list asks again for a page that is late, and keeps the earlier ones", async () => {
  expect(await requestsOf([0, 8, 8, 1, 1])).toBe('0:100 1:200 1:50 1:50 2:50');
});

test.each([
  ['a page is late four times', [0, 8, 8, 8, 8, 0], true],
  ["it is not a watch's, and a page is late", [0, 8, 0], false],
])('a list fails when %s', async (_, seconds, persists) => {
  await expect(requestsOf(seconds, persists)).rejects.toThrow('no answer');
});
