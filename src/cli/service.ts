import { destination, pino } from 'pino';
import type { Service } from '../../workers/serve.js';
import { causeOf } from '../api/cause.js';
import type { Access } from '../clients/kube/access.js';
import { pemOf } from '../clients/kube/login/credentials.js';
import { VERSION } from '../package-root.js';
import { InputError } from './input-error.js';
import { connectManagement, type KubeOptions } from './management.js';
import { stopSignal } from './stop-signal.js';
import { type TemporalOptions, temporalTarget } from './temporal-settings.js';
import { checkTls } from './tls-settings.js';

/** What a command needs to run until it is stopped. It will wait for its servers, so wrong settings are refused here. */
export function openService(
  options: KubeOptions & TemporalOptions,
  level: string,
): Pick<Service, 'management' | 'temporal' | 'log' | 'signal'> {
  const temporal = temporalTarget(options);
  const { kube: management, target } = connectManagement(options);
  checkCertificates(management.transport.access);
  const log = pino({ level }, destination(2));
  log.info({ version: VERSION, ...target }, 'using this management cluster');
  return { management, temporal, log, signal: stopSignal(log) };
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
