import type { KubeObject } from '../../../src/api/meta.js';
import type { Resource } from '../../../src/api/resource.js';
import { KubeError, type MergePatch, type ProviderResource } from '../../../src/clients/kube/kube.js';
import { type Clock, SECOND } from '../clock.js';
import type { Random } from '../random.js';
import type { Store } from '../world/store.js';

/**
 * `refused` has no effect, and `lostReply` has. `slow` lands just inside the request's deadline. After `crash` the
 * worker is dead, and after `freeze` it stands still for long and then goes on.
 */
export const MISHAPS = ['refused', 'lostReply', 'slow', 'crash', 'freeze'] as const;
export type Mishap = (typeof MISHAPS)[number];

/** Decides what goes wrong with a call, which is named as in `create Machine` or `etcd removeMember`. */
export type Gremlin = (call: string, writes: boolean) => Mishap | undefined;

export interface Write {
  store: Store;
  resource: Resource;
  before?: KubeObject;
  after?: KubeObject;
  patch?: MergePatch;
}

const NEVER = new Promise<never>(() => {});

/** One attempt at an activity, and the network between it and a world. */
export abstract class Caller {
  /** Some call of it has met a mishap. */
  unlucky = false;
  /** The providers' kinds that are installed. */
  abstract readonly provided: ProviderResource[];
  private frozenUntil = 0;

  constructor(
    private readonly surroundings: { clock: Clock; random?: Random },
    private readonly gremlin: Gremlin,
    /** Called when the attempt stops heartbeating. */
    private readonly onSilence: () => void,
  ) {}

  now = (): number => this.surroundings.clock.now;
  sleep = (ms: number): Promise<void> => this.surroundings.clock.sleep(ms);

  protected abstract reaches(store: Store): boolean;
  /** May refuse the read by throwing. */
  abstract onRead(verb: 'get' | 'list', resource: Resource): void;
  /** What the API server's admission makes of a new object. */
  abstract admit<T extends KubeObject>(object: T): T;
  abstract onWrite(write: Write): void;

  async call<T>(name: string, writes: boolean, store: Store, effect: () => T): Promise<T> {
    const { clock, random } = this.surroundings;
    const mishap = this.gremlin(name, writes);
    if (mishap) this.unlucky = true;
    const latency = mishap === 'slow' ? (random?.between(SECOND, 8 * SECOND) ?? 8 * SECOND) : writes ? 20 : 0;
    if (latency) await clock.sleep(latency);
    let outcome: { value: T } | { error: unknown };
    try {
      if (!this.reaches(store)) throw new Error('the connection was refused');
      if (mishap === 'refused') throw new KubeError(500, 'InternalError', 'etcdserver: leader changed');
      outcome = { value: effect() };
    } catch (error) {
      outcome = { error };
    }
    if (mishap === 'crash' || mishap === 'freeze') {
      this.frozenUntil = mishap === 'crash' ? Infinity : clock.now + (random?.between(3, 90) ?? 60) * SECOND;
      this.onSilence();
    }
    if (this.frozenUntil === Infinity) return NEVER;
    if (this.frozenUntil > clock.now) await clock.sleep(this.frozenUntil - clock.now);
    if (mishap === 'lostReply') throw new Error('the connection was reset');
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  }
}
