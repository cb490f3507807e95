import { BACKOFF } from '../../engine/engine.js';
import type { Runbook } from '../steps.js';

export const adoption: Runbook = {
  backoff: BACKOFF,
  run: (steps) => steps.take('adoptMachines', 'Own the Machines and their Secrets'),
};
