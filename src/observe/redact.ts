import { Secrets } from '../api/core.js';
import type { KubeObject } from '../api/meta.js';
import { isA } from '../api/resource.js';
import type { Snapshot } from '../api/snapshot.js';
import { DISTROS } from '../distros/distros.js';
import { remembered } from '../plan/compare.js';

/** These hold a copy of the object's spec. */
const COPIES = ['kubectl.kubernetes.io/last-applied-configuration', 'cluster.x-k8s.io/conversion-data'];

const redactObject = remembered((object: KubeObject): KubeObject => {
  const { managedFields: _, ...metadata } = object.metadata as KubeObject['metadata'] & { managedFields?: unknown };
  if (metadata.annotations)
    metadata.annotations = Object.fromEntries(
      Object.entries(metadata.annotations).filter(([name]) => !COPIES.includes(name)),
    );
  const bare: KubeObject & { data?: object } = { ...object, metadata };
  if (isA(Secrets, object)) bare.data = Object.fromEntries(Object.keys(object.data ?? {}).map((key) => [key, '']));
  return DISTROS.reduce((redacted, distro) => distro.redact(redacted), bare as KubeObject);
});

/** The snapshot without anything that may be secret. The planner gives the same answer for both. */
export function redact(snapshot: Snapshot): Snapshot {
  const { management, workload } = snapshot;
  return {
    ...snapshot,
    management: management.map(redactObject),
    workload:
      workload && 'objects' in workload ? { ...workload, objects: workload.objects.map(redactObject) } : workload,
  };
}
