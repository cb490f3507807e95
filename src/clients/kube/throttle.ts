import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeError } from './kube.js';

/** So that the requests which were refused together do not all come back together. */
const SPREAD = 0.1;

/**
 * Keeps to a server's `Retry-After`, whoever asks next: a retry, a probe or another workflow. It holds up only the
 * request that was refused, since a server also throttles one kind alone, while it fills its cache.
 */
export class Throttle {
  private readonly refused = new Map<string, { refusal: KubeError; until: number }>();

  note(request: string, refusal: KubeError): void {
    const now = Date.now();
    for (const [other, { until }] of this.refused) if (until <= now) this.refused.delete(other);
    this.refused.set(request, { refusal, until: now + (refusal.retryAfterMs ?? 0) });
  }

  /** Waits until the request may be sent. If that is after `latest`, it fails at once with the server's refusal. */
  async wait(request: string, latest: number, signal?: AbortSignal): Promise<void> {
    const last = this.refused.get(request);
    if (!last || last.until <= Date.now()) return;
    if (last.until > latest) throw last.refusal;
    await sleep((last.until - Date.now()) * (1 + Math.random() * SPREAD), undefined, { signal });
  }
}
