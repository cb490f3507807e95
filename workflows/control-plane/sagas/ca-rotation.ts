import { PacedWait } from '../../../src/api/names.js';
import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';

/** What lies between the rollouts. Its writes are housekeeping, so that they go on beside a repair. */
export const caRotation: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for the hold or the window', PacedWait.held, PacedWait.window);
    await steps.waitFor('Wait for the workers', 'CaWorkers', 'CaTokens');
    await steps.waitFor('Wait for a backup', 'Backup');
    await steps.waitFor('Wait for a person', 'CaApproval');
  },
};
