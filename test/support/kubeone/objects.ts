import { randomBytes } from 'node:crypto';
import { stringify } from 'yaml';
import { secretData } from '../../../src/clients/kube/secret-data.js';

// KubeOne's objects, with every name spelled out again, so that a wrong one in the product shows.

export const MINUTE = 60_000;
export const KUBELET_KUBECONFIG = '/etc/kubernetes/bootstrap-kubelet.conf';
export const TOKEN_LABEL = 'machinedeployment.k8s.io/name';
export const GROUP = 'system:bootstrappers:machine-controller:default-node-token';

export const newToken = () => `${randomBytes(3).toString('hex')}.${randomBytes(8).toString('hex')}`;
export const timeAt = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, '');

/** The value of OSM's label, for a pool in kube-system. */
export const keyOf = (pool: string) => (`kube-system-${pool}`.length >= 63 ? pool : `kube-system-${pool}`);

export function secret(namespace: string, name: string, texts: Record<string, string>, metadata = {}) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name, ...metadata }, data: secretData(texts) };
}

export function tokenSecret(token: string, expiresAt: number, pool?: string, more: Record<string, string> = {}) {
  const [id = '', rest = ''] = token.split('.');
  const texts = {
    'token-id': id,
    'token-secret': rest,
    expiration: timeAt(expiresAt),
    'usage-bootstrap-authentication': 'true',
    'auth-extra-groups': GROUP,
    ...more,
  };
  const labels = pool ? { [TOKEN_LABEL]: keyOf(pool) } : {};
  return {
    ...secret('kube-system', `bootstrap-token-${id}`, texts, { labels }),
    type: 'bootstrap.kubernetes.io/token',
  };
}

export function kubeconfigWith(token: string) {
  return stringify({
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    'current-context': 'c',
    users: [{ name: 'c', user: { token } }],
  });
}

export function cloudConfig(files: { path: string; text: string }[]) {
  const write_files = files.map(({ path, text }) => ({ path, encoding: 'b64', content: btoa(text) }));
  return `#cloud-config\n${stringify({ write_files })}`;
}

export function stage(files: { path: string; text: string }[]) {
  return { files: files.map(({ path, text }) => ({ path, content: { inline: { encoding: 'b64', data: text } } })) };
}

export function profile(name: string, design: 'downloads' | 'bakes', version = 'v1.0.0') {
  const file =
    design === 'bakes'
      ? { path: KUBELET_KUBECONFIG, text: '{{ .BootstrapKubeconfig }}' }
      : { path: '/opt/bin/setup', text: `fetch secrets/{{ .BootstrapKubeconfigSecretName }} ${KUBELET_KUBECONFIG}` };
  return {
    apiVersion: 'operatingsystemmanager.k8c.io/v1alpha1',
    kind: 'OperatingSystemProfile',
    metadata: { namespace: 'kube-system', name },
    spec: {
      version,
      osName: 'ubuntu',
      osVersion: '24.04',
      supportedCloudProviders: [{ name: 'hetzner' }],
      bootstrapConfig: stage([{ path: '/etc/motd', text: 'first stage' }]),
      provisioningConfig: stage([file]),
    },
  };
}

export function deployment(name: string, profileName = 'osp-ubuntu', operatingSystem = 'ubuntu') {
  const annotations = {
    'k8c.io/operating-system-profile': profileName,
    'machinedeployment.clusters.k8s.io/revision': '1',
  };
  const value = { cloudProvider: 'hetzner', cloudProviderSpec: {}, operatingSystem, operatingSystemSpec: {} };
  const labels = { workerset: name };
  // OSM would add it, and that change would cause a second pass while a test is already breaking things.
  const finalizers = ['kubermatic.io/cleanup-operating-system-configs'];
  return {
    apiVersion: 'cluster.k8s.io/v1alpha1',
    kind: 'MachineDeployment',
    metadata: { namespace: 'kube-system', name, annotations, labels, finalizers },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { versions: { kubelet: '1.33.4' }, providerSpec: { value } } },
    },
  };
}
