import { BackupAnnotation, BackupStatuses } from '../../../src/api/backup.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { annotationOf, asOwner } from '../../../src/api/objects.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { SECOND } from '../clock.js';
import { ModelBucket } from './bucket.js';
import { CLUSTER, objectOf } from './manifests.js';
import type { SeedDefect } from './seed-host.js';
import type { World } from './world.js';

const ATTEMPT_MS = 20 * SECOND;

export interface ModelBackup {
  id: string;
  takenAt: string;
  revision: number;
  version: string;
  /** As the builder leaves them: without the control plane's Nodes and their pods. */
  objects: KubeObject[];
}

/** The backups, the workflow that takes one on request, and what is wrong with the hosts that a restore will make. */
export class Backups {
  readonly bucket: ModelBucket;
  readonly taken: ModelBackup[] = [];
  readonly nextDefects: SeedDefect[] = [];
  /** What the next members that a restore adds get in place of its data. */
  readonly nextFlaws: ('hollow' | 'altered')[] = [];
  /** How long a seed takes to write a raft snapshot, and then to cut its log. */
  snapshotMs = 100;
  private attempting = false;

  constructor(private readonly world: World) {
    this.bucket = new ModelBucket(world.clock);
  }

  take(): ModelBackup {
    const { management, workload, etcd, clock, plane, machines } = this.world;
    if (this.taken.length === 0) {
      management.create(objectOf(BackupStatuses, { name: CLUSTER, ownerReferences: [asOwner(plane)] }));
      management.onChange(() => this.serveRequest());
    }
    this.taken.push({
      id: `b${this.taken.length + 1}`,
      takenAt: timestamp(clock.now),
      revision: etcd.database.revision,
      version: machines[0].spec.version,
      objects: workload.everything().filter(({ kind }) => kind !== 'Node' && kind !== 'Pod'),
    });
    return this.taken.at(-1);
  }

  private serveRequest(): void {
    const { world, bucket } = this;
    const { management, clock } = world;
    const request = world.plane && annotationOf(world.plane, BackupAnnotation.request);
    const { last, failure } = management.get(BackupStatuses, CLUSTER)?.status ?? {};
    if (!request || request === last?.request || this.attempting) return;
    this.attempting = true;
    clock.after(ATTEMPT_MS, () => {
      this.attempting = false;
      if (!world.plane) return;
      const count = failure?.attempted === request ? failure.count + 1 : 1;
      const status =
        world.linked && world.apiIsUp && bucket.isUp
          ? { last: { id: this.take().id, request }, failure: null }
          : { failure: { at: timestamp(clock.now), cause: 'nothing answers', count, attempted: request } };
      management.update(BackupStatuses, CLUSTER, { status });
    });
  }
}
