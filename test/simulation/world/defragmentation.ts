import { EtcdError, GrpcCode } from '../../../src/clients/etcd/client.js';
import { SECOND } from '../clock.js';
import type { ModelMember } from './etcd.js';
import type { World } from './world.js';

const RESTART_MS = 10 * SECOND;

/** How members defragment. It goes on when its caller has gone, and the member's API server stalls meanwhile. */
export class Defragmentation {
  takesMs = 8 * SECOND;
  /** Hosts with no room for a second copy of the database. Their member crashes over it, as before etcd 3.5.17. */
  readonly fullDisks = new Set<string>();
  readonly beganAt = new Map<ModelMember, number>();

  constructor(private readonly world: World) {}

  /** Resolves to the error that the caller gets, if it is still there. */
  begin(name: string, member: ModelMember): Promise<Error | undefined> {
    const { world } = this;
    const setBusy = (defragmenting: boolean): void => {
      world.etcd.set(member, { defragmenting });
      world.lastBlowAt = world.clock.now;
      world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
      world.changed();
    };
    world.invariants.harmed.add(name);
    this.beganAt.set(member, world.clock.now);
    setBusy(true);
    return world.clock.sleep(this.takesMs).then(() => {
      setBusy(false);
      if (!world.etcd.isConnected(member)) return new Error('the connection closed before the answer was complete');
      if (this.fullDisks.has(name)) return this.crash(name, member);
      world.etcd.database.defragment(member);
      member.defragmentations = (member.defragmentations ?? 0) + 1;
      return undefined;
    });
  }

  private crash(name: string, member: ModelMember): Error {
    const { world } = this;
    world.note('!', `the etcd member of ${name} crashes`);
    world.etcd.set(member, { running: false });
    world.clock.after(RESTART_MS, () => {
      world.lastBlowAt = world.clock.now;
      world.hosts.get(name)?.set({});
    });
    return new EtcdError(GrpcCode.unknown, 'no space left on device');
  }
}
