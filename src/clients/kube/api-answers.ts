import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { agentFor } from './agent.js';
import { proxyFor } from './proxy.js';

const DEADLINE_MS = 2_000;
const MAX_ANSWER_LENGTH = 64 * 1024;

/** Whether a Kubernetes API answers at `host:port`. A load balancer with nothing behind it does not count. */
export async function apiAnswers(endpoint: string): Promise<boolean> {
  if (/[/\\@?#]/.test(endpoint)) return false;
  try {
    const server = new URL(`https://${endpoint}/api`);
    const agent = agentFor({ server, proxy: proxyFor(server) });
    const signal = AbortSignal.timeout(DEADLINE_MS);
    // The CA may be the very thing that has been lost. Nothing is sent, and a false yes only keeps Quorate from acting.
    const request = get(server, { agent, rejectUnauthorized: false, signal }).on('error', () => {});
    const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
    let body = '';
    for await (const chunk of response) {
      body += chunk;
      if (body.length > MAX_ANSWER_LENGTH) return false;
    }
    return ['Status', 'APIVersions'].includes(JSON.parse(body).kind);
  } catch {
    return false;
  }
}
