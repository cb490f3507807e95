import { Backlog } from './backlog.js';

const RATE = { lanes: 16, gapMs: 10, timeoutMs: 1_000 };

/**
 * A process that is short of CPU probes later. If it began every probe on time, they would all run out of time, and each
 * would then open new connections.
 */
export class ProbeQueue {
  /** Clusters in trouble answer slowly, and hold up only each other. */
  private readonly queues: Record<'well' | 'troubled', Backlog>;
  private count = 0;

  constructor(signal: AbortSignal) {
    this.queues = { well: new Backlog(signal, undefined, RATE), troubled: new Backlog(signal, undefined, RATE) };
  }

  run<T>(last: 'well' | 'troubled', probe: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) =>
      this.queues[last].add(`${this.count++}`, () => probe().then(resolve, reject)),
    );
  }
}
