import { once } from 'node:events';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import type { Site } from '../site.js';

/** Well below the kernel's 100 ms, which each of a step's many round trips would have to wait for. */
const PERIOD_MS = 10;

interface Throttle {
  pids: number[];
  share: number;
  done: Int32Array;
}

/** Lets the replicas run for only this share of the time meanwhile, much as a pod's CPU limit does. */
export async function throttled<T>(site: Site, share: number, work: () => Promise<T>): Promise<T> {
  const done = new Int32Array(new SharedArrayBuffer(4));
  const throttle: Throttle = { pids: site.replicas.map(({ pid }) => pid), share, done };
  const ended = once(new Worker(new URL(import.meta.url), { workerData: throttle }), 'exit');
  try {
    return await work();
  } finally {
    Atomics.store(done, 0, 1);
    await ended;
  }
}

if (!isMainThread) {
  const { pids, share, done } = workerData as Throttle;
  const signalAndWait = (signal: NodeJS.Signals, part: number): void => {
    for (const pid of pids) process.kill(pid, signal);
    Atomics.wait(done, 0, 0, part * PERIOD_MS);
  };
  while (Atomics.load(done, 0) === 0) {
    signalAndWait('SIGSTOP', 1 - share);
    signalAndWait('SIGCONT', share);
  }
}
