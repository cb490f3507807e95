import { join } from 'node:path';
import type { Resource } from '../../api/resource.js';
import { installCrds } from '../../standalone/crds/install.js';
import { stackTools } from '../tools.js';
import { type ApiServer, startApiServer } from './api-server.js';
import { flags, type Running, startServer, startTogether } from './server.js';
import { startTemporal, type TemporalServer } from './temporal.js';

export interface Stack extends Running {
  management: ApiServer;
  temporal: TemporalServer;
}

/** A management cluster that serves the given kinds, and Temporal. It goes on from whatever `dir` holds. */
export function startStack(
  dir: string,
  resources: Resource[],
  apiServerFlags: string[] = [],
  temporalIn = startTemporal,
): Promise<Stack> {
  return startTogether(async (add) => {
    const starting = [
      startApiServer(join(dir, 'management'), apiServerFlags).then(add),
      temporalIn(join(dir, 'temporal')).then(add),
    ] as const;
    // When one fails, the other still has to be among the parts that are stopped.
    await Promise.allSettled(starting);
    const [management, temporal] = await Promise.all(starting);
    await installCrds(management.client, resources);
    // It looks for new kinds only twice a minute, so it comes after them.
    add(await startGarbageCollector(join(dir, 'management'), management.kubeconfigPath));
    return { management, temporal };
  });
}

async function startGarbageCollector(dir: string, kubeconfig: string): Promise<Running> {
  const controllers = 'garbage-collector-controller,namespace-controller';
  return startServer({
    name: 'kube-controller-manager',
    command: [
      join(await stackTools(), 'kube-controller-manager'),
      ...flags({ kubeconfig, controllers, 'leader-elect': false, 'secure-port': 0 }),
    ],
    logPath: join(dir, 'kube-controller-manager.log'),
    stopWith: 'SIGKILL',
  });
}
