import { destination, pino } from 'pino';
import { joinGuardRole } from '../../../workers/roles/join-guard.js';
import { serve } from '../../../workers/serve.js';
import { KubeOneDeployments } from '../../api/kubeone.js';
import { DEFAULT_PACE } from '../../join-guard/healing.js';
import { connectManagement, type KubeOptions } from '../management.js';
import { stopSignal } from '../stop-signal.js';
import { type TemporalOptions, temporalTarget } from '../temporal-settings.js';
import { checkNamespace, servedVersions } from './scope.js';

interface HealOptions extends KubeOptions, TemporalOptions {
  reviveInlineTokens?: boolean;
  /** In milliseconds. */
  joinTimeout: number;
}

export async function healCommand(options: HealOptions): Promise<void> {
  const { namespace, reviveInlineTokens: reviveInline = false, joinTimeout: joinTimeoutMs } = options;
  checkNamespace(namespace);
  const temporal = temporalTarget(options);
  const { kube: management, target } = connectManagement(options);
  const log = pino({ level: 'info' }, destination(2));
  log.info(target, 'using this management cluster');
  const signal = stopSignal(log);
  try {
    if (!(await servedVersions(management))(KubeOneDeployments).includes(KubeOneDeployments.apiVersion))
      throw new Error("this cluster serves no KubeOne pools. Cluster API's are only reported: leave out --heal.");
    const roles = [joinGuardRole({ ...DEFAULT_PACE, reviveInline, joinTimeoutMs }, log)];
    await serve({ name: 'quorate-join-guard', roles, namespace, management, temporal, log, signal });
  } finally {
    management.close();
  }
}
