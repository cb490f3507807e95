import type { ClusterConfiguration } from '../../../api/kubeadm-config.js';
import { KubeadmControlPlane } from '../../../api/kubeadm-control-plane.js';
import { digest, memoize, valueChanges } from '../../../objects/compare.js';
import { refusalsOf } from '../../../objects/host-spec.js';
import { isAtLeast, isVersion, withPrefix } from '../../../objects/versions.js';
import { unknownFields } from '../../model/fields.js';
import type { ResolvedSpec } from '../../model/model.js';
import { surgeOf } from '../surge.js';
import { bootstrapDifferences, bootstrapSpec, comparable } from './bootstrap-spec.js';
import { conflicts } from './config-map.js';
import { overwrites } from './overwrites.js';
import { workloadUpdates } from './workload-updates.js';

const DAY_MS = 86_400_000;

/** Only on an observed control plane: the digest of its redacted bootstrap spec, then the one that stamps are made from. */
export const STAMPED_DIGEST = 'quorate.dev/stamped-digest';

export function bootstrapDigestOf(spec: KubeadmControlPlane['spec']): string {
  return ofSpec(spec).bootstrapDigest;
}

export const resolveSpec = memoize((plane: KubeadmControlPlane): ResolvedSpec => {
  const { joining, ...desired } = ofSpec(plane.spec);
  const [visible, stamped = ''] = plane.metadata.annotations?.[STAMPED_DIGEST]?.split(' ') ?? [];
  return {
    ...desired,
    // The record lapses when somebody edits the spec in a snapshot.
    bootstrapDigest: visible === desired.bootstrapDigest ? stamped : desired.bootstrapDigest,
    nameVariables: { '.kubeadmControlPlane.name': plane.metadata.name },
    workloadUpdates: (workload, trigger) => workloadUpdates(plane, joining, desired.version, workload, trigger),
    overwrites: (workload) => overwrites(joining, desired.version, workload),
  };
});

type OfSpec = Omit<ResolvedSpec, 'nameVariables' | 'workloadUpdates'> & { joining: ClusterConfiguration };

/** Upstream's defaults are applied by a webhook that may not be there, so they are applied here too. */
const ofSpec = memoize((spec: KubeadmControlPlane['spec']): OfSpec => {
  const version = withPrefix(spec.version);
  const cluster = spec.kubeadmConfigSpec?.clusterConfiguration;
  const externalEtcd = Boolean(cluster?.etcd?.external);
  const replicas = spec.replicas ?? 1;
  const maxSurge = surgeOf(spec.rollout?.strategy?.rollingUpdate?.maxSurge);
  const renewalDays = spec.rollout?.before?.certificatesExpiryDays;
  const specs = {
    init: bootstrapSpec(spec.kubeadmConfigSpec ?? {}, version, 'init'),
    join: bootstrapSpec(spec.kubeadmConfigSpec ?? {}, version, 'join'),
  };
  const wanted = { init: comparable(specs.init), join: comparable(specs.join) };

  const rules: [broken: boolean, sentence: string][] = [
    [!isVersion(version), `spec.version ${JSON.stringify(spec.version)} is not a version such as v1.34.3`],
    [replicas < 1, 'spec.replicas must be at least 1'],
    [
      replicas > 0 && replicas % 2 === 0 && !externalEtcd,
      `spec.replicas is ${replicas}, but stacked etcd needs an odd count: an even one survives no more failures than ${replicas - 1}`,
    ],
    [maxSurge !== 0 && maxSurge !== 1, 'spec.rollout.strategy.rollingUpdate.maxSurge must be 0 or 1'],
    [
      externalEtcd && Boolean(cluster?.etcd?.local),
      'spec.kubeadmConfigSpec.clusterConfiguration.etcd has both local and external',
    ],
  ];
  return {
    version,
    replicas,
    maxSurge: maxSurge === 0 ? 0 : 1,
    externalEtcd,
    nameTemplate: spec.machineNaming?.template || '{{ .kubeadmControlPlane.name }}-{{ .random }}',
    rolloutAfter: spec.rollout?.after ? Date.parse(spec.rollout.after) : undefined,
    renewalWindowMs: renewalDays ? renewalDays * DAY_MS : undefined,
    certificateLifeMs: (cluster?.certificateValidityPeriodDays ?? 365) * DAY_MS,
    remediation: {
      maxRetry: spec.remediation?.maxRetry,
      retryPeriodMs: (spec.remediation?.retryPeriodSeconds ?? 0) * 1000,
      minHealthyPeriodMs: (spec.remediation?.minHealthyPeriodSeconds ?? 3600) * 1000,
    },
    secrets: [
      { purpose: 'ca', make: 'authority' },
      { purpose: 'proxy', make: 'authority' },
      { purpose: 'sa', make: 'keyPair' },
      { purpose: 'etcd', make: externalEtcd ? 'supplied' : 'authority' },
      ...(externalEtcd ? [{ purpose: 'apiserver-etcd-client', make: 'supplied' } as const] : []),
    ],
    keyAlgorithm: cluster?.encryptionAlgorithm,
    authorityDays: cluster?.caCertificateValidityPeriodDays,
    invalid: rules.filter(([broken]) => broken).map(([, sentence]) => sentence),
    unsupported: [
      ...unknownFields(KubeadmControlPlane.shape.spec, spec, ['kubeadmConfigSpec']),
      ...(isVersion(version) && !isAtLeast(version, '1.31') ? ['spec.version below v1.31'] : []),
    ],
    bootstrapDigest: digest(JSON.stringify(wanted)),
    bootstrapSpec: (role) => specs[role],
    standaloneRefusals: (role) => refusalsOf(specs[role], role, 'spec.kubeadmConfigSpec'),
    bootstrapDifferences: memoize((config) => bootstrapDifferences(wanted, config)),
    machineDifferences: (machine) => valueChanges(version, withPrefix(machine.spec.version ?? ''), 'spec.version'),
    conflicts: (workload) => conflicts(cluster ?? {}, workload),
    joining: specs.join.clusterConfiguration ?? {},
  };
});
