import { once } from 'node:events';
import { createServer } from 'node:http';

export interface HealthAddress {
  host: string;
  port: number;
}

/** Answers a kubelet's probes. Trouble makes a process unready but not dead, since a restart would not cure it. */
export async function serveHealth(address: HealthAddress, troubles: () => string[]): Promise<{ close(): void }> {
  const checks = new Map([
    ['/healthz', () => []],
    ['/readyz', troubles],
  ]);
  const server = createServer(({ url = '' }, response) => {
    const found = checks.get(url.split('?')[0] ?? '')?.();
    const [status, text] = !found ? [404, 'not found'] : found.length ? [503, found.join('\n')] : [200, 'ok'];
    response.writeHead(status, { 'content-type': 'text/plain' }).end(`${text}\n`);
  });
  await once(server.listen(address), 'listening');
  return { close: () => server.close().closeAllConnections() };
}
