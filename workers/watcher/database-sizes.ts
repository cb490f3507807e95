import type { DatabaseSize } from '../../src/api/etcd.js';
import type { EtcdClient, Status } from '../../src/clients/etcd/client.js';
import { withQuota } from '../../src/clients/etcd/probe.js';
import type { Pulse } from '../../src/clients/etcd/pulse.js';
import { isFragmented, isNearlyFull } from '../../src/control-plane/model/database-size.js';

/** In probes, between two rounds over all members. Each round takes a tunnel to every follower. */
const ROUND_GAP = { least: 3, most: 60 };
/** A size that has changed by this share of the quota suggests that the other members' have too. */
const MOVED = 0.05;
/** Free pages come and go with each compaction, so a member counts as fragmented until it has not been for this long. */
const FRAGMENTED_FOR_MS = 60 * 60_000;
/**
 * A planner that looks between two compactions finds nothing to do, and sets no timer. So it is reminded while the
 * member is fragmented: soon if the free pages have gone and come back, and seldom if no probe has seen that.
 */
const REMIND_AFTER_MS = { back: 15 * 60_000, steady: 6 * 60 * 60_000 };
/** Longer than between two rounds in a large fleet. */
const STALE_AFTER_MS = 45 * 60_000;

interface Reading {
  size: DatabaseSize;
  at: number;
  fragmented?: Fragmentation;
}

interface Fragmentation {
  until: number;
  reminders: number;
  toldAt: number;
  /** It has been seen unfragmented since then. */
  hasDipped?: boolean;
}

/** The sizes of one cluster's etcd members, by Node. Each probe reads one, and the others are read now and then. */
export class DatabaseSizes {
  private readonly readings = new Map<string, Reading>();
  /** As of the last round. */
  private surveyed = new Map<string, DatabaseSize | undefined>();
  /** The first probe makes no round, since a whole fleet may be connecting. */
  private roundIn = 2;
  private gap = ROUND_GAP.most;

  constructor(private readonly now = Date.now) {}

  all(): [node: string, size: DatabaseSize][] {
    return [...this.readings].flatMap(([node, { size, at }]) =>
      this.now() < at + STALE_AFTER_MS ? [[node, size]] : [],
    );
  }

  /** Changes when a threshold is crossed or a reminder is due, and not with every write. Empty while no member is past one. */
  crossings(): string[] {
    return [...this.readings]
      .flatMap(([node, { size, fragmented }]) => [
        ...(isNearlyFull(size) ? [`${node} is nearly full`] : []),
        ...(fragmented && this.now() < fragmented.until ? [`${node} is fragmented (${fragmented.reminders})`] : []),
      ])
      .sort();
  }

  /** For a probe that has found all well. `known` is a size that came with it. A member that fails keeps its last one. */
  async refresh(nodes: string[], dial: (node: string) => EtcdClient, known?: Pulse['leaderSize']): Promise<void> {
    this.keepOnly(nodes);
    const node = known?.node ?? nodes[0] ?? '';
    const ask = (): Promise<Status> => dial(node).status();
    const { size } = known ?? (await ask().catch(() => ({ size: undefined })));
    if (!size) return;
    this.note(node, size);
    const isNews = nodes.some((one) => !this.surveyed.has(one)) || hasMoved(this.surveyed.get(node), size);
    if (--this.roundIn > 0 && !(isNews && this.surveyed.size > 0)) return;

    const read = async (one: string): Promise<void> => {
      const client = dial(one);
      this.note(one, await withQuota((await client.status()).size, client));
    };
    await Promise.allSettled(nodes.filter((one) => one !== known?.node).map(read));
    const earlier = this.surveyed;
    this.surveyed = new Map(nodes.map((one) => [one, this.readings.get(one)?.size]));
    // A defragmentation goes from member to member, so the next may be about to shrink.
    const moved = nodes.some((one) => hasMoved(earlier.get(one), this.surveyed.get(one)));
    this.gap = moved ? ROUND_GAP.least : Math.min(ROUND_GAP.most, 2 * this.gap);
    this.roundIn = this.gap;
  }

  keepOnly(nodes: string[]): void {
    for (const node of this.readings.keys()) if (!nodes.includes(node)) this.readings.delete(node);
  }

  note(node: string, { dbSize, dbSizeInUse, dbSizeQuota }: DatabaseSize = {}): void {
    if (!dbSize) return;
    const [last, at] = [this.readings.get(node), this.now()];
    const size = { dbSize, dbSizeInUse, dbSizeQuota: dbSizeQuota ?? last?.size.dbSizeQuota };
    const stands = last && dbSize >= (last.size.dbSize ?? 0) ? last.fragmented : undefined;
    this.readings.set(node, { size, at, fragmented: fragmentationOf(size, at, stands) });
  }
}

function fragmentationOf(size: DatabaseSize, at: number, last?: Fragmentation): Fragmentation | undefined {
  if (!isFragmented(size)) return last && at < last.until ? { ...last, hasDipped: true } : undefined;
  const until = at + FRAGMENTED_FOR_MS;
  if (!last) return { until, reminders: 0, toldAt: at };
  const isDue = at >= last.toldAt + (last.hasDipped ? REMIND_AFTER_MS.back : REMIND_AFTER_MS.steady);
  return isDue ? { until, reminders: last.reminders + 1, toldAt: at } : { ...last, until };
}

function hasMoved(before: DatabaseSize | undefined, after: DatabaseSize | undefined): boolean {
  if (!before?.dbSize || !after?.dbSize) return false;
  return Math.abs(after.dbSize - before.dbSize) >= MOVED * (before.dbSizeQuota ?? before.dbSize);
}
