import type { Entry } from './catalogue.js';
import { FILES, type Manifest, timeOf } from './format.js';

/** It never falls back on an older one by itself. One that has changed in the store is tried, since its hash decides. */
export function chooseBackup(cluster: string, entries: Entry[], wanted: { backup?: string; at?: number }): Manifest {
  const { backup, at = Infinity } = wanted;
  const isEarlier = ({ id, manifest }: Entry): boolean => Date.parse(manifest?.takenAt ?? timeOf(id)) <= at;
  const entry = backup === undefined ? entries.findLast(isEarlier) : entries.find(({ id }) => id === backup);
  const others = `See: quorate backup list ${cluster}`;
  if (entries.length === 0) throw new Error(`the store has no backup of ${cluster}`);
  if (!entry) throw new Error(`${cluster} has no backup ${backup ?? 'from before that time'}. ${others}`);
  if (!isEarlier(entry)) throw new Error(`backup ${entry.id} was taken after that time`);
  if (!entry.manifest || !entry.files.has(FILES.snapshot))
    throw new Error(`backup ${entry.id} cannot be used: ${entry.problem}. Choose another with --backup. ${others}`);
  return entry.manifest;
}
