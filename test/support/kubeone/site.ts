import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { PACKAGE_ROOT, QUORATE_BIN } from '../../../src/package-root.js';
import { SHARED } from '../shared.js';
import { startTestStack } from '../stack.js';
import { until } from '../workload/server.js';
import { configWith, TOKEN_AUTH } from './token-auth.js';

export const KUBEONE_CRDS = join(SHARED, 'upstream/crds/kubeone');

export type KubeOneSite = Awaited<ReturnType<typeof startKubeOneSite>>;

/** An API server with KubeOne's CRDs that accepts bootstrap tokens, and Temporal. Commands use deploy/'s account. */
export async function startKubeOneSite() {
  const stack = await startTestStack([], [TOKEN_AUTH]);
  const { management: kube, kubectl } = stack;
  const rbac = (name: string) => join(PACKAGE_ROOT, 'deploy/join-guard', `${name}.yaml`);
  await kubectl(['create', 'namespace', 'cloud-init-settings']);
  await kubectl(['create', '--validate=false', '-f', KUBEONE_CRDS, '-f', rbac('report')]);
  await kubectl(['wait', '-f', KUBEONE_CRDS, '--for=condition=Established', '--timeout=2m']);
  // The stack serves Cluster API's kinds, and a KubeOne cluster does not.
  const crds = (await kubectl(['get', 'crd', '-o', 'name'])).split('\n');
  await kubectl(['delete', ...crds.filter((crd) => crd.endsWith('.cluster.x-k8s.io'))]);

  const token = await kubectl(['create', 'token', '-n', 'kube-system', 'quorate-join-guard']);
  const env = { ...stack.env, KUBECONFIG: join(stack.dir, 'guard.kubeconfig'), TEMPORAL_NAMESPACE: 'default' };
  await writeFile(env.KUBECONFIG, configWith(kube, token));

  const secrets = new Set<string>();
  const watching = new AbortController();
  new Informer(async () => kube, Secrets, { signal: watching.signal, onError() {} }).onChange(({ object }) => {
    const secret = secretText(object, 'token-secret');
    if (secret) secrets.add(secret);
  });

  const said: string[] = [];
  const healers: { stop(): Promise<unknown> }[] = [];
  const command = (args: string[]) => [process.execPath, [QUORATE_BIN, 'join-guard', ...args]] as const;

  return {
    ...stack,
    kube,
    /** The secret half of every token that there has been. */
    secrets,
    /** All that commands have printed or logged. */
    said,
    grant: (name: 'heal' | 'revive') => kubectl(['apply', '--validate=false', '-f', rbac(name)]),

    /** With no Temporal to be found. It resolves whatever the exit code. */
    async report(...args: string[]) {
      const result = await execa(...command(args), {
        env: { ...env, TEMPORAL_ADDRESS: 'not an address' },
        reject: false,
      });
      said.push(result.stdout, result.stderr);
      return result;
    },

    async heal(...args: string[]) {
      const file = join(stack.dir, `guard-${healers.length}.log`);
      const child = execa(...command(['--heal', ...args]), { env, reject: false, stderr: { file } });
      const healer = {
        log: () => readFile(file, 'utf8'),
        async stop() {
          child.kill('SIGTERM');
          const { exitCode } = await child;
          said.push(await healer.log());
          return exitCode;
        },
      };
      healers.push(healer);
      await until(async () => expect(await healer.log()).toContain('"msg":"serving"'));
      return healer;
    },

    async workflows() {
      const found = [];
      for await (const { workflowId, runId } of stack.temporal.workflow.list())
        found.push(stack.temporal.workflow.getHandle(workflowId, runId));
      return found;
    },

    async stop() {
      watching.abort();
      for (const healer of healers) await healer.stop();
      await stack.stop();
    },
  };
}
