import { expect, test, vi } from 'vitest';
import { controlPlane } from '../../../workflows/control-plane/workflow.js';

const run = vi.hoisted(() => ({ updating: false, asked: 0, continued: [] as object[] }));

vi.mock('@temporalio/workflow', () => ({
  allHandlersFinished: () => !run.updating,
  condition: async () => Object.assign(run, { updating: false }),
  makeContinueAsNewFunc: (options: object) => async () => run.continued.push({ ...options, updating: run.updating }),
}));
vi.mock('../../../workflows/control-plane/search-attributes.js', () => ({
  async handedOn() {
    run.updating = ++run.asked === 1;
    return { answer: run.asked };
  },
}));
vi.mock('../../../workflows/control-plane/run.js', () => ({ runOperation: async () => ({}) }));
vi.mock('../../../workflows/engine/temporal.js', () => ({ temporalEngine: () => ({}) }));
vi.mock('../../../workflows/control-plane/visibility.js', () => ({ visibility: () => ({}) }));
vi.mock('../../../workflows/updates.js', () => ({ acceptHolds() {} }));

test('a hold that arrives while the search attributes are checked ends before the run does', async () => {
  await controlPlane({ namespace: 'default', name: 'edge', uid: 'uid' });
  expect(run.continued).toEqual([{ answer: 2, updating: false }]);
});
