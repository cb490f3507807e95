import { plan } from '../../src/control-plane/plan.js';
import { planOf } from './snapshot.js';

/** The status once no housekeeping is awaited. A fixture has some due, which counts here as failing for good. */
export function writtenStatus(snapshot) {
  const { situation, chores } = planOf(snapshot);
  const setbacks = chores
    .filter(({ prerequisite }) => !prerequisite)
    .map(({ name }) => ({ step: name, cause: 'forbidden', permanent: true }));
  return plan(situation, setbacks).status;
}
