import { ConfigMaps } from '../../../api/core.js';
import { KubeadmConfigs } from '../../../api/kubeadm-config.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../../api/kubeadm-control-plane.js';
import type { KubeObject } from '../../../api/meta.js';
import { isA } from '../../../api/resource.js';
import { digest, isRecord, memoize } from '../../../objects/compare.js';
import { storedConfiguration } from './config-map.js';
import { bootstrapDigestOf, STAMPED_DIGEST } from './resolved-spec.js';

/** Every text under one of these keys may be secret. Machines' stamps depend on these two rules, so they never change. */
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

/** The only texts that stay as they are: names, paths, addresses and choices from a list. */
const SHOWN = new Set(
  `apiVersion kind name secret.key format encoding contentFormat owner permissions
  path directory dataDir certificatesDir hostPath mountPath pathType caCertPath kubeConfigPath caFile certFile keyFile
  criSocket imagePullPolicy imageRepository imageTag kubernetesVersion clusterName skipPhases ignorePreflightErrors
  taints.key taints.value effect timeAdded encryptionAlgorithm certificateValidityPeriod caCertificateValidityPeriod
  controlPlaneEndpoint apiServerEndpoint advertiseAddress certSANs serverCertSANs peerCertSANs caCertHashes
  dnsDomain podSubnet serviceSubnet`.split(/\s+/),
);

type Spec = KubeadmControlPlane['spec'];

export function redact(object: KubeObject): KubeObject {
  if (isA(KubeadmControlPlanes, object)) return redactPlane(object);
  if (isA(KubeadmConfigs, object)) return withFields(object, { spec: hideRest(hide(object.spec)) });
  if (!isA(ConfigMaps, object)) return object;
  return withFields(object, {
    data: { ClusterConfiguration: JSON.stringify(hideRest(hide(storedConfiguration(object) ?? null))) },
  });
}

/** A stamp is made from more than stays visible, so its digest goes along in an annotation. */
function redactPlane(plane: KubeadmControlPlane): KubeObject {
  const { stamped, spec } = hideInPlane(plane.spec);
  const [own, visible] = [stamped, spec].map((one) => bootstrapDigestOf(one));
  if (own === visible) return withFields(plane, { spec });
  const annotations = { ...plane.metadata.annotations, [STAMPED_DIGEST]: `${visible} ${own}` };
  return withFields(plane, { metadata: { ...plane.metadata, annotations }, spec });
}

const hideInPlane = memoize((spec: Spec): { stamped: Spec; spec: Spec } => {
  if (!spec.kubeadmConfigSpec) return { stamped: spec, spec };
  const stamped = hide(spec.kubeadmConfigSpec);
  const holding = (kubeadmConfigSpec: unknown): Spec => ({ ...spec, kubeadmConfigSpec }) as Spec;
  return { stamped: holding(stamped), spec: holding(hideRest(stamped)) };
});

/** Any argument may be a password, and so may a field that Quorate passes through without knowing it. */
function hideRest(value: unknown, key = '', parent = ''): unknown {
  if (typeof value === 'string') return SHOWN.has(key) || SHOWN.has(`${parent}.${key}`) ? value : digest(value);
  if (Array.isArray(value)) return value.map((item) => hideRest(item, key, parent));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, hideRest(item, name, key)]));
}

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
