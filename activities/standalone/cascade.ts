import { ConfigMaps } from '../../src/api/core.js';
import { clusterGuard } from '../../src/api/deletion-guard.js';
import type { KubeObject } from '../../src/api/meta.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import { type Cascade, markerName } from '../../src/standalone/cascade.js';
import { beside } from './lifecycle.js';

export async function readCascade(kube: Kube, object: KubeObject, clusterName: string): Promise<Cascade> {
  const [marker, guard] = await Promise.all([
    kube.get(ConfigMaps, beside(object, markerName(object))),
    kube.get(ConfigMaps, clusterGuard(beside(object, clusterName)).object.metadata),
  ]);
  return { marker, guard };
}
