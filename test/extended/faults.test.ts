import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { Secrets } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { controllerOf, hasAnnotation } from '../../src/api/objects.js';
import { Box } from '../../src/local/box.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { CLUSTER, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { etcdMembers } from '../support/live/etcdctl.js';
import { HOOK } from '../support/live/witness.js';

// The first story makes the cluster, and each of the others starts from three healthy machines.
// To run only one: npm run test:extended -- faults -t 'come up|learner'

const NOTHING = { created: [], marked: [], deleted: [], released: [] };
const QUIET_MS = 5_000;

const story = storiesOnOneCluster();

story('three machines come up', async (live) => {
  await live.demo.create();
  await live.settled({ replicas: 3, created: 3 });
  await live.keptEveryWrite();
});

story('ownerless Machines are adopted and none is replaced, although the endpoint is set late', async (live) => {
  const get = async (kind: string, name: string) => JSON.parse(await live.kubectl('get', kind, name, '-o', 'json'));
  const owners = async () => {
    const secrets = await live.dev.management.list(Secrets, { namespace: 'default' });
    const shared = secrets.filter(
      ({ metadata }) => metadata.name.startsWith(CLUSTER) && !metadata.name.startsWith(PLANE),
    );
    return [...(await live.machines()), ...shared].map((object) => controllerOf(object)?.uid);
  };
  const { apiVersion, kind, spec } = await get('kcp', PLANE);
  const { controlPlaneEndpoint, infrastructureRef } = (await get('cluster', CLUSTER)).spec;

  await live.kubectl('delete', 'kcp', PLANE, '--cascade=orphan');
  // While the Cluster refers to its provider, it takes the endpoint from there again at once.
  await live.patch('cluster', CLUSTER, { controlPlaneEndpoint: null, infrastructureRef: null });
  // Three Machines, three CAs, the service account key and the kubeconfig.
  expect(await owners()).toEqual(Array(8).fill(undefined));

  await live.apply({ apiVersion, kind, metadata: { name: PLANE }, spec });
  expect(await live.held('Waiting', 'Endpoint')).toContain(`Cluster ${CLUSTER}`);
  await live.patch('cluster', CLUSTER, { controlPlaneEndpoint, infrastructureRef });

  await live.settled({ replicas: 3, created: 0 });
  await expect.poll(owners, SOON).toEqual(Array(8).fill((await get('kcp', PLANE)).metadata.uid));
  const versions = () =>
    live.kubectl('get', 'cluster-api,secrets', '-o', 'jsonpath={.items[*].metadata.resourceVersion}');
  const standsStill = async () => (await versions()) === (await sleep(QUIET_MS).then(versions));
  await expect.poll(standsStill, SOON).toBe(true);
  expect(live.witness.machines).toEqual(NOTHING);
  await live.keptEveryWrite();
});

story('a partition that ends within the timeout of the health check replaces nothing', async (live) => {
  await live.checkHealth({ unknownSeconds: 600 });
  const [leader] = await live.leaderFirst();
  await live.local('cut-off', leader);

  expect(await live.held('Waiting', 'DeadVoter')).toContain(leader);
  await live.until('the health check to count its timeout', async () => {
    const check = await live.dev.management.get(MachineHealthChecks, { namespace: 'default', name: PLANE });
    return check?.status?.currentHealthy === 2;
  });
  await live.keptEveryWrite();
  await live.local('heal', leader);

  await live.settled({ replicas: 3, created: 0 });
  expect(live.witness.machines).toEqual(NOTHING);
  await live.keptEveryWrite();
});

story('a partition that outlasts the timeout has the member replaced', async (live) => {
  await live.checkHealth({ unknownSeconds: 5 });
  const [, follower] = await live.leaderFirst();
  await live.local('cut-off', follower);

  await live.settled({ replicas: 3, created: 1 });
  expect(live.witness.machines).toMatchObject({ marked: [follower], deleted: [follower], released: [follower] });
  await live.keptEveryWrite();
});

story('with two of three unhealthy and a quorum, the one that is deleted is replaced unaided', async (live) => {
  await live.kubectl('delete', 'mhc', PLANE);
  // The leader loses its Node, so it has to be read through the one member that can still be asked.
  const [nodeless, dead] = await live.leaderFirst();
  await live.inWorkload('delete', 'node', nodeless);
  await live.local('power-off', dead);

  expect(await live.held('Blocked', 'DeadVoter')).toContain(`kubectl delete machine -n default ${dead}`);
  await live.kubectl('delete', 'machine', dead, '--wait=false');
  await live.demo.follow(
    'the replacement to be ready',
    ({ status }) => live.witness.machines.created.length > 0 && status?.replicas === 3 && status.readyReplicas === 2,
  );
  const [replacement] = live.witness.machines.created;
  const machine = async (name: string) => (await live.machines()).find(({ metadata }) => metadata.name === name);
  await live.until('the replacement to vote', async () => isTrue(await machine(replacement), 'EtcdMemberHealthy'));
  expect(conditionOf(await machine(nodeless), 'NodeHealthy')).toMatchObject({ status: 'False', reason: 'NodeDeleted' });
  expect(live.witness.machines.deleted).toEqual([dead]);
  await live.keptEveryWrite();

  await live.checkHealth({ unknownSeconds: 600 });
  await live.settled({ replicas: 3, created: 2 });
  expect(live.witness.machines).toMatchObject({ marked: [nodeless], released: [dead, nodeless] });
  await live.keptEveryWrite();
});

story('a join that dies as a learner is cleared away, and the rollout ends on a good image', async (live) => {
  const old = await live.machineNames();
  await live.checkHealth({ unknownSeconds: 600 });
  // kubeadm adds the member, and the kubelet that would run it is never started.
  await setImage(live, 'mkdir /tmp/bin; ln -s /bin/true /tmp/bin/systemctl; PATH=/tmp/bin:$PATH');
  await live.edit({
    kubeadmConfigSpec: {
      files: [{ path: '/etc/image.sh', contentFrom: { secret: { name: 'image', key: 'script' } } }],
      preKubeadmCommands: ['. /etc/image.sh'],
    },
  });

  await live.held('Waiting', 'Join');
  const learner = await live.until('a learner', async () =>
    (await etcdMembers(live.dir))?.find(({ isLearner }) => isLearner),
  );
  expect(learner.name).toBe('');
  const [joiner] = live.witness.machines.created;
  await live.local('power-off', joiner);
  await setImage(live, 'true');

  // Nothing tells this join from a slow one, so its member stays until a health check speaks.
  await live.demo.follow('the status to name the learner', (plane) =>
    Boolean(conditionOf(plane, 'Waiting')?.message?.includes('still a learner')),
  );
  await expect.poll(() => etcdMembers(live.dir), SOON).toContainEqual(learner);
  await live.checkHealth({ unknownSeconds: 600, startupSeconds: 30 });
  await live.until('the joiner to be deleted', async () => live.witness.machines.deleted.length > 0);
  await live.checkHealth({ unknownSeconds: 600 });
  await live.until('the next Machine', async () => live.witness.machines.created.length > 1);
  const members = await live.until('etcd to answer', () => etcdMembers(live.dir));
  expect(members.map(({ id }) => id)).not.toContain(learner.id);

  await live.settled({ replicas: 3, created: 4 });
  const { marked, released } = live.witness.machines;
  expect(marked).toEqual([joiner]);
  expect([released[0], ...released.slice(1).sort()]).toEqual([joiner, ...old]);
  await live.keptEveryWrite();
});

story('without a quorum nothing is destroyed, and the work goes on once the hosts are back', async (live) => {
  await live.checkHealth({ unknownSeconds: 60 });
  const [unwanted, other, survivor] = await live.leaderFirst();
  await live.local('power-off', unwanted, other);
  await live.kubectl('delete', 'machine', unwanted, '--wait=false');

  // The API server goes with the quorum, so this takes the whole grace period for an unreachable cluster.
  const named = /Bring back (\S+) and (\S+), which/.exec(await live.held('Blocked', 'Unreachable'));
  expect(named?.slice(1).sort()).toEqual([unwanted, other].sort());
  expect(live.witness.machines).toEqual({ ...NOTHING, deleted: [unwanted] });
  expect((await live.machines()).map((machine) => hasAnnotation(machine, HOOK))).toEqual([true, true, true]);
  expect(Object.fromEntries(Box.all(live.dir).map((box) => [box.made().name, box.state()]))).toEqual({
    [unwanted]: 'poweredOff',
    [other]: 'poweredOff',
    [survivor]: 'running',
  });

  await live.local('power-on', unwanted, other);
  await live.settled({ replicas: 3, created: 1 });
  expect(live.witness.machines).toMatchObject({ marked: [], deleted: [unwanted], released: [unwanted] });
  await live.keptEveryWrite();
});

story('five machines lose two at once, and return to five with no healthy one deleted', async (live) => {
  await live.checkHealth({ unknownSeconds: 5 });
  await live.kubectl('scale', 'kcp', PLANE, '--replicas=5');
  await live.settled({ replicas: 5, created: 2 });

  const lost = (await live.leaderFirst()).slice(0, 2).sort();
  await live.local('power-off', ...lost);

  await live.settled({ replicas: 5, created: 4 });
  const { marked, deleted, released } = live.witness.machines;
  for (const names of [marked, deleted, released]) expect(names.toSorted()).toEqual(lost);
  await live.keptEveryWrite();
});

/** What a new machine runs before kubeadm. It comes from a Secret, so that it can be mended with no change of spec. */
function setImage(live: LiveCluster, script: string) {
  return live.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'image' }, stringData: { script } });
}
