import { BACKOFF } from '../../engine/engine.js';
import type { SagaDefinition } from '../steps.js';

export const adoption: SagaDefinition = {
  backoff: BACKOFF,
  run: (steps) => steps.take('adoptMachines', 'Own the Machines and their Secrets'),
};
