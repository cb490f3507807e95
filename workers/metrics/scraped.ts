import type { Machine } from '../../src/api/machine.js';
import type { RolloutPolicy } from '../../src/api/rollout-policy.js';
import { type Group, machinesBy, type Summary, summaryOf } from '../../src/control-plane/explain/summary.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { policiesOf, type Subject } from '../../src/rollout-policy/rules.js';
import { type Fleet, servedIn, subjectIn } from '../watcher/fleet.js';
import { TEMPORAL_UNAVAILABLE } from '../watcher/outage.js';
import { isResting, stalledSince } from './progress.js';

/** A control plane or a pool at one scrape. */
export interface Scraped {
  fleet: Fleet;
  group: Group;
  machines: Machine[];
  summary: Summary;
  /** As it would be if Temporal answered. An outage neither hides a block nor stalls a cluster that has nothing to do. */
  own: Summary;
  subject: Subject<Group>;
  /** Those that select it. */
  policies: RolloutPolicy[];
  stalledMs: number;
  now: number;
}

/** The result reads the fleet from the watcher's caches. It remembers only since when each object has stalled. */
export function followFleet(fleet: Fleet, clock: () => number): () => Scraped[] {
  const stalled = new Map<string | undefined, number | undefined>();
  // It may settle and get new work between two scrapes.
  fleet.groups.onChange(({ object, after }) => {
    const own = summaryOf(withoutOutage(object), []);
    if (!after || !fleet.serves(after) || own.state === 'Settled') stalled.delete(object.metadata.uid);
    else if (isResting(own)) stalled.set(object.metadata.uid, clock());
  });

  return () => {
    const [machinesOf, all, now] = [machinesBy(fleet.machines.all()), fleet.policies?.all() ?? [], clock()];
    return servedIn(fleet).map((group) => {
      const [machines, subject, bare] = [machinesOf(group), subjectIn(fleet.clusters, group), withoutOutage(group)];
      const summary = summaryOf(group, machines);
      const own = bare === group ? summary : summaryOf(bare, machines);
      const since = stalledSince(group, own, machines, stalled.get(group.metadata.uid), now);
      stalled.set(group.metadata.uid, since);
      const policies = policiesOf(all, subject);
      const stalledMs = Math.max(0, now - (since ?? now));
      return { fleet, group, machines, summary, own, subject, policies, stalledMs, now };
    });
  };
}

/** The same object where there is no outage, since what has been parsed from it is remembered by its identity. */
function withoutOutage<G extends Group>(group: G): G {
  if (!conditionOf(group, TEMPORAL_UNAVAILABLE)) return group;
  const conditions = group.status?.conditions?.filter(({ type }) => type !== TEMPORAL_UNAVAILABLE);
  return { ...group, status: { ...group.status, conditions } };
}
