import { parse } from 'yaml';
import { currentContext } from '../pki/kubeconfig.js';
import { type Access, ClusterEntry, checkImpersonation, entryOf, InlineUser } from './access.js';

const PLUGINS = ['exec', 'auth-provider'];
const FILES = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile', 'token-file'];
const UNVERIFIED = 'insecure-skip-tls-verify';

/** Every key of a kubeconfig that needs nothing outside itself. */
const INLINE = new Set(
  `apiVersion kind current-context contexts context namespace name
  clusters cluster server certificate-authority-data tls-server-name proxy-url disable-compression
  users user client-certificate-data client-key-data token username password as as-uid as-groups`.split(/\s+/),
);

const InlineCluster = ClusterEntry.pick({
  'certificate-authority-data': true,
  'tls-server-name': true,
  'proxy-url': true,
});

/**
 * Loads a kubeconfig that somebody else wrote. Whoever can write a Secret must not thereby run programs as Quorate or
 * have it send its own files, so only inline values are taken.
 */
export function selfContainedConfig(text: string, source: string): Access {
  const { cluster, user = {} } = currentContext(text) ?? {};
  const server = cluster?.server;
  if (!cluster || typeof server !== 'string' || !URL.canParse(server))
    throw new Error(`${source} does not hold a kubeconfig whose current context has a server URL`);
  for (const [key, value] of [...Object.entries(cluster), ...Object.entries(user)]) screen(key, value, source);

  const access = {
    cluster: { ...entryOf(InlineCluster, cluster, `the cluster in ${source}`), server },
    user: entryOf(InlineUser, user, `the user in ${source}`),
  };
  checkImpersonation(access.user, source);
  return access;
}

/**
 * The same for a person's kubectl, which may pick any context. It is rebuilt from known keys, since another YAML
 * parser might find a plugin in text where this one sees none.
 */
export function selfContainedDocument(text: string, source: string): unknown {
  selfContainedConfig(text, source);
  const extras = new Set<unknown>();
  function kept(this: unknown, key: string, value: unknown): unknown {
    if (extras.has(this)) return value;
    screen(key, value, source);
    if (key !== 'as-user-extra') return /^\d*$/.test(key) || INLINE.has(key) ? value : undefined;
    // Its keys are free, so its values are held to lists of text.
    const extra = entryOf(InlineUser, { [key]: value }, source)[key];
    extras.add(extra);
    return extra;
  }
  return JSON.parse(JSON.stringify(parse(text, { logLevel: 'error' }), kept));
}

function screen(key: string, value: unknown, source: string): void {
  if (!value) return;
  if (PLUGINS.includes(key) || FILES.includes(key))
    throw new Error(
      `${source} uses ${key}, but Quorate runs no plugin and reads no file for a kubeconfig. ` +
        'Put the certificates or the token in the kubeconfig itself.',
    );
  if (key === UNVERIFIED)
    throw new Error(
      `${source} uses ${key}, but Quorate sends credentials only to a server that it has verified. ` +
        'Set certificate-authority-data instead, and tls-server-name if the certificate has another name.',
    );
  // No message quotes the URL. With a query or a fragment, it would swallow the path of each request.
  if (key === 'server' && !/^https:\/\/[^/@?#\\\s]+(\/[^?#\s]*)?$/.test(String(value)))
    throw new Error(`${source} must give its server as https://HOST:PORT, with no password or query in the URL.`);
}
