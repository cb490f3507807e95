import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { CustomResourceDefinitions } from '../../src/api/core.js';
import { Condition, KubeObject } from '../../src/api/meta.js';
import { clusterScoped } from '../../src/api/resource.js';
import { issueCertificate } from '../../src/clients/pki/authority.js';
import type { ApiServer } from '../../src/local/stack/api-server.js';
import { LOOPBACK } from '../../src/local/stack/ports.js';
import { flags, type Running, startServer, startTogether } from '../../src/local/stack/server.js';
import { isTrue } from '../../src/objects/conditions.js';

export const KUBEADM_PROVIDERS = ['core', 'kubeadm-bootstrap', 'kubeadm-control-plane', 'dev-infrastructure'];
export const RKE2_PROVIDERS = ['core', 'rke2-bootstrap', 'rke2-control-plane'];
const PROVIDERS = [...KUBEADM_PROVIDERS, ...RKE2_PROVIDERS];
const WEBHOOKS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
const ESTABLISHED_DEADLINE_MS = 120_000;

const Definitions = {
  ...CustomResourceDefinitions,
  schema: KubeObject.extend({ status: z.object({ conditions: z.array(Condition).optional() }).optional() }),
};

interface Hook {
  clientConfig: { service?: { path: string }; url?: string; caBundle?: string };
}

interface Component extends KubeObject {
  spec?: { conversion?: { webhook?: Hook } };
  webhooks?: Hook[];
}

/** The network is ours alone, so fixed ports are free. */
const webhookPort = (provider: string): number => 9443 + PROVIDERS.indexOf(provider);
const healthPort = (provider: string): number => 9543 + PROVIDERS.indexOf(provider);

export function upstreamFile(name: string): string {
  return resolve(process.env.QUORATE_UPSTREAM_BIN ?? '', name);
}

/** Upstream's CRDs and webhook configurations, as `clusterctl init` and cert-manager would leave them, but by URL. */
export async function install(
  { client, ca }: Pick<ApiServer, 'client' | 'ca'>,
  providers: string[],
  { webhooks }: { webhooks: boolean },
): Promise<void> {
  for (const provider of providers) {
    const point = (hook: Hook): void => {
      const url = `https://${LOOPBACK}:${webhookPort(provider)}${hook.clientConfig.service?.path}`;
      hook.clientConfig = { url, caBundle: btoa(ca.cert) };
    };
    for (const document of parseAllDocuments(await readFile(upstreamFile(`${provider}.yaml`), 'utf8'))) {
      const object: Component = document.toJS();
      if (object.kind === Definitions.kind && object.spec) {
        object.metadata.labels = { ...object.metadata.labels, 'clusterctl.cluster.x-k8s.io': '' };
        if (!webhooks) object.spec.conversion = undefined;
        if (object.spec.conversion?.webhook) point(object.spec.conversion.webhook);
      } else if (webhooks && WEBHOOKS.includes(object.kind)) object.webhooks?.forEach(point);
      else continue;
      await client.create(clusterScoped(object.apiVersion, object.kind, KubeObject), object);
    }
  }
  for (const deadline = Date.now() + ESTABLISHED_DEADLINE_MS; ; await sleep(500)) {
    const pending = (await client.list(Definitions)).find((definition) => !isTrue(definition, 'Established'));
    if (!pending) return;
    if (Date.now() > deadline) throw new Error(`CRD ${pending.metadata.name} was not established`);
  }
}

export async function startManagers(
  server: ApiServer,
  providers: string[],
  dir: string,
  variation?: Variation,
): Promise<Running> {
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
    for (const name of providers) add(await startManager(server, name, dir, variation));
    return {};
  });
}

export interface Variation {
  settings?: Parameters<typeof flags>[0];
  /** A command that ends by executing its arguments. */
  through?: string[];
  logName?: string;
}

/** One more manager, with the webhook certificate that `startManagers` left in `dir`. */
export function startManager(
  server: ApiServer,
  name: string,
  dir: string,
  variation: Variation = {},
): ReturnType<typeof startServer> {
  const { through = [], logName = name } = variation;
  const settings = {
    kubeconfig: server.kubeconfigPath,
    'webhook-port': webhookPort(name),
    'webhook-cert-dir': join(dir, 'webhook'),
    'health-addr': `${LOOPBACK}:${healthPort(name)}`,
    'diagnostics-address': 0,
    ...(KUBEADM_PROVIDERS.includes(name) && { 'feature-gates': 'ClusterTopology=true' }),
    ...variation.settings,
  };
  return startServer({
    name,
    command: [...through, upstreamFile(name), ...flags(settings)],
    logPath: join(dir, `${logName}.log`),
    // The Dev provider has a Docker backend too, which must not find this host's engine.
    env: { POD_IP: LOOPBACK, DOCKER_HOST: `unix://${join(dir, 'no-docker')}` },
    stopWith: 'SIGKILL',
    probe: () => assertReady(settings['health-addr']),
  });
}

export async function assertReady(address: string): Promise<void> {
  const response = await fetch(`http://${address}/readyz`);
  if (!response.ok) throw new Error(await response.text());
}
