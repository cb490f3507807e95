import { joinGuardRole } from '../../../workers/roles/join-guard.js';
import { KubeOneDeployments } from '../../api/kubeone.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { KubeError } from '../../clients/kube/kube.js';
import { Misconfigured } from '../../clients/kube/misconfigured.js';
import { REQUEST_DEADLINE_MS } from '../../clients/kube/transport.js';
import { DEFAULT_DELAYS } from '../../join-guard/healing.js';
import { checkNamespace, type KubeOptions } from '../management.js';
import { serveUntilStopped } from '../service.js';
import type { TemporalOptions } from '../temporal-settings.js';
import { servedVersions } from './read.js';

interface HealOptions extends KubeOptions, TemporalOptions {
  reviveInlineTokens?: boolean;
  /** In milliseconds. */
  joinTimeout: number;
}

export async function healCommand(options: HealOptions): Promise<void> {
  const { namespace, reviveInlineTokens: reviveInline = false, joinTimeout: joinTimeoutMs } = options;
  checkNamespace(namespace);
  await serveUntilStopped(options, 'info', ({ management, log }) => ({
    name: 'quorate-join-guard',
    roles: [joinGuardRole({ ...DEFAULT_DELAYS, reviveInline, joinTimeoutMs }, log)],
    prepare: () => requirePools(management),
    namespace,
  }));
}

async function requirePools(management: KubeClient): Promise<void> {
  const served = async (): Promise<boolean> =>
    (await servedVersions(management))(KubeOneDeployments).includes(KubeOneDeployments.apiVersion);
  if (await served()) return;
  // An API server that is starting answers before it has loaded its CRDs.
  await management.transport.open({ path: '/readyz' }, AbortSignal.timeout(REQUEST_DEADLINE_MS)).then(
    (answer) => answer.resume(),
    (error) => {
      if (!(error instanceof KubeError && [403, 404].includes(error.status))) throw error;
    },
  );
  if (!(await served()))
    throw new Misconfigured("this cluster serves no KubeOne pools. Cluster API's are only reported: leave out --heal.");
}
