import { Pods } from '../../../api/core.js';
import { durationMs } from '../../../api/duration.js';
import type { KubeObject } from '../../../api/meta.js';
import { hasAnnotation } from '../../../api/objects.js';
import { isA } from '../../../api/resource.js';
import { RKE2ControlPlane } from '../../../api/rke2-control-plane.js';
import { digest, memoize } from '../../../objects/compare.js';
import { unknownFields } from '../../model/fields.js';
import type { ResolvedSpec } from '../../model/model.js';
import { surgeOf } from '../surge.js';
import {
  CONFIG_FIELDS,
  comparable,
  comparableConfig,
  configDifferences,
  configSpec,
  machineDifferences,
  manifestsOf,
} from './compare.js';
import { Rke2Annotation, Rke2Hook } from './names.js';
import { excludesFromLoadBalancer } from './nodes.js';
import { joinsThroughServers } from './registration.js';

export const BOOTSTRAP_FIELDS = [...CONFIG_FIELDS, 'serverConfig', 'manifestsConfigMapReference'];

const VERSION = /^v\d+\.\d+\.\d+\+rke2r\d+$/;
const CLUSTER_AUTHORITIES = ['ca', 'cca'] as const;
const ETCD_AUTHORITIES = ['etcd', 'peer-etcd'] as const;

export const resolveSpec = memoize((plane: RKE2ControlPlane): ResolvedSpec => {
  const desired = ofSpec(plane.spec);
  const legacy = hasAnnotation(plane, Rke2Annotation.legacy);
  const purposes = [...CLUSTER_AUTHORITIES, ...(legacy ? [] : ETCD_AUTHORITIES)];
  const hook: Record<string, string> = excludesFromLoadBalancer(plane) ? { [Rke2Hook.loadBalancer]: '' } : {};
  return {
    ...desired,
    nameVariables: { '.controlPlane.name': plane.metadata.name },
    secrets: purposes.map((purpose) => ({ purpose, make: 'authority' })),
    // Such a cluster made its own etcd CAs, so its members cannot be queried.
    unsupported: [...desired.unsupported, ...(legacy ? [`the annotation ${Rke2Annotation.legacy}`] : [])],
    machineAnnotations: { ...desired.machineAnnotations, ...hook },
  };
});

/** Upstream's defaults are applied by a webhook that may not be there, so they are applied here too. */
const ofSpec = memoize((spec: RKE2ControlPlane['spec']): Omit<ResolvedSpec, 'nameVariables' | 'secrets'> => {
  const { version, replicas = 1, serverConfig = {}, remediationStrategy = {} } = spec;
  const maxSurge = surgeOf(spec.rolloutStrategy?.rollingUpdate?.maxSurge);
  const externalEtcd = Boolean(serverConfig.externalDatastoreSecret);
  const retryPeriodMs = durationMs(remediationStrategy.retryPeriod ?? '0');
  const minHealthyPeriodMs = durationMs(remediationStrategy.minHealthyPeriod ?? '1h');
  const config = configSpec(spec);

  const rules: [broken: boolean, sentence: string][] = [
    [!VERSION.test(version), `spec.version ${JSON.stringify(version)} is not a version such as v1.34.3+rke2r1`],
    [replicas < 1, 'spec.replicas must be at least 1'],
    [maxSurge !== 0 && maxSurge !== 1, 'spec.rolloutStrategy.rollingUpdate.maxSurge must be 0 or 1'],
    [retryPeriodMs === undefined, 'spec.remediationStrategy.retryPeriod must be a duration such as 10m'],
    [minHealthyPeriodMs === undefined, 'spec.remediationStrategy.minHealthyPeriod must be a duration such as 1h'],
    [
      spec.registrationMethod === 'address' && !spec.registrationAddress,
      'spec.registrationAddress is missing, and the registration method address needs it',
    ],
  ];
  return {
    version,
    replicas,
    maxSurge: maxSurge === 0 ? 0 : 1,
    externalEtcd,
    joinsThroughServers: joinsThroughServers(spec),
    nameTemplate: '{{ .controlPlane.name }}-{{ .random }}',
    remediation: {
      maxRetry: remediationStrategy.maxRetry,
      retryPeriodMs: retryPeriodMs ?? 0,
      minHealthyPeriodMs: minHealthyPeriodMs ?? 3_600_000,
    },
    invalid: rules.filter(([broken]) => broken).map(([, sentence]) => sentence),
    unsupported: unknownFields(RKE2ControlPlane.shape.spec, spec, BOOTSTRAP_FIELDS),
    bootstrapDigest: digest(
      JSON.stringify([comparableConfig(config).value, comparable(serverConfig), manifestsOf(spec)]),
    ),
    bootstrapSpec: () => config,
    bootstrapDifferences: memoize((stored) => configDifferences(config, stored)),
    machineAnnotations: {
      [Rke2Annotation.serverConfig]: JSON.stringify(serverConfig),
      [Rke2Annotation.manifests]: manifestsOf(spec),
    },
    machineDifferences: memoize((machine) => machineDifferences(spec, machine)),
    conflicts: (workload) =>
      externalEtcd && workload.some(isEtcdPod)
        ? ['spec.serverConfig.externalDatastoreSecret is set, but the cluster keeps its data in its own etcd']
        : [],
    // RKE2 upgrades its own add-ons.
    workloadUpdates: () => ({ tasks: [], advice: [] }),
  };
});

function isEtcdPod(object: KubeObject): boolean {
  return isA(Pods, object) && object.metadata.name.startsWith('etcd-');
}
