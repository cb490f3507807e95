import { MINUTE, SECOND } from '../clock.js';
import type { ModelMember } from './etcd.js';
import { Host, type JoinStage } from './host.js';

export const NODE_FINALIZER = 'wrangler.cattle.io/managed-etcd-controller';

/** An RKE2 server is a service: it starts again with its host, and never gives up. The etcd leader promotes it. */
export class Rke2Host extends Host {
  /** The address in its boot data. */
  via?: string;
  private failingSince?: number;

  override get isMakingProgress(): boolean {
    return this.on && this.stage !== undefined && this.world.clock.now - (this.failingSince ?? Infinity) < 6 * MINUTE;
  }

  protected override get memberName(): string {
    return `${this.nodeName}-5c1d9e0a`;
  }

  protected override get survivesReboot(): boolean {
    return this.stage !== 'boot' && !this.destroyed;
  }

  protected override get nodeFinalizers(): string[] | undefined {
    return this.world.setup.externalEtcd ? undefined : [NODE_FINALIZER];
  }

  protected async persist(stage: JoinStage): Promise<void> {
    const { clock, etcd } = this.world;
    while (this.stage && !(this.on && this.attempt(stage))) {
      // A member that has started has a data folder, and cannot come back. One that has not is added anew.
      const removed = this.member && !etcd.members.includes(this.member);
      if (removed && this.member.name) this.stage = undefined;
      else if (removed) await this.restart();
      this.failingSince ??= clock.now;
      await clock.sleep(this.isMakingProgress ? 10 * SECOND : 2 * MINUTE);
    }
    this.failingSince = undefined;
  }

  private async restart(): Promise<void> {
    await this.world.clock.sleep(this.world.pace('restart'));
    if (this.on) this.attempt('learner');
  }

  protected isAdmitted(): boolean {
    // The servers keep a password for each Node's name. It either keeps this one out, or the Node is taken over as it is.
    const refused = this.earlierNode && !this.world.setup.spiteful;
    return this.stage !== 'discovery' || (this.world.answersAt(this.via) && !refused);
  }

  protected override promote(member: ModelMember): void {
    if (member.isLearner) throw new Error('the leader has not promoted it yet');
  }
}
