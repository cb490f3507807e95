import { QUORATE_BIN } from '../../../src/package-root.js';
import { startTestStack } from '../stack.js';
import { startGateway } from './gateway.js';
import { type RunProcess, startRun } from './run-process.js';

export const API_KEY = 'key-for-the-gateway';

export type GatedStack = Awaited<ReturnType<typeof startGatedStack>>;

/** The test stack, with `quorate run` processes that reach its Temporal only through the gateway. */
export async function startGatedStack() {
  const stack = await startTestStack();
  const gateway = await startGateway(stack.env.TEMPORAL_ADDRESS, API_KEY);
  const runs: RunProcess[] = [];
  return {
    ...stack,
    gateway,
    async run(flags: string[], env = {}) {
      const command = [process.execPath, QUORATE_BIN, 'run', '--all', '--log-level=debug', ...flags];
      const started = await startRun(command, { ...stack.env, ...gateway.env, ...env });
      runs.push(started);
      return started;
    },
    async stop() {
      await Promise.all(runs.map((one) => one.stop('SIGKILL')));
      gateway.close();
      await stack.stop();
    },
  };
}
