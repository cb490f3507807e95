import type { ControlPlane } from '../../api/control-plane.js';
import { Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { referenceTo } from '../../api/objects.js';
import { isA, type Resource } from '../../api/resource.js';
import { ignoring, type Kube } from '../../clients/kube/kube.js';
import type { Distro } from '../../control-plane/model/model.js';
import { readManagement } from '../../control-plane/read/management.js';
import { transferredFields } from '../../objects/managed-fields.js';

const ATTEMPTS = 5;

/** Leaves to upstream what Quorate copied from the machine template to Machines, bootstrap configs and hosts. */
export async function transferFields(kube: Kube, distro: Distro, plane: ControlPlane): Promise<void> {
  async function transfer(first: KubeObject): Promise<void> {
    const known: Resource[] = [Machines, distro.bootstrapConfigs];
    const resource = known.find((kind) => isA(kind, first)) ?? (await kube.resolve(referenceTo(first)));
    let object: KubeObject | undefined = first;
    for (let attempt = 0; resource && object; attempt++) {
      const managedFields = transferredFields(object, distro.fieldManager);
      if (!managedFields) return;
      if (attempt === ATTEMPTS) throw new Error(`${first.kind} ${first.metadata.name} kept changing`);
      const patch = kube.patch(resource, object.metadata, { metadata: { managedFields } });
      if (await patch.catch(ignoring('Conflict')).catch(ignoring('NotFound'))) return;
      object = await kube.get(resource, first.metadata);
    }
  }
  const { objects } = await readManagement(kube, distro, plane);
  await Promise.all(objects.filter((object) => transferredFields(object, distro.fieldManager)).map(transfer));
}
