import { plan } from '../../src/control-plane/plan.js';
import { planOf } from './snapshot.js';

/** The status once no housekeeping is awaited. A fixture has some due, which counts here as failing for good. */
export function writtenStatus(snapshot) {
  const { state, housekeeping } = planOf(snapshot);
  const stepFailures = housekeeping
    .filter(({ prerequisite }) => !prerequisite)
    .map(({ name }) => ({ step: name, cause: 'forbidden', permanent: true }));
  return plan(state, stepFailures).status;
}
