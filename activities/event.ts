import { Events } from '../src/api/core.js';
import type { EntityRef } from '../src/api/temporal/messages.js';
import { ignoring, type Kube } from '../src/clients/kube/kube.js';
import { timestamp } from '../src/objects/conditions.js';
import type { Notice } from './ports.js';

/** Creates one Event. A repeat must have the same name, so that the API server drops it, and then this is false. */
export async function createEvent(
  kube: Pick<Kube, 'create'>,
  involvedObject: EntityRef & { apiVersion: string; kind: string },
  { name, component, at, type = 'Normal', reason, message }: Notice & { name: string; component: string; at: number },
): Promise<boolean> {
  const { apiVersion, kind } = Events;
  // That is where kubectl looks for the Events of an object that is in no namespace.
  const metadata = { namespace: involvedObject.namespace || 'default', name };
  const series = { firstTimestamp: timestamp(at), lastTimestamp: timestamp(at), count: 1 };
  const event = { apiVersion, kind, metadata, involvedObject, type, reason, message, source: { component }, ...series };
  return (await kube.create(Events, event).catch(ignoring('AlreadyExists'))) !== undefined;
}
