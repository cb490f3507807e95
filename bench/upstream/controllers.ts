import { join } from 'node:path';
import { LOOPBACK } from '../../src/local/stack/ports.js';
import { type Running, startServer } from '../../src/local/stack/server.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { QUORATE_ENV } from '../environment.js';
import { assertReady, startManager, type Variation } from './managers.js';
import type { Side } from './options.js';
import { KCP, type Site } from './site.js';

/** One process of a control plane controller. */
export interface Controller extends Running {
  side: Side;
  pid: number;
  logPath: string;
  metricsUrl: string;
}

/** Each process gets a port and a log of its own. */
let started = 0;
const FIRST_PORT = 10_000;

export async function startUpstream(site: Site, { settings, through }: Variation = {}): Promise<Controller> {
  const logName = `${KCP}-${++started}`;
  const address = `${LOOPBACK}:${FIRST_PORT + started}`;
  const { pid = NaN, ...running } = await startManager(site.management, KCP, site.dir, {
    settings: { 'diagnostics-address': address, 'insecure-diagnostics': true, ...settings },
    through,
    logName,
  });
  const logPath = join(site.dir, `${logName}.log`);
  return { ...running, side: 'upstream', pid, logPath, metricsUrl: `http://${address}/metrics` };
}

/** Upstream's manager as `quorate run --all` needs it: it acts on nothing, and answers admission. */
export function startWebhooks(site: Site): Promise<Controller> {
  return startUpstream(site, { settings: { 'watch-filter': 'nothing' } });
}

export async function startQuorate(site: Site, ...args: string[]): Promise<Controller> {
  const logPath = join(site.dir, `quorate-${++started}.log`);
  const port = FIRST_PORT + started;
  const { pid = NaN, ...running } = await startServer({
    name: 'quorate',
    command: [process.execPath, join(PACKAGE_ROOT, 'bin', 'quorate.js'), 'run', `--health-port=${port}`, ...args],
    logPath,
    env: {
      KUBECONFIG: site.management.kubeconfigPath,
      TEMPORAL_ADDRESS: site.temporalAddress,
      ...QUORATE_ENV,
    },
    probe: () => assertReady(`${LOOPBACK}:${port}`),
  });
  return { ...running, side: 'quorate', pid, logPath, metricsUrl: `http://${LOOPBACK}:${port}/metrics` };
}

export type Start = (starting: Promise<Controller>) => Promise<Controller>;

/** Stops what `use` has started when it ends, and fails it when one of them ends other than by its `stop`. */
export async function withControllers<T>(use: (start: Start) => Promise<T>): Promise<T> {
  const running = new Set<Controller>();
  try {
    return await new Promise<T>((resolve, reject) => {
      const start: Start = async (starting) => {
        const controller = await starting;
        running.add(controller);
        void controller.ended.then((error) => running.has(controller) && reject(error));
        return {
          ...controller,
          stop() {
            running.delete(controller);
            return controller.stop();
          },
        };
      };
      use(start).then(resolve, reject);
    });
  } finally {
    for (const controller of [...running].toReversed()) await controller.stop();
  }
}

/** Upstream's manager runs on both sides, so `quorate` is the only part that may be missing. */
export async function startSide(
  site: Site,
  side: Side,
  start: Start,
): Promise<{ kcpManager: Controller; quorate?: Controller }> {
  if (side === 'upstream') return { kcpManager: await start(startUpstream(site)) };
  return { kcpManager: await start(startWebhooks(site)), quorate: await start(startQuorate(site, '--all')) };
}
