import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Entities } from '../../../workers/watcher/entities.js';

/** Two workflows that have been woken once, of which `ended` has since failed. */
async function fleet(listed: string[] | undefined) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const woken: string[] = [];
  const queue = {
    name: 'queue',
    running: async () => listed?.map((name) => `pool/edge/${name}/uid@queue`),
    isRunning: vi.fn(async (id: string) => !id.includes('ended')),
    signalInTurn: vi.fn(),
    whenIdle: vi.fn(async () => {}),
    wakeOrStart: async (_id, _type, { name }) => void woken.push(name),
  };
  const backlog = { add: (_, job) => job(), prioritize() {}, drop() {} };
  const entities = new Entities(queue, backlog, undefined, stopping.signal);
  for (const name of ['running', 'ended']) entities.wake('pool', { namespace: 'edge', name, uid: 'uid' });
  await vi.waitFor(() => expect(woken).toHaveLength(2), 60_000);
  return { entities, queue, woken };
}

test.each([
  ['is right', ['running'], 1],
  ['is behind', [], 2],
  ['fails', undefined, 2],
])('when the list of workflows %s, only the one that has ended is woken', async (_, listed, described) => {
  const { entities, queue, woken } = await fleet(listed);
  for (let pings = 0; pings < 15; pings++) await entities.keepRunning(false);
  await vi.waitFor(() => expect(woken.slice(2)).toEqual(['ended']), 60_000);
  expect(queue.isRunning).toHaveBeenCalledTimes(described);
});

test('a workflow whose object has gone is woken once, and not if the object has turned up meanwhile', async () => {
  const { entities, queue } = await fleet(['running', 'ended', 'deleted']);
  for (let pings = 0; pings < 45; pings++) await entities.keepRunning(false);
  expect(queue.signalInTurn.mock.calls).toEqual([['pool/edge/deleted/uid@queue', expect.any(Function)]]);
  const [[, stillDue]] = queue.signalInTurn.mock.calls;
  expect(stillDue()).toBe(true);
  entities.wake('pool', { namespace: 'edge', name: 'deleted', uid: 'uid' });
  expect(stillDue()).toBe(false);
});

test("another replica's workflow is signalled after an outage, and by no sweep", async () => {
  const { entities, queue } = await fleet(['running', 'ended', 'theirs']);
  entities.leave('pool', { namespace: 'edge', name: 'theirs', uid: 'uid' });
  for (let pings = 0; pings < 45; pings++) await entities.keepRunning(false);
  expect(queue.signalInTurn).not.toHaveBeenCalled();
  await entities.keepRunning(true);
  expect(queue.signalInTurn.mock.calls).toEqual([['pool/edge/theirs/uid@queue', expect.any(Function)]]);
});

test('the backlog waits while four workflows that it has woken are busy', async () => {
  const ends = [];
  const jobs = [];
  const queue = { whenIdle: () => new Promise((resolve) => ends.push(resolve)) };
  const entities = new Entities(queue, { add: (_, job) => jobs.push(job) });
  for (const id of 'abcde') entities.wakeInTurn(id, id, () => {});
  expect(jobs.slice(0, 3).map((job) => job())).toEqual([false, false, false]);
  const fourth = jobs[3]();
  expect(await Promise.race([fourth, setImmediate('waiting')])).toBe('waiting');
  ends[1]();
  ends[2]();
  await fourth;
  await setImmediate();
  expect(jobs[4]()).toBe(false);
});
