// Finds Quorate's own kubeconfig, by client-go's rules.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { causeOf } from '../../api/cause.js';
import { type Access, ClusterEntry, checkImpersonation, entryOf, UserEntry } from './access.js';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

const Named = z.array(z.looseObject({ name: z.string().default('') })).default([]);
const Kubeconfig = z.object({
  'current-context': z.string().optional(),
  clusters: Named,
  users: Named,
  contexts: Named,
});
const Context = z.object({ cluster: z.string(), user: z.string(), namespace: z.string() }).partial();

type KubeconfigFile = z.infer<typeof Kubeconfig> & { path: string };

export interface OwnConfig {
  access: Access;
  /** Absent for a pod's service account. */
  context?: string;
  namespace: string;
}

/** Of several files, the first that sets the current context, or defines a name, wins. Entries are never mixed. */
export function ownConfig(given: { kubeconfig?: string; context?: string }): OwnConfig {
  const listed = process.env.KUBECONFIG
    ? process.env.KUBECONFIG.split(delimiter)
    : [join(homedir(), '.kube', 'config')];
  const files = given.kubeconfig
    ? read(given.kubeconfig, 'required')
    : listed.flatMap((path) => read(path, 'optional'));
  const name = given.context || files.find((file) => file['current-context'])?.['current-context'];
  const pod = serviceAccount();
  if (!name) {
    if (pod) return pod;
    throw new Error(
      files.length > 0
        ? 'the kubeconfig has no current context. Choose one with --context.'
        : 'no kubeconfig was found. Set KUBECONFIG, or pass --kubeconfig.',
    );
  }

  const context = find(files, 'context', name, Context)?.entry;
  const cluster = find(files, 'cluster', context?.cluster, ClusterEntry);
  if (!context || !cluster?.entry.server)
    throw new Error(`the kubeconfig has no context ${JSON.stringify(name)} with a cluster. Choose one with --context.`);
  const user = find(files, 'user', context.user, UserEntry);
  if (user) checkImpersonation(user.entry, `the user of context ${JSON.stringify(name)}`);
  const { server, 'certificate-authority': ca } = cluster.entry;
  return {
    context: name,
    namespace: context.namespace || pod?.namespace || 'default',
    access: {
      cluster: {
        ...cluster.entry,
        server: server.includes('://') ? server : `http://${server}`,
        'certificate-authority': ca && resolve(cluster.dir, ca),
      },
      user: user ? withPathsFrom(user.dir, user.entry) : {},
    },
  };
}

function read(path: string, need: 'required' | 'optional'): KubeconfigFile[] {
  try {
    const text = legacyHookDecode(readFileSync(path));
    const [document] = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: 'error' });
    const [fault] = document?.errors ?? [];
    // The parser's own message may quote a credential.
    if (fault) throw new Error(`it is not YAML at line ${fault.linePos?.[0].line} (${fault.code})`);
    const file = entryOf(Kubeconfig, document?.toJS(), 'it is no kubeconfig');
    for (const list of ['clusters', 'users', 'contexts'] as const) {
      const twice = file[list].find(({ name }, at) => file[list].findIndex((other) => other.name === name) < at);
      if (twice) throw new Error(`two of its ${list} are named ${JSON.stringify(twice.name)}`);
    }
    return [{ ...file, path }];
  } catch (error) {
    if (need === 'optional' && (error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw new Error(`cannot read the kubeconfig ${path}: ${causeOf(error)}`);
  }
}

function find<T>(
  files: KubeconfigFile[],
  kind: 'cluster' | 'user' | 'context',
  name: string | undefined,
  schema: z.ZodType<T>,
): { entry: T; dir: string } | undefined {
  for (const { path, [`${kind}s` as const]: entries } of files) {
    const found = entries.find((entry) => entry.name === name);
    if (found)
      return { entry: entryOf(schema, found[kind], `${kind} ${JSON.stringify(name)} in ${path}`), dir: dirname(path) };
  }
  return undefined;
}

function withPathsFrom(dir: string, user: Access['user']): Access['user'] {
  const absolute = (path: string | undefined): string | undefined => path && resolve(dir, path);
  const { exec } = user;
  return {
    ...user,
    'client-certificate': absolute(user['client-certificate']),
    'client-key': absolute(user['client-key']),
    tokenFile: absolute(user.tokenFile),
    // A bare name is looked up in PATH.
    exec: exec?.command.includes(sep) ? { ...exec, command: resolve(dir, exec.command) } : exec,
  };
}

function serviceAccount(): OwnConfig | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  const [tokenFile, namespaceFile] = [join(SERVICE_ACCOUNT, 'token'), join(SERVICE_ACCOUNT, 'namespace')];
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    access: { cluster: { server, 'certificate-authority': join(SERVICE_ACCOUNT, 'ca.crt') }, user: { tokenFile } },
    namespace: POD_NAMESPACE || (existsSync(namespaceFile) && readFileSync(namespaceFile, 'utf8').trim()) || 'default',
  };
}
