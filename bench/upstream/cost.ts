import { cpus } from 'node:os';
import { mapValues, meter, rounded, rssMb } from '../meter.js';
import { temporalPids } from '../temporal.js';
import type { Controller } from './controllers.js';
import { sum } from './quiet.js';
import type { Site } from './site.js';

const SAMPLE_MS = 1_000;

export interface Cost {
  /** Upstream's manager, or Quorate and Temporal together. */
  controllerCpuSeconds: number;
  controllerRssMb: number;
  cpuSeconds: Record<string, number>;
  /** The most that was seen. */
  rssMb: Record<string, number>;
  /** What the machine spent outside this run. Much of it spoils the round. */
  foreignCpuSeconds: number;
}

/** Starts counting. The result ends that, and says what the processes have used. */
export function costMeter(site: Site, controllers: Record<string, Controller>): () => Cost {
  const pids = { ...mapValues(controllers, ({ pid }) => pid), ...site.pids };
  const [used, busyBefore] = [meter(pids), busySeconds()];
  let peaks = mapValues(pids, rssMb);
  const sample = (): void => {
    peaks = mapValues(pids, (pid, name) => Math.max(peaks[name] ?? 0, rssMb(pid)));
  };
  const sampling = setInterval(() => {
    try {
      sample();
    } catch {
      // A process has ended, which fails the round with a better message.
    }
  }, SAMPLE_MS).unref();

  return () => {
    clearInterval(sampling);
    sample();
    const cpuSeconds = used();
    // Upstream's manager answers admission for both sides.
    const counted = ['kcpManager', ...('quorate' in controllers ? ['quorate', ...Object.keys(temporalPids())] : [])];
    const ofController = (figures: Record<string, number>): number => sum(counted.map((name) => figures[name] ?? NaN));
    return {
      controllerCpuSeconds: rounded(ofController(cpuSeconds), 2),
      controllerRssMb: ofController(peaks),
      cpuSeconds,
      rssMb: peaks,
      foreignCpuSeconds: rounded(Math.max(0, busySeconds() - busyBefore - sum(Object.values(cpuSeconds))), 1),
    };
  };
}

function busySeconds(): number {
  return sum(cpus().map(({ times }) => times.user + times.nice + times.sys)) / 1000;
}
