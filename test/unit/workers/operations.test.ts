import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { expect, test } from 'vitest';
import { memoAfter } from '../../../src/api/temporal/run-memo.js';
import { operationsOf } from '../../../src/cli/history/operations.js';
import { memoIn } from '../../../src/cli/history/run-record.js';
import { PACKAGE_ROOT } from '../../../src/package-root.js';

/** Each word of a run is a look, which takes a minute. A last word in capitals is its status. */
function history(...runs: string[]) {
  let minute = 0;
  const records = runs.map((run, index) => {
    const words = run.split(' ');
    const usual = index === runs.length - 1 ? 'RUNNING' : 'CONTINUED_AS_NEW';
    const status = /^[A-Z_]+$/.test(words.at(-1)) ? words.pop() : usual;
    const memo = words.reduce((last, due) => memoAfter(last, { due, generation: 1, at: String(++minute) }), {});
    return { ...memo, runId: 'abcdef'[index], status, closedAt: status === 'RUNNING' ? undefined : String(minute) };
  });
  return operationsOf(records).map(({ saga, startedAt, endedAt = '', outcome, supersededBy, runIds }) =>
    [saga, `${startedAt}-${endedAt}`, outcome, supersededBy, `in ${runIds.join('')}`].filter(Boolean).join(' '),
  );
}

test.each([
  ['an idle run is no operation', ['idle idle', 'idle'], []],
  ['an operation begins when it is due, not with its run', ['idle rollout idle', 'idle'], ['rollout 2-3 done in a']],
  ['a long one is joined from its runs', ['rollout', 'rollout', 'rollout idle', 'idle'], ['rollout 1-4 done in abc']],
  ['one still runs while a new run takes its first look', ['rollout', 'RUNNING'], ['rollout 1- running in a']],
  [
    'one that ends between two runs is not joined to the next of its kind',
    ['rollout', 'idle rollout'],
    ['rollout 1-1 done in a', 'rollout 3- running in b'],
  ],
  [
    'a repair interrupts a rollout',
    ['rollout remediation', 'remediation rollout', 'rollout'],
    ['rollout 1-2 superseded remediation in a', 'remediation 3-4 superseded rollout in b', 'rollout 5- running in c'],
  ],
  ['a first Machine is done when the second is due', ['initialize scaleUp', 'idle'], ['initialize 1-2 done in a']],
  ['unless a deletion came first', ['initialize deletion', 'COMPLETED'], ['initialize 1-2 superseded deletion in a']],
  ['a rollout is done when only its surge is left', ['rollout scaleDown', 'idle'], ['rollout 1-2 done in a']],
  ['a pause does not end an operation', ['rollout paused', 'paused'], ['rollout 1- paused in a']],
  ['it goes on after one', ['rollout paused', 'paused rollout'], ['rollout 1- running in ab']],
  ['a deletion is done when the workflow ends', ['deletion deletion COMPLETED'], ['deletion 1-2 done in a']],
  ['any other was given up', ['rollout', 'COMPLETED'], ['rollout 1-1 abandoned in a']],
  [
    'a workflow that fails or is terminated ends its operation',
    ['rollout FAILED', 'rollout TERMINATED', 'rollout'],
    ['rollout 1-1 failed in a', 'rollout 2-2 terminated in b', 'rollout 3- running in c'],
  ],
])('%s', (_, runs, operations) => expect(history(...runs)).toEqual(operations));

const dir = join(PACKAGE_ROOT, 'test', 'histories', 'released');

test.each(readdirSync(dir).filter((file) => file.startsWith('controlPlane.')))(
  'the operation of %s is read from its events',
  (file) => {
    const recorded = JSON.parse(readFileSync(join(dir, file), 'utf8'));
    const { operation } = memoIn(historyFromJSON(recorded));
    expect(operation.saga).toBe(file.split('.')[1]);
    const [first, last] = [0, -1].map((at) => Date.parse(recorded.events.at(at).eventTime));
    expect(Date.parse(operation.startedAt)).toBeGreaterThan(first - 1_000);
    expect(Date.parse(operation.startedAt)).toBeLessThanOrEqual(last);
  },
);

test('an operation whose failure only the next run sees has failed', () => {
  const runs = [{ due: 'spaceRecovery' }, { due: 'idle', endings: { spaceRecovery: 'failed' } }].map((seen, index) => ({
    ...memoAfter({}, { ...seen, generation: 1, at: String(index) }),
    runId: String(index),
    status: index === 0 ? 'CONTINUED_AS_NEW' : 'RUNNING',
  }));
  expect(operationsOf(runs)).toMatchObject([{ saga: 'spaceRecovery', outcome: 'failed' }]);
});
