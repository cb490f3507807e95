import { Gauge } from 'prom-client';
import { recoveryPointOf } from '../../src/api/backup.js';
import { periodOf } from '../../src/backup/schedule.js';
import { type Covered, standingOf } from '../../src/backup/standing.js';
import { secondsOf } from './gauges.js';

const OF_EACH: Record<string, [help: string, read: (covered: Covered) => number | undefined]> = {
  quorate_backup_period_seconds: ['How often its policy backs it up', ({ policy }) => periodOf(policy) / 1000],
  quorate_backup_last_timestamp_seconds: [
    'When its last verified backup was taken; 0 before the first',
    ({ record }) => secondsOf(record.last?.takenAt) ?? 0,
  ],
  quorate_backup_recovery_point_timestamp_seconds: [
    'The latest time whose state is known to be stored',
    ({ record }) => secondsOf(recoveryPointOf(record)),
  ],
  quorate_backup_size_bytes: ['The size of its last snapshot, before compression', ({ record }) => record.last?.bytes],
  quorate_backup_failing: [
    'Whether its last backup has failed or is refused, or its changes are not being stored',
    (covered) => Number(standingOf(covered).problem !== undefined),
  ],
  quorate_backup_warning: [
    'Whether an older backup is damaged, or pruning has failed',
    ({ record }) => Number(record.warning !== undefined),
  ],
};

export function backupGauges(covered: () => Covered[]): Gauge[] {
  return Object.entries(OF_EACH).map(([name, [help, read]]) => {
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames: ['kind', 'namespace', 'name'],
      registers: [],
      collect() {
        gauge.reset();
        for (const one of covered()) {
          const [{ kind, metadata }, value] = [one.plane, read(one)];
          if (value !== undefined) gauge.set({ kind, namespace: metadata.namespace, name: metadata.name }, value);
        }
      },
    });
    return gauge;
  });
}
