import { type Node, Nodes } from '../../../src/api/core.js';
import { annotationOf, hasAnnotation, isDeleting } from '../../../src/api/objects.js';
import { MINUTE, SECOND } from '../clock.js';
import type { ModelMember } from './etcd.js';
import type { Host } from './host.js';
import type { World } from './world.js';

export const REMOVE = 'etcd.rke2.cattle.io/remove';
const REMOVED = 'etcd.rke2.cattle.io/removed-node-name';
const STALLED_MS = 5 * MINUTE;

export function asksForRemoval(node: Node | undefined): boolean {
  return node !== undefined && annotationOf(node, REMOVE) === 'true' && !hasAnnotation(node, REMOVED);
}

/** What RKE2's servers do to etcd by themselves: promote a learner or evict it, and remove a Node's member. */
export class Rke2Servers {
  /** `late` leaves requests lying, and `wrongly` answers them without removing anything. */
  answer: 'at once' | 'late' | 'wrongly' = 'at once';

  constructor(private readonly world: World) {}

  reconcile(): void {
    const { world } = this;
    if (!world.apiIsUp) return;
    for (const host of world.hosts.values()) {
      const { node } = host;
      if (host.member?.isLearner && world.etcd.members.includes(host.member)) this.manageLearner(host, host.member);
      if (node && (isDeleting(node) || annotationOf(node, REMOVE) === 'true')) this.retire(host, node);
      if (node && isDeleting(node)) this.finalize(host);
      else if (asksForRemoval(node) && this.answer !== 'late') this.answerRequest(host);
    }
  }

  private manageLearner({ name }: Host, member: ModelMember): void {
    const { world } = this;
    if (world.heldJoins.has(name)) world.changedIn(5 * SECOND);
    else if (this.world.isDone(`evict ${member.id}`, () => STALLED_MS) && !member.running)
      this.remove(member, 'evicts a stalled learner');
    else if (member.name && this.world.isDone(`promote ${name}`, () => world.pace('joinStage')))
      this.orRetry(() => world.etcd.promote(member));
  }

  /** A server watches its own Node, and stops its static pods without waiting for its member's removal. */
  private retire(host: Host, node: Node): void {
    const { world } = this;
    if (host.retired || !host.reachable || !this.world.isDone(`retire ${host.name}`, () => world.pace('joinStage') / 2))
      return;
    host.set({ retired: true });
    if (isDeleting(node)) world.lastBlowAt = world.clock.now;
  }

  private finalize(host: Host): void {
    if (!this.remove(host.member, 'removes the member of a deleted Node')) return;
    this.world.workload.update(Nodes, host.nodeName, { metadata: { finalizers: [] } });
    host.deleteNode();
  }

  private answerRequest(host: Host): void {
    const { world } = this;
    if (!this.world.isDone(`remove ${host.name}`, () => world.pace('joinStage'))) return;
    if (this.answer === 'at once' && !this.remove(host.member)) return;
    world.workload.update(Nodes, host.nodeName, { metadata: { annotations: { [REMOVED]: host.member?.name ?? '' } } });
  }

  /** `unasked` says what the servers do of their own accord, which no earlier read could have shown. */
  private remove(member: ModelMember | undefined, unasked?: string): boolean {
    const { world } = this;
    const { etcd } = world;
    if (!member || !etcd.members.includes(member)) return true;
    const removed = this.orRetry(() => etcd.answers(etcd.leader ?? member).removeMember(member.id));
    if (removed) world.note('RKE2', `${unasked ?? 'removes, as asked'}: ${member.name || 'nameless'}`);
    if (removed && unasked) world.lastBlowAt = world.clock.now;
    return removed;
  }

  private orRetry(act: () => void): boolean {
    try {
      act();
      return true;
    } catch {
      this.world.isDone(`retry ${Math.floor(this.world.clock.now / (15 * SECOND))}`, () => 15 * SECOND);
      return false;
    }
  }
}
