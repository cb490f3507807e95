import { describe, expect, test } from 'vitest';
import { reconcileGuard } from '../../../activities/control-plane/deletion-guard.js';
import { Clusters } from '../../../src/api/cluster.js';
import { ConfigMaps } from '../../../src/api/core.js';
import { clusterGuard, controlPlaneGuard } from '../../../src/api/deletion-guard.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { LocalClusters, LocalMachines } from '../../../src/api/local.js';
import { Annotation, Finalizer } from '../../../src/api/names.js';
import { asController, asOwner } from '../../../src/api/objects.js';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { assertOwnersStay, deleteGuard } from '../../../src/clients/kube/owners.js';
import { hasOrphanedAll, unguarded } from '../../../src/control-plane/model/cascade.js';
import { DEFAULT_GRACE as grace } from '../../../src/objects/last-known.js';
import { planCluster } from '../../../src/standalone/cluster/plan.js';
import { planMachine } from '../../../src/standalone/machine/plan.js';
import { Store } from '../../simulation/world/store.js';
import { ago, drained, find, object, planOf, site, stepOf, times } from '../../support/snapshot.js';
import { machineOf, objectOf, runningCluster } from '../../support/standalone.js';

describe('a control plane', () => {
  const guard = { ...asOwner(controlPlaneGuard({ name: 'cp' }).object), uid: 'uid-guard' };
  const own = (snapshot, kind, owners) => {
    for (const one of snapshot.management) if (one.kind === kind) one.metadata.ownerReferences = owners;
  };
  function deleted(machines, annotations = {}) {
    const snapshot = site({ machines });
    Object.assign(find(snapshot, 'KubeadmControlPlane').metadata, { deletionTimestamp: ago(1), annotations });
    snapshot.management.push(object('cluster.x-k8s.io/v1beta2', 'MachinePool', 'pool'));
    own(snapshot, 'Secret', [guard]);
    return snapshot;
  }

  test('that has orphaned its Machines waits for no worker, and only loses its finalizer', () => {
    const snapshot = deleted(times(3));
    own(snapshot, 'Machine', undefined);
    expect(stepOf(snapshot)).toBe('none');
    expect(planOf(snapshot).housekeeping.map(({ name }) => name)).toEqual(['removeFinalizer']);
  });

  test('has orphaned its CAs also when the collector has missed a kubeconfig that was just issued', () => {
    const snapshot = deleted(times(3));
    own(snapshot, 'Machine', undefined);
    const controller = asController(find(snapshot, 'KubeadmControlPlane'));
    find(snapshot, 'Secret', 'site-kubeconfig').metadata.ownerReferences = [controller];
    expect([hasOrphanedAll(planOf(snapshot).state), stepOf(snapshot)]).toEqual([true, 'none']);
    own(snapshot, 'Secret', [controller, guard]);
    expect(stepOf(snapshot)).toBe('wait Workers');
  });

  test('brings the API version of its guard up to date on all that the guard owns', async () => {
    const snapshot = site({ machines: times(1) });
    const cluster = find(snapshot, 'Cluster');
    cluster.spec.infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalCluster', name: 'x' };
    const stale = { ...guard, apiVersion: 'v1alpha1' };
    own(snapshot, 'Secret', [asController(find(snapshot, 'KubeadmControlPlane')), guard]);
    find(snapshot, 'Secret', 'site-ca').metadata.ownerReferences = [
      asController(find(snapshot, 'KubeadmControlPlane')),
      stale,
    ];
    own(snapshot, 'Host', [asController(find(snapshot, 'Machine')), stale]);
    const plan = planOf(snapshot);
    const { plane, now } = plan.state;
    const stored = {
      Secret: { ...controlPlaneGuard(plane.metadata).object },
      Cluster: cluster,
      LocalCluster: objectOf(LocalClusters, 'x', { metadata: { ownerReferences: [asOwner(cluster), stale] } }),
    };
    stored.Secret.metadata.uid = guard.uid;
    const patched = [];
    const management = {
      resolve: async ({ kind }) => (kind === 'LocalCluster' ? LocalClusters : LocalMachines),
      get: async ({ kind }) => stored[kind],
      patch: async (_, { name }, { metadata }) => patched.push([name, metadata.ownerReferences.slice(1)]),
    };
    await reconcileGuard({ ports: { management, now: () => now }, plane, plan, snapshot });
    expect(patched).toEqual(['x', 'site-ca', 'm1'].map((name) => [name, [guard]]));
  });

  test.each([
    ['its webhook is down', new KubeError(500, 'InternalError', 'failed calling webhook'), 60_000, true],
    ['its objects have just changed', new KubeError(409, 'Conflict', 'modified'), 60_000, false],
    ['it refuses the owner', new KubeError(403, 'Forbidden', 'denied'), undefined, true],
  ])('guards its CAs and is not held up by a provider when %s', async (_, error, retryMs, warns) => {
    const snapshot = site({ machines: times(1) });
    const plan = planOf(snapshot);
    const { cluster, plane, now } = plan.state;
    cluster.spec.infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalCluster', name: 'x' };
    const stored = {
      Secret: { ...controlPlaneGuard(plane.metadata).object },
      Cluster: cluster,
      LocalCluster: objectOf(LocalClusters, 'x', { metadata: { ownerReferences: [asOwner(cluster)] } }),
    };
    stored.Secret.metadata.uid = guard.uid;
    const [guarded, events] = [[], []];
    const management = {
      resolve: async ({ kind }) => (kind === 'LocalCluster' ? LocalClusters : LocalMachines),
      get: async ({ kind }) => stored[kind],
      async patch({ kind }, { name }) {
        if (kind !== 'Secret') throw error;
        guarded.push(name);
      },
    };
    const ports = { management, now: () => now, announce: (_, { reason }) => events.push(reason) };
    expect(await reconcileGuard({ ports, plane, plan, snapshot })).toBe(retryMs && now + retryMs);
    expect(guarded).toEqual(['site-ca', 'site-etcd', 'site-proxy', 'site-sa', 'site-kubeconfig']);
    expect(events.includes('DeletionGuardFailed')).toBe(warns);
  });

  test('takes back no Secret while the collector is half way', () => {
    const snapshot = deleted(times(3, drained));
    find(snapshot, 'KubeadmControlPlane').metadata.finalizers.push('orphan');
    expect(stepOf(snapshot)).toBe('wait Orphaning');
    const written = planOf(snapshot).housekeeping.flatMap(({ effects = [] }) =>
      effects.map(({ object }) => object.kind),
    );
    expect(written).not.toContain('Secret');
  });

  test('gives up its Secrets after the last Machine only if its own foreground deletion is on record', () => {
    const records = [
      {},
      { [Annotation.deletedInForeground]: 'uid-earlier' },
      { [Annotation.deletedInForeground]: 'uid-cp' },
    ];
    expect(records.map((record) => hasOrphanedAll(planOf(deleted([], record)).state))).toEqual([true, true, false]);
  });

  test('has its own Secrets and its hosts guarded, and not a Secret that a person supplied', () => {
    const snapshot = site({ machines: times(1) });
    find(snapshot, 'Secret', 'site-ca').metadata.ownerReferences = undefined;
    find(snapshot, 'Secret', 'site-sa').metadata.ownerReferences.push(guard);
    const names = unguarded(planOf(snapshot).state).map(({ metadata }) => metadata.name);
    expect(names).toEqual(['site-etcd', 'site-proxy', 'site-kubeconfig', 'm1']);
  });

  test('deletes the host of a Machine that was removed by force, unless that was orphaned', () => {
    const verbs = (...lost: string[]) => {
      const snapshot = site({ machines: times(1) });
      own(snapshot, find(snapshot, 'Machine').spec.infrastructureRef.kind, [guard]);
      own(snapshot, 'KubeadmConfig', undefined);
      snapshot.management = snapshot.management.filter(({ kind }) => !lost.includes(kind));
      const task = planOf(snapshot).housekeeping.find(({ name }) => name === 'clearLeftovers');
      return (task?.effects ?? []).map(({ verb }) => verb);
    };
    expect([verbs('KubeadmConfig'), verbs('Machine'), verbs('Machine', 'KubeadmConfig')]).toEqual([
      [],
      ['patch'],
      ['delete'],
    ]);
  });
});

describe('standalone', () => {
  const now = Date.parse(ago(0));
  const guard = clusterGuard({ name: 'edge' }).object;
  const part = (resource, ownerReferences = [asOwner(guard)]) => ({
    title: resource.kind,
    resource: { ...resource, contract: 'v1beta2' },
    object: objectOf(resource, 'one', { metadata: { ownerReferences } }),
  });
  const marker = (uid, ...ownerReferences) =>
    objectOf(ConfigMaps, 'marker', { metadata: { ownerReferences }, data: { uid } });
  const cases = [
    ['the collector has yet to orphan', ['orphan'], (owner) => marker('uid', asOwner(owner)), 'orphans'],
    ['the collector has orphaned', [], () => marker('uid'), 'orphans'],
    ['it is deleted in the background', [], (owner) => marker('uid', asOwner(owner)), 'deletes'],
    ['the collector has deleted the marker', [], () => undefined, 'deletes'],
    ['a restore has dropped the owners', [], () => marker('earlier'), 'deletes'],
  ] as const;
  const metadata = (...finalizers) => ({ uid: 'uid', deletionTimestamp: ago(1), finalizers });

  test.each(cases)('a Cluster, when %s', (_, finalizers, markerOf, outcome) => {
    const cluster = runningCluster({ metadata: metadata(Finalizer.cluster, ...finalizers) });
    const view = { now, grace, cluster, machines: [], pools: [], infrastructure: part(LocalClusters), guard };
    const { step } = planCluster({ ...view, marker: markerOf(cluster) });
    expect(step.name).toBe(outcome === 'orphans' ? 'Release' : 'DeleteInfrastructure');
  });

  test.each(cases)('a Machine, when %s', (_, finalizers, markerOf, outcome) => {
    const machine = machineOf('one', { metadata: metadata(Finalizer.machine, ...finalizers) });
    const { step } = planMachine({ now, grace, machine, host: part(LocalMachines), marker: markerOf(machine) });
    expect(step.name).toBe(outcome === 'orphans' ? 'Release' : 'DeleteHost');
  });

  test("an orphaning Machine that another party's finalizer keeps deletes nothing after its marker has gone", () => {
    const machine = machineOf('one', { metadata: metadata('example.com/held') });
    expect(planMachine({ now, grace, machine, host: part(LocalMachines, []) }).step).toBeUndefined();
  });

  test('a Cluster without a marker leaves a control plane that it does not own', () => {
    const cluster = runningCluster({ metadata: metadata(Finalizer.cluster) });
    const stepWith = (plane) => planCluster({ now, grace, cluster, machines: [], pools: [], plane }).step.name;
    const owners = [[], [asOwner(cluster)], [asOwner(guard)]];
    expect(owners.map((some) => stepWith(part(KubeadmControlPlanes, some)))).toEqual([
      'Release',
      'DeleteControlPlane',
      'DeleteControlPlane',
    ]);
  });
});

describe('writes', () => {
  function stored(...objects) {
    const store = new Store({ now: 0 });
    const kube = {
      get: async (resource, { name }) => store.get(resource, name),
      delete: async (resource, target) => store.delete(resource, target),
    };
    return { store, kube, made: objects.map((one) => store.create(one)) };
  }

  test('name no owner that has been deleted since it was read', async () => {
    const { store, kube, made } = stored(runningCluster({ metadata: { finalizers: ['orphan'] } }));
    await assertOwnersStay(kube, 'default', made.map(asOwner));
    store.delete(Clusters, { name: 'edge' });
    await expect(assertOwnersStay(kube, 'default', made.map(asOwner))).rejects.toMatchObject({ status: 409 });
  });

  test("spare somebody else's object that has a guard's name", async () => {
    const guard = clusterGuard({ name: 'edge' });
    const { store, kube, made } = stored(objectOf(ConfigMaps, guard.object.metadata.name));
    await deleteGuard(kube, guard, 'collect');
    expect(store.everything()).toEqual(made);
  });
});
