import { sweepGarbage } from '../world/garbage.js';
import type { PoolWorld } from './world.js';

export function collectGarbage(world: PoolWorld): void {
  const { management } = world;
  const sweep = world.controller(() => sweepGarbage(management));
  management.onChange((_, before, after) => {
    const orphaning = after?.metadata.finalizers?.includes('orphan');
    if (!after || orphaning || before?.metadata.ownerReferences !== after.metadata.ownerReferences) sweep();
  });
}
