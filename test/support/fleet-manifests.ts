// Manifests of a small fleet, as a repository would hold them.
import { manifest } from './check.js';

export const CORE = 'cluster.x-k8s.io/v1beta2';
export const OWN = 'quorate.dev/v1alpha1';
const PLANES = 'controlplane.cluster.x-k8s.io';
const INFRA = 'infrastructure.cluster.x-k8s.io';

const hosts = (name: string) => ({ apiGroup: INFRA, kind: 'LocalMachineTemplate', name });

/** The objects of a cluster that has a namespace of its own name. Each takes dotted paths to set. */
export function manifestsOf(name: string, tier = 'production') {
  const of =
    (apiVersion: string, kind: string, own: string, base: object) =>
    (fields = {}) =>
      manifest(apiVersion, kind, own, { 'metadata.namespace': name, ...base, ...fields });
  return {
    cluster: of(CORE, 'Cluster', name, {
      'metadata.labels': { fleet: 'edge', tier },
      'spec.controlPlaneEndpoint': { host: 'api.example', port: 6443 },
      'spec.controlPlaneRef': { apiGroup: PLANES, kind: 'KubeadmControlPlane', name: 'cp' },
    }),
    plane: of(`${PLANES}/v1beta2`, 'KubeadmControlPlane', 'cp', {
      spec: { version: 'v1.33.4', replicas: 3, machineTemplate: { spec: { infrastructureRef: hosts('small') } } },
    }),
    template: of(`${INFRA}/v1alpha1`, 'LocalMachineTemplate', 'small', { 'spec.template.spec': {} }),
    pool: of(CORE, 'MachineDeployment', 'web', {
      spec: { clusterName: name, replicas: 2, selector: {} },
      'spec.template.spec': {
        clusterName: name,
        version: 'v1.33.4',
        bootstrap: { dataSecretName: 'join' },
        infrastructureRef: hosts('small'),
      },
    }),
  };
}

export const rolloutPolicy = (fields = {}) =>
  manifest(OWN, 'RolloutPolicy', 'fleet', {
    spec: {
      clusterSelector: { matchLabels: { fleet: 'edge' } },
      waves: [{ name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } }, { name: 'production' }],
    },
    ...fields,
  });

export const backupPolicy = (fields = {}) =>
  manifest(OWN, 'BackupPolicy', 'hourly', {
    spec: {
      selector: {},
      schedule: { every: '1h' },
      store: { secretName: 'store', bucket: 'backups' },
      keySecretName: 'key',
    },
    ...fields,
  });
