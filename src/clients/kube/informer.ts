import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../api/meta.js';
import type { Resource } from '../../api/resource.js';
import type { KubeClient } from './client.js';
import { type Key, KubeError, type Selection } from './kube.js';
import { type Limits, mebibytes, TooLarge } from './limits.js';

/** A fleet has two watches of `few` objects on each cluster, and renewing them would be a tenth of its idle CPU. */
const WATCH_SECONDS = { many: { least: 45, spread: 30 }, few: { least: 120, spread: 120 } };
const BACKOFF_MS = { first: 250, most: 5_000, tooLarge: 60_000 };

/**
 * `before` is undefined for an object seen for the first time, and for one that changed while the watch was broken,
 * since it may have been anything in between. `after` is undefined for one that has gone. `initial` marks one that was
 * already there when the listener began, which is not a change.
 */
export interface Change<T> {
  object: T;
  before: T | undefined;
  after: T | undefined;
  initial?: boolean;
}

export type Listener<T> = (change: Change<T>) => void;

export interface InformerOptions<T> {
  selection?: Selection;
  /** Leaves out what no listener reads. */
  keep?(object: T): T;
  signal: AbortSignal;
  onError(error: unknown): void;
}

/** Follows a set of objects until aborted. After any failure it lists again, so no lasting change is missed. */
export class Informer<T extends KubeObject> {
  /** Why the objects may be out of date. */
  failure?: unknown = new Error('they have not been listed yet');
  /** Resolves when the first attempt to list them has ended, in success or failure. */
  readonly tried: Promise<void>;
  private listed = false;
  /** By namespace, and then by name. */
  private readonly objects = new Map<string, Map<string, { object: T; size: number }>>();
  private count = 0;
  private bytes = 0;
  private readonly listeners: Listener<T>[] = [];

  constructor(
    private readonly connect: () => Promise<KubeClient>,
    readonly resource: Resource<T>,
    private readonly options: InformerOptions<T>,
  ) {
    this.tried = new Promise((resolve) => void this.run(resolve).finally(resolve));
  }

  get(key: Key): T | undefined {
    return this.objects.get(key.namespace ?? '')?.get(key.name)?.object;
  }

  all(namespace?: string): T[] {
    const groups = namespace === undefined ? [...this.objects.values()] : [this.objects.get(namespace)];
    return groups.flatMap((group) => Array.from(group?.values() ?? [], ({ object }) => object));
  }

  /** The listener first hears of every object that is already known. */
  onChange(listener: Listener<T>): void {
    this.listeners.push(listener);
    for (const object of this.all()) listener({ object, before: undefined, after: object, initial: true });
  }

  /** Calls the listener when an object comes or goes, and when what `relevant` takes from it changes. */
  onRelevantChange(relevant: (object: T) => unknown, listener: (object: T, initial?: boolean) => void): void {
    this.onChange(({ object, before, after, initial }) => {
      if (before && after && isDeepStrictEqual(relevant(before), relevant(after))) return;
      // A change of label or owner also concerns whoever the object belonged to.
      if (before && after) listener(before);
      listener(object, initial);
    });
  }

  private async run(onTried: () => void): Promise<void> {
    const { signal, onError, selection = {} } = this.options;
    let backoffMs = BACKOFF_MS.first;
    while (!signal.aborted) {
      try {
        const kube = await this.connect();
        const limits = kube.limitsOn(selection);
        await kube.transport.expectWatch();
        signal.throwIfAborted();
        let resourceVersion = await this.relist(kube, selection);
        this.failure = undefined;
        onTried();
        for (;;) {
          const { least, spread } = WATCH_SECONDS[selection.few ? 'few' : 'many'];
          const seconds = least + Math.floor(Math.random() * spread);
          for await (const event of kube.watch(this.resource, selection, { resourceVersion, seconds, signal })) {
            backoffMs = BACKOFF_MS.first;
            resourceVersion = event.object.metadata.resourceVersion ?? resourceVersion;
            if (event.type === 'DELETED') this.forget(event.object);
            else if (event.type !== 'BOOKMARK') this.store(event.object);
            this.checkSize(limits);
          }
          // A server that is shutting down ends every watch at once.
          await sleep(BACKOFF_MS.first, undefined, { signal });
        }
      } catch (error) {
        if (signal.aborted) return;
        onTried();
        const expired = error instanceof KubeError && error.status === 410;
        if (!expired) {
          this.failure = error;
          onError(error);
        }
        const asked = error instanceof KubeError ? (error.retryAfterMs ?? 0) : 0;
        const pauseMs = asked + (error instanceof TooLarge ? BACKOFF_MS.tooLarge : backoffMs) * (0.5 + Math.random());
        await sleep(pauseMs, undefined, { signal }).catch(() => {});
        backoffMs = Math.min(backoffMs * 2, BACKOFF_MS.most);
      }
    }
  }

  private async relist(kube: KubeClient, selection: Selection): Promise<string> {
    const { items, resourceVersion } = await kube.listing(this.resource, selection, { persists: !selection.few });
    const present = new Set(items.map(({ metadata }) => keyOf(metadata)));
    for (const object of this.all()) if (!present.has(keyOf(object.metadata))) this.forget(object);
    for (const object of items) this.store(object, 'afterGap');
    this.listed = true;
    return resourceVersion;
  }

  private store(served: T, seen: 'inOrder' | 'afterGap' = 'inOrder'): void {
    const kept = this.options.keep?.(served) ?? served;
    const after = { ...kept, metadata: { ...kept.metadata, managedFields: undefined } };
    const known = this.get(after.metadata);
    if (known && known.metadata.uid !== after.metadata.uid) this.forget(known);
    const before = this.get(after.metadata);
    if (before && before.metadata.resourceVersion === after.metadata.resourceVersion) return;
    this.put(after.metadata, after);
    for (const listener of this.listeners)
      listener({ object: after, before: seen === 'inOrder' ? before : undefined, after, initial: !this.listed });
  }

  private forget(object: T): void {
    this.put(object.metadata, undefined);
    for (const listener of this.listeners) listener({ object, before: object, after: undefined });
  }

  private put({ namespace = '', name }: Key, object: T | undefined): void {
    const group = this.objects.get(namespace) ?? new Map<string, { object: T; size: number }>();
    const size = object ? JSON.stringify(object).length : 0;
    this.bytes += size - (group.get(name)?.size ?? 0);
    this.count += Number(object !== undefined) - Number(group.has(name));
    if (object) group.set(name, { object, size });
    else group.delete(name);
    if (group.size > 0) this.objects.set(namespace, group);
    else this.objects.delete(namespace);
  }

  /** Watch after watch could add up to more than a list may hold. */
  private checkSize({ items, bytes }: Limits): void {
    const what = `the watched ${this.resource.plural}`;
    if (this.count > items) throw new TooLarge(`${what} are more than ${items}`);
    if (this.bytes > bytes) throw new TooLarge(`${what} are larger than ${mebibytes(bytes)}`);
  }
}

function keyOf({ namespace, name }: Key): string {
  return `${namespace ?? ''}/${name}`;
}
