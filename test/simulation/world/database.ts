import type { Clock } from '../clock.js';
import type { ModelEtcd, ModelMember } from './etcd.js';

export const MEBIBYTE = 2 ** 20;
const USUAL_BYTES = 20 * MEBIBYTE;
/** How long a member that nobody waits for takes over a compaction. */
const COMPACTION_MS = 60_000;
const NEXT_WRITE_MS = 500;

/** How large each member's database is. A file grows with what it has to hold, and only a defragmentation shrinks it. */
export class ModelDatabase {
  quota = 2048 * MEBIBYTE;
  revision = 100;
  /** The bytes of the objects that exist. */
  live = USUAL_BYTES;
  /** Something fills it with history whenever it takes writes. */
  isFlooded = false;
  onAlarm: () => void = () => {};
  private readonly files = new Map<ModelMember, { size: number; history: number }>();

  constructor(
    private readonly etcd: ModelEtcd,
    private readonly clock: Clock,
  ) {}

  sizeOf(member: ModelMember): { dbSize: number; dbSizeInUse: number } {
    const { size, history } = this.fileOf(member);
    return { dbSize: size, dbSizeInUse: this.live + history };
  }

  /** A new member is sent the leader's file, with its free pages. */
  onConnect(member: ModelMember): void {
    const { leader } = this.etcd;
    const theirs = leader && this.files.get(leader);
    if (theirs && !this.files.has(member)) this.files.set(member, { ...theirs });
    this.awaitWrite();
  }

  /** To this share of the quota. `free pages` is history that has been compacted since. */
  fill(share: number, what: 'objects' | 'history' | 'free pages'): void {
    const size = Math.ceil(this.quota * share);
    if (what === 'objects') this.live = size;
    this.revision++;
    for (const member of this.etcd.members.filter(this.etcd.isConnected)) {
      const file = this.fileOf(member);
      file.size = Math.max(file.size, size);
      file.history = what === 'history' ? Math.max(0, size - this.live) : 0;
    }
    this.write();
  }

  /** What is deleted stays in use until a compaction. */
  deleteObjects(bytes = this.live - USUAL_BYTES): void {
    this.live -= bytes;
    this.revision++;
    for (const file of this.files.values()) file.history += bytes;
  }

  compact(asked: ModelMember, revision: number): void {
    // What was deleted after that revision stays, and this model does not tell it from the rest.
    if (revision < this.revision) return;
    this.fileOf(asked).history = 0;
    this.clock.after(COMPACTION_MS, () => {
      if (this.revision === revision) for (const file of this.files.values()) file.history = 0;
    });
  }

  defragment(member: ModelMember): void {
    this.fileOf(member).size = this.sizeOf(member).dbSizeInUse;
  }

  /** As a person who disarms by hand does first. */
  makeRoom(): void {
    [this.live, this.isFlooded] = [USUAL_BYTES, false];
    this.files.clear();
  }

  /** A cluster is written to all the time, and a member that is full raises the alarm at the next write. */
  awaitWrite(): void {
    if (!this.isFlooded && !this.etcd.members.some(this.isFull)) return;
    this.clock.after(NEXT_WRITE_MS, () => {
      if (this.isFlooded && !this.etcd.hasAlarm) this.fill(1, 'history');
      else this.write();
    });
  }

  private isFull = (member: ModelMember): boolean => (this.files.get(member)?.size ?? 0) >= this.quota;

  private write(): void {
    const { etcd } = this;
    const full = etcd.members.filter((member) => etcd.isConnected(member) && this.isFull(member));
    if (etcd.hasAlarm || full.length === 0) return;
    this.revision++;
    this.onAlarm();
    for (const member of full.slice(0, 2)) etcd.set(member, { alarms: ['NOSPACE'] });
  }

  private fileOf(member: ModelMember): { size: number; history: number } {
    const file = this.files.get(member) ?? { size: 0, history: 0 };
    file.size = Math.max(file.size, this.live + file.history);
    this.files.set(member, file);
    return file;
  }
}
