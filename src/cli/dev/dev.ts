import { mkdir, rm } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { destination, pino } from 'pino';
import { quote } from 'shell-quote';
import { localRole } from '../../../workers/roles/local.js';
import { serve } from '../../../workers/serve.js';
import { causeOf } from '../../api/cause.js';
import { LocalClusters, LocalMachines, LocalMachineTemplates } from '../../api/local.js';
import { plain } from '../../api/text.js';
import { LockTaken, withFileLock } from '../../local/file-lock.js';
import { stopAll } from '../../local/fleet.js';
import { checkHost } from '../../local/host.js';
import { type Running, startTogether } from '../../local/stack/server.js';
import { type Stack, startStack } from '../../local/stack/stack.js';
import { stackTools } from '../../local/tools.js';
import { standaloneResources } from '../../standalone/crds/install.js';
import { InputError } from '../input-error.js';
import { handleSignals } from '../signals.js';
import { variablesOf, writeEnvFile } from './env-file.js';
import { serveStore } from './store.js';
import { superviseWorker } from './worker.js';

const RESOURCES = [...standaloneResources, LocalClusters, LocalMachines, LocalMachineTemplates];

/** Runs the embedded stack, the local provider and a worker, until a signal comes or a server dies. */
export async function devCommand(options: { dir: string; bootstrapTokenTtl: number }): Promise<void> {
  await checkHost();
  const dir = resolve(options.dir);
  if (dir.includes(delimiter))
    throw new InputError(`--dir ${dir}: KUBECONFIG and PATH cannot hold a path with "${delimiter}" in it`);
  if (plain(dir) !== dir) throw new InputError('--dir cannot have a control character in its path');
  await mkdir(dir, { recursive: true, mode: 0o700 }).catch((error) => {
    throw new InputError(`--dir ${dir} cannot be used as a folder: ${causeOf(error)}`);
  });
  await withFileLock(join(dir, 'dev.lock'), 0, () =>
    runIn(dir, [`--bootstrap-token-ttl=${options.bootstrapTokenTtl}ms`, '--trust-temporal']),
  ).catch((error) => {
    if (!(error instanceof LockTaken)) throw error;
    throw new InputError(`${dir} is in use by another quorate dev. Stop that one, or choose another --dir.`);
  });
}

async function runIn(dir: string, workerFlags: string[]): Promise<void> {
  const envPath = join(dir, 'env');
  await rm(envPath, { force: true });
  console.log(`Starting in ${dir}. The first start downloads Temporal, etcd and Kubernetes.`);
  await stackTools();

  // The listeners stay: npm passes on a Ctrl-C that has already arrived, and that must not cut the stop short.
  const signalled = new Promise<undefined>((resolve) => {
    handleSignals(['SIGINT', 'SIGTERM', 'SIGHUP'], () => resolve(undefined));
  });
  const running = await startTogether(async (add) => {
    const stack = add(await startStack(dir, RESOURCES));
    add(serveLocalProvider(dir, stack));
    add(await serveStore(dir, stack.management.client));
    add(await superviseWorker(dir, variablesOf(stack), workerFlags));
    await writeEnvFile(dir, stack);
    return { uiUrl: stack.temporal.uiUrl };
  });
  console.log(`Ready. Ctrl-C stops it.
  Temporal UI:       ${running.uiUrl}
  In another shell:  . ${quote([envPath])}`);

  const failure = await Promise.race([signalled, running.ended]);
  console.log('Stopping.');
  await rm(envPath, { force: true });
  await running.stop();
  if (failure) throw failure;
}

/** It is served here and not by the worker, which is the same program that runs with any other provider. */
export function serveLocalProvider(dir: string, { management, temporal }: Stack): Running {
  const stopping = new AbortController();
  const ended = serve({
    name: 'quorate-local',
    roles: [localRole({ dir })],
    management: management.client,
    temporal: { connection: { address: temporal.address }, namespace: temporal.namespace },
    log: pino(destination({ dest: join(dir, 'local.log'), sync: true })),
    signal: stopping.signal,
  }).then(
    () => new Error('the local provider ended'),
    (error) => new Error(`the local provider failed: ${causeOf(error)}`),
  );
  return {
    ended,
    async stop() {
      stopping.abort();
      await ended;
      await stopAll(dir);
    },
  };
}
