import { PacedWait } from '../../../src/api/names.js';
import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine, updateMachine } from './machine.js';

export const rollout: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for the hold or the policy', ...Object.values(PacedWait));
    await steps.waitFor('Wait for health', 'MachineHealth');
    await updateMachine(steps);
    // With a surge of 0 the round is entered at the removal.
    await addMachine(steps, 'Add a new Machine');
    await removeMachine(steps, 'Remove an old Machine');
  },
};
