import { setTimeout as sleep } from 'node:timers/promises';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit } from '@temporalio/worker';

/** About eight observations. More at once would only make each of them slower, until its deadlines pass. */
const MAX_REQUESTS = 32;
const MAX_ACTIVITIES = 500;
const RETRY_MS = 10;
/** Past this share of the event loop's time, only a few run at once. Their reads would otherwise all grow too old, and all be repeated. */
const SATURATED = { share: 0.9, overMs: 500, activities: 4 };

/** The share of the last half second or so that this process has not spent waiting. */
function utilization(): () => number {
  let [since, share] = [performance.eventLoopUtilization(), 0];
  return () => {
    const recent = performance.eventLoopUtilization(since);
    if (recent.active + recent.idle >= SATURATED.overMs)
      [since, share] = [performance.eventLoopUtilization(), recent.utilization];
    return share;
  };
}

/**
 * Takes on another activity while the management cluster and this process keep up with those in flight. A fixed number
 * of slots would either fill with activities that wait for clusters which are down, or admit more than can be served.
 */
export class ActivitySlots implements CustomSlotSupplier<ActivitySlotInfo> {
  readonly type = 'custom';
  private running = 0;

  constructor(
    private readonly management: { busyWith(): number },
    private readonly busyShare = utilization(),
  ) {}

  async reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    const limit = (): number => (this.busyShare() > SATURATED.share ? SATURATED.activities : MAX_ACTIVITIES);
    while (this.management.busyWith() >= MAX_REQUESTS || this.running >= limit())
      await sleep(RETRY_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
    return {};
  }

  /** Only an activity that would jump the queue is asked for so. */
  tryReserveSlot(): null {
    return null;
  }

  markSlotUsed(): void {
    this.running++;
  }

  releaseSlot({ slotInfo }: { slotInfo?: ActivitySlotInfo }): void {
    if (slotInfo) this.running--;
  }
}
