import type { ClusterConfiguration } from '../../../api/kubeadm-config.js';
import type { KubeObject } from '../../../api/meta.js';
import { canonical, isRecord } from '../../../objects/compare.js';
import { withSigner } from './ca-bundle.js';
import { forJoin, kubeadmConfigMap, storedConfiguration } from './config-map.js';

/** Every rollout sets these, and kubeadm's older format always has the last. */
const EXPECTED = ['apiVersion', 'kubernetesVersion', 'apiServer.timeoutForControlPlane'];

/** Paths only: the values may be secret. */
export function overwrites(spec: ClusterConfiguration, version: string, workload: KubeObject[]): string[] {
  const configMap = kubeadmConfigMap(workload);
  const stored = configMap && storedConfiguration(configMap);
  if (!stored) return [];
  const kept = leavesOf(canonical(forJoin(stored, spec, version)), '');
  const lost = leavesOf(canonical(withSigner(stored, false)), '').filter(
    ([path, value]) => !EXPECTED.includes(path) && !kept.some((other) => other[0] === path && other[1] === value),
  );
  return [...new Set(lost.map(([path]) => path))];
}

/** An argument or a volume goes by its name, whether it is in a list or, as before v1beta4, in a map. */
function leavesOf(value: unknown, path: string): [path: string, value: unknown][] {
  if (Array.isArray(value))
    return value.flatMap((item) => {
      if (!isRecord(item)) return leavesOf(item, path);
      const { name, ...rest } = item;
      return [[`${path}.${name}`, rest.value ?? JSON.stringify(rest)] as [string, unknown]];
    });
  if (!isRecord(value)) return [[path, value]];
  return Object.entries(value).flatMap(([key, item]) => leavesOf(item, path ? `${path}.${key}` : key));
}
