import { groupOf, type Resource } from '../../api/resource.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { InputError } from '../input-error.js';

// What the join guard reads.

/** An empty one, as from an unset variable, would mean every namespace. */
export function checkNamespace(namespace: string | undefined): void {
  if (namespace !== undefined && !/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace))
    throw new InputError(`--namespace ${JSON.stringify(namespace)} is not the name of a namespace`);
}

/** Asks discovery, because RBAC refuses a list before the server would say that the kind is not installed. */
export async function servedVersions(kube: KubeClient): Promise<(resource: Resource) => string[]> {
  const { groups } = await kube.transport.json<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>({
    path: '/apis',
  });
  return (resource) =>
    groups.find(({ name }) => name === groupOf(resource))?.versions.map(({ groupVersion }) => groupVersion) ?? [];
}
