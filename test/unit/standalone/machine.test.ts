import { describe, expect, test } from 'vitest';
import { Clusters } from '../../../src/api/cluster.js';
import { ConfigMaps, DaemonSets, Namespaces, Pods } from '../../../src/api/core.js';
import { MachineDrainRules } from '../../../src/api/drain-rule.js';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { LocalClusters, LocalMachines } from '../../../src/api/local.js';
import { Annotation, Finalizer, HookPrefix, Label } from '../../../src/api/names.js';
import { asController, asOwner } from '../../../src/api/objects.js';
import { PersistentVolumes, VolumeAttachments } from '../../../src/api/storage.js';
import { timestamp, withConditions } from '../../../src/objects/conditions.js';
import { DEFAULT_GRACE as grace } from '../../../src/objects/last-known.js';
import { planCluster } from '../../../src/standalone/cluster/plan.js';
import { nodeSetup } from '../../../src/standalone/machine/node-setup.js';
import { planMachine } from '../../../src/standalone/machine/plan.js';
import { nodesOf } from '../../../src/standalone/machine/view.js';
import { partOf } from '../../../src/standalone/part.js';
import { machineOf, nodeFor, objectOf, reference, runningCluster } from '../../support/standalone.js';

const now = Date.parse('2026-12-01T12:00:00Z');
const ago = (seconds) => timestamp(now - seconds * 1000);
const outage = (seconds) => ({ known: false, cause: 'refused', since: now - seconds * 1000 });
const said = ({ desiredConditions }, type) => desiredConditions.find((verdict) => verdict.type === type);
const part = (resource, fields, contract = 'v1beta2') => ({
  title: resource.kind,
  resource: { ...resource, contract },
  object: objectOf(resource, 'one', fields),
});
const ready = (status) => [{ type: 'Ready', status }];
const host = part(LocalMachines, {
  spec: { providerID: 'test://one' },
  status: { initialization: { provisioned: true } },
});

function running({ metadata = {}, spec = {}, status = {}, ...view } = {}) {
  const machine = machineOf('one', {
    metadata: { finalizers: [Finalizer.machine], ...metadata },
    spec: { providerID: 'test://one', bootstrap: { dataSecretName: 'one' }, ...spec },
    status: { nodeRef: { name: 'one' }, ...status },
  });
  const workload = { known: true, value: { nodes: [nodeFor('one', ready('True'))] } };
  return planMachine({ now, grace, machine, cluster: runningCluster(), host, workload, ...view });
}

describe('a Machine', () => {
  test('keeps every condition through failed reads for the grace period, and then does not know', () => {
    const before = running();
    const status = { conditions: withConditions({ metadata: {} }, before.desiredConditions, now - 1e6) };
    expect(said(before, 'Available').status).toBe('True');
    expect(running({ status, workload: outage(299) }).desiredConditions).toEqual(before.desiredConditions);
    const after = running({ status, workload: outage(300) });
    expect(said(after, 'NodeReady')).toMatchObject({ status: 'Unknown', message: `Not observed since ${ago(300)}` });
    expect(said(after, 'Ready').status).toBe('Unknown');
  });

  test.each([
    [[nodeFor('one', ready('False'))], 'NodeNotHealthy'],
    [[nodeFor('one', [...ready('True'), { type: 'DiskPressure', status: 'True' }])], 'NodeNotHealthy'],
    [[], 'NodeDeleted'],
  ])('shows a real fault at once: %j', (nodes, reason) => {
    const plan = running({ workload: { known: true, value: { nodes } } });
    expect([said(plan, 'NodeHealthy').reason, said(plan, 'Ready').status]).toEqual([reason, 'False']);
  });

  test('becomes available after minReadySeconds, and obeys a negative gate', () => {
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: ago(10) }];
    const young = running({ spec: { minReadySeconds: 30 }, status: { conditions } });
    expect([said(young, 'Available').status, young.deadlines]).toEqual(['False', [now + 20_000]]);
    expect(said(running({ spec: { minReadySeconds: 10 }, status: { conditions } }), 'Available').status).toBe('True');
    const spec = { readinessGates: [{ conditionType: 'Hot', polarity: 'Negative' }] };
    const gated = (status) =>
      said(running({ spec, status: { conditions: [{ type: 'Hot', status }] } }), 'Ready').status;
    expect([gated('True'), gated('False')]).toEqual(['False', 'True']);
  });

  test('takes neither of two Nodes with its provider ID, nor another host’s Node of its name', () => {
    const nodes = [nodeFor('a', []), nodeFor('b', [])];
    const plan = running({ status: { nodeRef: undefined }, workload: { known: true, value: { nodes } } });
    expect(plan.status.nodeRef).toBeUndefined();
    const machine = machineOf('one', { spec: { providerID: 'test://old' }, status: { nodeRef: { name: 'one' } } });
    expect(nodesOf(machine, [nodeFor('one', [])])).toEqual([]);
  });

  test('does not take another Machine’s host', () => {
    const taken = part(LocalMachines, { metadata: { ownerReferences: [asController(machineOf('two'))] } });
    const seenBy = (name) => partOf(machineOf(name), reference(LocalMachines, 'one'), taken.resource, taken.object);
    expect(seenBy('one').absence).toContain('belongs to Machine two');
    expect(seenBy('two').object).toBe(taken.object);
  });

  test('takes its host over from the control plane that made it', () => {
    const plane = objectOf(KubeadmControlPlanes, 'edge', { metadata: { uid: 'plane' } });
    const { step } = running({
      metadata: { uid: 'one', labels: { [Label.clusterName]: 'edge' }, ownerReferences: [asController(plane)] },
      host: part(LocalMachines, { metadata: { ownerReferences: [asOwner(plane)] } }),
      marker: objectOf(ConfigMaps, 'marker', {
        metadata: { ownerReferences: [{ apiVersion: 'cluster.x-k8s.io/v1beta2', uid: 'one' }] },
        data: { uid: 'one' },
      }),
    });
    expect(step.effects[0].patch.metadata.ownerReferences).toMatchObject([{ uid: 'one', controller: true }]);
  });

  test('takes back from its Node only what it put there', () => {
    const taint = (key, propagation) => ({ key, effect: 'NoSchedule', propagation });
    const labels = {
      'node-role.kubernetes.io/web': '',
      'x.node.cluster.x-k8s.io/rack': '1',
      'othernode.cluster.x-k8s.io/a': '',
    };
    const machine = machineOf('one', {
      metadata: { labels },
      spec: { taints: [taint('kept', 'Always'), taint('once', 'OnInitialization')] },
    });
    const { metadata, spec } = nodeSetup(machine, nodeFor('one', [], { taints: [taint('theirs')] })).patch;
    expect(Object.keys(metadata.labels)).toEqual(Object.keys(labels).slice(0, 2));
    expect(spec.taints.map(({ key }) => key)).toEqual(['theirs', 'kept', 'once']);

    const node = { metadata, spec: { taints: spec.taints.slice(0, 2) } };
    expect(nodeSetup(machine, node)).toBeUndefined();
    const undone = nodeSetup(machineOf('one'), node).patch;
    expect(Object.values(undone.metadata.labels)).toEqual([null, null]);
    expect(undone.spec.taints.map(({ key }) => key)).toEqual(['theirs']);
  });
});

describe('a deleted Machine', () => {
  const pod = (name, metadata = {}, fields = {}) => objectOf(Pods, name, { metadata, ...fields });
  const hook = { [`${HookPrefix.preTerminate}x`]: '' };
  const at = (reason, seconds = 0) => [{ type: 'Deleting', status: 'True', reason, lastTransitionTime: ago(seconds) }];

  function leaving({
    node = 'True',
    drainTargets = {},
    rules = [],
    clusterStays = true,
    annotations = hook,
    ...rest
  } = {}) {
    const namespaces = [objectOf(Namespaces, 'default', { metadata: { labels: { tier: 'a' } } })];
    const value = {
      nodes: [nodeFor('one', ready(node), { unschedulable: true })],
      drainTargets: { pods: [], daemonSets: [], attachments: [], volumes: [], namespaces, ...drainTargets },
    };
    const plan = running({
      metadata: { deletionTimestamp: ago(3600), annotations },
      workload: { known: true, value },
      departure: { clusterStays, rules, refusals: [] },
      ...rest,
    });
    const evicted = plan.step?.effects.filter(({ verb }) => verb === 'evict');
    return {
      ...plan,
      reason: said(plan, 'Deleting')?.reason,
      evicted: evicted?.map(({ object }) => object.metadata.name),
    };
  }

  test('evicts all but static pods, pods of a DaemonSet that exists, and those that ask to stay', () => {
    const of = (name) => ({ ownerReferences: [asController(objectOf(DaemonSets, name))] });
    const pods = [
      pod('static', { annotations: { 'kubernetes.io/config.mirror': '' } }),
      pod('daemon', of('agent')),
      pod('orphan', of('gone')),
      pod('skip', { labels: { [Label.drain]: 'skip' } }),
      pod('job', { labels: { [Label.drain]: 'wait-completed' } }),
      pod('bare'),
    ];
    const plan = leaving({ drainTargets: { pods, daemonSets: [objectOf(DaemonSets, 'agent')] } });
    expect(plan.evicted).toEqual(['orphan', 'bare']);
    expect(plan.state).toContain('default/job');
  });

  test('follows the first rule by name that selects both the Machine and the pod', () => {
    const rule = (name, behavior, spec) =>
      objectOf(MachineDrainRules, name, { spec: { drain: { behavior }, ...spec } });
    const other = { matchLabels: { tier: 'b' } };
    const rules = [
      rule('d', 'Skip', {}),
      rule('a', 'Skip', { machines: [{ clusterSelector: other }] }),
      rule('b', 'Skip', { pods: [{ namespaceSelector: other }] }),
      rule('c', 'Drain', { pods: [{ selector: { matchLabels: { app: 'web' } } }] }),
    ];
    expect(
      leaving({ rules, drainTargets: { pods: [pod('web', { labels: { app: 'web' } }), pod('db')] } }).evicted,
    ).toEqual(['web']);
  });

  const stopping = { pods: [pod('web', { deletionTimestamp: ago(-3600) })] };
  const job = (phase) => ({
    pods: [pod('job', { labels: { [Label.drain]: 'wait-completed' } }, { status: { phase } })],
  });
  const attachments = [
    objectOf(VolumeAttachments, 'a', { spec: { nodeName: 'one', source: { persistentVolumeName: 'v' } } }),
  ];
  const kept = {
    attachments,
    pods: [
      pod(
        'p',
        { labels: { [Label.drain]: 'skip' } },
        { spec: { volumes: [{ persistentVolumeClaim: { claimName: 'c' } }] } },
      ),
    ],
    volumes: [objectOf(PersistentVolumes, 'v', { spec: { claimRef: { namespace: 'default', name: 'c' } } })],
  };
  const draining = (seconds) => ({
    drainTargets: stopping,
    status: { deletion: { nodeDrainStartTime: ago(60) } },
    spec: { deletion: { nodeDrainTimeoutSeconds: seconds } },
  });
  const drained = {
    deletion: { nodeDrainStartTime: ago(9), waitForNodeVolumeDetachStartTime: ago(9) },
    conditions: at('WaitingForPreTerminateHook'),
  };
  const hostless = { annotations: {}, host: { title: 'host', absence: 'gone' } };
  const HOOK = 'WaitingForPreTerminateHook';

  test.each([
    ['waits for a pod that is stopping', { drainTargets: stopping }, 'DrainingNode'],
    ['does not wait for it on an unreachable Node', { drainTargets: stopping, node: 'Unknown' }, HOOK],
    ['waits for a job', { drainTargets: job('Running') }, 'DrainingNode'],
    ['does not wait for a job that has ended', { drainTargets: job('Failed') }, HOOK],
    ['does not wait for a job on an unreachable Node', { drainTargets: job('Running'), node: 'Unknown' }, HOOK],
    ['drains until the timeout', draining(61), 'DrainingNode'],
    ['gives up at the timeout', draining(60), HOOK],
    ['takes a timeout of zero as none', draining(0), 'DrainingNode'],
    [
      'can be excused from the drain',
      { drainTargets: stopping, annotations: { ...hook, [Annotation.excludeDrain]: '' } },
      HOOK,
    ],
    ['is not drained when its cluster goes too', { drainTargets: stopping, clusterStays: false }, HOOK],
    ['does not take a failed read for an empty Node', { workload: outage(1) }, 'DrainingNode'],
    ['stays drained through a failed read', { workload: outage(1), status: drained }, HOOK],
    ['drains a Node that came late', { drainTargets: stopping, status: { conditions: at(HOOK) } }, 'DrainingNode'],
    ['waits for a volume', { drainTargets: { attachments } }, 'WaitingForVolumeDetach'],
    ['does not wait for the volume of a pod that stays', { drainTargets: kept }, HOOK],
    ['does not wait for the volume of an unreachable Node', { drainTargets: { attachments }, node: 'Unknown' }, HOOK],
    [
      'tries to delete its Node however long that took to reach',
      { ...hostless, status: { conditions: at('DeletingNode', 99) } },
      'DeletingNode',
    ],
    [
      'does not go back to a Node that it has given up on',
      { ...hostless, workload: outage(11), status: { conditions: at('DeletionCompleted') } },
      'DeletionCompleted',
    ],
    [
      'waits a while to delete its Node',
      { ...hostless, workload: outage(9), status: { conditions: at('DeletingNode', 9) } },
      'DeletingNode',
    ],
    [
      'then leaves the Node',
      { ...hostless, workload: outage(10), status: { conditions: at('DeletingNode', 10) } },
      'DeletionCompleted',
    ],
  ])('%s', (_, given, reason) => {
    expect(leaving(given).reason).toBe(reason);
  });

  test('is left alone while paused', () => {
    expect(leaving({ annotations: {} }).step.name).toBe('DeleteHost');
    expect(leaving({ annotations: { [Annotation.paused]: '' } }).step).toBeUndefined();
  });
});

describe('a Cluster', () => {
  test('reads providers of the v1beta1 contract', () => {
    const status = { ready: true, failureDomains: { b: { controlPlane: true }, a: {} } };
    const plan = (contract) =>
      planCluster({
        pools: [],
        now,
        grace,
        cluster: objectOf(Clusters, 'edge', { spec: {} }),
        infrastructure: part(LocalClusters, { status }, contract),
        plane: part(KubeadmControlPlanes, { status: { initialized: true, updatedReplicas: 2 } }, contract),
        machines: [],
      });
    expect(plan('v1beta1').status).toMatchObject({
      initialization: { infrastructureProvisioned: true, controlPlaneInitialized: true },
      failureDomains: [{ name: 'a' }, { name: 'b', controlPlane: true }],
      controlPlane: { upToDateReplicas: 2 },
    });
    expect(Object.values(plan('v1beta2').status.initialization)).toEqual([false, false]);
  });

  test('shows the connection as down only after the grace period', () => {
    const cluster = runningCluster();
    cluster.status.conditions = [{ type: 'RemoteConnectionProbe', status: 'True' }];
    const probe = (connection) =>
      said(planCluster({ now, grace, cluster, machines: [], pools: [], connection }), 'RemoteConnectionProbe');
    expect(probe(outage(49)).status).toBe('True');
    expect(probe(outage(50))).toMatchObject({ status: 'False', message: `No answer since ${ago(50)}: refused` });
  });
});
