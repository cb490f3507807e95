import type { KubeObject } from '../../../src/api/meta.js';
import type { Resource } from '../../../src/api/resource.js';
import { KubeError, type MergePatch, type Selection, type Target } from '../../../src/clients/kube/kube.js';
import { isRecord, same } from '../../../src/objects/compare.js';
import { timestamp } from '../../../src/objects/conditions.js';
import type { Clock } from '../clock.js';

export type Listener = (object: KubeObject, before: KubeObject | undefined, after: KubeObject | undefined) => void;
type Kind<T extends KubeObject> = Pick<Resource<T>, 'kind' | 'schema'>;
type Stored = KubeObject & { spec?: unknown; status?: unknown };

/**
 * A Kubernetes API with one namespace: resource versions, generations, preconditions, finalizers and the status
 * subresource. An object is replaced and never changed, so a reader keeps what it read.
 */
export class Store {
  private readonly kinds = new Map<string, Map<string, Stored>>();
  private readonly listeners: Listener[] = [];
  revision = 0;

  /** `name` keeps the UIDs of two clusters apart. */
  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    private readonly name = 'uid',
    /** It takes the place of the one that a new object names. */
    private readonly namespace?: string,
  ) {}

  onChange(listener: Listener): void {
    this.listeners.push(listener);
  }

  get<T extends KubeObject>({ kind }: Kind<T>, name: string): T | undefined {
    return this.kinds.get(kind)?.get(name) as T | undefined;
  }

  list<T extends KubeObject>({ kind }: Kind<T>, { labels }: Selection = {}): T[] {
    const all = [...(this.kinds.get(kind)?.values() ?? [])] as T[];
    if (!labels) return all;
    const wanted = Object.entries(labels);
    return all.filter(({ metadata }) =>
      wanted.every(([key, value]) =>
        value === true
          ? key in (metadata.labels ?? {})
          : metadata.labels?.[key] === value || (Array.isArray(value) && value.includes(metadata.labels?.[key])),
      ),
    );
  }

  everything(): KubeObject[] {
    return [...this.kinds.values()].flatMap((objects) => [...objects.values()]);
  }

  create<T extends KubeObject>(object: T): T {
    const { kind, metadata } = object;
    if (this.kinds.get(kind)?.has(metadata.name))
      throw new KubeError(409, 'AlreadyExists', `${kind} ${metadata.name} exists`);
    const born = { uid: `${this.name}-${this.revision}`, generation: 1, creationTimestamp: timestamp(this.clock.now) };
    const namespace = metadata.namespace && (this.namespace ?? metadata.namespace);
    return this.put(undefined, merge(undefined, { ...object, metadata: { ...metadata, ...born, namespace } }) as T);
  }

  patch<T extends KubeObject>(kind: Kind<T>, target: Target, patch: MergePatch, subresource?: 'status'): T {
    const before = this.checked(kind, target);
    if (!before) throw new KubeError(404, 'NotFound', `${kind.kind} ${target.name} not found`);
    const after = merge(before, subresource ? { status: patch.status } : { ...patch, status: undefined }) as Stored;
    return (after === before ? before : this.put(before, after)) as T;
  }

  /** For the world's own controllers, which write any part at once. A missing object is left missing. */
  update({ kind }: { kind: string }, name: string, patch: MergePatch): void {
    const before = this.kinds.get(kind)?.get(name);
    const after = before && (merge(before, patch) as Stored);
    if (after && after !== before) this.put(before, after);
  }

  delete(kind: { kind: string }, target: Target): void {
    const before = this.checked(kind, target);
    if (!before || before.metadata.deletionTimestamp) return;
    this.put(before, { ...before, metadata: { ...before.metadata, deletionTimestamp: timestamp(this.clock.now) } });
  }

  /** Loses everything without a word, as a management cluster that is rebuilt does. */
  wipe(): void {
    this.kinds.clear();
  }

  /** As a restored database has them, with their UIDs. */
  replace(objects: KubeObject[]): void {
    this.wipe();
    for (const object of objects) this.put(undefined, object);
  }

  private checked({ kind }: { kind: string }, { name, uid, resourceVersion }: Target): Stored | undefined {
    const object = this.kinds.get(kind)?.get(name);
    const { metadata } = object ?? {};
    if (
      metadata &&
      ((uid && uid !== metadata.uid) || (resourceVersion && resourceVersion !== metadata.resourceVersion))
    )
      throw new KubeError(409, 'Conflict', `${kind} ${name} has been modified`);
    return object;
  }

  private put<T extends Stored>(before: Stored | undefined, object: T): T {
    const metadata = { ...object.metadata, resourceVersion: String(++this.revision) };
    if (before && before.spec !== object.spec) metadata.generation = (metadata.generation ?? 0) + 1;
    const after = { ...object, metadata };
    const objects = this.kinds.get(object.kind) ?? new Map();
    this.kinds.set(object.kind, objects);
    const gone = metadata.deletionTimestamp && !metadata.finalizers?.length;
    if (gone) objects.delete(metadata.name);
    else objects.set(metadata.name, after);
    for (const listener of this.listeners) listener(after, before, gone ? undefined : after);
    return after;
  }
}

/** A JSON merge patch. What it leaves as it was keeps its identity. */
function merge(value: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return typeof patch === 'object' && same(value, patch) ? value : patch;
  const base = isRecord(value) ? value : {};
  let result = base;
  for (const key in patch) {
    if (patch[key] === undefined) continue;
    const merged = patch[key] === null ? undefined : merge(base[key], patch[key]);
    if (merged === base[key]) continue;
    if (result === base) result = { ...base };
    if (merged === undefined) delete result[key];
    else result[key] = merged;
  }
  return result;
}
