import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine, updateMachine } from './machine.js';

/** The Machines' part. The workflow `restore` builds the data, and says when each phase has ended. */
export const restore: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    // The seed comes first, and the Machines that join it follow by the same step.
    await addMachine(steps, 'Add a Machine');
    await removeMachine(steps, 'Remove a Machine');
    await updateMachine(steps);
    await steps.waitFor('Wait for every old host to go', 'Fence');
    await steps.waitFor('Wait for the restore', 'Restore');
  },
};
