import { mkdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import type { Stack } from '../../local/stack/stack.js';
import { stackTools } from '../../local/tools.js';
import { QUORATE_BIN } from '../../package-root.js';

/** What points kubectl, temporal and quorate at a stack. */
export function variablesOf({ management, temporal }: Stack): Record<string, string> {
  return {
    KUBECONFIG: management.kubeconfigPath,
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_NAMESPACE: temporal.namespace,
  };
}

/** Writes `dir/env` for a shell to source. It appears whole, because its presence says that the stack is ready. */
export async function writeEnvFile(dir: string, stack: Stack): Promise<void> {
  // The tools' own folder would also put kubeadm and a kubelet ahead of the user's.
  const commands = join(dir, 'commands');
  const tools = await stackTools();
  const links = {
    kubectl: join(tools, 'kubectl'),
    temporal: join(tools, 'temporal'),
    quorate: QUORATE_BIN,
    'kubectl-quorate': QUORATE_BIN,
  };
  await mkdir(commands, { recursive: true });
  for (const [name, target] of Object.entries(links)) {
    await rm(join(commands, name), { force: true });
    await symlink(target, join(commands, name));
  }

  const variables = Object.entries({
    ...variablesOf(stack),
    TEMPORAL_UI_URL: stack.temporal.uiUrl,
    QUORATE_DEV_DIR: dir,
  });
  const lines = [
    ...variables.map(([name, value]) => `export ${name}=${quote([value])}\n`),
    `export PATH=${quote([commands])}:"$PATH"\n`,
  ];
  await writeFile(join(dir, 'env.partial'), lines.join(''));
  await rename(join(dir, 'env.partial'), join(dir, 'env'));
}
