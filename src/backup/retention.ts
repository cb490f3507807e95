import type { Retention } from '../api/backup.js';
import type { Manifest } from './format.js';

const DEFAULTS: Required<Retention> = { last: 6, hourly: 24, daily: 7, weekly: 4, onDemand: 10 };
const [HOUR, DAY] = [3_600_000, 86_400_000];
const A_MONDAY = Date.parse('1970-01-05T00:00:00Z');

type Backup = Pick<Manifest, 'takenAt' | 'reason'>;

/**
 * Which of these verified backups stay, given oldest first. Only periods that have a backup count, so an outage ages none
 * away. A period keeps its first, so that no backup of a mistake takes the place of one from before it.
 */
export function retained<B extends Backup>(backups: B[], retention: Retention = {}): { kept: Set<B>; latest: B[] } {
  const { last, hourly, daily, weekly, onDemand } = { ...DEFAULTS, ...retention };
  const newest = (count: number, some: B[]): B[] => some.slice(Math.max(0, some.length - count));
  const firstOfEach = (periodMs: number): B[] => {
    const periodOf = (backup: B | undefined): number =>
      Math.floor((Date.parse(backup?.takenAt ?? '') - A_MONDAY) / periodMs);
    return backups.filter((backup, index) => periodOf(backup) !== periodOf(backups[index - 1]));
  };
  const asked = backups.filter(({ reason }) => reason === 'Requested' || reason === 'BeforeUpgrade');
  const latest = newest(Math.max(1, last), backups);
  const kept = [
    latest,
    newest(hourly, firstOfEach(HOUR)),
    newest(daily, firstOfEach(DAY)),
    newest(weekly, firstOfEach(7 * DAY)),
    newest(onDemand, asked),
  ];
  return { kept: new Set(kept.flat()), latest };
}
