import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { refOf } from '../../src/api/objects.js';
import { type Kube, KubeError } from '../../src/clients/kube/kube.js';
import type { Group } from '../../src/control-plane/explain/summary.js';
import { SETTLED } from '../../src/control-plane/model/settled.js';
import { conditionOf, newCondition, timestamp, withConditions } from '../../src/objects/conditions.js';
import type { TaskQueue } from '../temporal.js';
import { type Fleet, servedIn } from './fleet.js';

export const TEMPORAL_UNAVAILABLE = 'TemporalUnavailable';

/** 20 writes a second at most, so a thousand control planes are updated within about a minute. */
const BETWEEN_WRITES_MS = 50;
const AFTER_A_FAILURE_MS = 30_000;
/** A replica that does reach Temporal removes the condition, and the two must not take turns. */
const REPORT_AGAIN_MS = 10 * 60_000;

interface Options {
  fleets: Fleet[];
  queue: Pick<TaskQueue, 'problem' | 'downSince'>;
  management: Pick<Kube, 'patch'>;
  log: Logger;
  now?: () => number;
}

/** Says on each control plane and pool that Temporal is down, since no workflow can. The objects are its memory. */
export class OutageNotices {
  /** When each change that was tried may be tried again. */
  private readonly heldUntil = new Map<string, number>();
  private readonly now: () => number;

  constructor(private readonly options: Options) {
    this.now = options.now ?? Date.now;
  }

  /** Goes over the fleet once, and never fails. An outage shorter than `graceMs` moves nothing. */
  async sweep(graceMs: number, signal: AbortSignal): Promise<void> {
    for (const [key, until] of this.heldUntil) if (until <= this.now()) this.heldUntil.delete(key);
    for (const fleet of this.options.fleets)
      for (const { metadata } of servedIn(fleet)) {
        if (signal.aborted) return;
        // A sweep takes a while, in which the object may change and Temporal may come or go.
        const group = fleet.groups.get(metadata);
        if (group && fleet.serves(group) && (await this.correct(fleet, group, graceMs))) await sleep(BETWEEN_WRITES_MS);
      }
  }

  /** Whether it has sent a write. */
  private async correct({ groups, fieldManager }: Fleet, group: Group, graceMs: number): Promise<boolean> {
    const { queue, management, log } = this.options;
    const { problem, downSince } = queue;
    const said = conditionOf(group, TEMPORAL_UNAVAILABLE) !== undefined;
    const due = said ? !problem : downSince !== undefined && this.now() >= downSince + graceMs;
    const key = `${group.metadata.uid} ${downSince}`;
    if (!due || this.heldUntil.has(key)) return false;

    const since = downSince ?? this.now();
    const message = `Temporal has not answered since ${timestamp(since)}, so nothing is being repaired or rolled out, and the rest of this status is stale. The cluster itself does not depend on it. Quorate's log has the cause.`;
    // The workflow writes it again, since the watcher takes this for a change.
    const stale = conditionOf(group, SETTLED) ? [newCondition(SETTLED, undefined, TEMPORAL_UNAVAILABLE, message)] : [];
    const conditions = said
      ? group.status?.conditions?.filter(({ type }) => type !== TEMPORAL_UNAVAILABLE)
      : withConditions(
          group,
          [newCondition(TEMPORAL_UNAVAILABLE, true, TEMPORAL_UNAVAILABLE, message), ...stale],
          since,
        );
    try {
      const options = { subresource: 'status', fieldManager } as const;
      await management.patch(groups.resource, group.metadata, { status: { conditions } }, options);
      if (!said) this.heldUntil.set(key, this.now() + REPORT_AGAIN_MS);
    } catch (error) {
      // The watch brings the newer object for the next sweep.
      if (error instanceof KubeError && [404, 409].includes(error.status)) return true;
      this.heldUntil.set(key, this.now() + AFTER_A_FAILURE_MS);
      const { namespace, name } = refOf(group);
      log.warn({ namespace, name, cause: causeOf(error) }, `the condition ${TEMPORAL_UNAVAILABLE} was not updated`);
    }
    return true;
  }
}
