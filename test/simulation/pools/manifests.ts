import { Clusters } from '../../../src/api/cluster.js';
import { Secrets } from '../../../src/api/core.js';
import { MachineHealthChecks } from '../../../src/api/health-check.js';
import { KubeadmConfigTemplates } from '../../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { Annotation, Label, secretName } from '../../../src/api/names.js';
import { referenceTo } from '../../../src/api/objects.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { MINUTE } from '../clock.js';
import { CLUSTER, ENDPOINT, OF_CLUSTER, objectOf, templateNamed } from '../world/manifests.js';
import { AUTHORITY } from '../world/pki.js';

export const POOL = 'workers';
export const PLANE = 'edge-cp';
export const FIRST_VERSION = 'v1.33.4';
export const TOKEN_TTL_MS = 15 * MINUTE;
/** The hosts of this infrastructure template never join. */
export const BROKEN = 'broken';

export type Share = number | string;

export interface Setup {
  replicas: number;
  strategy: 'RollingUpdate' | 'OnDelete';
  maxSurge?: Share;
  maxUnavailable?: Share;
  order?: 'Random' | 'Newest' | 'Oldest';
  minReadySeconds?: number;
  maxInFlight?: Share;
  healthCheck: boolean;
}

function configTemplateNamed(name: string): KubeObject {
  return objectOf(KubeadmConfigTemplates, { name }, { spec: { template: { spec: { preKubeadmCommands: [name] } } } });
}

export function manifests(setup: Setup, clusterUid: string): KubeObject[] {
  const { replicas, strategy: type, maxSurge, maxUnavailable, order, minReadySeconds, maxInFlight } = setup;
  const plane = objectOf(
    KubeadmControlPlanes,
    { name: PLANE, annotations: { [Annotation.clusterUid]: clusterUid } },
    { spec: { version: FIRST_VERSION, replicas: 3 } },
  );
  const hosts = ['a', 'b', 'c', BROKEN].map(templateNamed);
  const configs = ['x', 'y'].map(configTemplateNamed);
  const selector = { matchLabels: { pool: POOL } };
  const spec = {
    clusterName: CLUSTER,
    replicas,
    selector,
    template: {
      metadata: { labels: selector.matchLabels },
      spec: {
        clusterName: CLUSTER,
        version: FIRST_VERSION,
        bootstrap: { configRef: referenceTo(configs[0]) },
        infrastructureRef: referenceTo(hosts[0]),
        minReadySeconds,
      },
    },
    rollout: { strategy: { type, rollingUpdate: type === 'RollingUpdate' ? { maxSurge, maxUnavailable } : undefined } },
    deletion: order && { order },
    remediation: maxInFlight && { maxInFlight },
  };
  const checks = { unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 120 }] };
  const check = objectOf(MachineHealthChecks, { name: POOL }, { spec: { clusterName: CLUSTER, selector, checks } });
  return [
    objectOf(
      Clusters,
      { name: CLUSTER },
      { spec: { controlPlaneRef: referenceTo(plane), controlPlaneEndpoint: ENDPOINT } },
    ),
    plane,
    objectOf(
      Secrets,
      { name: secretName(CLUSTER, 'ca'), labels: OF_CLUSTER },
      { data: secretData({ 'tls.crt': AUTHORITY.cert }) },
    ),
    ...hosts,
    ...configs,
    objectOf(MachineDeployments, { name: POOL, labels: { [Label.clusterName]: CLUSTER } }, { spec }),
    ...(setup.healthCheck ? [check] : []),
  ];
}
