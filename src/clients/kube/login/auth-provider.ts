import type { KubeConfig } from '@kubernetes/client-node';
import type { Access } from '../access.js';

type Provider = NonNullable<Access['user']['auth-provider']>;

/** The token of a kubeconfig's `auth-provider`, such as oidc. client-node gets it, and is slow to import. */
export function authProvider(provider: Provider): () => Promise<string | undefined> {
  let config: Promise<KubeConfig> | undefined;
  let asking: Promise<string> | undefined;
  async function ask(): Promise<string> {
    config ??= configFor(provider);
    const headers: { Authorization?: string } = {};
    await (await config).applyToHTTPSOptions({ headers });
    if (!headers.Authorization) throw new Error(`the kubeconfig's auth-provider ${provider.name} gave no token`);
    return headers.Authorization.replace(/^Bearer /, '');
  }
  // A refresh token may be good for one use only.
  return () => {
    asking ??= ask().finally(() => {
      asking = undefined;
    });
    return asking;
  };
}

async function configFor(authProvider: Provider): Promise<KubeConfig> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromClusterAndUser({ name: '', server: '', skipTLSVerify: false }, { name: 'user', authProvider });
  return config;
}
