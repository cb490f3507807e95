import { parse, stringify } from 'yaml';
import type { KeyPair } from './authority.js';
import { certificatesIn, expiryOf } from './inspect.js';

type Fields = Record<string, unknown>;

/** How to reach the server. Somebody may have edited these, so a renewal keeps them. */
const ROUTE = ['server', 'proxy-url', 'tls-server-name'];

const ADMIN = 'CN=kubernetes-admin,O=system:masters';

interface Admin {
  cluster: string;
  server: string;
  caCert: string;
  client: KeyPair;
  /** The kubeconfig that this one replaces. */
  renews?: string;
}

export function renderKubeconfig({ cluster, server, caCert, client, renews = '' }: Admin): string {
  const earlier = Object.entries(currentContext(renews)?.cluster ?? {});
  const route = Object.fromEntries(earlier.filter(([key, value]) => ROUTE.includes(key) && typeof value === 'string'));
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const user = `${cluster}-admin`;
  const context = `${user}@${cluster}`;
  const credentials = { 'client-certificate-data': base64(client.cert), 'client-key-data': base64(client.key) };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: cluster, cluster: { server, ...route, 'certificate-authority-data': base64(caCert) } }],
    users: [{ name: user, user: credentials }],
    contexts: [{ name: context, context: { cluster, user } }],
    'current-context': context,
  };
  // kubectl reads YAML 1.1, in which a cluster named `no` needs quotes.
  return stringify(config, { lineWidth: 0, version: '1.1' });
}

/** Undefined for text that is not a usable kubeconfig. `notAfter` is absent without a readable client certificate. */
export function readKubeconfig(text: string): { server: string; notAfter?: number } | undefined {
  const { cluster, user } = currentContext(text) ?? {};
  if (typeof cluster?.server !== 'string') return undefined;
  try {
    return { server: cluster.server, notAfter: expiryOf(clientCertificateOf(user)) };
  } catch {
    return { server: cluster.server };
  }
}

/** Whether a renewal would give the same kubeconfig but for the key and the dates, and so lose nothing of a person's. */
export function isAdminKubeconfig(text: string, cluster: string, caCert: string): boolean {
  const { cluster: route = {}, user = {} } = currentContext(text) ?? {};
  try {
    const trusted = certificatesIn(Buffer.from(String(route['certificate-authority-data']), 'base64').toString());
    const own = certificatesIn(caCert).map(({ fingerprint256 }) => fingerprint256);
    const { contexts, 'current-context': context } = parse(text, { logLevel: 'error' });
    return (
      contexts.length === 1 &&
      context === `${cluster}-admin@${cluster}` &&
      trusted.every(({ fingerprint256 }) => own.includes(fingerprint256)) &&
      certificatesIn(clientCertificateOf(user))[0].subject.split('\n').sort().join() === ADMIN
    );
  } catch {
    return false;
  }
}

function clientCertificateOf(user: Fields | undefined): string {
  return Buffer.from(String(user?.['client-certificate-data']), 'base64').toString();
}

/** The cluster and the user that a kubeconfig selects, unchecked. It never throws, since YAML errors quote the text. */
export function currentContext(text: string): { cluster: Fields; user: Fields } | undefined {
  let config: Fields | undefined;
  try {
    config = fieldsOf(parse(text, { logLevel: 'error' }));
  } catch {
    return undefined;
  }
  const named = (kind: string, name: unknown): Fields | undefined => {
    const entries = config?.[`${kind}s`];
    if (!Array.isArray(entries)) return undefined;
    return fieldsOf(entries.map(fieldsOf).find((entry) => entry?.name === name)?.[kind]);
  };
  const context = named('context', config?.['current-context']);
  const cluster = context && named('cluster', context.cluster);
  return cluster && { cluster, user: named('user', context?.user) ?? {} };
}

function fieldsOf(value: unknown): Fields | undefined {
  return typeof value === 'object' && value !== null ? (value as Fields) : undefined;
}
