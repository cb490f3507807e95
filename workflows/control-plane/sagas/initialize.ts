import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine } from './machine.js';

export const initialize: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for the infrastructure', 'Endpoint', 'Infrastructure');
    // The CAs and the kubeconfig are prerequisites of this step.
    await addMachine(steps, 'Create the first Machine');
    await steps.waitFor('Wait for the init', 'FirstMachine');
    await removeMachine(steps, 'Give up a first Machine');
  },
};
