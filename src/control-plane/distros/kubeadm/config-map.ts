import { parse, stringify } from 'yaml';
import { type ConfigMap, ConfigMaps, Pods } from '../../../api/core.js';
import type { ClusterConfiguration } from '../../../api/kubeadm-config.js';
import type { KubeObject } from '../../../api/meta.js';
import { isA } from '../../../api/resource.js';
import { canonical, isRecord, memoize, memoizeByText, same } from '../../../objects/compare.js';
import type { Write } from '../../../objects/write.js';

// kube-system/kubeadm-config, from which `kubeadm join` takes the cluster's configuration.

const DEFAULTS = {
  certificatesDir: '/etc/kubernetes/pki',
  dataDir: '/var/lib/etcd',
  encryptionAlgorithm: 'RSA-2048',
  validityDays: 365,
} as const;

export function kubeadmConfigMap(workload: KubeObject[]): ConfigMap | undefined {
  return workload.find((object) => isA(ConfigMaps, object) && object.metadata.name === 'kubeadm-config');
}

const MEMOIZED = { texts: 500, length: 16_000 };
const parsed = memoizeByText<ClusterConfiguration | undefined>(MEMOIZED.texts);

/** Undefined when the text is not a YAML map. No text at all is an empty configuration. */
export const storedConfiguration = memoize(({ data }: ConfigMap): ClusterConfiguration | undefined => {
  const text = data?.ClusterConfiguration || '{}';
  // An alias, which begins with a star, can make a short text a large value.
  const isSmall = text.length <= MEMOIZED.length && !text.includes('*');
  return isSmall ? parsed(text, () => configurationIn(text)) : configurationIn(text);
});

function configurationIn(text: string): ClusterConfiguration | undefined {
  try {
    // Through JSON, which refuses an alias that contains itself.
    const value: unknown = JSON.parse(JSON.stringify(parse(text, { logLevel: 'error' })));
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** What a Machine made from the spec has to find. Fields that the spec does not govern stay as they are. */
export function forJoin(
  stored: ClusterConfiguration,
  spec: ClusterConfiguration,
  version: string,
): ClusterConfiguration {
  const { apiServer, controllerManager, scheduler, featureGates, etcd } = spec;
  return {
    ...stored,
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    kubernetesVersion: version,
    apiServer,
    controllerManager,
    scheduler,
    featureGates,
    etcd: etcd?.external ? etcd : { local: { dataDir: DEFAULTS.dataDir, ...etcd?.local } },
    imageRepository: spec.imageRepository || stored.imageRepository,
    encryptionAlgorithm: spec.encryptionAlgorithm ?? DEFAULTS.encryptionAlgorithm,
    certificateValidityPeriod: `${(spec.certificateValidityPeriodDays ?? DEFAULTS.validityDays) * 24}h0m0s`,
  };
}

/** No write when the ConfigMap already says the same. */
export function rewrite(configMap: ConfigMap, wanted: ClusterConfiguration, metadata?: object): Write[] {
  if (same(canonical(storedConfiguration(configMap)), canonical(wanted))) return [];
  // kubeadm reads YAML 1.1, in which an unquoted `on` or `no` is not text.
  const data = { ClusterConfiguration: stringify(wanted, { version: '1.1', aliasDuplicateObjects: false }) };
  return [{ verb: 'patch', object: configMap, patch: { metadata, data } }];
}

/** Upstream's webhook refuses these edits. Without it, they would split the cluster in two. */
export function conflicts(spec: ClusterConfiguration, workload: KubeObject[]): string[] {
  const field = 'spec.kubeadmConfigSpec.clusterConfiguration';
  const configMap = kubeadmConfigMap(workload);
  const stored = configMap && storedConfiguration(configMap);
  const runsEtcd = workload.some((object) => isA(Pods, object) && object.metadata.labels?.component === 'etcd');
  const rules: [broken: unknown, sentence: string][] = [
    [configMap && !stored, 'ConfigMap kube-system/kubeadm-config does not hold a ClusterConfiguration in YAML'],
    [spec.etcd?.external && runsEtcd, `${field}.etcd is external, but the cluster runs stacked etcd`],
    [!spec.etcd?.external && stored?.etcd?.external, `${field}.etcd is local, but the cluster uses external etcd`],
    [
      stored?.certificatesDir && stored.certificatesDir !== (spec.certificatesDir || DEFAULTS.certificatesDir),
      `${field}.certificatesDir cannot change from ${stored?.certificatesDir}`,
    ],
  ];
  return rules.filter(([broken]) => broken).map(([, sentence]) => sentence);
}
