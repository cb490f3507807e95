import { expect, test, vi } from 'vitest';
import { operationSinks } from '../../../workers/worker/operation-sink.js';

test('a workflow task that Temporal repeats does not report its operation again', () => {
  const log = { info: vi.fn(), debug() {} };
  const { fn } = operationSinks({ management: { get: async () => undefined } }, log).operations.note;
  const note = (runId: string, outcome?: string) =>
    fn({ workflowId: 'id', runId }, { namespace: 'a', name: 'b' }, { saga: 'scaleUp', generation: 2, outcome });
  note('first');
  note('first', 'done');
  note('first', 'done');
  note('second', 'done');
  expect(log.info.mock.calls.map(([{ runId }, message]) => `${runId}: ${message}`)).toEqual([
    'first: operation started',
    'first: operation ended',
    'second: operation ended',
  ]);
});
