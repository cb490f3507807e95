import type { KubeObject } from '../../../src/api/meta.js';
import type { Cache } from '../../../src/clients/kube/cached.js';
import { SECOND } from '../clock.js';
import type { Listener } from '../world/store.js';
import type { World } from '../world/world.js';

const LAG_MS = 250;
const VERSIONS_KEPT = 12;

type Objects = Map<string, KubeObject>;

/** One kind in the watcher's memory. It lags by itself, skips what happens during a gap, and can go back. It never says so. */
export class StaleCache implements Cache {
  private objects: Objects;
  /** What the API server has held, latest last. */
  private readonly versions: Objects[];
  private deliveredAt = 0;
  private deafUntil = 0;
  private lagsUntil = 0;
  private epoch = 0;

  constructor(
    private readonly world: World,
    readonly kind: string,
    private readonly hear: Listener,
  ) {
    this.objects = this.truth();
    this.versions = [this.objects];
  }

  get({ name }): KubeObject | undefined {
    return this.objects.get(name);
  }

  all(): KubeObject[] {
    return [...this.objects.values()];
  }

  onWrite(): void {
    const { clock, random } = this.world;
    const version = this.truth();
    if (this.versions.push(version) > VERSIONS_KEPT) this.versions.shift();
    if (clock.now < this.deafUntil) return;
    const lagMs = Math.max(random?.between(10, SECOND) ?? LAG_MS, Math.min(20 * SECOND, this.lagsUntil - clock.now));
    this.deliveredAt = Math.max(this.deliveredAt, clock.now + lagMs);
    const { epoch } = this;
    clock.after(this.deliveredAt - clock.now, () => epoch === this.epoch && this.show(version, 'inOrder'));
  }

  /** Every event comes, but up to 20 s late. */
  lag(ms: number): void {
    this.lagsUntil = this.world.clock.now + ms;
  }

  /** The watch is silent, and is followed by a list. With `back`, a list from a server that is behind comes first. */
  break(ms: number, back = 0): void {
    const { clock } = this.world;
    const epoch = ++this.epoch;
    [this.deafUntil, this.deliveredAt] = [Math.max(this.deafUntil, clock.now + ms), 0];
    if (back > 0) this.show(this.versions.at(-Math.min(back + 1, this.versions.length)), 'afterGap');
    clock.after(this.deafUntil - clock.now, () => epoch === this.epoch && this.show(this.truth(), 'afterGap'));
  }

  private truth(): Objects {
    return new Map(this.world.management.list(this).map((object) => [object.metadata.name, object]));
  }

  /** As an informer tells it. */
  private show(objects: Objects, how: 'inOrder' | 'afterGap'): void {
    const earlier = this.objects;
    this.objects = objects;
    for (const [name, before] of earlier)
      if (objects.get(name)?.metadata.uid !== before.metadata.uid) this.hear(before, before, undefined);
    for (const [name, after] of objects) {
      const before = earlier.get(name);
      const follows = how === 'inOrder' && before?.metadata.uid === after.metadata.uid;
      if (before !== after) this.hear(after, follows ? before : undefined, after);
    }
  }
}
