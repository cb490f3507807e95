// `npm run record:histories` also has the join guard heal one pool. That needs KubeOne's CRDs.
import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { startOsmDouble } from '../support/kubeone/osm-double.js';
import { TestPool } from '../support/kubeone/pool.js';
import { KUBEONE_CRDS, startKubeOneSite } from '../support/kubeone/site.js';
import { keep, recording } from '../support/site/histories.js';
import { until } from '../support/workload/server.js';

test.skipIf(!existsSync(KUBEONE_CRDS))("records the join guard's history", async () => {
  const site = await startKubeOneSite();
  const osm = await startOsmDouble(site.kube);
  onTestFinished(() => osm.stop().finally(() => site.stop()));
  const pool = await TestPool.create(site.kube, 'workers');
  await pool.loseToken();
  await pool.addMachine();
  await site.grant('heal');
  await site.heal('--join-timeout', '1s');
  await until(async () => expect(await pool.events()).toContain('DeleteMachine'));

  const [run] = await site.workflows();
  if (!run) throw new Error('no workflow ran');
  await pool.delete();
  await run.result();
  await keep('joinGuard', recording(await run.fetchHistory()), site.dir);
});
