import { KubeClient } from '../../../src/clients/kube/client.js';

export const TOKEN_AUTH = '--enable-bootstrap-token-auth=true';

/** A kubeconfig for the same API server, with a bearer token for a credential. */
export function configWith({ transport }: KubeClient, token: string) {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'bearer', cluster: transport.access.cluster }],
    users: [{ name: 'bearer', user: { token } }],
    contexts: [{ name: 'bearer', context: { cluster: 'bearer', user: 'bearer' } }],
    'current-context': 'bearer',
  });
}

/** Who the API server takes a token's bearer for; undefined when it answers 401. It remembers a yes for 10 s. */
export async function identityOf(admin: KubeClient, token: string) {
  const client = new KubeClient({ cluster: admin.transport.access.cluster, user: { token } });
  try {
    const { status } = await client.transport.json<{ status: { userInfo: { username: string; groups: string[] } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
    });
    return status.userInfo;
  } catch (error) {
    if (error.status === 401) return undefined;
    throw error;
  } finally {
    client.close();
  }
}
