import { ClusterRoleBindings, ConfigMaps, DaemonSets, Deployments, Nodes, Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { referenceTo } from '../../src/api/objects.js';
import { isA, type Resource } from '../../src/api/resource.js';
import { ignoring, type Kube } from '../../src/clients/kube/kube.js';
import { assertOwnersStay, ownersAddedBy } from '../../src/clients/kube/owners.js';
import type { Distro } from '../../src/control-plane/model/model.js';
import type { Write } from '../../src/objects/write.js';

const KNOWN: Resource[] = [Machines, Secrets, Nodes, ConfigMaps, Deployments, DaemonSets, ClusterRoleBindings];

/** Makes writes that the planner has spelled out, in order. */
export async function applyWrites(kube: Kube, distro: Distro, writes: Write[]): Promise<void> {
  const { fieldManager } = distro;
  for (const write of writes) {
    const { object } = write;
    const resource = await resourceOf(kube, distro, object);
    if (write.verb === 'patch') {
      await assertOwnersStay(kube, object.metadata.namespace, ownersAddedBy(write.patch, object));
      await kube.patch(resource, object.metadata, write.patch, { fieldManager, strategic: write.strategic });
    } else if (write.verb === 'delete') await kube.delete(resource, object.metadata);
    else await kube.create(resource, object, { fieldManager }).catch(ignoring('AlreadyExists'));
  }
}

export async function resourceOf(kube: Kube, distro: Distro, object: KubeObject): Promise<Resource> {
  const known = [...KNOWN, distro.controlPlanes, distro.bootstrapConfigs].find((resource) => isA(resource, object));
  const resource = known ?? (await kube.resolve(referenceTo(object)));
  if (!resource) throw new Error(`${object.kind} is not installed`);
  return resource;
}
