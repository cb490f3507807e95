import type { KubeadmControlPlane } from '../../../api/kubeadm-control-plane.js';
import { canonical, isRecord } from '../../../objects/compare.js';
import { withPrefix } from '../../../objects/versions.js';
import { setAt, valueAt } from '../../model/fields.js';

/** What upstream's webhook fills in, and under `kubeadmConfigSpec` what its older releases did. */
const DEFAULTS = {
  replicas: 1,
  'rollout.strategy.type': 'RollingUpdate',
  'rollout.strategy.rollingUpdate.maxSurge': 1,
  'kubeadmConfigSpec.format': 'cloud-config',
  'kubeadmConfigSpec.initConfiguration.nodeRegistration.imagePullPolicy': 'IfNotPresent',
  'kubeadmConfigSpec.joinConfiguration.nodeRegistration.imagePullPolicy': 'IfNotPresent',
};

export const COMPONENTS = ['apiServer', 'controllerManager', 'scheduler', 'etcd.local'];

/** The webhook writes a divisor as a quantity's text, and one that is left out as "0". Standalone has no webhook. */
export function respell(plane: object, stored: object): void {
  const before = resourceFieldsOf(stored);
  for (const [place, field] of resourceFieldsOf(plane)) {
    const twin = before.get(place);
    if (!twin) continue;
    const text = String(field.divisor ?? 0);
    if (text !== String(twin.divisor ?? 0)) field.divisor = text;
    else if (twin.divisor === undefined) delete field.divisor;
    else field.divisor = twin.divisor;
  }
}

/** By their place. */
export function resourceFieldsOf(plane: object): Map<string, Record<string, unknown>> {
  return new Map(
    COMPONENTS.flatMap((part) => {
      const variables = valueAt(plane, `spec.kubeadmConfigSpec.clusterConfiguration.${part}.extraEnvs`);
      return (Array.isArray(variables) ? variables : []).flatMap((variable, index) => {
        const field = valueAt(variable, 'valueFrom.resourceFieldRef');
        return isRecord(field) ? [[`${part}[${index}]`, field] as const] : [];
      });
    }),
  );
}

export function meaning({ spec }: KubeadmControlPlane): unknown {
  const filled = { ...structuredClone(spec), version: withPrefix(spec.version) };
  for (const [path, value] of Object.entries(DEFAULTS)) setAt(filled, path, valueAt(filled, path) ?? value);
  return canonical(filled, ['taints']);
}
