import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { Nodes, type Pod, Pods } from '../../src/api/core.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { isDeleting } from '../../src/api/objects.js';
import { isObserved, isSettled, progressOf } from '../../src/cli/demo/progress.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { CHART, helm } from '../support/deployed/helm.js';
import { CLUSTER, PLANE, SOON } from '../support/live/cluster.js';
import { etcdMembers } from '../support/live/etcdctl.js';
import { Writer } from '../support/live/writer.js';
import { addImage, exampleObjects, exposeToCluster } from './machines.js';
import { buildImage, REPOSITORY } from './self-hosted/image.js';
import { NAMESPACE, type Site, startSite } from './self-hosted/site.js';

const SYSTEM = 'quorate-system';
const [OLD, NEW] = ['v1.33.4', 'v1.34.3'];
const MINUTES = 60_000;

let site: Site;
let first: string;
let broken = false;
const cleanups: (() => unknown)[] = [];

const startedAt = Date.now();
const say = (line: string) => console.log(`${new Date(Date.now() - startedAt).toISOString().slice(14, 19)}  ${line}`);

beforeAll(async () => {
  const { archive } = await buildImage();
  site = await startSite();
  await addImage(site.dir, archive);
}, 30 * MINUTES);
beforeEach(() => expect(broken, 'an earlier step has failed').toBe(false));
afterEach(({ task }) => {
  broken ||= task.result?.state === 'fail';
});
afterAll(async () => {
  for (const cleanup of cleanups) await cleanup();
  await site?.stop({ keepLogs: broken });
});

/** Tells each change in the control plane's progress until it is settled. The API server may be away meanwhile. */
async function settled(): Promise<KubeadmControlPlane> {
  let told = '';
  const look = async () => {
    const plane = await site.management.get(KubeadmControlPlanes, { namespace: NAMESPACE, name: PLANE });
    const progress = progressOf(plane);
    if (progress !== told) say(progress);
    told = progress;
    expect(isObserved(plane) && isSettled(plane), progress).toBe(true);
    return plane;
  };
  return vi.waitFor(look, { timeout: 20 * MINUTES, interval: 1_000 });
}

const machineNames = async () =>
  (await site.management.list(Machines, { namespace: NAMESPACE })).map(({ metadata }) => metadata.name);
const quoratePods = () => site.management.list(Pods, { namespace: SYSTEM });
const nameOf = ({ metadata }: Pod) => metadata.name;

/** The hosts, which are pods, to which Temporal gave this activity. A removal may take effect and still fail to be recorded. */
async function hostsThatRan(activity: string): Promise<string[]> {
  const hosts = [];
  for await (const { workflowId, runId, taskQueue } of site.temporal.workflow.list()) {
    if (!taskQueue.startsWith('quorate-all@')) continue;
    const { events } = await site.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    for (const { activityTaskStartedEventAttributes: started } of events) {
      const scheduled = started && events.find(({ eventId }) => eventId.equals(started.scheduledEventId));
      if (scheduled?.activityTaskScheduledEventAttributes.activityType.name === activity)
        hosts.push(started.identity.split('@')[1]);
    }
  }
  return hosts;
}

test('a cluster of one Machine is made, and its objects are moved into it', async () => {
  const items = exampleObjects({ replicas: 1, maxSurge: 1 });
  // The chart has to tolerate kubeadm's taint.
  const { kubeadmConfigSpec } = items.find(({ kind }) => kind === KubeadmControlPlanes.kind).spec;
  for (const phase of ['initConfiguration', 'joinConfiguration'])
    delete kubeadmConfigSpec[phase].nodeRegistration.taints;
  await site.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await settled();
  [first] = await machineNames();

  await site.moveIn();
  expect(await site.management.list(Nodes)).toMatchObject([
    {
      metadata: { name: first },
      spec: { taints: [{ key: Label.controlPlaneNode, effect: 'NoSchedule' }] },
      status: { nodeInfo: { kubeletVersion: OLD } },
    },
  ]);
  expect(await machineNames()).toEqual([first]);
  expect(await site.management.get(KubeadmControlPlanes, { namespace: NAMESPACE, name: PLANE })).not.toHaveProperty(
    'status',
  );
});

test('the chart installs Quorate there, which takes the control plane on as it is', async () => {
  const temporal = await exposeToCluster(site.dir, site.temporalPort);
  cleanups.push(() => temporal.close());
  await site.kubectl(['create', 'namespace', SYSTEM]);
  await site.kubectl(['label', 'namespace', SYSTEM, 'pod-security.kubernetes.io/enforce=restricted']);
  const address = `--from-literal=TEMPORAL_ADDRESS=${temporal.address}`;
  await site.kubectl(['-n', SYSTEM, 'create', 'secret', 'generic', 'quorate-temporal', address]);
  // No upstream controller is here to hand over.
  const values = `--set=image.repository=${REPOSITORY},extraArgs={--all}`;
  await helm(['install', 'quorate', CHART, '-n', SYSTEM, values, '--wait', '--timeout=10m'], {
    kubeconfig: site.kubeconfigPath,
  });
  say('Both pods are ready');

  await settled();
  expect(await machineNames()).toEqual([first]);
  expect((await quoratePods()).map((pod) => [pod.spec.nodeName, isTrue(pod, 'Ready')])).toEqual([
    [first, true],
    [first, true],
  ]);
});

test('Quorate upgrades the cluster that it runs in, and its pods are drained on the way', async () => {
  const before = (await quoratePods()).map(nameOf).sort();
  const watching = new AbortController();
  const options = { selection: { namespace: SYSTEM }, signal: watching.signal, onError() {} };
  const pods = new Informer(async () => site.management, Pods, options);
  await pods.tried;
  const gone = new Map<string, Pod>();
  const readyAtEviction = new Map<string, number>();
  pods.onChange(({ object: pod, after }) => {
    if (!after) gone.set(nameOf(pod), pod);
    if (!isDeleting(pod) || readyAtEviction.has(nameOf(pod))) return;
    readyAtEviction.set(nameOf(pod), pods.all().filter((one) => isTrue(one, 'Ready') && !isDeleting(one)).length);
    say(`Pod ${nameOf(pod)} is leaving ${pod.spec.nodeName}`);
  });
  const writer = new Writer(site.management, CLUSTER);
  cleanups.push(
    () => watching.abort(),
    () => writer.stop(),
  );

  await site.kubectl(['patch', 'kcp', PLANE, '--type=merge', '-p', JSON.stringify({ spec: { version: NEW } })]);
  expect((await settled()).status.version).toBe(NEW);

  const [successor, ...others] = await machineNames();
  expect(others).toEqual([]);
  expect(successor).not.toBe(first);
  expect(await site.management.list(Nodes)).toMatchObject([
    { metadata: { name: successor }, status: { nodeInfo: { kubeletVersion: NEW } } },
  ]);
  await expect.poll(() => etcdMembers(site.dir), SOON).toMatchObject([{ name: successor, isLearner: false }]);

  // Each was evicted while another was ready, and ended by itself.
  expect([...gone.keys()].sort()).toEqual(before);
  for (const [name, pod] of gone) {
    expect(conditionOf(pod, 'DisruptionTarget')?.reason).toBe('EvictionByEvictionAPI');
    expect(readyAtEviction.get(name)).toBe(1);
    expect(pod.status.containerStatuses).toMatchObject([{ restartCount: 0, state: { terminated: { exitCode: 0 } } }]);
  }
  const running = { spec: { nodeName: successor }, status: { containerStatuses: [{ ready: true, restartCount: 0 }] } };
  await expect.poll(quoratePods, SOON).toMatchObject([running, running]);

  // The old pods began the rollout, and the new ones finished it.
  const after = (await quoratePods()).map(nameOf);
  for (const [activity, hosts] of [
    ['createMachine', before],
    ['removeMember', after],
    ['releaseMachine', after],
  ] as const) {
    await expect.poll(() => hostsThatRan(activity), SOON).not.toEqual([]);
    expect(hosts, activity).toEqual(expect.arrayContaining(await hostsThatRan(activity)));
  }

  const { acknowledged } = writer;
  const sofar = acknowledged.length;
  await expect.poll(() => acknowledged.length, SOON).toBeGreaterThan(sofar);
  await expect.poll(() => writer.lost(), SOON).toEqual([]);
  const gapMs = Math.max(...acknowledged.slice(1).map(({ at }, index) => at - acknowledged[index].at));
  say(`${acknowledged.length} writes acknowledged, at most ${(gapMs / 1000).toFixed(1)} s apart`);
});
