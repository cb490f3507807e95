import { setFlagsFromString } from 'node:v8';
import { backupRole } from '../../workers/roles/backup.js';
import { controlPlaneRole } from '../../workers/roles/control-plane.js';
import { pacingRole } from '../../workers/roles/pacing.js';
import { restoreRole } from '../../workers/roles/restore.js';
import { standaloneRoles } from '../../workers/roles/standalone.js';
import type { Service } from '../../workers/serve.js';
import { serviceName } from '../api/temporal/task-queue.js';
import type { Settings } from '../control-plane/model/model.js';
import { installCrds, standaloneResources } from '../standalone/crds/install.js';
import { InputError } from './input-error.js';
import { checkNamespace, type KubeOptions } from './management.js';
import { serveUntilStopped } from './service.js';
import type { TemporalOptions } from './temporal-settings.js';

interface RunOptions extends KubeOptions, TemporalOptions {
  standalone?: boolean;
  all?: boolean;
  trustTemporal?: boolean;
  only?: Service['only'];
  healthHost: string;
  healthPort?: string;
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
  const { standalone, all, namespace, only } = options;
  checkNamespace(namespace);
  const health = healthAddress(options);
  // V8 would let garbage grow to three times what is in use, and memory is what limits the size of a fleet.
  setFlagsFromString('--heap-growing-percent=30');
  // One small buffer that lives as long as a connection keeps its whole slab, which is 64 KiB on Node 26.
  Buffer.poolSize = 2_048;
  const settings: Settings = {
    grace,
    scope: standalone || all ? 'all' : 'handedOver',
    standalone: Boolean(standalone),
  };
  await serveUntilStopped(options, options.logLevel, ({ management }, leaseNamespace) => ({
    name: serviceName(options),
    roles: [
      controlPlaneRole(settings),
      pacingRole({ trustsTemporal: options.trustTemporal, namespace }),
      backupRole(),
      restoreRole(settings),
      ...(standalone ? standaloneRoles({ grace, tokenTtlMs: options.bootstrapTokenTtl }) : []),
    ],
    prepare: standalone ? () => installCrds(management, standaloneResources) : undefined,
    namespace,
    leaseNamespace,
    only,
    health,
    outageGraceMs: grace.connectionMs,
  }));
}

function healthAddress({ healthHost: host, healthPort }: RunOptions): Service['health'] {
  if (healthPort === undefined) return undefined;
  const port = Number(healthPort);
  if (!/^[1-9]\d*$/.test(healthPort) || port > 65_535)
    throw new InputError('--health-port must be a number from 1 to 65535');
  // Node would listen on every address.
  if (!host) throw new InputError('--health-host must not be empty');
  return { host, port };
}
