import type { Saga } from '../../../src/api/temporal/standing.js';
import type { SagaDefinition } from '../steps.js';
import { adoption } from './adoption.js';
import { caRotation } from './ca-rotation.js';
import { defragmentation } from './defragmentation.js';
import { deletion } from './deletion.js';
import { initialize } from './initialize.js';
import { remediation } from './remediation.js';
import { restore } from './restore.js';
import { rollout } from './rollout.js';
import { scaleDown } from './scale-down.js';
import { scaleUp } from './scale-up.js';
import { spaceRecovery } from './space-recovery.js';

export const SAGAS: Record<Saga, SagaDefinition> = {
  initialize,
  scaleUp,
  scaleDown,
  rollout,
  remediation,
  adoption,
  deletion,
  defragmentation,
  spaceRecovery,
  restore,
  caRotation,
};
