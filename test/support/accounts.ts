import { readFile, writeFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import { kubectlFor } from './stack.js';

/** A kubeconfig for a service account, which is made and bound to these ClusterRoles unless none is given. */
export async function accountOn(kubeconfigPath: string, namespace: string, name: string, ...roles: string[]) {
  const kubectl = kubectlFor({ kubeconfigPath });
  if (roles.length > 0) await kubectl(['create', 'serviceaccount', name, '-n', namespace]);
  for (const role of roles)
    await kubectl([
      'create',
      'clusterrolebinding',
      `${name}-${role}`,
      `--clusterrole=${role}`,
      `--serviceaccount=${namespace}:${name}`,
    ]);
  const config = parse(await readFile(kubeconfigPath, 'utf8'));
  config.users[0].user = { token: await kubectl(['create', 'token', name, '-n', namespace, '--duration=12h']) };
  config.contexts[0].context.namespace = namespace;
  const path = `${kubeconfigPath}.${name}`;
  await writeFile(path, stringify(config), { mode: 0o600 });
  return path;
}
