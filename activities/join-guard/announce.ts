import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { Events } from '../../src/api/core.js';
import { KubeOneDeployments } from '../../src/api/kubeone.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import type { Finding } from '../../src/join-guard/answer.js';
import { timestamp } from '../../src/objects/conditions.js';
import type { Ports } from '../ports.js';

interface News extends Finding {
  type: 'Normal' | 'Warning';
  /** Tells two occasions for the same words apart. A retry on one occasion makes one Event. */
  occasion?: number;
}

/** Says it in the log and in an Event, since a KubeOne MachineDeployment has no conditions. */
export async function announce({ management, now }: Ports, log: Logger, ref: EntityRef, news: News): Promise<void> {
  const { type, reason, message, occasion } = news;
  const pool = `${ref.namespace}/${ref.name}`;
  log[type === 'Warning' ? 'warn' : 'info']({ pool, reason }, message);

  const digest = createHash('sha256').update(`${ref.uid} ${occasion} ${message}`).digest('hex');
  const { apiVersion, kind } = KubeOneDeployments;
  const time = timestamp(now());
  await management
    .create(Events, {
      apiVersion: Events.apiVersion,
      kind: Events.kind,
      metadata: { namespace: ref.namespace, name: `join-guard-${digest.slice(0, 20)}` },
      involvedObject: { apiVersion, kind, ...ref },
      type,
      reason,
      message,
      source: { component: 'quorate-join-guard' },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    })
    .catch(ignoring('AlreadyExists'))
    // Healing goes on without it.
    .catch((error) => log.warn({ pool, cause: causeOf(error) }, 'cannot record an Event'));
}
