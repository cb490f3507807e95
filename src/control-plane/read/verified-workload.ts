import type { Cluster } from '../../api/cluster.js';
import { Namespaces } from '../../api/core.js';
import { Annotation } from '../../api/names.js';
import { annotationOf, refOf } from '../../api/objects.js';
import { groupOf } from '../../api/resource.js';
import type { Kube } from '../../clients/kube/kube.js';
import type { Workload, Workloads } from '../../clients/workload/workload.js';
import { DISTROS } from '../distros/distros.js';

/** The UID that each client found at its last check, if that check passed. */
const verified = new WeakMap<Kube, string>();

/**
 * Reads a workload cluster for a role other than the control plane's. It fails when the cluster that answers is not
 * the one that the control plane has recorded, as can happen with a shared CA and a reused address.
 *
 * An address can change hands at any time, so the reads lie between two checks. The check that ended a client's last
 * reads serves as the first, which leaves one request for any number of reads.
 */
export async function readVerified<T>(
  { management, workloads }: { management: Kube; workloads: Workloads },
  cluster: Cluster,
  read: (workload: Workload) => Promise<T>,
): Promise<T> {
  const [workload, recorded] = await Promise.all([workloads.connect(refOf(cluster)), recordedUid(management, cluster)]);
  if (!recorded) return read(workload);

  const { kube } = workload;
  async function check(): Promise<void> {
    const found = (await kube.get(Namespaces, { name: 'kube-system' }))?.metadata.uid;
    if (found !== recorded)
      throw new Error(
        `another cluster answers at the endpoint: the UID of its kube-system is ${found ?? 'missing'}, and the control plane's annotation ${Annotation.clusterUid} has ${recorded}`,
      );
  }
  try {
    if (verified.get(kube) !== recorded) await check();
    const value = await read(workload);
    await check();
    verified.set(kube, recorded);
    return value;
  } catch (error) {
    verified.delete(kube);
    throw error;
  }
}

/** It is read each time, since a person may correct it. Only the kinds that Quorate runs have one. */
async function recordedUid(management: Kube, { metadata, spec }: Cluster): Promise<string | undefined> {
  const reference = spec.controlPlaneRef;
  const resource = DISTROS.map(({ controlPlanes }) => controlPlanes).find(
    (kind) => kind.kind === reference?.kind && groupOf(kind) === reference.apiGroup,
  );
  const plane =
    reference && resource && (await management.get(resource, { namespace: metadata.namespace, name: reference.name }));
  return plane && annotationOf(plane, Annotation.clusterUid);
}
