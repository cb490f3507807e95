import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { stackTools } from '../tools.js';
import { LOOPBACK, portFor } from './ports.js';
import { flags, type Running, startServer } from './server.js';

const PROBE_DEADLINE_MS = 5_000;

export interface TemporalServer extends Running {
  address: string;
  namespace: string;
  uiUrl: string;
}

/** Temporal's dev server with its UI. It keeps all that it has in `dir`. */
export async function startTemporal(dir: string): Promise<TemporalServer> {
  const temporal = join(await stackTools(), 'temporal');
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const port = await portFor(dir, 'temporal');
  const uiPort = await portFor(dir, 'ui');
  const uiUrl = `http://${LOOPBACK}:${uiPort}`;
  const namespace = 'default';
  const server = await startServer({
    name: 'Temporal',
    command: [
      ...[temporal, 'server', 'start-dev', '--disable-config-file', '--disable-config-env'],
      ...flags({ ip: LOOPBACK, port, 'ui-port': uiPort, 'db-filename': join(dir, 'temporal.db') }),
      // Several times the speed, at the price of the last commits on a power cut. Safety needs none of them.
      ...['--sqlite-pragma=journal_mode=WAL', '--sqlite-pragma=synchronous=NORMAL'],
      '--dynamic-config-value=frontend.enableServerVersionCheck=false',
    ],
    env: { TEMPORAL_VERSION_CHECK_DISABLED: '1' },
    logPath: join(dir, 'temporal.log'),
    // The UI passes this on to the server, so an answer proves both.
    async probe() {
      const signal = AbortSignal.timeout(PROBE_DEADLINE_MS);
      const response = await fetch(`${uiUrl}/api/v1/namespaces/${namespace}/workflows`, { signal });
      const body = await response.text();
      if (!response.ok) throw new Error(body);
    },
  });
  return { ...server, address: `${LOOPBACK}:${port}`, namespace, uiUrl };
}
