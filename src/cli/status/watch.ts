import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../api/cause.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { printWarning } from '../output.js';
import { handleSignals } from '../signals.js';
import type { Item } from './items.js';
import type { Query } from './query.js';
import { type Items, reportOf } from './report.js';
import { WatchedLists } from './watched.js';

/** Each pass makes every row anew, so changes that come together share one. */
const PASS_MS = 200;
/** A window opens, and a backup falls behind, with no event. */
const IDLE_PASS_MS = 10_000;

export interface Printer {
  print(items: Item[]): void;
  /** An item is printed again when this changes. */
  contentOf(item: Item): string;
}

/** Until a signal comes, or whoever reads the output has gone. */
export async function watchStatus(kube: KubeClient, query: Query, printer: Printer): Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const stopped = new Promise<void>((resolve, reject) => {
    handleSignals(['SIGINT', 'SIGTERM'], () => resolve());
    process.stdout.on('error', (error: NodeJS.ErrnoException) => (error.code === 'EPIPE' ? resolve() : reject(error)));
  });
  try {
    await Promise.race([stopped, printChanges(kube, query, printer, signal)]);
  } finally {
    stopping.abort();
  }
}

async function printChanges(kube: KubeClient, query: Query, printer: Printer, signal: AbortSignal): Promise<void> {
  let dueAt = 0;
  const lists = new WatchedLists(kube, signal, () => {
    dueAt = 0;
  });
  let last: Items | undefined;
  let warned = new Set<string>();

  for (; ; await sleep(PASS_MS, undefined, { signal })) {
    if (lists.refusal) throw lists.refusal;
    lists.reportRecovery();
    if (Date.now() < dueAt) continue;
    dueAt = Date.now() + IDLE_PASS_MS;
    const warnings = new Set<string>();
    const report = await reportOf(lists, query, (line) => warnings.add(line), last).catch((error: unknown) => {
      if (!last) throw error;
      warnings.add(`quorate: the rows are out of date: ${causeOf(error)}`);
    });
    signal.throwIfAborted();
    for (const line of warnings) if (!warned.has(line)) printWarning(line);
    warned = warnings;
    if (!report) continue;
    const { items, departed, missing } = report;
    if (!last && missing.length > 0) throw new Error(missing.join('\n'));
    if (!last && items.size === 0) console.error('No control plane or pool is selected yet.');

    // One that the query no longer selects is printed a last time, so its row does not seem to stand.
    const left = [...(last ?? [])].filter(([uid]) => !items.has(uid));
    const changed = [...items].filter(([uid, item]) => {
      const before = last?.get(uid);
      return !before || printer.contentOf(before) !== printer.contentOf(item);
    });
    printer.print([
      ...left.map(([uid, item]): Item => departed.get(uid) ?? { ...item, deleted: true }),
      ...changed.map(([, item]) => item),
    ]);
    last = items;
  }
}
