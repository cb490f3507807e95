import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Reminder } from '../../../workers/reminder.js';

test('a wait is logged when it begins, and every 30 s with its present cause', () => {
  const causes: string[] = [];
  let now = 0;
  const reminder = new Reminder(
    pino({}, { write: (line) => causes.push(JSON.parse(line).cause) }),
    'waiting',
    () => now,
  );
  for (; now <= 60_000; now += 10_000) reminder.warn(`at ${now / 1000}`);
  reminder.reset();
  reminder.warn('anew');
  expect(causes).toEqual(['at 0', 'at 30', 'at 60', 'anew']);
});
