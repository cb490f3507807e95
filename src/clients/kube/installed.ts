import { CustomResourceDefinitions } from '../../api/core.js';
import type { KubeObject } from '../../api/meta.js';
import { groupOf, type Resource } from '../../api/resource.js';
import { ignoring, type Reader, type Selection } from './kube.js';

/** Empty where the kind is known not to be installed. Any other failure is thrown. */
export async function listIfInstalled<T extends KubeObject>(
  kube: Reader,
  resource: Resource<T>,
  selection?: Selection,
): Promise<T[]> {
  try {
    return (await kube.list(resource, selection).catch(ignoring('NotFound'))) ?? [];
  } catch (error) {
    // An API server forbids a kind before it checks whether that is installed.
    const crd = { name: `${resource.plural}.${groupOf(resource)}` };
    if (await kube.get(CustomResourceDefinitions, crd).then(Boolean, () => true)) throw error;
    return [];
  }
}
