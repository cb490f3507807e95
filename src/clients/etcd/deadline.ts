import { afterTicks } from '../kube/ticks.js';
import { Overdue } from './client.js';

export const DEADLINE_MS = { question: 4_000, change: 10_000 };
const TICKS = 40;

export interface Deadline {
  deadlineMs: number;
  /** It changes nothing, so it may be sent twice. */
  repeatable: boolean;
  /** Gives the call up sooner. */
  signal?: AbortSignal;
}

/** Runs `call` with a signal that is aborted, with `Overdue`, when the member's time is up. */
export async function withDeadline<T>(
  member: string,
  { deadlineMs, repeatable, signal }: Deadline,
  call: (deadline: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const overdue = (): void => deadline.abort(new Overdue(`${member} did not answer within ${deadlineMs / 1000} s`));
  // A change has to be sent while its reads are fresh, however busy this process is.
  const cancel = afterTicks(deadlineMs, repeatable ? TICKS : 1, overdue);
  try {
    signal?.throwIfAborted();
    return await call(signal ? AbortSignal.any([deadline.signal, signal]) : deadline.signal);
  } finally {
    cancel();
  }
}
