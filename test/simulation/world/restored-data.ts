import type { ModelMember } from './etcd.js';
import type { World } from './world.js';

/** The seed's `--snapshot-count`. */
const SNAPSHOT_COUNT = 100;
/** What kubeadm and the control plane write while they start. */
const FIRST_ENTRIES = 40;

/**
 * Which members hold the data that a seed has started from. Its raft log lacks that data, so a member that replays the
 * log from its first entry is promoted, and looks healthy, without it.
 */
export class RestoredData {
  /** Each snapshot is counted a while before the log is cut. */
  isCut = false;
  /** Since the seed's etcd last started. */
  snapshots = 0;
  /** `altered` is at the right revision, with other keys. */
  private readonly held = new Map<ModelMember, 'whole' | 'hollow' | 'altered'>();
  private entries = FIRST_ENTRIES;
  private writing = false;

  constructor(
    private readonly world: World,
    readonly seed: ModelMember,
  ) {
    this.held.set(seed, 'whole');
  }

  holds(member: ModelMember | undefined): boolean {
    return this.held.get(member) === 'whole';
  }

  revisionOf(member: ModelMember, revision: number): number {
    return this.held.get(member) === 'hollow' ? FIRST_ENTRIES : revision;
  }

  hashOf(member: ModelMember, revision: number): number {
    if (this.revisionOf(member, revision) < revision)
      throw new Error('etcdserver: mvcc: required revision is a future revision');
    return this.holds(member) ? revision : -revision;
  }

  onConnect(member: ModelMember): void {
    if (this.held.has(member)) return;
    const { etcd, backups, invariants } = this.world;
    const sent = this.isCut ? this.held.get(etcd.leader ?? this.seed) : 'hollow';
    this.held.set(member, (invariants.restore.isGrowing && backups.nextFlaws.shift()) || sent);
  }

  onEntry(): void {
    this.entries++;
    void this.writeSnapshots();
  }

  private async writeSnapshots(): Promise<void> {
    const { world } = this;
    if (this.writing) return;
    this.writing = true;
    while (this.entries > SNAPSHOT_COUNT && this.seed.running) {
      this.entries -= SNAPSHOT_COUNT;
      await world.clock.sleep(world.backups.snapshotMs);
      this.snapshots++;
      await world.clock.sleep(world.backups.snapshotMs);
      this.isCut = true;
    }
    this.writing = false;
  }
}
