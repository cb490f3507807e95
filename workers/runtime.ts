import { Runtime, type Logger as SdkLogger } from '@temporalio/worker';
import type { Logger } from 'pino';
import { causeOf } from '../src/api/cause.js';

type Level = 'trace' | 'debug' | 'info' | 'warn' | 'error';

let installed = false;

/** A process has one runtime, which writes to the first log that it is given. */
export function installRuntime(log: Logger): void {
  if (installed) return;
  installed = true;
  Runtime.install({
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    logger: sdkLogger(log),
  });
}

export function sdkLogger(log: Logger): SdkLogger {
  const at =
    (level: Level) =>
    (message: string, meta: object = {}): void =>
      log[level](plainValues(meta), message);
  return {
    log: (level, message, meta) => at(level.toLowerCase() as Level)(message, meta),
    trace: at('trace'),
    debug: at('debug'),
    info: at('debug'),
    warn: at('warn'),
    error: at('error'),
  };
}

/** The SDK logs whole objects, such as a worker's options, and credentials can be reached from those. */
function plainValues(meta: object): object {
  const entries = Object.entries(meta).flatMap(([key, value]: [string, unknown]) => {
    if (value instanceof Error) return [[key, causeOf(value)]];
    return key === 'taskToken' || typeof value === 'object' ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}
