// A thread that stops and continues processes, much as a pod's CPU limit does.
import { workerData } from 'node:worker_threads';

const [RUN_MS, STOP_MS] = [20, 80];
const { pids, done } = workerData as { pids: number[]; done: Int32Array };

function signalAndWait(signal: NodeJS.Signals, ms: number): void {
  for (const pid of pids) process.kill(pid, signal);
  Atomics.wait(done, 0, 0, ms);
}

while (Atomics.load(done, 0) === 0) {
  signalAndWait('SIGSTOP', STOP_MS);
  signalAndWait('SIGCONT', RUN_MS);
}
