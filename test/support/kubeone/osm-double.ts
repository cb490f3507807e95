import { Secrets } from '../../../src/api/core.js';
import { type KubeOneDeployment, KubeOneDeployments, OsConfigs, OsProfiles } from '../../../src/api/kubeone.js';
import type { KubeClient } from '../../../src/clients/kube/client.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { ignoring } from '../../../src/clients/kube/kube.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import * as make from './objects.js';

const BOOT = 'cloud-init-settings';

/**
 * Plays operating-system-manager, which acts only when a MachineDeployment changes. It never rebuilds a config.
 * test/upstream/join-guard.test.ts puts the real one through the same stories.
 */
export async function startOsmDouble(kube: KubeClient) {
  await kube.create(OsProfiles, make.profile('osp-ubuntu', 'downloads')).catch(ignoring('AlreadyExists'));
  const stopping = new AbortController();
  const failures: unknown[] = [];
  let passes = Promise.resolve();
  new Informer(async () => kube, KubeOneDeployments, { signal: stopping.signal, onError() {} }).onChange(
    ({ after }) => {
      if (after) passes = passes.then(() => pass(kube, after)).catch((error) => void failures.push(error));
    },
  );
  return {
    async stop() {
      stopping.abort();
      await passes;
      if (failures.length > 0) throw failures[0];
    },
  };
}

async function pass(kube: KubeClient, { metadata: { name, annotations = {} } }: KubeOneDeployment) {
  const namespace = 'kube-system';
  const profile = await kube.get(OsProfiles, { namespace, name: annotations['k8c.io/operating-system-profile'] ?? '' });
  const [stored, second] = await kube.list(Secrets, { namespace, labels: { [make.TOKEN_LABEL]: make.keyOf(name) } });
  if (!profile || second) return;

  const inAnHour = Date.now() + 60 * make.MINUTE;
  const token = stored ? `${secretText(stored, 'token-id')}.${secretText(stored, 'token-secret')}` : make.newToken();
  if (!stored) await kube.create(Secrets, make.tokenSecret(token, inAnHour, name));
  else if (Date.parse(secretText(stored, 'expiration') ?? '') < Date.now() + 30 * make.MINUTE)
    await kube.patch(Secrets, stored.metadata, { data: secretData({ expiration: make.timeAt(inAnHour) }) });

  const kubeconfig = make.kubeconfigWith(token);
  const download = make.secret(BOOT, `${make.keyOf(name)}-kubelet-bootstrap-config`, { kubeconfig });
  if (!(await kube.get(Secrets, download.metadata))) await kube.create(Secrets, download);
  else if (!stored) await kube.patch(Secrets, download.metadata, { data: download.data });

  const key = { namespace, name: `${name}-kube-system-config` };
  if (await kube.get(OsConfigs, key)) return;
  const files = (profile.spec.provisioningConfig.files ?? []).map(({ path, content }) => ({
    path,
    text: (content.inline?.data ?? '')
      .replace('{{ .BootstrapKubeconfig }}', kubeconfig)
      .replace('{{ .BootstrapKubeconfigSecretName }}', download.metadata.name),
  }));
  const made = {
    annotations: { 'k8c.io/machine-deployment-revision': '1', 'k8c.io/osp-version': profile.spec.version },
  };
  const spec = { osName: 'ubuntu', osVersion: '24.04', cloudProvider: { name: 'hetzner' }, bootstrapConfig: {} };
  await kube.create(OsConfigs, {
    apiVersion: OsConfigs.apiVersion,
    kind: OsConfigs.kind,
    metadata: { ...key, ...made },
    spec: { ...spec, provisioningConfig: make.stage(files) },
  });
  for (const [part, text] of Object.entries({ provisioning: make.cloudConfig(files), bootstrap: '#cloud-config' }))
    await kube.create(Secrets, make.secret(BOOT, `${name}-kube-system-${part}-config`, { 'cloud-config': text }, made));
}
