import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { failureType, retryDelayMs } from '../../../activities/failure.js';
import { Nodes } from '../../../src/api/core.js';
import { replaceCommand } from '../../../src/cli/replace.js';
import { hedged } from '../../../src/clients/kube/hedge.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { portForward } from '../../../src/clients/kube/port-forward.js';
import { refusal } from '../../../src/clients/kube/refusal.js';
import { type Script, scriptedApi } from '../../support/scripted-api.js';

// Sleeping moves a fake clock, so that a test sees every wait and spends none.
const waits = vi.hoisted((): number[] => []);
vi.mock('node:timers/promises', () => ({
  async setTimeout(ms: number) {
    waits.push(ms);
    vi.setSystemTime(Date.now() + Math.ceil(ms));
  },
}));
afterEach(() => vi.useRealTimers());

const key = { name: 'a' };

async function refusing(times: number, status: number, retryAfter?: number) {
  vi.useFakeTimers({ toFake: ['Date'] });
  waits.length = 0;
  const script: Script = (_, response, count) =>
    count > times
      ? { metadata: {} }
      : void response
          .writeHead(status, retryAfter === undefined ? {} : { 'retry-after': `${retryAfter}` })
          .end('Too many requests');
  return scriptedApi(script);
}

describe('a throttling server', () => {
  test('is waited for by a command, for reads and writes, ten times at most', async () => {
    const { kube, requests } = await refusing(14, 429, 9);
    kube.transport.serves = 'command';
    await expect(kube.get(Nodes, key)).rejects.toThrow('the server is throttling requests');
    expect(requests).toHaveLength(11);
    await kube.patch(Nodes, key, {});
    expect(waits.map((ms) => Math.floor(ms / 1000))).toEqual(Array(13).fill(9));
  });

  test('is waited for by a worker only within the deadline', async () => {
    const { kube, requests } = await refusing(3, 429, 2);
    await expect(kube.patch(Nodes, key, {})).rejects.toMatchObject({ status: 429 });
    expect(requests).toHaveLength(3);
    await kube.patch(Nodes, key, {});
    expect(waits).toHaveLength(3);
  });

  test('is not asked again by a worker before its time, and the step is retried then', async () => {
    const { kube, requests } = await refusing(1, 429, 20);
    await kube.get(Nodes, key).catch(() => {});
    const error = await kube.get(Nodes, key).catch((error) => error);
    expect([failureType(error), retryDelayMs(error), requests.length]).toEqual(['Transient', 20_000, 1]);
    await kube.get(Nodes, { name: 'another' });
    vi.setSystemTime(Date.now() + 20_000);
    await kube.get(Nodes, key);
    expect([waits, requests.length]).toEqual([[], 3]);
  });

  test('that holds up a replacement has the pool judged again', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const set = { kind: 'MachineSet', metadata: { name: 'set', uid: 'set' }, spec: { replicas: 2 } };
    const machine = (name: string, available: boolean) => ({
      metadata: {
        namespace: 'default',
        name,
        ownerReferences: [{ ...set.metadata, kind: set.kind, controller: true }],
      },
      spec: { clusterName: 'edge' },
      status: { conditions: [{ type: 'Available', status: available ? 'True' : 'False' }] },
    });
    let deletions = 0;
    const { cluster } = await scriptedApi(({ method, url }, response) => {
      if (method === 'DELETE')
        return ++deletions > 1 ? {} : void response.writeHead(429, { 'retry-after': '30' }).end();
      const answers = {
        a: machine('a', true),
        edge: { metadata: {}, spec: {} },
        selfsubjectreviews: { status: { userInfo: { username: 'alice' } } },
        machinesets: { metadata: {}, items: [set] },
        machinedeployments: { metadata: {} },
        machines: { metadata: {}, items: [machine('b', deletions === 0)] },
      };
      return answers[url.split('?')[0].split('/').at(-1)];
    });
    const dir = mkdtempSync(join(tmpdir(), 'quorate-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const kubeconfig = join(dir, 'config');
    const contexts = [{ name: 'lab', context: { cluster: 'lab' } }];
    writeFileSync(kubeconfig, JSON.stringify({ contexts, clusters: [{ name: 'lab', cluster }] }));
    const options = { kubeconfig, context: 'lab', namespace: 'default', output: 'text' } as const;
    await expect(replaceCommand('a', options)).rejects.toThrow('only 1 of the 2 Machines');
    expect(deletions).toBe(1);
  });

  test('is left alone by an informer', async () => {
    const { kube } = await refusing(1, 429, 20);
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const onError = vi.fn();
    vi.spyOn(kube, 'watch').mockImplementation(() => {
      stop.abort();
      throw new Error('enough');
    });
    new Informer(async () => kube, Nodes, { signal: stop.signal, onError });
    await new Promise((resolve) => stop.signal.addEventListener('abort', resolve));
    expect([onError.mock.calls.length, waits.map((ms) => Math.floor(ms / 1000))]).toEqual([1, [20]]);
  });

  test('is not asked for a tunnel over the other protocol', async () => {
    const { kube, requests } = await refusing(9, 429, 20);
    await expect(portForward(kube.transport, key, 7)).rejects.toMatchObject({ status: 429 });
    expect(requests).toHaveLength(1);
  });

  test('that answers 503 gets a read again, and never a write', async () => {
    const { kube, requests } = await refusing(2, 503, 1);
    await expect(kube.patch(Nodes, key, {})).rejects.toMatchObject({ status: 503 });
    await kube.get(Nodes, key);
    expect(requests.map(({ method }) => method)).toEqual(['PATCH', 'GET', 'GET']);
  });

  test("is not what a disruption budget's 429 means", async () => {
    const { kube, requests } = await refusing(1, 429, 1);
    await expect(kube.evict(key)).rejects.toMatchObject({ status: 429 });
    expect(requests).toHaveLength(1);
  });

  test.each([
    [429, undefined, '', 1_000],
    [429, 'soon', '', 1_000],
    [429, '0', '', 100],
    [429, '86400', '', 60_000],
    [429, 'Tue, 01 Jan 2030 00:00:07 GMT', '', 7_000],
    [429, undefined, '{"details":{"retryAfterSeconds":3}}', 3_000],
    [500, undefined, '', undefined],
    [403, '5', '', undefined],
  ])('with %i, Retry-After %s and the body %j asks for %s ms', (status, header, body, ms) => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2030-01-01T00:00:00Z') });
    expect(refusal(status, body, header).retryAfterMs).toBe(ms);
  });
});

test('a refusal loses each rejected value, and nothing else', () => {
  const said = (message: string) => refusal(422, JSON.stringify({ message })).message;
  expect(said('a: Invalid value: 3: too few, b: Duplicate value: "pw": twice')).toBe(
    'a: Invalid value: 3: too few, b: Duplicate value: twice',
  );
  expect(said('a: Invalid value: {"b":"pw"}: wrong')).toBe('a: Invalid value: wrong');
});

describe('a read on a reused connection', () => {
  function read() {
    vi.useFakeTimers();
    const attempts: { signal: AbortSignal; resolve(answer: string): void; reject(error: unknown): void }[] = [];
    const [deadline, abandonConnection] = [new AbortController(), vi.fn()];
    const attempt = (signal: AbortSignal) =>
      new Promise((resolve, reject) => {
        attempts.push({ signal, resolve, reject });
        signal.addEventListener('abort', () => reject(signal.reason));
      });
    return {
      attempts,
      deadline,
      abandonConnection,
      answer: hedged(attempt, { signal: deadline.signal, afterMs: 10, abandonConnection }),
    };
  }

  test.each([0, 1])('that is silent is sent again, and attempt %i may win', async (winner) => {
    const { attempts, answer, abandonConnection } = read();
    vi.advanceTimersByTime(1_000);
    attempts[winner].resolve('yes');
    expect(await answer).toBe('yes');
    expect(attempts.map(({ signal }) => signal.aborted)).toEqual([winner !== 0, winner !== 1]);
    expect(abandonConnection).toHaveBeenCalledOnce();
  });

  test('that fails is sent again only once', async () => {
    const { attempts, answer } = read();
    attempts[0].reject('first');
    await vi.advanceTimersByTimeAsync(1_000);
    attempts[1].reject('second');
    await expect(answer).rejects.toBe('second');
    expect(attempts).toHaveLength(2);
  });

  test('is not sent again after its deadline', async () => {
    const { attempts, answer, deadline } = read();
    deadline.abort('overdue');
    await expect(answer).rejects.toBe('overdue');
    vi.advanceTimersByTime(1_000);
    expect(attempts).toHaveLength(1);
  });
});
