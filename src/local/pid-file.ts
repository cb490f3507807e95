import { readFileSync } from 'node:fs';
import { readIfThere, writeWhole } from './files.js';

// A pid file holds the host's boot ID and the process's line from /proc/PID/stat. A pid alone is soon somebody else's.

const BOOT_ID = '/proc/sys/kernel/random/boot_id';

export function writePidFile(file: string): void {
  writeWhole(file, readFileSync(BOOT_ID, 'utf8') + readFileSync('/proc/self/stat', 'utf8'));
}

/** The pid in the file, while the very process that wrote it lives. */
export function livePid(file: string): number | undefined {
  const [bootId, line = ''] = readIfThere(file)?.split('\n') ?? [];
  if (bootId !== readFileSync(BOOT_ID, 'utf8').trim()) return undefined;
  const recorded = parseStat(line);
  const now = parseStat(readIfThere(`/proc/${recorded.pid}/stat`) ?? '');
  return now.startTime && now.startTime === recorded.startTime && !now.ended ? recorded.pid : undefined;
}

export function killRecorded(file: string): void {
  const pid = livePid(file);
  try {
    if (pid) process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

function parseStat(line: string): { pid: number; ended: boolean; startTime: string | undefined } {
  // The second field is the program's name, which may hold spaces and parentheses.
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
  // A process shows as a zombie as soon as its first thread has gone, while the others still hold its sockets.
  const ended = fields[0] === 'Z' && fields[17] === '1';
  return { pid: Number.parseInt(line, 10), ended, startTime: fields[19] };
}
