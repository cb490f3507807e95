import { expect, test } from 'vitest';
import { retained } from '../../../src/backup/retention.js';

const NONE = { last: 1, hourly: 0, daily: 0, weekly: 0, onDemand: 0 };

/** Each is a time in March 2027, whose first day is a Monday, and may have a reason after it. */
function kept(times: string[], retention?: object) {
  const backups = times.map((text) => {
    const [time, reason = 'Scheduled'] = text.split(' ');
    return { text, takenAt: `2027-03-${time}:00Z`, reason };
  });
  const { kept } = retained(backups, retention);
  return backups.filter((backup) => kept.has(backup)).map(({ text }) => text);
}

test('the newest stays, whatever the policy says', () => {
  expect(kept(['01T10:00', '01T11:00'], { ...NONE, last: 0 })).toEqual(['01T11:00']);
});

test('a period keeps its first backup, so a later one of a mistake displaces none', () => {
  const times = ['01T09:50', '01T10:00', '01T10:20', '01T11:10', '01T11:30', '01T11:40'];
  expect(kept(times, { ...NONE, hourly: 2 })).toEqual(['01T10:00', '01T11:10', '01T11:40']);
});

test('days end at midnight in UTC, and weeks on Sunday', () => {
  const times = ['01T00:00', '07T23:59', '08T00:00', '08T23:59', '09T00:00', '09T05:00'];
  expect(kept(times, { ...NONE, daily: 2 })).toEqual(['08T00:00', '09T00:00', '09T05:00']);
  expect(kept(times, { ...NONE, weekly: 2 })).toEqual(['01T00:00', '08T00:00', '09T05:00']);
});

test('a time without backups ages none away', () => {
  const times = ['01T10:00', '01T11:00', '29T12:00'];
  expect(kept(times, { ...NONE, hourly: 3 })).toEqual(times);
});

test('by default the backup from before an upgrade outlasts those that follow it', () => {
  const later = Array.from(
    { length: 48 },
    (_, hour) => `0${2 + Math.floor(hour / 24)}T${String(hour % 24).padStart(2, '0')}:00`,
  );
  const left = kept(['01T10:00', '01T10:10 BeforeUpgrade', '01T10:20 Requested', '01T10:30 AfterUpgrade', ...later]);
  expect(left).toEqual(['01T10:00', '01T10:10 BeforeUpgrade', '01T10:20 Requested', '02T00:00', ...later.slice(-24)]);
});
