import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Namespaces } from '../../api/core.js';
import { KubeClient } from '../../clients/kube/client.js';
import { selfContainedConfig } from '../../clients/kube/self-contained.js';
import { REQUEST_DEADLINE_MS } from '../../clients/kube/transport.js';
import type { KeyPair } from '../../clients/pki/authority.js';
import { renderKubeconfig } from '../../clients/pki/kubeconfig.js';
import { stackTools } from '../tools.js';
import { credentialsIn } from './credentials.js';
import { LOOPBACK, portFor } from './ports.js';
import { flags, type Running, startServer, startTogether } from './server.js';

export interface ApiServer extends Running {
  url: string;
  ca: KeyPair;
  kubeconfig: string;
  kubeconfigPath: string;
  client: KubeClient;
}

/** kube-apiserver and its etcd, with no controllers. They keep all that they have in `dir`. */
export async function startApiServer(dir: string, moreFlags: string[] = []): Promise<ApiServer> {
  const bin = await stackTools();
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const { ca, server, admin, serviceAccount } = await credentialsIn(dir);
  const etcdUrl = `https://${LOOPBACK}:${await portFor(dir, 'etcd')}`;
  const peerUrl = `https://${LOOPBACK}:${await portFor(dir, 'etcd-peer')}`;
  const port = await portFor(dir, 'kube-apiserver');
  const url = `https://${LOOPBACK}:${port}`;

  const kubeconfig = renderKubeconfig({ cluster: 'management', server: url, caCert: ca.cert, client: admin });
  const kubeconfigPath = join(dir, 'kubeconfig');
  await writeFile(kubeconfigPath, kubeconfig, { mode: 0o600 });
  const client = new KubeClient(selfContainedConfig(kubeconfig, kubeconfigPath));

  // etcd holds every cluster's CA keys, and loopback is open to all users of a host.
  const mutualTls = (prefix: string): string[] =>
    flags({
      [`${prefix}cert-file`]: server.certPath,
      [`${prefix}key-file`]: server.keyPath,
      [`${prefix}trusted-ca-file`]: ca.certPath,
      [`${prefix}client-cert-auth`]: true,
    });
  const etcdFlags = flags({
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    logger: 'zap',
  });
  const apiServerFlags = flags({
    'bind-address': LOOPBACK,
    'secure-port': port,
    'advertise-address': LOOPBACK,
    // The `kubernetes` Service may not point at loopback, and no pod runs here to use it.
    'endpoint-reconciler-type': 'none',
    'service-cluster-ip-range': '10.96.0.0/16',
    'tls-cert-file': server.certPath,
    'tls-private-key-file': server.keyPath,
    'client-ca-file': ca.certPath,
    'authorization-mode': 'RBAC',
    'etcd-servers': etcdUrl,
    'etcd-cafile': ca.certPath,
    'etcd-certfile': server.certPath,
    'etcd-keyfile': server.keyPath,
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': serviceAccount.certPath,
    'service-account-signing-key-file': serviceAccount.keyPath,
    // No controller makes the default service accounts that this plugin asks of a pod.
    'disable-admission-plugins': 'ServiceAccount',
  });

  return startTogether(async (add) => {
    await startServer({
      name: 'etcd',
      command: [join(bin, 'etcd'), ...etcdFlags, ...mutualTls(''), ...mutualTls('peer-')],
      logPath: join(dir, 'etcd.log'),
    }).then(add);
    await startServer({
      name: 'kube-apiserver',
      command: [join(bin, 'kube-apiserver'), ...apiServerFlags, ...moreFlags],
      logPath: join(dir, 'kube-apiserver.log'),
      // On SIGTERM it waits up to a minute for open watches.
      stopWith: 'SIGKILL',
      probe: () => ready(client),
    }).then(add);
    return { url, ca, kubeconfig, kubeconfigPath, client };
  });
}

async function ready(client: KubeClient): Promise<void> {
  await text(await client.transport.open({ path: '/readyz' }, AbortSignal.timeout(REQUEST_DEADLINE_MS)));
  for (const name of ['default', 'kube-system'])
    if (!(await client.get(Namespaces, { name }))) throw new Error(`namespace ${name} is missing`);
}
