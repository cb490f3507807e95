import { isDeleting } from '../../src/api/objects.js';
import type { Summary } from '../../src/control-plane/explain/summary.js';
import { isFalse } from '../../src/objects/conditions.js';
import { type Definition, secondsOf } from './gauges.js';
import type { Scraped } from './scraped.js';

const STATES: Summary['state'][] = ['Settled', 'Working', 'Waiting', 'Blocked', 'Paused', 'Pending'];

export const STATE_GAUGES: Definition<Scraped>[] = [
  {
    name: 'quorate_state',
    help: '1 for the state that quorate status shows, and 0 for the others',
    labels: ['state'],
    read: ({ summary }) => STATES.map((state) => [Number(state === summary.state), { state }]),
  },
  {
    name: 'quorate_blocked',
    help: '1 while a person is needed, with the reason',
    labels: ['reason'],
    read: ({ own }) => (own.state === 'Blocked' ? [[1, { reason: own.reason ?? '' }]] : []),
  },
  {
    name: 'quorate_waiting',
    help: '1 while it waits or is paused, with the reason',
    labels: ['reason'],
    read: ({ own }) => (own.state === 'Waiting' || own.state === 'Paused' ? [[1, { reason: own.reason ?? '' }]] : []),
  },
  {
    name: 'quorate_available',
    help: 'Whether it serves; absent before it is initialised, during its deletion and while that is unknown',
    read: ({ group, summary: { available } }) =>
      available === 'Unknown' || isDeleting(group) || isFalse(group, 'Initialized')
        ? []
        : [[Number(available === 'True')]],
  },
  {
    name: 'quorate_time_without_progress_seconds',
    help: 'How long there has been work to do with no Machine joining or leaving; 0 when settled, paused or paced',
    read: ({ stalledMs }) => [[Math.floor(stalledMs / 1000)]],
  },
  {
    name: 'quorate_unknown_replicas',
    help: 'Machines whose last-known status has run out',
    read: ({ summary }) => [[summary.replicas.unknown]],
  },
  {
    name: 'quorate_unknown_replicas_last_seen_timestamp_seconds',
    help: 'When the Machines that are unknown were last seen',
    read: ({ summary }) => [[secondsOf(summary.lastSeen)]],
  },
];
