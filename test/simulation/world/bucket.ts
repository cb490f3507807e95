import type { Clock } from '../clock.js';

/** The object store. A host reaches it only by presigned URLs. */
export class ModelBucket {
  readonly objects = new Map<string, string>();
  isUp = true;

  constructor(private readonly clock: Clock) {}

  presign(key: string, lifeMs: number): string {
    return `model://${key}?${this.clock.now + lifeMs}`;
  }

  /** Undefined where a request to this URL fails. */
  keyOf(url: string): string | undefined {
    const [key, expiresAt] = url.slice('model://'.length).split('?');
    return this.isUp && this.clock.now < Number(expiresAt) ? key : undefined;
  }
}
