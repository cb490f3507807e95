import type { KubeObject } from '../../api/meta.js';
import type { Resource } from '../../api/resource.js';
import { ignoring, type Kube } from './kube.js';

/** Status is written often while an object changes, and each write makes another conflict. */
const MAX_TRIES = 20;

/**
 * Writes the annotations that `decide` gives, conditional on the object that it was shown. After a conflict it is asked
 * again. The result is its last answer, with the object as it then stands.
 */
export async function amend<T extends KubeObject, R extends { annotations?: Record<string, string | null> }>(
  kube: Pick<Kube, 'get' | 'patch'>,
  resource: Resource<T>,
  first: T,
  decide: (object: T) => R | Promise<R>,
): Promise<R & { object: T }> {
  const { name, uid } = first.metadata;
  let object: T | undefined = first;
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const decision = await decide(object);
    const { annotations } = decision;
    const written = annotations
      ? await kube.patch(resource, object.metadata, { metadata: { annotations } }).catch(ignoring('Conflict'))
      : object;
    if (written) return { ...decision, object: written };
    object = await kube.get(resource, first.metadata);
    if (!object || object.metadata.uid !== uid) throw new Error(`${resource.kind} ${name} no longer exists`);
  }
  throw new Error(`${resource.kind} ${name} kept changing`);
}
