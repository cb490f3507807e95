import { Machines } from '../../../src/api/machine.js';
import { MINUTE, SECOND } from '../clock.js';
import { CLUSTER, OF_CLUSTER, objectOf } from './manifests.js';
import type { World } from './world.js';

/** Its pool gives it up after this long. */
const LIFE_MS = 15 * MINUTE;

export function workerSpec(name: string) {
  return { clusterName: CLUSTER, bootstrap: {}, infrastructureRef: { apiGroup: 'none', kind: 'None', name } };
}

/** An RKE2 worker: it is given the first address in status, boots, and registers there. Its pool then shrinks again. */
export async function joinWorker(world: World, name: string, bootMs: number): Promise<void> {
  const { management, clock } = world;
  const givenUpAt = clock.now + LIFE_MS;
  const waitFor = async (done: () => unknown): Promise<void> => {
    while (!done() && clock.now < givenUpAt) await clock.sleep(10 * SECOND);
  };
  management.create(objectOf(Machines, { name, labels: OF_CLUSTER }, { spec: workerSpec(name) }));
  await waitFor(() => world.joinAddress);
  const via = world.joinAddress;
  world.joiningWorkers.set(name, via);
  await clock.sleep(bootMs);
  await waitFor(() => world.answersAt(via));
  world.joiningWorkers.delete(name);
  const joined = world.answersAt(via);
  world.note('worker', `${name} ${joined ? 'joins' : 'fails to join'} through ${via}`);
  if (joined) management.update(Machines, name, { status: { nodeRef: { name } } });
  await clock.sleep(MINUTE);
  management.delete(Machines, { name });
}
