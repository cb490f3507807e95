import { describe, expect, it } from 'vitest';
import { ago, MINUTE, planOf, site } from '../../support/snapshot.js';

const SINCE = 'quorate.dev/unreachable-since';

/** No object says that the cluster was initialised, and it does not answer. */
function silent(health, unreachableSince = undefined) {
  const conditions = { APIServerPodHealthy: health, EtcdMemberHealthy: health };
  const snapshot = site({ initialized: false, machines: [{ nodeRef: false, age: 10 * MINUTE, conditions }] });
  const { machines, annotations } = planOf({ ...snapshot, workload: { error: 'timeout', unreachableSince } });
  return { annotations, api: machines[0].desiredConditions.find(({ type }) => type === 'APIServerPodHealthy') };
}

describe('a first Machine whose cluster falls silent before it is recorded as initialised', () => {
  it('stays healthy, and the outage is timed', () => {
    const { api, annotations } = silent('True');
    expect(api.status).toBe('True');
    expect(annotations[SINCE]).toBe(ago(0));
  });

  it('turns Unknown after the grace period', () => {
    expect(silent('True', ago(5 * MINUTE)).api).toMatchObject({ status: 'Unknown', reason: 'ConnectionDown' });
  });

  it('is in no outage if it has never been healthy', () => {
    const { api, annotations } = silent('Unknown');
    expect(api.message).toBe('The cluster is not initialised yet');
    expect(annotations).not.toHaveProperty([SINCE]);
  });
});
