import { destination, pino } from 'pino';
import { controlPlaneRole } from '../../workers/roles/control-plane.js';
import { standaloneRoles } from '../../workers/roles/standalone.js';
import { serve } from '../../workers/serve.js';
import { installCrds, standaloneResources } from '../standalone/crds/install.js';
import { InputError } from './input-error.js';
import { connectManagement, type KubeOptions } from './management.js';

interface RunOptions extends KubeOptions {
  standalone?: boolean;
  all?: boolean;
  temporalAddress: string;
  temporalNamespace: string;
  /** These three are in milliseconds. */
  remoteConnectionGracePeriod: number;
  remoteConditionsGracePeriod: number;
  bootstrapTokenTtl: number;
  logLevel: string;
}

export async function runCommand(options: RunOptions): Promise<void> {
  const grace = {
    connectionMs: options.remoteConnectionGracePeriod,
    conditionsMs: options.remoteConditionsGracePeriod,
  };
  if (grace.conditionsMs <= grace.connectionMs)
    throw new InputError('--remote-conditions-grace-period must be longer than --remote-connection-grace-period');
  const { standalone, all } = options;
  const { kube: management } = connectManagement(options);
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  try {
    if (standalone) await installCrds(management, standaloneResources);
    await serve({
      name: standalone ? 'quorate-standalone' : 'quorate',
      roles: [
        controlPlaneRole({ grace, scope: standalone || all ? 'all' : 'handedOver' }),
        ...(standalone ? standaloneRoles({ grace, tokenTtlMs: options.bootstrapTokenTtl }) : []),
      ],
      management,
      temporal: { connection: { address: options.temporalAddress }, namespace: options.temporalNamespace },
      log: pino({ level: options.logLevel }, destination(2)),
      signal: stop.signal,
    });
  } finally {
    management.close();
  }
}
