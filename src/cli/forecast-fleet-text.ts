import { MachineDeployments } from '../api/pool.js';
import { distroFor, isTemplate } from '../control-plane/check/control-plane.js';
import { droppedWarning } from '../control-plane/explain/dropped.js';
import type { FleetPlan } from '../fleet-plan/fleet-plan.js';
import { type Change, type Item, keyOf, type MachineCounts, NO_MACHINES, type Place } from '../fleet-plan/item.js';
import { signed } from '../objects/audit.js';
import { holdTitle } from '../objects/hold.js';
import { endSentence } from './forecast-text.js';

const ACTIONS = { create: 'created', change: 'changed', delete: 'deleted', none: 'not edited' };

export function fleetLines({ items, unchanged }: FleetPlan, notes: string[]): string[] {
  const headingOf = ({ error, cluster, ...place }: Item): string =>
    error ? 'Not planned' : place.policy ? waveTitle(place).replace(/^w/, 'W') : cluster ? 'No policy' : '';
  const sections = items.flatMap((item, index) => {
    const [heading, earlier] = [headingOf(item), items[index - 1]];
    const isFirst = !earlier || headingOf(earlier) !== heading;
    return [
      ...(isFirst && earlier ? [''] : []),
      ...(isFirst && heading ? [`${heading}:`] : []),
      ...itemLines(item).map((line) => (heading ? `  ${line}` : line)),
    ];
  });
  const planned = items.filter(({ error }) => !error);
  const among = (some: Item[]): string =>
    groups(
      some.filter(({ kind }) => distroFor(kind) && !isTemplate(kind)).length,
      some.filter(({ kind }) => kind === MachineDeployments.kind).length,
    );
  const sum = (key: keyof MachineCounts): number =>
    planned.reduce((all, { machines = NO_MACHINES }) => all + machines[key], 0);
  const machines = machinesPhrase(
    { replace: sum('replace'), add: sum('add'), remove: sum('remove') },
    planned.some(({ incomplete }) => incomplete),
  );
  const stopped = planned.filter(({ end }) => end?.state === 'blocked' || end?.state === 'waiting');
  return [
    ...sections,
    ...(sections.length > 0 ? [''] : []),
    ...notes.map((note) => `Note: ${note}`),
    `Affected: ${among(planned)}; ${machines}.`,
    ...(stopped.length > 0 ? [`Held up: ${among(stopped)}.`] : []),
    ...(planned.length < items.length ? [`Not planned: ${counted(items.length - planned.length, 'object')}.`] : []),
    `Unchanged: ${groups(unchanged.controlPlanes, unchanged.pools)}.`,
  ];
}

export function itemLines(item: Item, more: string[] = []): string[] {
  const { action, machines, incomplete, changes, previous, holds = [], notes, end, error } = item;
  const summary = [action && ACTIONS[action], machines && machinesPhrase(machines, incomplete)]
    .filter(Boolean)
    .join('; ');
  const details = [
    ...(error?.split('\n').map((line) => `Error: ${line}`) ?? []),
    ...changes.map(changeLine),
    ...(previous ? [moveSentence(previous, item)] : []),
    ...more,
    ...holds.map((hold) => `Under a ${holdTitle(hold)}${signed(hold)}.`),
    ...notes.map((note) => `Note: ${note}`),
    ...droppedWarning(item.droppedByRollout),
    ...(end ? [endSentence(end)] : []),
  ];
  return [`${keyOf(item)}${summary && `: ${summary}`}`, ...details.map((line) => `  ${line}`)];
}

export function waveTitle({ policy, wave }: Place): string {
  return `wave ${wave} of RolloutPolicy ${policy}`;
}

function changeLine({ field, from, to, of }: Change): string {
  const values = from === undefined && to === undefined ? '' : `: ${from ?? '(none)'} -> ${to ?? '(none)'}`;
  return `Changes${of ? ` in its ${of}` : ''}: ${field}${values}`;
}

function moveSentence(from: Place, to: Place): string {
  if (!to.policy) return `Loses its policy: it leaves ${waveTitle(from)}.`;
  if (!from.policy) return `Joins ${waveTitle(to)}.`;
  return `Moves from ${from.policy === to.policy ? `wave ${from.wave}` : waveTitle(from)} to ${waveTitle(to)}.`;
}

function machinesPhrase({ replace, add, remove }: MachineCounts, incomplete = false): string {
  const parts = Object.entries({ replace, add, remove })
    .filter(([, count]) => count > 0)
    .map(([verb, count], index) => `${index === 0 ? counted(count, 'Machine') : count} to ${verb}`);
  if (parts.length === 0) return incomplete ? 'Machines may change' : 'no Machine changes';
  return `${parts.join(', ')}${incomplete ? ', and maybe more' : ''}`;
}

function groups(controlPlanes: number, pools: number): string {
  return `${counted(controlPlanes, 'control plane')} and ${counted(pools, 'pool')}`;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
