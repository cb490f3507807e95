import { join } from 'node:path';
import { expect } from 'vitest';
import { caProgressOf } from '../../src/control-plane/model/ca.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { certificatesOf, leakCredentials, trustOfHosts } from '../support/live/ca.js';
import { CLUSTER, type LiveCluster, storiesOnOneCluster } from '../support/live/cluster.js';
import { LivePool, POOL } from '../support/live/pool.js';
import { backedUp } from '../support/live/restore.js';

const story = storiesOnOneCluster();
const all = (outcome: string) => ({ admin: outcome, token: outcome, etcd: outcome });
const fingerprints = async (live: LiveCluster) =>
  (await certificatesOf(live, 'ca')).map(({ fingerprint256 }) => fingerprint256);
const ca = async (live: LiveCluster, ...args: string[]) =>
  JSON.parse(await live.dev.run('quorate', 'ca', ...args, CLUSTER, '-o', 'json'));
const backups = async (live: LiveCluster) =>
  JSON.parse(await live.dev.run('quorate', 'backup', 'list', CLUSTER, '-o', 'json')).items;
let leaked: Awaited<ReturnType<typeof leakCredentials>>;

/** The worker is killed once the phase has made its first Machine. */
async function phase(live: LiveCluster, name: string, created: number, meanwhile = async () => {}) {
  const [answer] = await Promise.all([
    ca(live, 'rotate', '--phase', name, '--yes', '--replace-workers'),
    live
      .until('a new Machine', async () => live.witness.machines.created.length > 0)
      .then(() => live.dev.killWorker())
      .then(meanwhile),
  ]);
  expect(answer).toMatchObject({ outcome: 'done', phase: name, phases: [name] });
  live.takeNewKubeconfig();
  expect(live.witness.machines.created).toHaveLength(created);
  expect(await trustOfHosts(live)).toEqual(Array(4).fill(await fingerprints(live)));
  const newest = Math.max(...(await backups(live)).map(({ takenAt }) => Date.parse(takenAt)));
  expect(newest).toBeGreaterThanOrEqual(Date.parse(caProgressOf(await live.plane()).backupAfter));
  await live.keptEveryWrite();
}

story('a renewal keeps the keys, waits for the worker that it names, and shuts no old client out', async (live) => {
  await live.demo.create();
  await live.kubectl('apply', '-f', join(PACKAGE_ROOT, 'examples', 'workers.yaml'));
  await live.kubectl('scale', 'md', POOL, '--replicas=1');
  const [[worker]] = await Promise.all([new LivePool(live).settled(1), backedUp(live)]);
  leaked = await leakCredentials(live, 'leaked');
  const [old] = await certificatesOf(live, 'ca');

  const asking = ca(live, 'renew', '--yes');
  expect(await live.held('Waiting', 'CaWorkers')).toContain(worker);
  await Promise.all([asking, ca(live, 'renew', '--yes', '--replace-workers')]);
  await live.settled({ replicas: 3, created: 6 });
  const [renewed] = await certificatesOf(live, 'ca');
  expect(renewed.publicKey.equals(old.publicKey)).toBe(true);
  expect(Date.parse(renewed.validTo)).toBeGreaterThan(Date.parse(old.validTo));
  expect(await trustOfHosts(live)).toEqual(Array(4).fill([renewed.fingerprint256]));
  expect(await leaked()).toEqual(all('accepted'));
  await live.keptEveryWrite();
});

story('a rotation first trusts the new keys, and then waits for a person', async (live) => {
  await phase(live, 'trust', 3);
  await live.held('Waiting', 'CaApproval');
  expect(await fingerprints(live)).toHaveLength(2);
});

story('they sign, and a host that dies meanwhile is repaired', async (live) => {
  await live.checkHealth({ unknownSeconds: 15 });
  await phase(live, 'sign', 4, async () => {
    // Its successor then joins where only servers of the old CA answer.
    await live.dev.run('quorate', 'hold', CLUSTER);
    await live.held('Waiting', 'RolloutHeld');
    await live.local('power-off', live.witness.machines.created[0]);
    await live.until('its successor', async () => live.witness.machines.created.length > 1);
    await live.dev.run('quorate', 'resume', CLUSTER);
  });
  expect(live.witness.machines.marked).toEqual([live.witness.machines.created[0]]);
  expect(await leaked()).toEqual(all('accepted'));
});

story('after the drop, the old admin certificate, token and etcd certificate are refused', async (live) => {
  const current = await leakCredentials(live, 'current');
  await phase(live, 'drop', 3);
  await live.settled({ replicas: 3, created: 3 });
  expect([await leaked(), await current()]).toEqual([all('refused'), all('accepted')]);
  expect(caProgressOf(await live.plane())).toMatchObject({ phase: 'drop', stage: 'done' });
  const system = (name: string) =>
    live.inWorkload('-n', 'kube-system', 'get', 'configmap', name, '-o', 'jsonpath={.data}');
  expect((await system('extension-apiserver-authentication')).match(/BEGIN CERTIFICATE/g)).toHaveLength(2);
  expect(await system('kubeadm-config')).not.toContain('ca-signer');
  expect(await live.kubectl('get', 'secrets', '-o', 'name')).not.toContain('ca-rotation');
});
