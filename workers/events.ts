import { createHash, randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { createEvent } from '../activities/event.js';
import type { Notice } from '../activities/ports.js';
import { causeOf } from '../src/api/cause.js';
import type { KubeObject } from '../src/api/meta.js';
import { refOf } from '../src/api/objects.js';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { plain } from '../src/api/text.js';
import type { Kube } from '../src/clients/kube/kube.js';

const WINDOW_MS = 10 * 60_000;
const MAX_IN_A_WINDOW = 100;

/** Writes Kubernetes Events. Nobody waits for one, and one that fails is lost. */
export class EventWriter {
  private window = 0;
  /** The names of this window's Events, by the UID of their object. */
  private readonly sent = new Map<string, Set<string>>();
  private warned = false;

  constructor(
    private readonly management: Pick<Kube, 'create'>,
    private readonly log: Logger,
    private readonly now = Date.now,
  ) {}

  announce(object: KubeObject, { type, reason, message, identity = randomUUID() }: Notice): void {
    const ref = refOf(object);
    const now = this.now();
    const window = Math.floor(now / WINDOW_MS);
    if (window !== this.window) this.sent.clear();
    this.window = window;

    // A repeat gets the same name, so the API server folds those of other replicas and of earlier processes too.
    const name = eventName(ref, [reason, identity, window]);
    const names = this.sent.get(ref.uid) ?? new Set();
    if (names.has(name) || names.size >= MAX_IN_A_WINDOW) return;
    this.sent.set(ref.uid, names.add(name));

    const involved = { apiVersion: object.apiVersion, kind: object.kind, ...ref };
    const event = { name, component: 'quorate', at: now, type, reason, message: plain(causeOf(message)) };
    void createEvent(this.management, involved, event).catch((error) => {
      const about = { namespace: ref.namespace, name: ref.name, reason, cause: causeOf(error) };
      this.log[this.warned ? 'debug' : 'warn'](about, 'an Event was not written');
      this.warned = true;
    });
  }
}

export function eventName({ name, uid }: EntityRef, identity: unknown[]): string {
  const digest = createHash('sha256')
    .update([uid, ...identity].join('\n'))
    .digest('hex');
  return `${name.slice(0, 200).replace(/[.-]+$/, '')}.${digest.slice(0, 16)}`;
}
