import { closeSync, openSync } from 'node:fs';
import { execa } from 'execa';

const TAKEN = 75;

/** Another process, or another part of this one, has held the lock for the whole wait. */
export class LockTaken extends Error {
  override name = 'LockTaken';
}

/** Runs `work` under a lock that the kernel releases when this process dies, so that none is ever stale. */
export async function withFileLock<T>(path: string, waitSeconds: number, work: () => Promise<T>): Promise<T> {
  const file = openSync(path, 'a', 0o600);
  try {
    // The lock belongs to the open file, and so stays when flock has ended. execa's types know only small descriptors.
    await execa('flock', [`--wait=${waitSeconds}`, `--conflict-exit-code=${TAKEN}`, '0'], { stdin: file as 0 }).catch(
      (error) => {
        throw error.exitCode === TAKEN ? new LockTaken(`another process holds ${path}`) : error;
      },
    );
    return await work();
  } finally {
    closeSync(file);
  }
}
