import { expect, test } from 'vitest';
import { scheduleAt } from '../../../src/rollout-policy/windows.js';

const berlin = (start, end, days?) => ({ start, end, days, timeZone: 'Europe/Berlin' });
const ms = (time) => time && Date.parse(`${time}Z`);

// Berlin's clocks go forward on Sunday 2030-03-31 at 02:00, and back on Sunday 2030-10-27 at 03:00.
test.each([
  ['before it', [berlin('22:00', '04:00')], '2030-01-07T12:00', undefined, '2030-01-07T21:00'],
  ['at its start', [berlin('22:00', '04:00')], '2030-01-07T21:00', '2030-01-08T03:00', '2030-01-08T21:00'],
  ['at its end', [berlin('22:00', '04:00')], '2030-01-08T03:00', undefined, '2030-01-08T21:00'],
  [
    'past midnight, on a day not listed',
    [berlin('22:00', '04:00', ['Mon'])],
    '2030-01-08T01:00',
    '2030-01-08T03:00',
    '2030-01-14T21:00',
  ],
  ['the short night', [berlin('22:00', '04:00')], '2030-03-30T21:00', '2030-03-31T02:00', '2030-03-31T20:00'],
  ['the long night', [berlin('22:00', '04:00')], '2030-10-26T20:00', '2030-10-27T03:00', '2030-10-27T21:00'],
  ['a start that is skipped', [berlin('02:30', '05:00')], '2030-03-30T12:00', undefined, '2030-03-31T01:30'],
  ['a window that is skipped', [berlin('02:00', '03:00', ['Sun'])], '2030-03-24T12:00', undefined, '2030-04-07T00:00'],
  ['a start that comes twice', [berlin('02:30', '05:00')], '2030-10-26T12:00', undefined, '2030-10-27T00:30'],
  [
    'whole days that touch',
    [berlin('00:00', '00:00', ['Sat', 'Sun'])],
    '2030-01-05T12:00',
    '2030-01-06T23:00',
    '2030-01-11T23:00',
  ],
  [
    'a zone that is a day ahead',
    [{ ...berlin('01:00', '02:00', ['Tue']), timeZone: 'Pacific/Kiritimati' }],
    '2030-01-07T11:30',
    '2030-01-07T12:00',
    '2030-01-14T11:00',
  ],
])('%s', (_, windows, now, closesAt, opensAt) => {
  expect(scheduleAt(windows, ms(now))).toEqual({
    open: Boolean(closesAt),
    closesAt: ms(closesAt),
    opensAt: ms(opensAt),
  });
});

test.each([undefined, [], [berlin('00:00', '00:00')]].map((windows) => [windows]))('%j is always open', (windows) => {
  expect(scheduleAt(windows, ms('2030-03-30T12:00'))).toEqual({ open: true });
});
