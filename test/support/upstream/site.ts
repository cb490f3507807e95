import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, describe, expect } from 'vitest';
import { parse, stringify } from 'yaml';
import {
  install,
  startManager,
  startManagers,
  upstreamFile,
  type Variation,
} from '../../../bench/upstream/managers.js';
import { LocalClusters, LocalMachines, LocalMachineTemplates } from '../../../src/api/local.js';
import { startServer, startTogether } from '../../../src/local/stack/server.js';
import { startStack } from '../../../src/local/stack/stack.js';
import { MetalClusters, MetalMachines, MetalMachineTemplates } from '../site/metal.js';
import { kubectlFor, scratchDir } from '../stack.js';

const QUORATE = [process.execPath, 'bin/quorate.js'] as const;

export type Site = Awaited<ReturnType<typeof startSite>>;

/** A management cluster with some of upstream's managers, and `quorate run` under the account from `deploy/`. */
function startSite(providers: string[], dir: string, variations: Record<string, Variation>) {
  return startTogether(async (add) => {
    const metal = [MetalClusters, MetalMachines, MetalMachineTemplates];
    const stack = add(await startStack(dir, [...metal, LocalClusters, LocalMachines, LocalMachineTemplates]));
    const { management, temporal } = stack;
    await install(management, providers, { webhooks: true });
    add(
      await startManagers(
        management,
        providers.filter((name) => !variations[name]),
        dir,
      ),
    );
    for (const [name, variation] of Object.entries(variations))
      add(await startManager(management, name, dir, variation));

    const kubectl = kubectlFor(management);
    const account = async (folder: string, namespace: string, name: string) => {
      await kubectl(['apply', '-k', folder]);
      const config = parse(management.kubeconfig);
      config.users[0].user = { token: await kubectl(['create', 'token', name, '-n', namespace, '--duration=12h']) };
      // As in a pod. Its Lease is kept there.
      config.contexts[0].context.namespace = namespace;
      const path = join(dir, `${name}.kubeconfig`);
      await writeFile(path, stringify(config), { mode: 0o600 });
      return path;
    };
    const kubeconfigs = {
      admin: management.kubeconfigPath,
      quorate: await account('deploy', 'quorate-system', 'quorate'),
      shadow: await account('deploy/shadow', 'default', 'quorate-shadow'),
    };
    const logPath = join(dir, 'quorate.log');
    const env = { KUBECONFIG: kubeconfigs.quorate, TEMPORAL_ADDRESS: temporal.address };
    add(await startServer({ name: 'quorate', command: [...QUORATE, 'run'], logPath, env }));

    return {
      dir,
      stack,
      kube: management.client,
      kubectl,
      kubeconfigs,
      log: () => readFile(logPath, 'utf8'),
      /** Runs a command that has to succeed, and resolves with its JSON. */
      async quorate(args: string[], as: keyof typeof kubeconfigs = 'admin') {
        const [node, program] = QUORATE;
        const { stdout } = await execa(node, [program, ...args, '-o', 'json'], {
          env: { KUBECONFIG: kubeconfigs[as] },
        });
        return JSON.parse(stdout);
      },
    };
  });
}

function obstacle(providers: string[]) {
  if (!process.env.QUORATE_UPSTREAM_BIN) return 'QUORATE_UPSTREAM_BIN is not set';
  const missing = providers.find((provider) => !existsSync(upstreamFile(provider)));
  if (missing) return `QUORATE_UPSTREAM_BIN has no ${missing}`;
  if (Object.keys(networkInterfaces()).join() !== 'lo')
    return 'only npm run test:upstream gives it a network of its own';
  return undefined;
}

/** A `describe` whose tests share one site. After a failure its logs are kept. */
export function besideUpstream(
  providers: string[],
  define: (site: () => Site) => void,
  variations: Record<string, Variation> = {},
) {
  const skipped = obstacle(providers);
  describe.skipIf(skipped)(`beside upstream${skipped ? ` (skipped: ${skipped})` : ''}`, () => {
    let site: Site;
    let failed = false;
    beforeAll(async () => {
      site = await startSite(providers, scratchDir(), variations);
    });
    afterEach(({ task }) => {
      failed ||= task.result?.state === 'fail';
    });
    afterAll(async () => {
      if (!site) return;
      site.kube.close();
      await site.stop();
      const refusals = (await site.log()).split('\n').filter((line) => line.includes('is forbidden: User'));
      if (failed) console.error(`The logs are in ${site.dir}.`);
      else await rm(site.dir, { recursive: true, force: true });
      expect(refusals).toEqual([]);
    });
    define(() => site);
  });
}
