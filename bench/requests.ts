import { text } from 'node:stream/consumers';
import type { KubeClient } from '../src/clients/kube/client.js';
import { REQUEST_DEADLINE_MS } from '../src/clients/kube/transport.js';
import { mapValues, rounded } from './meter.js';

/** What an API server has answered so far, by its own count. Watches and the renewals of Leases are left out. */
export async function requestsTo({ transport }: KubeClient): Promise<{ reads: number; writes: number }> {
  const metrics = await text(await transport.open({ path: '/metrics' }, AbortSignal.timeout(REQUEST_DEADLINE_MS)));
  const count = (verbs: string): number =>
    [...metrics.matchAll(new RegExp(`^apiserver_request_total\\{.*verb="(?:${verbs})".* (\\S+)$`, 'gm'))]
      .filter(([series]) => !series.includes('resource="leases"'))
      .reduce((sum, [, requests]) => sum + Number(requests), 0);
  return { reads: count('GET|LIST'), writes: count('POST|PUT|PATCH|APPLY|DELETE') };
}

/** Quorate's attempts so far, by activity. */
export async function activitiesAt(...metricsUrls: string[]): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  const series = /^quorate_step_duration_seconds_count\{step="(\w+)",outcome="(\w+)".* (\S+)$/gm;
  for (const url of metricsUrls)
    for (const [, step, outcome, count] of (await (await fetch(url)).text()).matchAll(series)) {
      const name = outcome === 'done' ? `${step}` : `${step} ${outcome}`;
      counts[name] = (counts[name] ?? 0) + Number(count);
    }
  return counts;
}

/** How much each count has grown for one Machine, and all of them together. */
export function perMachine(
  before: Record<string, number>,
  after: Record<string, number>,
  machines: number,
): Record<string, number> {
  const grown = Object.entries(after).map(([name, count]): [string, number] => [name, count - (before[name] ?? 0)]);
  const all = grown.reduce((sum, [, count]) => sum + count, 0);
  const counts = Object.fromEntries([['all', all], ...grown.filter(([, count]) => count > 0)]);
  return mapValues<string, number, number>(counts, (count) => rounded(count / machines, 1));
}
