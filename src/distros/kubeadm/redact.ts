import { ConfigMaps } from '../../api/core.js';
import { KubeadmConfigs } from '../../api/kubeadm-config.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../api/kubeadm-control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { isA } from '../../api/resource.js';
import { digest, isRecord, remembered } from '../../plan/compare.js';
import { storedConfiguration } from './config-map.js';

/** Every text under one of these keys may be secret. */
const SECRET_KEYS = new Set([
  'token',
  'tlsBootstrapToken',
  'passwd',
  'content',
  'bootCommands',
  'preKubeadmCommands',
  'postKubeadmCommands',
  'additionalConfig',
  'mounts',
  'user',
  'proxyURL',
]);
const SECRET_ARGUMENT = /secret|passw|token|credential/i;

export function redact(object: KubeObject): KubeObject {
  if (isA(KubeadmControlPlanes, object)) return withFields(object, { spec: hideInPlane(object.spec) });
  if (isA(KubeadmConfigs, object)) return withFields(object, { spec: hide(object.spec) });
  if (!isA(ConfigMaps, object)) return object;
  return withFields(object, {
    data: { ClusterConfiguration: JSON.stringify(hide(storedConfiguration(object) ?? null)) },
  });
}

const hideInPlane = remembered((spec: KubeadmControlPlane['spec']): object =>
  spec.kubeadmConfigSpec ? { ...spec, kubeadmConfigSpec: hide(spec.kubeadmConfigSpec) } : spec,
);

function withFields(object: KubeObject, fields: object): KubeObject {
  return { ...object, ...fields };
}

function hide(value: unknown, secret = false, parent = ''): unknown {
  if (typeof value === 'string') return secret ? digest(value) : value;
  if (Array.isArray(value)) return value.map((item) => hide(item, secret, parent));
  if (!isRecord(value)) return value;
  const secretValue = parent === 'extraEnvs' || SECRET_ARGUMENT.test(String(value.name));
  const isSecret = (key: string): boolean =>
    secret ||
    SECRET_KEYS.has(key) ||
    (key === 'value' && secretValue) ||
    // Before kubeadm v1beta4, arguments were a map.
    (parent === 'extraArgs' && SECRET_ARGUMENT.test(key));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, hide(item, isSecret(key), key)]));
}
