import type { KubeadmConfig } from '../../../api/kubeadm-config.js';
import type { KubeadmControlPlane } from '../../../api/kubeadm-control-plane.js';
import type { Machine } from '../../../api/machine.js';
import { isInitConfig } from './bootstrap-spec.js';
import { withoutBundle } from './ca-bundle.js';
import { resolveSpec } from './resolved-spec.js';

export function asMadeFor(plane: KubeadmControlPlane, machine: Machine, config: KubeadmConfig): KubeadmControlPlane {
  const { initConfiguration: init, joinConfiguration: join, ...rest } = withoutBundle(config.spec ?? {});
  const { initConfiguration, joinConfiguration: present } = plane.spec.kubeadmConfigSpec ?? {};
  // The first Machine keeps no record of how others were to join. An edit of its own section was made to both.
  const edited = resolveSpec(plane)
    .bootstrapDifferences(config)
    .some(({ field }) => field.includes('.initConfiguration'));
  const ofFirst = edited ? { ...present, nodeRegistration: init?.nodeRegistration, patches: init?.patches } : present;
  // The bootstrap provider has put the Machine's own token into its discovery.
  const joinConfiguration = isInitConfig(config.spec ?? {}) ? ofFirst : { ...join, discovery: present?.discovery };
  const kubeadmConfigSpec = { ...rest, initConfiguration, joinConfiguration };
  return { ...plane, spec: { ...plane.spec, version: machine.spec.version ?? plane.spec.version, kubeadmConfigSpec } };
}
