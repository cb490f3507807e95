import { Pods } from '../../src/api/core.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf, hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { MINUTE, SECOND } from './clock.js';
import type { Attempt } from './quorate/attempt.js';
import type { ModelMember } from './world/etcd.js';
import type { World } from './world/world.js';

/** Judges what Quorate does about etcd's size without being asked. */
export class SpaceInvariants {
  private readonly unaskedAt = new Map<ModelMember, number>();
  private lastDisarm?: { attempt: Attempt; at: number };

  constructor(
    private readonly world: World,
    private readonly fail: (invariant: string, what: string) => void,
  ) {}

  onCompact(attempt: Attempt): void {
    const { etcd, plane } = this.world;
    if (!this.isForeseeable(attempt)) return;
    if (!hasAnnotation(plane, Annotation.task)) this.fail('long task', 'etcd is compacted without a claim');
    if (!attempt.wasFull && !etcd.isFull) this.fail('space', 'the history of an etcd that is not full is dropped');
  }

  onDefragment(attempt: Attempt, member: ModelMember): void {
    const { etcd, plane, clock } = this.world;
    const { saga, request } = JSON.parse(annotationOf(plane, Annotation.task) ?? '{}');
    if (saga !== 'defragmentation' || request !== undefined) return;
    const what = `${member.name} is defragmented unasked`;
    const [last = -Infinity, { dbSize, dbSizeInUse }] = [this.unaskedAt.get(member), etcd.database.sizeOf(member)];
    this.unaskedAt.set(member, clock.now);
    if (clock.now < last + 5 * 60 * MINUTE) this.fail('space (no loop)', `${what} again`);
    if (attempt.unlucky || !this.isForeseeable(attempt)) return;
    if (dbSizeInUse > 0.8 * dbSize) this.fail('space', `${what}, although little would come of it`);
    if (hasAnnotation(plane, Annotation.hold)) this.fail('space', `${what} under a hold`);
  }

  onDisarm(attempt: Attempt): void {
    const { etcd, clock } = this.world;
    const last = this.lastDisarm;
    this.lastDisarm = { attempt, at: clock.now };
    const isRepeat = last && last.attempt !== attempt && !last.attempt.unlucky && !attempt.unlucky;
    if (isRepeat && last.attempt.startedAt < attempt.startedAt - SECOND && clock.now < last.at + 10 * SECOND)
      this.fail('space (no loop)', 'NOSPACE is disarmed again at once');
    if (!this.isForeseeable(attempt)) return;
    if (etcd.isCorrupt) this.fail('space (CORRUPT)', 'an alarm is disarmed while etcd is corrupt');
    const full = etcd.members.find(
      (member) => this.hasPod(member) && etcd.database.sizeOf(member).dbSize >= 0.9 * etcd.database.quota,
    );
    // After a mishap, it may have seemed dead.
    if (full && !attempt.unlucky) this.fail('space (room)', `NOSPACE is disarmed while ${full.name} is still full`);
  }

  /** It runs, and needs no write to become reachable. Without metrics, one whose kubelet is deaf may as well be dead. */
  private hasPod(member: ModelMember): boolean {
    const { hosts, workload, etcd, deafKubelets, setup } = this.world;
    const host = [...hosts.values()].find((one) => one.member === member);
    if (!host?.node || !etcd.isConnected(member) || !workload.get(Pods, `etcd-${host.nodeName}`)) return false;
    const isLeaving = this.world.machines.some((machine) => machine.metadata.name === host.name && isDeleting(machine));
    return !deafKubelets.has(host.name) || (setup.metrics && !member.isLearner && !isLeaving);
  }

  private isForeseeable({ startedAt }: Attempt): boolean {
    return this.world.lastBlowAt < startedAt;
  }
}
