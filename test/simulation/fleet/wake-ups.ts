import type { KubeObject } from '../../../src/api/meta.js';
import type { Resource } from '../../../src/api/resource.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import type { Watching } from '../../../workers/role.js';
import { pacingRole } from '../../../workers/roles/pacing.js';
import type { Store } from '../world/store.js';

/** Has the production role say when a policy's workflow is woken. Its informers do not lag. */
export function watchPolicies(storesOf: (resource: Resource) => Store[], wake: () => void): void {
  function informer(resource: Resource) {
    const stores = storesOf(resource);
    const all = (): KubeObject[] => stores.flatMap((store) => store.list(resource));
    return {
      all,
      get: ({ namespace, name }) =>
        stores.map((store) => store.get(resource, name)).find((one) => one && one.metadata.namespace === namespace),
      onChange(listener) {
        for (const store of stores)
          store.onChange(
            (object, before, after) => object.kind === resource.kind && listener({ object, before, after }),
          );
      },
      onRelevantChange: Informer.prototype.onRelevantChange,
    };
  }
  pacingRole({}).watch({ informer, wake, retire() {} } as unknown as Watching);
}
