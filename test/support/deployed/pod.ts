import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { QUORATE_BIN } from '../../../src/package-root.js';
import type { TestStack } from '../stack.js';

const MOUNT_ACCOUNT = `mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
  ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"`;

/** How to run `quorate` with no kubeconfig, in a mount namespace that has a service account where a pod has it. */
export async function asAccount(
  stack: Pick<TestStack, 'dir' | 'kubectl' | 'management'>,
  namespace: string,
  name: string,
  bin = QUORATE_BIN,
) {
  const dir = await mkdtemp(join(stack.dir, 'pod-'));
  const { server, access } = stack.management.transport;
  await writeFile(join(dir, 'token'), await stack.kubectl(['create', 'token', name, '-n', namespace]));
  await writeFile(join(dir, 'ca.crt'), Buffer.from(access.cluster['certificate-authority-data'] ?? '', 'base64'));
  await writeFile(join(dir, 'namespace'), namespace);
  const { hostname, port } = new URL(server);
  return {
    command: ['unshare', '--map-root-user', '--mount', 'sh', '-c', MOUNT_ACCOUNT, dir, process.execPath, bin],
    env: { HOME: dir, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port },
  };
}
