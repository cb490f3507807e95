import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { Secrets } from '../../src/api/core.js';
import { LocalClusters, LocalMachines, type NodeProviderID } from '../../src/api/local.js';
import { Annotation, secretName } from '../../src/api/names.js';
import { isObserved } from '../../src/cli/demo/progress.js';
import type { Explanation } from '../../src/control-plane/explain/explanation.js';
import { conditionOf, isTrue, timestamp } from '../../src/objects/conditions.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { namesOf } from '../support/cluster.js';
import { CLUSTER, hostNameOf, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { etcdMembers } from '../support/live/etcdctl.js';

// A cluster on four hosts, which are reused with their names, addresses and provider IDs. The first story makes it, and
// each of the others starts from three healthy machines.
// To run only one: npm run test:extended -- bare-metal -t 'no provider ID|virtual IP'

const namespace = 'default';
/** Not the control plane's name, which any message may hold. */
const TEMPLATE = 'rack-servers';
/** For Quorate to do what it must not, if it is going to. */
const QUIET_MS = 10_000;

const story = storiesOnOneCluster();

story('one of two voters has a Node with no provider ID, and leaves etcd before it is released', async (live) => {
  await createWithOneMachine(live);
  await live.settled({ replicas: 1, created: 1 });
  await applyTemplate(live, 'Never');
  await live.kubectl('scale', 'kcp', PLANE, '--replicas=3');
  const { machines } = live.witness;
  const newer = await live.until('a second Machine', async () => machines.created[1]);
  // Two is no valid count of replicas, so a pause keeps a third Machine from being made.
  await live.kubectl('annotate', 'kcp', PLANE, `${Annotation.paused}=`);
  await live.until('kubeadm join to end', async () => isTrue(await machineNamed(live, newer), 'InfrastructureReady'));
  const machine = await machineNamed(live, newer);
  expect(await voters(live)).toEqual([`${CLUSTER}-host-1`, hostNameOf(machine)]);
  expect(await live.inWorkload('get', 'node', hostNameOf(machine), '-o', 'jsonpath={.spec.providerID}')).toBe('');
  expect(machine.status.nodeRef).toBeUndefined();
  await live.keptEveryWrite();

  await live.kubectl('delete', 'machine', newer, '--wait=false');
  await live.kubectl('scale', 'kcp', PLANE, '--replicas=1');
  await live.kubectl('annotate', 'kcp', PLANE, `${Annotation.paused}-`);
  await live.demo.follow(`${newer} to be released`, () => machines.released.includes(newer));
  expect(await live.witness.verdict()).toEqual([]);
  await live.keptEveryWrite();

  // Core never linked that Node, so Quorate deletes it. kubeadm would refuse the host's next join while it is Ready.
  expect(await live.inWorkload('get', 'nodes', '-o', 'name')).toBe(`node/${CLUSTER}-host-1`);
  await applyTemplate(live, 'Immediate');
  await live.kubectl('scale', 'kcp', PLANE, '--replicas=3');
  await live.settled({ replicas: 3, created: 4 });
  expect(machines.deleted).toEqual([newer]);
  await live.keptEveryWrite();
});

story('a marked live voter stays while the template is missing or a CA is unusable', async (live) => {
  const { management } = live.dev;
  const all = await voters(live);
  const staysPut = async () => {
    await sleep(QUIET_MS);
    expect(live.witness.machines).toMatchObject({ created: [], deleted: [] });
    expect(await voters(live)).toEqual(all);
  };
  await live.kubectl('delete', 'localmachinetemplate', TEMPLATE);
  const marked = await markOne(live);
  await live.blockedOn(TEMPLATE);
  await staysPut();

  const ca = { namespace, name: secretName(CLUSTER, 'ca') };
  const { data } = await management.get(Secrets, ca);
  const another = await management.get(Secrets, { namespace, name: secretName(CLUSTER, 'proxy') });
  const mismatched = { ...data, 'tls.key': another.data['tls.key'] };
  live.witness.excuse(mismatched);
  await management.patch(Secrets, ca, { data: mismatched });
  await applyTemplate(live, 'Immediate');
  await live.blockedOn(ca.name);
  await staysPut();

  await management.patch(Secrets, ca, { data });
  await live.settled({ replicas: 3, created: 1 });
  expect(live.witness.machines).toMatchObject({ deleted: [marked], released: [marked] });
  await live.keptEveryWrite();
});

story('under a hold with a new version, a repair makes a Machine of the old one', async (live) => {
  await live.dev.run('quorate', 'hold', CLUSTER);
  await live.edit({ version: 'v1.34.3' });
  await live.demo.follow('the new version to be seen', isObserved);
  const marked = await markOne(live);
  const { machines } = live.witness;
  await live.demo.follow(
    'the replacement to be ready',
    ({ status }) => machines.created.length > 0 && status.replicas === 3 && status.readyReplicas === 3,
  );
  await live.until('its Node', async () => (await machineNamed(live, machines.created[0])).status?.nodeInfo);

  const versions = (await live.machines()).map(({ spec, status }) => [spec.version, status.nodeInfo.kubeletVersion]);
  expect(versions).toEqual(Array(3).fill(['v1.33.4', 'v1.33.4']));
  expect(await live.inWorkload('get', '-n', 'kube-system', 'pods,daemonsets,configmaps', '-o', 'yaml')).not.toContain(
    'v1.34.3',
  );

  await live.edit({ version: 'v1.33.4' });
  await live.dev.run('quorate', 'resume', CLUSTER);
  await live.settled({ replicas: 3, created: 1 });
  expect(machines.deleted).toEqual([marked]);
  await live.keptEveryWrite();
});

story('the Machine that holds the virtual IP leaves, unaided', async (live) => {
  const holder = async () =>
    (await live.dev.management.get(LocalClusters, { namespace, name: CLUSTER })).status?.virtualIPHost;
  await live.patch('localcluster', CLUSTER, { virtualIP: true });
  const leaving = await live.machineOn(await live.until('a host to take the virtual IP', holder));
  await live.keptEveryWrite();
  await live.kubectl('delete', 'machine', leaving, '--wait=false');

  await live.settled({ replicas: 3, created: 1 });
  expect(live.witness.machines).toMatchObject({ deleted: [leaving], released: [leaving] });
  await live.keptEveryWrite();
  await live.patch('localcluster', CLUSTER, { virtualIP: null });
});

story('a rollout has no spare host, and ends once an old Machine is deleted to free one', async (live) => {
  const createdAt = ({ metadata }) => Date.parse(metadata.creationTimestamp);
  const [oldest] = (await live.machines()).sort((a, b) => createdAt(a) - createdAt(b));
  await live.patch('localcluster', CLUSTER, { hosts: 3 });
  // This outdates the oldest Machine alone.
  await live.edit({ rollout: { after: timestamp(createdAt(oldest) + 1_000) } });
  const { machines } = live.witness;
  const surge = await live.until('the surge Machine', async () => machines.created[0]);
  await expect
    .poll(async () => conditionOf(await machineNamed(live, surge), 'InfrastructureReady')?.reason, SOON)
    .toBe('WaitingForHost');
  await live.kubectl('delete', 'machine', oldest.metadata.name, '--wait=false');

  expect(namesOf(await live.settled({ replicas: 3, created: 1 }))).toContain(surge);
  expect(machines.deleted).toEqual([oldest.metadata.name]);
  expect(await machineNamed(live, surge)).toMatchObject({
    spec: { providerID: oldest.spec.providerID },
    status: { addresses: oldest.status.addresses },
  });
  await live.keptEveryWrite();
});

story('all three Machines are deleted, and there are never fewer than two voters', async (live) => {
  const old = await live.machineNames();
  await live.patch('localcluster', CLUSTER, { hosts: null });
  const counts = new Set<number>();
  await live.kubectl('delete', 'machine', ...old, '--wait=false');
  // A lone voter would stay so for a whole join, which is many looks.
  await live.until('the old Machines to go', async () => {
    counts.add((await voters(live)).length);
    await sleep(1_000);
    return counts.has(1) || !(await live.machineNames()).some((name) => old.includes(name));
  });
  expect(Math.min(...counts)).toBeGreaterThanOrEqual(2);

  expect(namesOf(await live.settled({ replicas: 3, created: 3 }))).toEqual(live.witness.machines.created.toSorted());
  await live.keptEveryWrite();
});

story('two of three hosts are off, explain names them, and the cluster returns with them', async (live) => {
  const [survivor, ...off] = await live.leaderFirst();
  await live.local('power-off', ...off);
  for (const name of off)
    expect(conditionOf(await machineNamed(live, name), 'InfrastructureReady')?.status).toBe('False');

  const { advice, rows } = await live.until('explain to find the cluster unreachable', async () => {
    const explanation: Explanation = JSON.parse(await live.dev.run('quorate', 'explain', CLUSTER, '-o', 'json'));
    return explanation.rows.every(({ nodeState }) => nodeState === 'unread') && explanation;
  });
  const named = /^Bring back (\S+) and (\S+), which/m.exec(advice.join('\n'));
  expect(named?.slice(1).sort()).toEqual(off);
  expect(advice.join()).not.toContain(survivor);
  const down = rows.filter(({ note }) => note?.includes('its host is down (PoweredOff)'));
  expect(down.map(({ machine }) => machine).sort()).toEqual(off);

  await live.local('power-on', ...off);
  await live.keptEveryWrite();
  await live.settled({ replicas: 3, created: 0 });
  expect(live.witness.machines).toMatchObject({ marked: [], deleted: [] });
});

async function createWithOneMachine(live: LiveCluster): Promise<void> {
  const example = parseAllDocuments(readFileSync(join(PACKAGE_ROOT, 'examples', 'cluster.yaml'), 'utf8'));
  const items = example.map((document) => document.toJS()).filter(({ kind }) => kind !== 'LocalMachineTemplate');
  const specOf = (kind: string) => items.find((item) => item.kind === kind).spec;
  specOf('LocalCluster').hosts = 4;
  specOf('KubeadmControlPlane').replicas = 1;
  specOf('KubeadmControlPlane').machineTemplate.spec.infrastructureRef.name = TEMPLATE;
  await applyTemplate(live, 'Immediate');
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
}

/** It keeps its name, so a change outdates no Machine. */
function applyTemplate(live: LiveCluster, nodeProviderID: NodeProviderID): Promise<void> {
  return live.apply({
    apiVersion: LocalMachines.apiVersion,
    kind: 'LocalMachineTemplate',
    metadata: { name: TEMPLATE },
    spec: { template: { spec: { nodeProviderID } } },
  });
}

/** Has the health check mark a Machine that is well. */
async function markOne(live: LiveCluster): Promise<string> {
  const [name] = await live.machineNames();
  await live.kubectl('annotate', 'machine', name, `${Annotation.remediateMachine}=`);
  await expect.poll(() => live.witness.machines.marked, SOON).toEqual([name]);
  return name;
}

async function machineNamed(live: LiveCluster, name: string) {
  return (await live.machines()).find(({ metadata }) => metadata.name === name);
}

/** Their names, sorted. */
async function voters(live: LiveCluster): Promise<string[]> {
  const members = await live.until('etcd to answer', () => etcdMembers(live.dir));
  return members.flatMap(({ name, isLearner }) => (isLearner ? [] : [name])).sort();
}
