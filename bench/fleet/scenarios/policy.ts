import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { Clusters } from '../../../src/api/cluster.js';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import { QUORATE_BIN } from '../../../src/package-root.js';
import { rounded } from '../../meter.js';
import { inLanes } from '../populate.js';
import type { Site } from '../site.js';

const REPEATS = 5;
const QUIET_MS = 10_000;
const KEY = { name: 'fleet' };

/** What the commands take on the whole fleet under one policy, and what that policy writes while it is idle. */
export async function underPolicy(site: Site, idleSeconds: number): Promise<object> {
  const { management, keys } = site;
  const seconds = async (...args: string[]): Promise<number> =>
    rounded((await execa(process.execPath, [QUORATE_BIN, ...args], { env: site.commandEnv })).durationMs / 1000, 2);
  const repeated = async (...args: string[]): Promise<number[]> => {
    const times: number[] = [];
    while (times.length < REPEATS) times.push(await seconds(...args));
    return times;
  };
  async function quiet(): Promise<void> {
    for (let last = ''; last !== `${site.looks} ${await site.writes()}`; await sleep(QUIET_MS))
      last = `${site.looks} ${await site.writes()}`;
  }

  await inLanes(keys.slice(0, 5), 5, (key) =>
    management.patch(Clusters, key, { metadata: { labels: { tier: 'canary' } } }),
  );
  const canary = { name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } }, soak: '1h', gate: 'smoke' };
  const { apiVersion, kind } = RolloutPolicies;
  const spec = { selector: {}, waves: [canary, { name: 'production', approval: true }] };
  await management.create(RolloutPolicies, { apiVersion, kind, metadata: KEY, spec });
  await quiet();
  const done = (await management.get(RolloutPolicies, KEY))?.status?.summary?.counts.done;
  if (done !== keys.length) throw new Error(`the policy counts ${done} of ${keys.length} control planes as done`);

  const writes = await site.writes();
  await sleep(idleSeconds * 1000);
  const result = {
    idle: { seconds: idleSeconds, writes: (await site.writes()) - writes },
    statusSeconds: await repeated('status', '-A'),
    explainSeconds: await repeated('explain', 'policy/fleet'),
    freezeSeconds: await seconds('hold', '-A', '--name', 'benchmark'),
    statusAfterFreezeSeconds: await seconds('status', '-A'),
    resumeSeconds: await seconds('resume', '-A', '--name', 'benchmark'),
    pauseSeconds: await seconds('hold', 'policy/fleet'),
  };
  await management.delete(RolloutPolicies, KEY);
  return result;
}
