import { TooLarge } from './limits.js';
import { afterTicks } from './ticks.js';

const TICKS = 10;

interface Hedge {
  signal: AbortSignal;
  afterMs: number;
  /** Ensures that the second attempt gets no suspect connection. */
  abandonConnection(): void;
  /** Asked when the second attempt is due. Without it, that is always made. */
  mayDoBetter?(): boolean;
}

/**
 * A read on a connection that may lead nowhere. If it fails, or has no answer after `afterMs`, it is sent once more on
 * another. The first attempt goes on meanwhile, since the server may only be slow. The first answer wins, and its
 * attempt stays subject to `signal`.
 */
export function hedged<T>(attempt: (signal: AbortSignal) => Promise<T>, hedge: Hedge): Promise<T> {
  const { signal, afterMs, abandonConnection, mayDoBetter } = hedge;
  return new Promise((resolve, reject) => {
    const running = new Set<AbortController>();
    let repeated = false;

    function start(): void {
      const own = new AbortController();
      running.add(own);
      attempt(own.signal).then(
        (answer) => {
          spend();
          for (const other of running) if (other !== own) other.abort();
          resolve(answer);
        },
        (error: unknown) => {
          running.delete(own);
          if (signal.aborted || error instanceof TooLarge) spend();
          repeat();
          if (running.size === 0) reject(error);
        },
      );
    }
    function spend(): void {
      repeated = true;
      cancel();
    }
    function repeat(): void {
      if (repeated) return;
      spend();
      if (mayDoBetter?.() === false) return;
      abandonConnection();
      start();
    }

    signal.throwIfAborted();
    // A busy process would otherwise answer its own delay with a wave of handshakes.
    const cancel = afterTicks(afterMs, TICKS, repeat);
    signal.addEventListener('abort', () => {
      for (const one of running) one.abort(signal.reason);
    });
    start();
  });
}
