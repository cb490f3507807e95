// Statuses as Cluster API v1.14 writes them for what the simulator's workers lack.
import { expect, test } from 'vitest';
import { conditionOf } from '../../../src/objects/conditions.js';
import { workerFault } from '../../../src/rollout-policy/workers.js';
import { giveTurns, NEW, Paced, policyOf } from '../../support/policy.js';
import { ago, conditions, MINUTE, object, times } from '../../support/snapshot.js';

const HOUR = 60 * MINUTE;
const OLD = 'v1.33.4';
const counts = (desiredReplicas, availableReplicas, upToDateReplicas) => ({
  desiredReplicas,
  replicas: desiredReplicas,
  availableReplicas,
  upToDateReplicas,
});

/** Its control plane has been upgraded, and its wave soaks for ten minutes. */
function canary(workers, states, ...others) {
  const paced = new Paced(policyOf({ waves: [{ name: 'all', soak: '10m' }] }));
  paced.begin();
  paced.become(times(3, { version: NEW }));
  paced.snapshot.management.push(...others);
  const report = (now, stated = states) =>
    Object.assign(paced.cluster.status, { workers: now, conditions: conditions(stated) });
  report(workers);
  paced.look(MINUTE);
  const haltedAt = (seconds) => {
    paced.look(seconds);
    return conditionOf({ status: giveTurns([paced], seconds) }, 'Halted').status === 'True';
  };
  return { paced, report, haltedAt };
}

test('a Machine of no pool, which never counts as up to date, keeps no wave from passing', () => {
  const { paced } = canary(counts(4, 4, 3), { WorkersAvailable: 'True', WorkerMachinesUpToDate: 'Unknown' });
  paced.look(12 * MINUTE);
  expect(paced.progress).toBeNull();
});

test("a MachinePool's instances are waited for until they run its version", () => {
  const metadata = { labels: { 'cluster.x-k8s.io/cluster-name': 'site' } };
  const pool = object('cluster.x-k8s.io/v1beta2', 'MachinePool', 'mp', {
    metadata,
    spec: { template: { spec: { version: NEW } } },
  });
  const running = (...versions) => ({
    ...counts(2, 2, 2),
    versions: versions.map((version) => ({ version, replicas: 2 / versions.length })),
  });
  const { paced, report } = canary(running(OLD), { WorkersAvailable: 'True NoWorkers' }, pool);
  paced.look(20 * MINUTE);
  expect(paced.progress.workers).toEqual({ outdated: 2 });
  report(running(OLD, NEW));
  paced.look(50 * MINUTE);
  expect(paced.progress).toMatchObject({ workers: { outdated: 1 }, movingSince: ago(-50 * MINUTE) });
  report(running(`${NEW}-vendor.1`));
  for (const minutes of [60, 69]) paced.look(minutes * MINUTE);
  expect(paced.progress).not.toBeNull();
  paced.look(71 * MINUTE);
  expect(paced.progress).toBeNull();
});

test('the loss of most workers is a fault, although no condition says so', () => {
  const faultWith = (available) =>
    workerFault(
      {
        spec: {},
        status: { workers: counts(50, available, 50), conditions: conditions({ WorkersAvailable: 'True' }) },
      },
      Date.parse(ago(0)),
    );
  expect([49, 1].map(faultWith)).toEqual([undefined, 'its workers are not available']);
});

test('a freeze that stops the workers does not halt the policy, and the deadline starts again after it', () => {
  const { paced, haltedAt } = canary(counts(3, 3, 1), { WorkersAvailable: 'True', WorkerMachinesUpToDate: 'False' });
  paced.plane.metadata.annotations['hold.quorate.dev/INC-42'] = 'freeze';
  expect([2 * MINUTE, 9 * HOUR].map(haltedAt)).toEqual([false, false]);
  delete paced.plane.metadata.annotations['hold.quorate.dev/INC-42'];
  expect([10 * HOUR, 11 * HOUR, 12 * HOUR].map(haltedAt)).toEqual([false, false, true]);
});

test('a CoreDNS image that could not be read when the change was shown needs a new approval', () => {
  const spec = { version: NEW, 'kubeadmConfigSpec.clusterConfiguration.dns.imageTag': 'v1.12.1' };
  const paced = new Paced(policyOf({ waves: [{ name: 'all', approval: true }] }), { spec });
  const containers = [{ name: 'coredns', image: 'registry.k8s.io/coredns/coredns:v1.12.0' }];
  const coreDns = object('apps/v1', 'Deployment', 'coredns', {
    metadata: { namespace: 'kube-system' },
    spec: { template: { spec: { containers } } },
  });
  const { workload } = paced.snapshot;
  paced.snapshot.workload = { error: 'timed out' };
  paced.look();
  const shown = paced.progress;
  paced.snapshot.workload = { ...workload, objects: [...workload.objects, coreDns] };
  paced.look(MINUTE);
  expect([shown, paced.progress].map(({ changes }) => changes.map(({ field }) => field))).toEqual([
    ['spec.version'],
    ['spec.version', 'CoreDNS'],
  ]);
  expect(paced.progress.ticket).not.toBe(shown.ticket);
});
