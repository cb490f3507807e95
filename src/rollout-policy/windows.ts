import { DateTime } from 'luxon';
import { DAYS, type Window } from '../api/rollout-policy.js';

const DAY_MS = 86_400_000;
/** A weekly window can fall into the hour that daylight saving skips. */
const DAYS_AHEAD = 16;

export interface Schedule {
  open: boolean;
  /** Of the window that is open. */
  closesAt?: number;
  /** Of the first window that is not open yet. */
  opensAt?: number;
}

/** Windows that touch count as one. With none, it is always open. */
export function scheduleAt(windows: Window[] | undefined, now: number): Schedule {
  if (!windows?.length) return { open: true };
  const [first, second] = spansAround(windows, Math.floor(now / DAY_MS)).filter(({ to }) => to > now);
  if (!first || first.from > now) return { open: false, opensAt: first?.from };
  const endless = first.to > now + (DAYS_AHEAD - 2) * DAY_MS;
  return endless ? { open: true } : { open: true, closesAt: first.to, opensAt: second?.from };
}

interface Span {
  from: number;
  to: number;
}

/** Time zone arithmetic costs more than all the rest of a plan. */
const known = { day: NaN, spans: new Map<string, Span[]>() };

function spansAround(windows: Window[], day: number): Span[] {
  if (known.day !== day) Object.assign(known, { day, spans: new Map() });
  const key = JSON.stringify(windows);
  const spans = known.spans.get(key) ?? joined(windows.flatMap((window) => spansOf(window, day)));
  known.spans.set(key, spans);
  return spans;
}

function spansOf({ days = [...DAYS], start, end, timeZone }: Window, day: number): Span[] {
  const today = DateTime.fromMillis(day * DAY_MS, { zone: timeZone }).startOf('day');
  const at = (date: DateTime, clock: string): number =>
    date.set({ hour: Number(clock.slice(0, 2)), minute: Number(clock.slice(3)) }).toMillis();
  return Array.from({ length: DAYS_AHEAD + 2 }, (_, index) => today.plus({ days: index - 1 }))
    .filter(({ weekday }) => days.some((name) => name === DAYS[weekday - 1]))
    .map((date) => ({ from: at(date, start), to: at(end > start ? date : date.plus({ days: 1 }), end) }))
    .filter(({ from, to }) => from < to);
}

function joined(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.from - b.from)) {
    const last = result.at(-1);
    if (last && span.from <= last.to) last.to = Math.max(last.to, span.to);
    else result.push(span);
  }
  return result;
}
