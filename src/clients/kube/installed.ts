import { CustomResourceDefinitions } from '../../api/core.js';
import type { KubeObject } from '../../api/meta.js';
import { groupOf, type Resource } from '../../api/resource.js';
import { ignoring, type Key, type Reader, type Selection } from './kube.js';

/** Empty where the kind is known not to be installed. Any other failure is thrown. */
export async function listIfInstalled<T extends KubeObject>(
  kube: Reader,
  resource: Resource<T>,
  selection?: Selection,
): Promise<T[]> {
  return (await ifInstalled(kube, resource, () => kube.list(resource, selection))) ?? [];
}

/** The same for one object. */
export function getIfInstalled<T extends KubeObject>(
  kube: Reader,
  resource: Resource<T>,
  key: Key,
): Promise<T | undefined> {
  return ifInstalled(kube, resource, () => kube.get(resource, key));
}

async function ifInstalled<T>(kube: Reader, resource: Resource, read: () => Promise<T>): Promise<T | undefined> {
  try {
    return await read().catch(ignoring('NotFound'));
  } catch (error) {
    // An API server forbids a kind before it checks whether that is installed.
    const crd = { name: `${resource.plural}.${groupOf(resource)}` };
    if (await kube.get(CustomResourceDefinitions, crd).then(Boolean, () => true)) throw error;
    return undefined;
  }
}
