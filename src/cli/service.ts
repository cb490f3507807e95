import { destination, type Logger, pino } from 'pino';
import { type Service, serve } from '../../workers/serve.js';
import { STEP_POLICY } from '../../workflows/engine/engine.js';
import { causeOf } from '../api/cause.js';
import type { Access } from '../clients/kube/access.js';
import { pemOf } from '../clients/kube/login/credentials.js';
import { VERSION } from '../package-root.js';
import { InputError } from './input-error.js';
import { type KubeOptions, withManagement } from './management.js';
import { handleSignals } from './signals.js';
import { type TemporalOptions, temporalTarget } from './temporal-settings.js';
import { checkTls } from './tls-settings.js';

const STOP_DEADLINE_MS = STEP_POLICY.scheduleToCloseTimeout + 5_000;

type Opened = Pick<Service, 'management' | 'temporal' | 'log' | 'signal'>;

/** Serves until SIGINT or SIGTERM. It will wait for its servers, so wrong settings are refused here. */
export async function serveUntilStopped(
  options: KubeOptions & TemporalOptions,
  level: string,
  describe: (opened: Opened, ownNamespace: string) => Omit<Service, keyof Opened>,
): Promise<void> {
  const temporal = temporalTarget(options);
  await withManagement(options, ({ kube: management, namespace, target }) => {
    checkCertificates(management.transport.access);
    const log = pino({ level }, destination(2));
    log.info({ version: VERSION, ...target }, 'using this management cluster');
    const opened = { management, temporal, log, signal: stopSignal(log) };
    return serve({ ...describe(opened, namespace), ...opened });
  });
}

/** The first SIGINT or SIGTERM aborts it. Ending at once is safe too, and only makes the next worker wait. */
function stopSignal(log: Logger): AbortSignal {
  const stop = new AbortController();
  function giveUp(): never {
    log.warn('stopped with work unfinished');
    process.exit(1);
  }
  function onSignal(): void {
    if (stop.signal.aborted) giveUp();
    log.info('stopping');
    stop.abort();
    setTimeout(giveUp, STOP_DEADLINE_MS).unref();
  }
  handleSignals(['SIGINT', 'SIGTERM'], onSignal);
  return stop.signal;
}

function checkCertificates({ cluster, user }: Access): void {
  if (!cluster.server.startsWith('https:')) return;
  try {
    const ca = pemOf(cluster, 'certificate-authority');
    checkTls({ ca, cert: pemOf(user, 'client-certificate'), key: pemOf(user, 'client-key') });
  } catch (error) {
    throw new InputError(`cannot connect to ${cluster.server}: ${causeOf(error)}`);
  }
}
