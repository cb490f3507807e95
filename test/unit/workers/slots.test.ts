import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ActivitySlots } from '../../../workers/worker/slots.js';

const never = new AbortController().signal;
const quick = { busyWith: () => 0, isSlow: () => false };
const isGranted = (slot: Promise<unknown>) => Promise.race([slot.then(() => true), sleep(50, false)]);

test('no activity is taken on until the management cluster has caught up', async () => {
  let requests = 32;
  const slot = new ActivitySlots({ ...quick, busyWith: () => requests }).reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  requests--;
  await slot;
});

async function take(slots: ActivitySlots, count: number) {
  const permits = await Promise.all(Array.from({ length: count }, () => slots.reserveSlot({}, never)));
  for (const permit of permits) slots.markSlotUsed({ permit });
  return permits;
}

test('activities that wait for something else are limited by their number', async () => {
  const slots = new ActivitySlots(quick, () => 0);
  const [permit] = await take(slots, 500);
  const slot = slots.reserveSlot({}, never);
  slots.releaseSlot({ permit: {} });
  expect(await isGranted(slot)).toBe(false);
  slots.releaseSlot({ permit });
  await slot;
});

test('a worker that stops is not kept waiting for a slot', async () => {
  const stop = new AbortController();
  const slot = new ActivitySlots({ ...quick, busyWith: () => 100 }).reserveSlot({}, stop.signal);
  stop.abort();
  await expect(slot).rejects.toMatchObject({ name: 'AbortError' });
});

test('a process whose event loop is saturated runs only a few activities', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  let share = 0.95;
  const slots = new ActivitySlots(
    quick,
    () => share,
    () => performance.now(),
  );
  await take(slots, 4);
  const slot = slots.reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  share = 0.5;
  await slot;
  share = 0.95;
  // By now they are waiting for clusters that are down.
  vi.advanceTimersByTime(3_000);
  await slots.reserveSlot({}, never);
});

test('a slow management cluster gets one more activity now and then, however old the others are', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  let slow = true;
  const slots = new ActivitySlots(
    { ...quick, isSlow: () => slow },
    () => 0,
    () => performance.now(),
  );
  await take(slots, 4);
  vi.advanceTimersByTime(3_000);
  await take(slots, 1);
  const slot = slots.reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  slow = false;
  await slot;
});

test('time without a core does not make an activity count as stuck', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  let cpuMs = 0;
  const cpu = vi.spyOn(process, 'cpuUsage').mockImplementation(() => ({ user: cpuMs * 1000, system: 0 }));
  performance.eventLoopUtilization = () => ({ idle: 0, active: 0, utilization: 1 });
  onTestFinished(() => {
    cpu.mockRestore();
    vi.useRealTimers();
  });
  const slots = new ActivitySlots(quick, () => 1);
  const pass = (ms: number, share: number) => {
    vi.advanceTimersByTime(ms);
    cpuMs += ms * share;
  };
  await take(slots, 4);
  pass(8_000, 0.25);
  const slot = slots.reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  pass(4_000, 0.25);
  await slot;
});
