// What goes wrong around a pool.
import { Clusters } from '../../../src/api/cluster.js';
import { Secrets } from '../../../src/api/core.js';
import { KubeObject } from '../../../src/api/meta.js';
import { isDeleting } from '../../../src/api/objects.js';
import { elapsed, MINUTE, SECOND } from '../clock.js';
import { pauseCluster } from './edits.js';
import type { Host } from './provider.js';
import type { Workflows } from './workflows.js';
import type { PoolWorld } from './world.js';

export function power(world: PoolWorld, host: Host, on: boolean): void {
  if (host.going) return;
  world.strike(`power ${on ? 'on' : 'off'} ${host.name}`);
  world.provider.power(host, on);
}

export function deleteToken(world: PoolWorld, name: string): void {
  world.strike(`delete ${name}`);
  world.workload.delete(Secrets, { name });
}

export function cutOff({ world, onLinkChange }: Workflows, ms: number, addressIsReused = false): void {
  if (!world.linked) return;
  const link = (linked: boolean, words: string): void => {
    world.strike(words, 'status stands');
    world.linked = linked;
    world.addressIsReused = addressIsReused && !linked;
    world.hinderedAt = world.clock.now;
    onLinkChange();
  };
  link(false, `${addressIsReused ? 'give its address to another cluster' : 'cut off the cluster'} for ${elapsed(ms)}`);
  const onReturn = world.invariants.onCutOff();
  world.clock.after(ms, () => {
    onReturn();
    link(true, 'the cluster answers again');
  });
}

export function takeTemporalDown(workflows: Workflows, ms: number, erased: boolean): void {
  if (!workflows.world.temporalIsUp) return;
  workflows.world.strike(`${erased ? 'erase' : 'stop'} Temporal for ${elapsed(ms)}`, 'status stands');
  workflows.takeDown(ms, erased);
}

/** No read goes stale by this, so it excuses nothing. */
export function runSecondWorkflow(workflows: Workflows, ms: number): void {
  const { world } = workflows;
  world.note('>', `run a second workflow for ${elapsed(ms)}`);
  if (world.pool) workflows.runSecond(world.pool, ms);
}

/** Brings every object back under a paused Cluster, in any order, with a new UID and with no status or owner. */
export async function restore(workflows: Workflows): Promise<void> {
  const { world } = workflows;
  const { management, clock, random } = world;
  pauseCluster(world, true);
  await clock.advance(random.pick([2, 2, 30]) * MINUTE);
  const objects = management.everything();
  // No backup can bring back a deletion timestamp.
  if (!objects.some(isDeleting)) {
    world.strike('restore the management cluster');
    world.restoring = true;
    management.wipe();
    workflows.wakeAll();
    const isCluster = ({ kind }: { kind: string }): number => Number(kind === Clusters.kind);
    for (const { metadata, ...object } of random.shuffled(objects).sort((a, b) => isCluster(b) - isCluster(a))) {
      // A restore passes over what is there already, such as the marker that a restored Machine has been given.
      if (management.get({ kind: object.kind, schema: KubeObject }, metadata.name)) continue;
      management.create({ ...object, status: undefined, metadata: { ...metadata, ownerReferences: undefined } });
      await clock.advance(random.pick([0, 100, 2 * SECOND]));
    }
    world.restoring = false;
  }
  pauseCluster(world, false);
}
