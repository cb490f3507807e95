import { setTimeout as sleep } from 'node:timers/promises';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit } from '@temporalio/worker';

/** About eight observations. More at once would only make each of them slower, until its deadlines pass. */
const MAX_REQUESTS = 32;
const MAX_ACTIVITIES = 500;
const RETRY_MS = 10;

/**
 * Takes on another activity while the management cluster and this process keep up with those in flight. A fixed number
 * of slots would either fill with activities that wait for clusters which are down, or admit more than can be served.
 */
export class ActivitySlots implements CustomSlotSupplier<ActivitySlotInfo> {
  readonly type = 'custom';
  private running = 0;

  constructor(private readonly management: { busyWith(): number }) {}

  async reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    while (this.management.busyWith() >= MAX_REQUESTS || this.running >= MAX_ACTIVITIES)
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
