// A KubeadmConfig in an in-place update. As with upstream, the first Machine's becomes that of one which has joined.
import type { KubeadmConfigSpec } from '../../../api/kubeadm-config.js';
import { asJoined, isInitConfig } from './bootstrap-spec.js';

export function shownToExtensions(spec: KubeadmConfigSpec, join: KubeadmConfigSpec): KubeadmConfigSpec {
  const shown = (asJoined(spec) ?? {}) as KubeadmConfigSpec;
  // An init has no such field.
  const caCertPath = isInitConfig(spec) && join.joinConfiguration?.caCertPath;
  return {
    ...shown,
    joinConfiguration: { controlPlane: {}, ...shown.joinConfiguration, ...(caCertPath && { caCertPath }) },
  };
}

/** What the bootstrap provider has filled in stays. */
export function updatedSpec(spec: KubeadmConfigSpec, join: KubeadmConfigSpec): KubeadmConfigSpec {
  const discovery = spec.joinConfiguration?.discovery;
  const controlPlaneEndpoint = spec.clusterConfiguration?.controlPlaneEndpoint;
  return {
    ...join,
    ...(controlPlaneEndpoint && { clusterConfiguration: { controlPlaneEndpoint, ...join.clusterConfiguration } }),
    joinConfiguration: { ...join.joinConfiguration, ...(discovery && { discovery }) },
  };
}
