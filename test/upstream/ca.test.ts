// Upstream's bootstrap provider renders the boot data, and its core rolls the pool and has to follow the new kubeconfig.
import { expect } from 'vitest';
import { isTrue } from '../../src/objects/conditions.js';
import { certificatesOf, leakCredentials, trustOfHosts } from '../support/live/ca.js';
import { CLUSTER, type LiveCluster, SOON } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import { LivePool } from '../support/live/pool.js';
import { createHandedOver, onLocalMachines } from '../support/upstream/local.js';

const all = (outcome: string) => ({ admin: outcome, token: outcome, etcd: outcome });

async function change(live: LiveCluster, verb: string, phase: string) {
  const flags = [...(verb === 'rotate' ? [`--phase=${phase}`] : []), '--yes', '--replace-workers', '-o', 'json'];
  const answer = await live.dev.run('quorate', 'ca', verb, CLUSTER, ...flags);
  expect(JSON.parse(answer)).toMatchObject({ outcome: 'done', phase });
  live.takeNewKubeconfig();
  expect(live.witness.machines.created).toHaveLength(1);
  await new LivePool(live).settled(1);
  const trusted = (await certificatesOf(live, 'ca')).map(({ fingerprint256 }) => fingerprint256);
  expect(await trustOfHosts(live)).toEqual([trusted, trusted]);
  await expect.poll(async () => isTrue(await live.cluster(), 'Available'), SOON).toBe(true);
  await live.keptEveryWrite();
}

onLocalMachines((story) => {
  let leaked: Awaited<ReturnType<typeof leakCredentials>>;

  story('a machine and a worker come up', async (live) => {
    await createHandedOver(live, 1);
    const items = example('workers.yaml');
    items.find(({ kind }) => kind === 'MachineDeployment').spec.replicas = 1;
    await live.apply({ apiVersion: 'v1', kind: 'List', items });
    await new LivePool(live).settled(1);
    leaked = await leakCredentials(live, 'leaked');
  });

  for (const [verb, phase, outcome] of [
    ['renew', 'renew', 'accepted'],
    ['rotate', 'trust', 'accepted'],
    ['rotate', 'sign', 'accepted'],
    ['rotate', 'drop', 'refused'],
  ])
    story(`after the phase ${phase}, old credentials are ${outcome}`, async (live) => {
      await change(live, verb, phase);
      expect(await leaked()).toEqual(all(outcome));
    });
});
