import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';

export const deletion: SagaDefinition = {
  backoff: BACKOFF,
  async run(steps) {
    await steps.waitFor('Wait for the workers to go', 'ClusterDeletion', 'Workers');
    await steps.take('deleteMachine', 'Delete each Machine');
    // The whole cluster goes, so no etcd member is removed.
    await steps.take('releaseMachine', 'Release each hook');
    await steps.waitFor('Wait for the hosts to go', 'HostDeletion');
  },
};
