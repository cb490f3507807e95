import type {
  InitConfiguration,
  JoinConfiguration,
  KubeadmConfig,
  KubeadmConfigSpec,
} from '../../../api/kubeadm-config.js';
import { canonical, type FieldChange, memoize, valueChanges } from '../../../objects/compare.js';
import { isAtLeast } from '../../../objects/versions.js';
import { LOCAL_MODE, withoutBundle } from './ca-bundle.js';

/** The spec of a new Machine's KubeadmConfig. */
export function bootstrapSpec(template: KubeadmConfigSpec, version: string, role: 'init' | 'join'): KubeadmConfigSpec {
  const { initConfiguration, joinConfiguration, ...spec } = template;
  // Without this gate a new kubelet may talk to an older API server during an upgrade. From 1.36 it is always on.
  if (isAtLeast(version, '1.31') && !isAtLeast(version, '1.36')) {
    const featureGates = { [LOCAL_MODE]: true, ...spec.clusterConfiguration?.featureGates };
    spec.clusterConfiguration = { ...spec.clusterConfiguration, featureGates };
  }
  if (role === 'init') return initConfiguration ? { ...spec, initConfiguration } : spec;
  return { ...spec, joinConfiguration: { ...joinConfiguration, controlPlane: joinConfiguration?.controlPlane ?? {} } };
}

export function isInitConfig(spec: KubeadmConfigSpec): boolean {
  return !spec.joinConfiguration?.controlPlane;
}

/**
 * A spec without what does not call for a new Machine: what the bootstrap provider fills in, what is changed in the
 * running cluster, and defaults that older releases left out.
 */
export function comparable(spec: KubeadmConfigSpec): unknown {
  const node = (section: InitConfiguration | JoinConfiguration | undefined): object => ({
    ...section,
    timeouts: { ...section?.timeouts, controlPlaneComponentHealthCheckSeconds: undefined },
    nodeRegistration: {
      ...section?.nodeRegistration,
      imagePullPolicy: section?.nodeRegistration?.imagePullPolicy?.replace(/^IfNotPresent$/, ''),
    },
  });
  return canonical(
    {
      ...spec,
      format: spec.format?.replace(/^cloud-config$/, ''),
      clusterConfiguration: { ...spec.clusterConfiguration, dns: undefined, controlPlaneEndpoint: undefined },
      initConfiguration: node(spec.initConfiguration),
      joinConfiguration: { ...node(spec.joinConfiguration), discovery: undefined },
    },
    // No taints is not the same as kubeadm's default taints.
    ['taints'],
  );
}

/** The readings of a stored config. The first Machine is also read as if it had joined, and either match is enough. */
const readings = memoize((spec: KubeadmConfigSpec): { join: unknown; init?: unknown } => {
  const { initConfiguration, joinConfiguration, ...rest } = withoutBundle(spec);
  if (!isInitConfig(spec)) return { join: comparable({ ...rest, joinConfiguration }) };
  const { timeouts, patches, skipPhases, nodeRegistration, localAPIEndpoint } = initConfiguration ?? {};
  const asJoin = { timeouts, patches, skipPhases, nodeRegistration, controlPlane: { localAPIEndpoint } };
  return {
    // Old releases stored a joining Machine's config without the control plane marker.
    join: comparable({
      ...rest,
      joinConfiguration: joinConfiguration && !initConfiguration ? joinConfiguration : asJoin,
    }),
    init: comparable({ ...rest, initConfiguration }),
  };
});

/** The comparable form, which has no join token, with the first Machine read as if it had joined. */
export function asJoined(spec: KubeadmConfigSpec): unknown {
  return readings(spec).join;
}

export function bootstrapDifferences(
  wanted: { init: unknown; join: unknown },
  { spec = {} }: KubeadmConfig,
): FieldChange[] {
  const path = 'spec.kubeadmConfigSpec';
  const stored = readings(spec);
  const asJoin = valueChanges(wanted.join, stored.join, path);
  if (!isInitConfig(spec)) return asJoin;
  const carried = asJoin.filter(({ field }) => field !== `${path}.joinConfiguration.caCertPath`);
  return carried.length === 0 ? [] : valueChanges(wanted.init, stored.init, path);
}
