import { expect, onTestFinished, test, vi } from 'vitest';
import { Nodes } from '../../../src/api/core.js';
import { scriptedApi } from '../../support/scripted-api.js';

test('a server is slow while a read is late, unless it has answered a later request promptly', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { kube } = await scriptedApi(({ url }) => url.endsWith('/quick') && { metadata: {} });
  const isSlowAfter = (ms: number) => vi.advanceTimersByTime(ms) && kube.transport.isSlow();
  kube.patch(Nodes, { name: 'behind-a-webhook' }, {}).catch(() => {});
  expect(isSlowAfter(1_500)).toBe(false);
  kube.get(Nodes, { name: 'late' }).catch(() => {});
  expect([isSlowAfter(500), isSlowAfter(1_000)]).toEqual([false, true]);
  await kube.get(Nodes, { name: 'quick' });
  expect(isSlowAfter(1_000)).toBe(false);
});
