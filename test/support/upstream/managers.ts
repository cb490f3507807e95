import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import type { ApiServer } from '../../../src/local/stack/api-server.js';
import { LOOPBACK } from '../../../src/local/stack/ports.js';
import { flags, startServer, startTogether } from '../../../src/local/stack/server.js';
import { issueCertificate } from '../../../src/pki/authority.js';
import { kubectlFor } from '../stack.js';

export const KUBEADM_PROVIDERS = ['core', 'kubeadm-bootstrap', 'kubeadm-control-plane', 'dev-infrastructure'];
export const RKE2_PROVIDERS = ['core', 'rke2-bootstrap', 'rke2-control-plane'];
const PROVIDERS = [...KUBEADM_PROVIDERS, ...RKE2_PROVIDERS];
const WEBHOOKS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
const CRD = 'CustomResourceDefinition';

/** The network is the suite's own, so fixed ports are free. */
const webhookPort = (provider: string) => 9443 + PROVIDERS.indexOf(provider);
const healthPort = (provider: string) => 9543 + PROVIDERS.indexOf(provider);

export function upstreamFile(name: string) {
  return resolve(process.env.QUORATE_UPSTREAM_BIN ?? '', name);
}

/** Upstream's CRDs and webhook configurations, as `clusterctl init` and cert-manager would leave them, but by URL. */
export async function install(server: ApiServer, providers: string[], { webhooks }: { webhooks: boolean }) {
  const items = [];
  for (const provider of providers) {
    const point = (hook: { clientConfig: { service: { path: string } } }) => {
      const url = `https://${LOOPBACK}:${webhookPort(provider)}${hook.clientConfig.service.path}`;
      Object.assign(hook, { clientConfig: { url, caBundle: btoa(server.ca.cert) } });
    };
    for (const document of parseAllDocuments(await readFile(upstreamFile(`${provider}.yaml`), 'utf8'))) {
      const object = document.toJS();
      if (object.kind === CRD) {
        object.metadata.labels['clusterctl.cluster.x-k8s.io'] = '';
        if (!webhooks) object.spec.conversion = undefined;
        if (object.spec.conversion?.webhook) point(object.spec.conversion.webhook);
      } else if (webhooks && WEBHOOKS.includes(object.kind)) object.webhooks.forEach(point);
      else continue;
      items.push(object);
    }
  }
  const kubectl = kubectlFor(server);
  await kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await kubectl(['wait', 'crd', '--all', '--for=condition=Established', '--timeout=2m']);
}

export async function startManagers(server: ApiServer, providers: string[], dir: string) {
  const certs = join(dir, 'webhook');
  const { cert, key } = await issueCertificate(server.ca, {
    commonName: 'webhook',
    usages: ['server'],
    hosts: [LOOPBACK],
    lifeMs: 86_400_000,
    algorithm: 'ECDSA-P256',
  });
  await mkdir(certs);
  await writeFile(join(certs, 'tls.crt'), cert);
  await writeFile(join(certs, 'tls.key'), key);

  return startTogether(async (add) => {
    for (const name of providers) {
      const health = `${LOOPBACK}:${healthPort(name)}`;
      const settings = flags({
        kubeconfig: server.kubeconfigPath,
        'webhook-port': webhookPort(name),
        'webhook-cert-dir': certs,
        'health-addr': health,
        'diagnostics-address': 0,
        ...(KUBEADM_PROVIDERS.includes(name) && { 'feature-gates': 'ClusterTopology=true' }),
      });
      const manager = await startServer({
        name,
        command: [upstreamFile(name), ...settings],
        logPath: join(dir, `${name}.log`),
        // The Dev provider has a Docker backend too, which must not find this host's engine.
        env: { POD_IP: LOOPBACK, DOCKER_HOST: `unix://${join(dir, 'no-docker')}` },
        stopWith: 'SIGKILL',
        async probe() {
          const response = await fetch(`http://${health}/readyz`);
          if (!response.ok) throw new Error(await response.text());
        },
      });
      add(manager);
    }
    return {};
  });
}
