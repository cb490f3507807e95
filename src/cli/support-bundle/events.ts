import { type Event, Events } from '../../api/core.js';
import type { Reader } from '../../clients/kube/kube.js';

const OURS = ['quorate', 'quorate-join-guard'];
const LEFT_OUT = "(left out, since another controller's message may quote a secret)";

/** What the newer Events API writes has other fields in place of the source, the times and the count. */
type Stored = Pick<Event, 'involvedObject' | 'metadata'> &
  Partial<Event> & {
    reportingComponent?: string;
    eventTime?: string;
    series?: { count?: number; lastObservedTime?: string };
  };

export interface ShownEvent {
  at: string;
  lastAt?: string;
  count: number;
  object: string;
  source?: string;
  type?: string;
  reason?: string;
  message?: string;
}

/** Of the objects of one kind that have these names. An Event's annotations are left out too. */
export async function readEvents(
  kube: Reader,
  namespace: string,
  kind: string,
  names: string[],
): Promise<ShownEvent[]> {
  if (names.length === 0) return [];
  const fields = { 'involvedObject.kind': kind, ...(names.length === 1 && { 'involvedObject.name': names.join() }) };
  const events: Stored[] = await kube.list(Events, { namespace, fields });
  return events.filter(({ involvedObject }) => names.includes(involvedObject.name)).map(shown);
}

function shown(event: Stored): ShownEvent {
  const { involvedObject, type, reason, series } = event;
  const source = event.source?.component || event.reportingComponent;
  return {
    at: event.firstTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp ?? '',
    lastAt: series?.lastObservedTime ?? event.lastTimestamp ?? undefined,
    count: series?.count ?? event.count ?? 1,
    object: `${involvedObject.kind}/${involvedObject.name}`,
    source,
    type,
    reason,
    message: OURS.includes(source ?? '') ? event.message : LEFT_OUT,
  };
}
