import { KubeConfig } from '@kubernetes/client-node';
import { currentContext } from '../pki/kubeconfig.js';

const PLUGINS = ['exec', 'auth-provider'];
const FILES = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile', 'token-file'];

/**
 * Loads a kubeconfig that somebody else wrote. Whoever can write a Secret must not thereby run programs as Quorate or
 * have it send its own files, so only inline values are taken, and client-node never sees the text.
 */
export function selfContainedConfig(text: string, source: string): KubeConfig {
  const { cluster, user = {} } = currentContext(text) ?? {};
  const server = cluster?.server;
  if (!cluster || typeof server !== 'string' || !/^https?:\/\//.test(server) || !URL.canParse(server))
    throw new Error(`${source} does not hold a kubeconfig whose current context has a server URL`);
  const refused = [...PLUGINS, ...FILES].find((field) => cluster[field] || user[field]);
  if (refused)
    throw new Error(
      `${source} uses ${refused}, but Quorate runs no plugin and reads no file for a kubeconfig. ` +
        'Put the certificates or the token in the kubeconfig itself.',
    );

  const inline = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'workload',
      server,
      caData: inline(cluster['certificate-authority-data']),
      skipTLSVerify: cluster['insecure-skip-tls-verify'] === true,
      tlsServerName: inline(cluster['tls-server-name']),
      proxyUrl: inline(cluster['proxy-url']),
    },
    {
      name: 'workload',
      certData: inline(user['client-certificate-data']),
      keyData: inline(user['client-key-data']),
      token: inline(user.token),
      username: inline(user.username),
      password: inline(user.password),
      impersonateUser: inline(user.as),
    },
  );
  return config;
}
