import { defineQuery, setCurrentDetails, setHandler, upsertMemo } from '@temporalio/workflow';
import type { Decision } from '../../src/api/temporal/decision.js';
import { type Due, memoAfter, type RunMemo } from '../../src/api/temporal/run-memo.js';
import { type Saga, STANDING, type Standing } from '../../src/api/temporal/standing.js';
import type { Engine } from '../engine/engine.js';
import { index, isIndexed } from './search-attributes.js';

/** Shows a control plane's decisions through Temporal: in a query, current details, search attributes and a memo. */
export function visibility(): Pick<Engine<unknown>, 'present' | 'presentRefusal'> {
  let latest: Standing | null = null;
  let memo: RunMemo = {};
  setHandler(defineQuery(STANDING), () => latest, {
    description: 'Whether it serves, what it does and what it waits for',
  });

  async function present({ display }: Decision, running: Saga | undefined): Promise<void> {
    if (!display) return;
    const { standing, endings, details, searchable } = display;
    latest = standing;
    setCurrentDetails(details);
    const { cause, generation } = standing;
    const next = memoAfter(memo, { due: dueOf(standing), endings, cause, generation, at: new Date().toISOString() });
    if (next !== memo) upsertMemo({ ...next });
    memo = next;
    // A run stays listed under the operation that it carried out.
    if (searchable) await index({ ...standing, saga: running ?? standing.saga ?? 'idle' });
  }

  async function presentRefusal(message: string): Promise<void> {
    latest &&= { ...latest, state: 'Blocked', reason: 'ObservationRefused', message, since: undefined };
    if (isIndexed('state')) await index({ state: 'Blocked' });
  }

  return { present, presentRefusal };
}

function dueOf({ saga, state, reason }: Standing): Due {
  return saga ?? (state === 'Paused' || reason === 'Handover' ? 'paused' : 'idle');
}
