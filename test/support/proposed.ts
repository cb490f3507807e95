import { plane as planeManifest } from './check.js';
import { object } from './snapshot.js';

// Manifests to propose for the snapshots of `site()`.

export const INFRA = 'infrastructure.cluster.x-k8s.io';
export const REFERENCE = 'spec.machineTemplate.spec.infrastructureRef';

export const manifest = (fields = {}) =>
  planeManifest({ 'spec.version': 'v1.33.4', [`${REFERENCE}.apiGroup`]: INFRA, ...fields });
export const template = (name, spec = {}) => object(`${INFRA}/v1beta2`, 'HostTemplate', name, { spec });
