import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine } from './machine.js';

export const scaleUp: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for the Cluster', 'ClusterStatus', 'TopologyVersion');
    await addMachine(steps, 'Add a Machine');
    await removeMachine(steps, 'Give up a join');
  },
};
