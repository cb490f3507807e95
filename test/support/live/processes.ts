import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Box } from '../../../src/local/box.js';

interface Process {
  pid: number;
  parent: number;
  program: string;
  /** Tells it from a later process with the same pid. */
  startTime: string;
  folder: string;
}

/** Every process that was started for a machine or a hub in `dir`, even one whose folder has been removed. */
export function fleetProcesses(dir: string): Process[] {
  return withDescendants(({ folder }) => ['machines', 'hubs'].some((f) => folder.startsWith(join(dir, f))));
}

export function boxOf(dir: string, hostName: string): Box {
  const box = Box.all(dir).find((one) => one.identity()?.name === hostName);
  if (!box) throw new Error(`there is no machine ${hostName}`);
  return box;
}

export function processesOf(box: Box): Process[] {
  const first = box.daemon.pid();
  return withDescendants(({ pid }) => pid === first);
}

function withDescendants(isChosen: (process: Process) => boolean): Process[] {
  const all = readdirSync('/proc').flatMap((entry) => (/^\d+$/.test(entry) && processOf(Number(entry))) || []);
  const found = new Set(all.filter(isChosen));
  for (const { pid } of found) for (const other of all) if (other.parent === pid) found.add(other);
  return [...found];
}

export function isRunning({ pid, startTime }: Process): boolean {
  return processOf(pid)?.startTime === startTime;
}

function processOf(pid: number): Process | undefined {
  try {
    const [, program, rest] = readFileSync(`/proc/${pid}/stat`, 'utf8').match(/\((.*)\) (.*)/s) ?? [];
    const fields = rest.split(' ');
    return { pid, program, parent: Number(fields[1]), startTime: fields[19], folder: readlinkSync(`/proc/${pid}/cwd`) };
  } catch {
    // It has ended, or is another user's.
    return undefined;
  }
}
