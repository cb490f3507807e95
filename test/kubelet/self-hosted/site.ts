import { realpath, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { destination, pino } from 'pino';
import { Secrets } from '../../../src/api/core.js';
import { secretName } from '../../../src/api/names.js';
import { KubeClient } from '../../../src/clients/kube/client.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { selfContainedConfig } from '../../../src/clients/kube/self-contained.js';
import { Box } from '../../../src/local/box.js';
import { stopAll } from '../../../src/local/fleet.js';
import { startApiServer } from '../../../src/local/stack/api-server.js';
import { startTemporal } from '../../../src/local/stack/temporal.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { installCrds } from '../../../src/standalone/crds/install.js';
import type { Role } from '../../../workers/role.js';
import { controlPlaneRole } from '../../../workers/roles/control-plane.js';
import { localRole } from '../../../workers/roles/local.js';
import { standaloneRoles } from '../../../workers/roles/standalone.js';
import { serve } from '../../../workers/serve.js';
import { CLUSTER } from '../../support/live/cluster.js';
import { kubectlFor, scratchDir } from '../../support/stack.js';
import { KINDS, move } from './move.js';

export const NAMESPACE = 'default';

export type Site = Awaited<ReturnType<typeof startSite>>;

/**
 * What is outside the cluster: Temporal, the local provider, and the roles that do the work of Cluster API's core. Until
 * `moveIn`, there are also a bootstrap API server and a control plane role.
 */
export async function startSite() {
  const dir = await realpath(scratchDir());
  const temporal = await startTemporal(join(dir, 'temporal'));
  const bootstrap = await startApiServer(join(dir, 'bootstrap'));
  await installCrds(bootstrap.client, KINDS);
  const connection = await Connection.connect({ address: temporal.address });

  function serveCore(name: string, management: KubeClient, ...more: Role[]) {
    const stopping = new AbortController();
    const served = serve({
      name,
      roles: [localRole({ dir }), ...standaloneRoles({ grace: DEFAULT_GRACE, tokenTtlMs: 900_000 }), ...more],
      management,
      temporal: { connection: { address: temporal.address }, namespace: temporal.namespace },
      log: pino(destination({ dest: join(dir, `${name}.log`), sync: true })),
      signal: stopping.signal,
    });
    return async () => {
      stopping.abort();
      await served;
    };
  }
  const planes = controlPlaneRole({ grace: DEFAULT_GRACE, scope: 'all', standalone: false });
  let stopCore = serveCore('bootstrap', bootstrap.client, planes);

  const site = {
    dir,
    temporal: new Client({ connection, namespace: temporal.namespace }),
    temporalPort: Number(temporal.address.split(':')[1]),
    management: bootstrap.client,
    kubeconfigPath: bootstrap.kubeconfigPath,
    kubectl: (args: string[], input?: string) => kubectlFor(site)(args, input),

    /** Makes the cluster its own management cluster. From then on, nothing outside it runs its control plane. */
    async moveIn() {
      await stopCore();
      const name = secretName(CLUSTER, 'kubeconfig');
      const kubeconfig = secretText(await bootstrap.client.get(Secrets, { namespace: NAMESPACE, name }), 'value');
      site.kubeconfigPath = join(dir, 'kubeconfig');
      await writeFile(site.kubeconfigPath, kubeconfig, { mode: 0o600 });
      site.management = new KubeClient(selfContainedConfig(kubeconfig, name));
      await move(bootstrap.client, site.management, NAMESPACE, dir);
      await bootstrap.stop();
      stopCore = serveCore('core', site.management);
    },

    async stop({ keepLogs }: { keepLogs: boolean }) {
      await stopCore().catch(console.error);
      await stopAll(dir);
      for (const client of [bootstrap.client, site.management]) client.close();
      await connection.close();
      await Promise.all([bootstrap.stop(), temporal.stop()]);
      if (keepLogs) return console.error(`The logs are in ${dir}.`);
      await Promise.all(Box.all(dir).map((box) => box.remove()));
      await rm(dir, { recursive: true, force: true });
    },
  };
  return site;
}
