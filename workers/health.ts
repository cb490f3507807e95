import { once } from 'node:events';
import { createServer } from 'node:http';
import { causeOf } from '../src/api/cause.js';
import type { Metrics } from './metrics/metrics.js';

export interface HealthAddress {
  host: string;
  port: number;
}

/** Answers a kubelet's probes, and Prometheus. A problem fails readiness but not liveness, since a restart would not fix it. */
export async function serveHealth(
  address: HealthAddress,
  problems: () => string[],
  metrics: Metrics,
): Promise<{ close(): void }> {
  const checks = new Map([
    ['/healthz', () => []],
    ['/readyz', problems],
  ]);
  const server = createServer(({ url = '' }, response) => {
    const [path = ''] = url.split('?');
    if (path === '/metrics')
      return void metrics.scrape().then(
        (text) => response.writeHead(200, { 'content-type': metrics.contentType }).end(text),
        (error) => response.writeHead(500, { 'content-type': 'text/plain' }).end(`${causeOf(error)}\n`),
      );
    const found = checks.get(path)?.();
    const [status, text] = !found ? [404, 'not found'] : found.length ? [503, found.join('\n')] : [200, 'ok'];
    response.writeHead(status, { 'content-type': 'text/plain' }).end(`${text}\n`);
  });
  await once(server.listen(address), 'listening');
  return { close: () => server.close().closeAllConnections() };
}
