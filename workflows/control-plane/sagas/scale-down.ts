import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine } from './machine.js';

export const scaleDown: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for health', 'MachineHealth');
    await removeMachine(steps, 'Remove a surplus Machine');
    await addMachine(steps, 'Make up for a lost Machine');
  },
};
