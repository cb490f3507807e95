import { readdirSync, readFileSync } from 'node:fs';

/** Linux reports CPU time in these, whatever the kernel's own tick is. */
const TICKS_PER_SECOND = 100;

/** With its children, of which PostgreSQL has one for each connection. */
export function cpuSeconds(pid: number): number {
  // The program's name comes before these fields, and may hold spaces.
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  const seconds = (ticks: string[]): number => ticks.reduce((sum, field) => sum + Number(field), 0) / TICKS_PER_SECOND;
  // This process's children are the other programs.
  if (pid === process.pid) return seconds(fields.slice(11, 13));
  return childrenOf(pid).reduce((sum, child) => sum + cpuSeconds(child), seconds(fields.slice(11, 15)));
}

export function rssMb(pid: number): number {
  return Math.round(Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024);
}

/** Sockets make up all but a few dozen of them. */
export function openFiles(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/** The program of that name that this process has started. */
export function childNamed(name: string): number {
  const pid = childrenOf(process.pid).find(
    (child) => readFileSync(`/proc/${child}/comm`, 'utf8').trim() === name.slice(0, 15),
  );
  if (!pid) throw new Error(`${name} is not running`);
  return pid;
}

function childrenOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

/** Starts counting. The result says how many CPU seconds each process has used since. */
export function meter<Name extends string>(pids: Record<Name, number>): () => Record<Name, number> {
  const before = mapValues(pids, cpuSeconds);
  return () => mapValues(pids, (pid, name) => rounded(cpuSeconds(pid) - before[name], 2));
}

export function mapValues<Name extends string, A, B>(
  record: Record<Name, A>,
  convert: (value: A, name: Name) => B,
): Record<Name, B> {
  const entries = Object.entries(record) as [Name, A][];
  return Object.fromEntries(entries.map(([name, value]) => [name, convert(value, name)])) as Record<Name, B>;
}

export function rounded(value: number, digits = 0): number {
  return Number(value.toFixed(digits));
}

export interface Spread {
  samples: number;
  p50: number;
  p99: number;
  max: number;
}

/** By nearest rank, so each figure is one that was measured. */
export function spreadOf(values: number[], digits = 0): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (share: number): number => rounded(sorted[Math.ceil(share * sorted.length) - 1] ?? NaN, digits);
  return { samples: sorted.length, p50: at(0.5), p99: at(0.99), max: at(1) };
}
