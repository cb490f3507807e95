import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { afterTicks } from '../../../src/clients/kube/ticks.js';

test('a stall of this process counts as one tick', async () => {
  const [patient, punctual, cancelled] = [vi.fn(), vi.fn(), vi.fn()];
  afterTicks(50, 10, patient);
  afterTicks(50, 1, punctual);
  afterTicks(50, 1, cancelled)();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  await sleep(1);
  expect([patient.mock.calls.length, punctual.mock.calls.length]).toEqual([0, 1]);
  await vi.waitFor(() => expect(patient).toHaveBeenCalledOnce(), 60_000);
  expect([punctual.mock.calls.length, cancelled.mock.calls.length]).toEqual([1, 0]);
});
