import type { KubeObject } from '../../../src/api/meta.js';
import type { Resource } from '../../../src/api/resource.js';
import type {
  Key,
  Kube,
  MergePatch,
  ProviderResource,
  Selection,
  Target,
  WriteOptions,
} from '../../../src/clients/kube/kube.js';
import { merged } from '../../../src/control-plane/forecast/edits.js';
import type { Store } from '../world/store.js';
import type { Caller } from './caller.js';

/** A store as an attempt sees it, across a network on which any call may meet a mishap. */
export class RemoteKube implements Kube {
  constructor(
    private readonly caller: Caller,
    private readonly store: Store,
    private readonly policies = store,
  ) {}

  get<T extends KubeObject>(resource: Resource<T>, { name }: Key): Promise<T | undefined> {
    return this.read('get', resource, () => this.store.get(resource, name));
  }

  list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]> {
    const store = resource.kind === 'RolloutPolicy' ? this.policies : this.store;
    return this.read('list', resource, () => store.list(resource, selection));
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.write('create', resource, object.metadata.name, () => this.store.create(this.caller.admit(object)));
  }

  patch<T extends KubeObject>(
    resource: Resource<T>,
    target: Target,
    patch: MergePatch,
    options?: WriteOptions,
  ): Promise<T> {
    if (options?.dryRun) return this.read('get', resource, () => merged(this.store.get(resource, target.name), patch));
    const effect = (): T => this.store.patch(resource, target, patch, options?.subresource);
    return this.write('patch', resource, target.name, effect, patch);
  }

  delete(resource: Resource, target: Target): Promise<void> {
    return this.write('delete', resource, target.name, () => this.store.delete(resource, target));
  }

  async evict(): Promise<void> {
    throw new Error('the world has no pod to evict');
  }

  async resolve({ kind }: { kind: string }): Promise<ProviderResource | undefined> {
    return this.caller.provided.find((resource) => resource.kind === kind);
  }

  private read<T>(verb: 'get' | 'list', resource: Resource, answer: () => T): Promise<T> {
    return this.caller.call(verb, false, this.store, () => {
      this.caller.onRead(verb, resource);
      return answer();
    });
  }

  private write<T>(verb: string, resource: Resource, name: string, effect: () => T, patch?: MergePatch): Promise<T> {
    const { caller, store } = this;
    return caller.call(`${verb} ${resource.kind}`, true, store, () => {
      const before = store.get(resource, name);
      const result = effect();
      caller.onWrite({ store, resource, before, after: store.get(resource, name), patch });
      return result;
    });
  }
}
