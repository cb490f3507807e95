import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { kubeadm } from '../../../src/control-plane/distros/kubeadm/kubeadm.js';
import { ServedPlanes } from '../../../workers/watcher/served-planes.js';

const watches = vi.hoisted(() => []);
vi.mock('../../../workers/watcher/workload.js', () => ({
  watchWorkload: async ({ signal }, _distro, _cluster, _secrets, report) => void watches.push({ signal, report }),
}));
vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }));
afterEach(() => void vi.useRealTimers());

const metadata = { namespace: 'sites', name: 'edge', uid: 'uid', generation: 1 };
const PLANE = {
  kind: 'KubeadmControlPlane',
  metadata: {
    ...metadata,
    ownerReferences: [{ apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', name: 'edge' }],
  },
  spec: { replicas: 3 },
  status: { replicas: 3, observedGeneration: 1, conditions: [{ type: 'Settled', status: 'True' }] },
};

/** One settled control plane that was there before this replica. Its backlog runs only when told. */
async function replica(owned: boolean) {
  watches.length = 0;
  const jobs = new Map();
  let rebalance: () => void;
  const watching = {
    signal: new AbortController().signal,
    shard: { owns: () => owned, onChange: (listener) => (rebalance = listener) },
    backlog: { add: (key, job) => jobs.set(key, job), drop: (key) => jobs.delete(key), prioritize: vi.fn() },
    wakeInTurn: (_, { metadata }, job) => jobs.set(metadata.uid, job),
    ...{ wake: vi.fn(), leave: vi.fn(), retire: vi.fn() },
  };
  const served = new ServedPlanes(watching, {}, { clusters: { get: () => ({ metadata }) } });
  served.put(kubeadm, PLANE, true);
  await vi.advanceTimersByTimeAsync(100);
  async function assign(ours: boolean, ms = 100) {
    owned = ours;
    rebalance();
    await vi.advanceTimersByTimeAsync(ms);
  }
  return { ...watching, served, jobs, assign, change: () => served.onChange(served.get(PLANE)) };
}

test("another replica's cluster is neither watched nor woken, until that replica goes", async () => {
  const { wake, backlog, jobs, assign, change } = await replica(false);
  change();
  expect([watches, wake.mock.calls, [...jobs]]).toEqual([[], [], []]);
  await assign(true);
  expect(watches).toHaveLength(1);
  // The event may have gone with that replica.
  expect(backlog.prioritize).toHaveBeenCalledWith('uid');
  jobs.get('uid')();
  expect(wake).toHaveBeenCalledOnce();
});

test.each([
  ['well', 0],
  ['changed', 1],
  ['silent', 1],
])('a first probe that finds it %s causes %i wake-ups before its turn', async (finding, wakeUps) => {
  const { wake } = await replica(true);
  watches[0].report(finding);
  await vi.advanceTimersByTimeAsync(100);
  expect(wake).toHaveBeenCalledTimes(wakeUps);
});

test('a cluster that moves away is served for a while longer, and stays if it comes back meanwhile', async () => {
  const { wake, leave, assign, change } = await replica(true);
  await assign(false);
  change();
  expect(wake).toHaveBeenCalledOnce();
  await assign(true, 60_000);
  expect(watches.map(({ signal }) => signal.aborted)).toEqual([false]);
  await assign(false, 60_000);
  change();
  expect(watches.map(({ signal }) => signal.aborted)).toEqual([true]);
  expect([wake.mock.calls.length, leave.mock.calls.length]).toEqual([1, 1]);
});

test.each([true, false])('only its own replica ends the workflow of one that has gone (own: %s)', async (owned) => {
  const { served, retire, jobs } = await replica(owned);
  served.remove(PLANE);
  expect(retire).toHaveBeenCalledTimes(Number(owned));
  expect([served.all(), [...jobs], watches.filter(({ signal }) => !signal.aborted)]).toEqual([[], [], []]);
});
