import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, openSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeWhole } from '../../files.js';

const POLL_MS = 250;
const RESTART_DELAY_MS = 1_000;

type Service = 'kubelet' | 'containerd';

/** `bin/systemctl` makes and removes this file. */
export const startedFile = (name: Service): string => `/var/lib/quorate/${name}-started`;

/** Runs a shell command whenever the service is started, as a systemd unit with `Restart=always` does. */
export async function supervise(name: Service, command: string): Promise<never> {
  const log = openSync(`/var/log/${name}.log`, 'a');
  for (; ; await sleep(RESTART_DELAY_MS)) {
    while (!existsSync(startedFile(name))) await sleep(POLL_MS);
    const child = spawn('sh', ['-c', command], { stdio: ['ignore', log, log] });
    writeWhole(`/run/${name}.pid`, String(child.pid));
    await once(child, 'exit');
    rmSync(`/run/${name}.pid`);
  }
}
