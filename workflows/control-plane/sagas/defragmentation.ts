import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';

export const defragmentation: SagaDefinition = {
  backoff: BACKOFF,
  // One member a round, followers first. Leadership has been moved before the leader's turn, as a prerequisite.
  run: (steps) => steps.runTask('Defragment', { heartbeatTimeout: 10_000, retry: { maximumAttempts: 3 } }),
};
