import { expect } from 'vitest';
import {
  backedUp,
  expectSameData,
  loseHosts,
  lossBefore,
  restore,
  watchForTwoClusters,
} from '../support/live/restore.js';
import { createHandedOver, onLocalMachines } from '../support/upstream/local.js';

onLocalMachines((story) => {
  story('three machines come up', async (live) => {
    await createHandedOver(live, 3);
    await backedUp(live);
  });

  story('two of three hosts lose power, and one command brings the data back', async (live) => {
    const { lastWrite } = await loseHosts(live, 2);
    const overlaps = watchForTwoClusters(live);
    expect(await restore(live, '--yes')).toMatchObject({ phase: 'Done', notes: [] });
    expect(await overlaps()).toEqual([]);
    await live.settled({ replicas: 3, created: 4 });
    expect(await lossBefore(live, lastWrite)).toBeLessThan(5);
    await live.keptEveryWrite();
    await expectSameData(live, 3);
  });
});
