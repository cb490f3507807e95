import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';

export const spaceRecovery: SagaDefinition = {
  backoff: BACKOFF,
  // One task a round: the compaction, and then each member. Housekeeping disarms the alarm once all have room.
  run: (steps) => steps.runTask('Make room in etcd', { heartbeatTimeout: 10_000, retry: { maximumAttempts: 3 } }),
};
