import type { BackupStatus } from '../../src/api/backup.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { ChangeFollower, type Followed } from '../../src/backup/changes/follow.js';
import { amendRecord } from '../../src/backup/record.js';
import { destinationOf, Repository } from '../../src/backup/repository.js';
import { openSource } from '../../src/backup/source.js';
import type { Covered } from '../../src/backup/standing.js';
import type { Watching } from '../role.js';
import type { BackupFleet } from './fleet.js';

/** A stream of changes for each cluster of this replica whose policy is continuous. Two replicas may both follow one. */
export class Followers {
  /** By the UID of the control plane. */
  private readonly running = new Map<string | undefined, { statusUid?: string; stop: AbortController }>();

  constructor(
    private readonly watching: Pick<Watching, 'management' | 'workloads' | 'backlog' | 'signal'>,
    private readonly fleet: BackupFleet,
  ) {
    watching.signal.addEventListener('abort', () => {
      for (const { stop } of this.running.values()) stop.abort();
    });
  }

  /** Without a BackupStatus, it is not followed. */
  set(plane: ControlPlane, status: BackupStatus | undefined): void {
    const { uid } = plane.metadata;
    const present = this.running.get(uid);
    if (present?.statusUid === status?.metadata.uid) return;
    present?.stop.abort();
    this.running.delete(uid);
    if (!status) return;
    const stop = new AbortController();
    this.running.set(uid, { statusUid: status.metadata.uid, stop });
    const { backlog } = this.watching;
    backlog.add(`changes ${uid}`, () => void new ChangeFollower(this.followed(status)).run(stop.signal));
    backlog.prioritize(`changes ${uid}`);
  }

  private followed(status: BackupStatus): Followed {
    const { management } = this.watching;
    const covered = (): Covered => {
      const plane = this.fleet.ownerOf(status);
      const found = plane && this.fleet.coverage(plane);
      if (!found) throw new Error('no policy selects the control plane');
      return found;
    };
    return {
      repository: async () => new Repository(await destinationOf(management, covered().policy), status.metadata.name),
      source: async (signal) => openSource(this.watching, covered().plane, signal),
      read: async () => (await management.get(this.fleet.statuses.resource, status.metadata))?.status ?? {},
      amend: async (amend) => Boolean(await amendRecord(management, status, amend)),
    };
  }
}
