import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, chmodSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { causeOf } from '../../api/cause.js';
import { writeWhole } from '../files.js';
import { type CloudConfig, readCloudConfig } from './cloud-config.js';
import { BOOTSTRAP_LOG, BOOTSTRAP_RESULT } from './seed.js';

/** By the bootstrap contract, this file is the sign of success. */
const SENTINEL = '/run/cluster-api/bootstrap-success.complete';

/** Runs `startServices` and `bootcmd` at every boot, and the rest at each boot until it has once run to its end. */
export async function bootstrap(userData: string, hostName: string, startServices: () => Promise<void>): Promise<void> {
  const ended = existsSync(BOOTSTRAP_RESULT);
  try {
    await startServices();
    const { bootcmd, files, runcmd } = readCloudConfig(userData, hostName);
    await runScript('bootcmd', bootcmd);
    if (ended) return;
    files.forEach(writeFile);
    await runScript('runcmd', runcmd);
  } catch (error) {
    appendFileSync(BOOTSTRAP_LOG, `The bootstrap data cannot be run: ${causeOf(error)}\n`);
  }
  if (!ended) writeWhole(BOOTSTRAP_RESULT, existsSync(SENTINEL) ? 'succeeded' : 'failed');
}

function writeFile({ path, content, mode, append }: CloudConfig['files'][number]): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode, flag: append ? 'a' : 'w' });
  chmodSync(path, mode);
}

/** As under cloud-init, the commands share one shell, and one that fails does not stop the next. */
async function runScript(name: string, script: string): Promise<void> {
  const file = `/run/${name}.sh`;
  writeFileSync(file, script, { mode: 0o600 });
  const log = openSync(BOOTSTRAP_LOG, 'a');
  await once(spawn('sh', [file], { stdio: ['ignore', log, log] }), 'exit');
}
