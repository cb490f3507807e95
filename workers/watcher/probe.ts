import { setTimeout as sleep } from 'node:timers/promises';

const PROBE_MS = 10_000;

const REMIND_MS = 60_000;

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
  while (!signal.aborted) {
    const answer = await read().catch(() => trouble('no answer'));
    if (answer !== last && !signal.aborted) onChange();
    last = answer;
    await sleep(PROBE_MS * (0.8 + 0.4 * Math.random()), undefined, { signal }).catch(() => {});
  }
}
