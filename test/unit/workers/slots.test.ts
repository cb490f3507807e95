import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ActivitySlots } from '../../../workers/worker/slots.js';

const never = new AbortController().signal;
const isGranted = (slot: Promise<unknown>) => Promise.race([slot.then(() => true), sleep(50, false)]);

test('no activity is taken on until the management cluster has caught up', async () => {
  let requests = 32;
  const slot = new ActivitySlots({ busyWith: () => requests }).reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  requests--;
  await slot;
});

test('activities that wait for something else are limited by their number', async () => {
  const slots = new ActivitySlots({ busyWith: () => 0 }, () => 0);
  for (let taken = 0; taken < 500; taken++) {
    await slots.reserveSlot({}, never);
    slots.markSlotUsed();
  }
  const slot = slots.reserveSlot({}, never);
  slots.releaseSlot({});
  expect(await isGranted(slot)).toBe(false);
  slots.releaseSlot({ slotInfo: { type: 'activity', activityType: 'observe' } });
  await slot;
});

test('a worker that stops is not kept waiting for a slot', async () => {
  const stop = new AbortController();
  const slot = new ActivitySlots({ busyWith: () => 100 }).reserveSlot({}, stop.signal);
  stop.abort();
  await expect(slot).rejects.toMatchObject({ name: 'AbortError' });
});

test('a process whose event loop is saturated runs only a few activities', async () => {
  let share = 0.95;
  const slots = new ActivitySlots({ busyWith: () => 0 }, () => share);
  for (let taken = 0; taken < 4; taken++) {
    await slots.reserveSlot({}, never);
    slots.markSlotUsed();
  }
  const slot = slots.reserveSlot({}, never);
  expect(await isGranted(slot)).toBe(false);
  share = 0.5;
  await slot;
});
