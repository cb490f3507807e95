import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

/** A large fleet is probed less often, down to a rate that still keeps its connections open. */
const PROBE_MS = { least: 10_000, most: 30_000, perProbe: 60 };

const REMIND_MS = 60_000;

let probes = 0;

/** An answer that is reported again after a minute. The workflow may have reconciled during a recovery that no probe saw. */
export interface Problem {
  problem: string;
}

export const NO_ANSWER: Problem = { problem: 'no answer' };

/**
 * Polls what cannot be watched, until aborted, and reports when the answer differs from the last one.
 * A failure is an answer too. The first answer is reported, since the workflow may have seen another.
 */
export async function probe(
  read: () => Promise<string | Problem>,
  onChange: (answer: string | Problem) => void,
  signal: AbortSignal,
): Promise<void> {
  let last: { answer: string | Problem; at: number } | undefined;
  probes++;
  while (!signal.aborted) {
    const answer = await read().catch(() => NO_ANSWER);
    // Each probe counts its own minute, or all the clusters of one outage would be reported together.
    const stands = last && (typeof answer === 'string' || Date.now() < last.at + REMIND_MS);
    if (!(stands && isDeepStrictEqual(answer, last?.answer)) && !signal.aborted) {
      last = { answer, at: Date.now() };
      onChange(answer);
    }
    const ms = Math.min(PROBE_MS.most, Math.max(PROBE_MS.least, probes * PROBE_MS.perProbe));
    await sleep(ms * (0.8 + 0.4 * Math.random()), undefined, { signal }).catch(() => {});
  }
  probes--;
}
