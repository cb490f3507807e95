// One machine, and no worker: a restore in the middle of a rotation, and the way back.
import { expect } from 'vitest';
import { certificatesOf, trustOfHosts } from '../support/live/ca.js';
import { CLUSTER, type LiveCluster, storiesOnOneCluster } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import { backedUp, lossBefore, restore } from '../support/live/restore.js';

const story = storiesOnOneCluster();
const fingerprints = async (live: LiveCluster) =>
  (await certificatesOf(live, 'ca')).map(({ fingerprint256 }) => fingerprint256);
const lastBackup = (live: LiveCluster) => live.kubectl('get', 'backupstatus', CLUSTER, '-o=jsonpath={.status.last.id}');
async function rotate(live: LiveCluster, ...flags: string[]) {
  await live.dev.run('quorate', 'ca', 'rotate', CLUSTER, '--yes', ...flags);
  live.takeNewKubeconfig();
}
let [old, before, signed]: [string[]?, string?, string?] = [];

story('the new keys sign', async (live) => {
  const items = example('cluster.yaml');
  items.find(({ kind }) => kind === 'KubeadmControlPlane').spec.replicas = 1;
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
  await live.settled({ replicas: 1, created: 1 });
  await backedUp(live);
  [old, before] = [await fingerprints(live), await lastBackup(live)];
  await rotate(live);
  await rotate(live);
  signed = await lastBackup(live);
  expect((await fingerprints(live)).slice(1)).toEqual(old);
  await live.keptEveryWrite();
});

story('a backup from before the rotation is restored under both CAs', async (live) => {
  await live.inWorkload('create', 'namespace', 'later');
  expect(await restore(live, '--yes', '--even-with-quorum', '--backup', before)).toMatchObject({ phase: 'Done' });
  await lossBefore(live, Date.now());
  expect(await live.inWorkload('get', 'namespaces', '-o', 'name')).not.toContain('later');
  await live.held('Waiting', 'CaApproval');
  expect(await trustOfHosts(live)).toEqual([await fingerprints(live)]);
});

story('the rotation goes back, and a backup under the new keys is then refused', async (live) => {
  await rotate(live, '--back', '--all-phases');
  await live.settled({ replicas: 1, created: 2 });
  expect(await trustOfHosts(live)).toEqual([old]);
  await live.keptEveryWrite();
  await expect(restore(live, '--dry-run', '--backup', signed)).rejects.toThrow('A rotation has dropped its keys');
});
