import { expect } from 'vitest';
import { storiesOnOneCluster } from '../support/live/cluster.js';
import {
  backedUp,
  expectSameData,
  loseHosts,
  lossBefore,
  restore,
  restoreWhen,
  watchForTwoClusters,
} from '../support/live/restore.js';

const RUNS = Number(process.env.QUORATE_RESTORE_RUNS ?? 2);

const story = storiesOnOneCluster();

story('three machines come up', async (live) => {
  await live.demo.create();
  await live.settled({ replicas: 3, created: 3 });
});

for (let run = 0; run < RUNS; run++) {
  const lost = run % 2 === 0 ? 2 : 3;
  story(`run ${run + 1}: ${lost} of 3 hosts lose power, and one command brings the data back`, async (live) => {
    await backedUp(live);
    const { lastWrite } = await loseHosts(live, lost);

    const [began, overlaps] = [Date.now(), watchForTwoClusters(live)];
    const seconds = (at = Date.now()) => Math.round((at - began) / 1000);
    const voting = restoreWhen(live, 'three voters', ({ status }) => status.phase === 'ReplaceSeed').then(() =>
      seconds(),
    );
    expect(await restore(live, '--yes')).toMatchObject({ phase: 'Done', notes: [] });
    const done = seconds();
    expect(await overlaps()).toEqual([]);
    await live.settled({ replicas: 3, created: 4 });

    const serving = seconds(live.writer.acknowledged.find(({ at }) => at > began).at);
    const loss = await lossBefore(live, lastWrite);
    live.say(
      `lost ${loss.toFixed(1)} s of writes; serving after ${serving} s, three voters ${await voting} s, done ${done} s`,
    );
    expect(loss).toBeLessThan(5);
    await live.keptEveryWrite();
    await expectSameData(live, 3);
  });
}
