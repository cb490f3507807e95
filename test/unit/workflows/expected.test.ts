import { expect, test } from 'vitest';
import { Expectations } from '../../../workflows/control-plane/expected.js';

const decision = (key, action, more = {}) => ({
  key,
  saga: 'rollout',
  generation: 2,
  next: { action, reason: key },
  housekeeping: [],
  display: { standing: { state: 'Working' }, details: '', searchable: false },
  ...more,
});
const present = decision('join', 'wait', { display: { standing: {}, searchable: true } });

test("a step or a wait of the same operation is taken, with the worker's word on search attributes", () => {
  for (const carried of [decision('delete', 'deleteMachine'), decision('drain', 'wait')])
    expect(new Expectations().weigh(carried, present, false)).toMatchObject({
      key: carried.key,
      display: { searchable: true },
    });
});

test.each([
  ['nothing', undefined],
  ['text', 'now'],
  ['a list', [1]],
  ['another operation', decision('a', 'deleteMachine', { saga: 'remediation' })],
  ['another spec', decision('a', 'deleteMachine', { generation: 1 })],
  ['a long task', decision('a', 'wait', { task: { id: 't' } })],
  ['an activity that is no housekeeping', decision('a', 'wait', { housekeeping: [{ name: 'approve', summary: '' }] })],
  ['housekeeping without a summary', decision('a', 'wait', { housekeeping: [{ name: 'moveLeader' }] })],
  ['a time that is none', decision('a', 'wait', { recheckMs: 'soon' })],
])('a wake-up that carries %s is followed by an observation', (_, carried) => {
  expect(new Expectations().weigh(carried, present, false)).toBeUndefined();
});

test('a step that the workflow has found by itself is not taken twice', () => {
  const expectations = new Expectations();
  expectations.noteStep(decision('release', 'releaseMachine'));
  expect(expectations.weigh(decision('release', 'releaseMachine'), present, true)).toBe(present);
});

test('a wait that crossed an activity may be older than its answer', () => {
  expect(new Expectations().weigh(decision('drain', 'wait'), present, true)).toBeUndefined();
  expect(new Expectations().weigh(decision('join', 'wait'), present, true)).toBe(present);
});
