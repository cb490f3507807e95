import { setTimeout as sleep } from 'node:timers/promises';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit } from '@temporalio/worker';
import type { Transport } from '../../src/clients/kube/transport.js';

/** About eight observations. More at once would only make each of them slower, until its deadlines pass. */
const MAX_REQUESTS = 32;
const MAX_ACTIVITIES = 500;
const RETRY_MS = 10;
/** Past this share of the event loop's time, only a few run at once. Their reads would otherwise all grow too old, and all be repeated. */
const SATURATED = { share: 0.9, overMs: 500, activities: 4 };
/** An activity that is older is waiting for a cluster that is down, or is a long task, and takes no CPU. */
const STUCK_MS = 3_000;

/** A clock that stands still while this process waits for a core. An activity that is late for lack of one is not stuck. */
function ownTime(): () => number {
  const read = (): [number, number] => {
    const { user, system } = process.cpuUsage();
    return [performance.now(), (user + system) / 1000 + performance.eventLoopUtilization().idle];
  };
  let [[wall, had], ms] = [read(), 0];
  return () => {
    const [wallNow, hadNow] = read();
    // Other threads' CPU time counts too.
    ms += Math.min(wallNow - wall, hadNow - had);
    [wall, had] = [wallNow, hadNow];
    return ms;
  };
}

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
  /** When each began. */
  private readonly running = new Map<SlotPermit, number>();

  constructor(
    private readonly management: Pick<Transport, 'busyWith' | 'isSlow'>,
    private readonly busyShare = utilization(),
    private readonly now = ownTime(),
  ) {}

  async reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    while (this.isFull()) await sleep(RETRY_MS, undefined, { signal }).catch(() => signal.throwIfAborted());
    return {};
  }

  /** Only an activity that would jump the queue is asked for so. */
  tryReserveSlot(): null {
    return null;
  }

  markSlotUsed({ permit }: { permit: SlotPermit }): void {
    this.running.set(permit, this.now());
  }

  releaseSlot({ permit }: { permit: SlotPermit }): void {
    this.running.delete(permit);
  }

  private isFull(): boolean {
    if (this.management.busyWith() >= MAX_REQUESTS || this.running.size >= MAX_ACTIVITIES) return true;
    const since = this.now() - STUCK_MS;
    const recent = (): number => [...this.running.values()].filter((beganAt) => beganAt > since).length;
    // One now and then shows whether the server is slow for all, or only for a kind whose webhook is down.
    if (this.running.size >= SATURATED.activities && this.management.isSlow()) return recent() > 0;
    return this.busyShare() > SATURATED.share && recent() >= SATURATED.activities;
  }
}
