import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';
import { addMachine, removeMachine } from './machine.js';

export const remediation: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for a health check', 'DeadVoter');
    await steps.waitFor('Wait out the retry period', 'RetryPeriod');
    // etcd adds nobody while a voter is disconnected, so the removal comes first.
    await removeMachine(steps, 'Remove the unhealthy Machine');
    await addMachine(steps, 'Add the replacement');
  },
};
