import { setTimeout as sleep } from 'node:timers/promises';

/** A large fleet is probed less often, down to a pace that still keeps its connections open. */
const PROBE_MS = { least: 10_000, most: 30_000, perProbe: 30 };

const REMIND_MS = 60_000;

let probes = 0;

/** An answer that is reported again every minute. The workflow may have looked during a recovery that no probe saw. */
export function trouble(answer: string): string {
  return `${answer} ${Math.floor(Date.now() / REMIND_MS)}`;
}

/**
 * Polls what cannot be watched, until aborted, and reports when the answer differs from the last one.
 * A failure is an answer too. The first answer is reported, since the workflow may have seen another.
 */
export async function probe(read: () => Promise<string>, onChange: () => void, signal: AbortSignal): Promise<void> {
  let last: string | undefined;
  probes++;
  while (!signal.aborted) {
    const answer = await read().catch(() => trouble('no answer'));
    if (answer !== last && !signal.aborted) onChange();
    last = answer;
    const ms = Math.min(PROBE_MS.most, Math.max(PROBE_MS.least, probes * PROBE_MS.perProbe));
    await sleep(ms * (0.8 + 0.4 * Math.random()), undefined, { signal }).catch(() => {});
  }
  probes--;
}
