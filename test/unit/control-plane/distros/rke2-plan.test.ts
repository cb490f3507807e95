import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../../src/api/names.js';
import { takeoverMove } from '../../../../src/control-plane/handover/takeover.js';
import { observe } from '../../../../src/control-plane/observe/observation.js';
import { plan } from '../../../../src/control-plane/plan.js';
import { conditionOf } from '../../../../src/objects/conditions.js';
import { DEFAULT_GRACE } from '../../../../src/objects/last-known.js';
import { rke2Site, worker } from '../../../support/rke2/snapshot.js';
import {
  ago,
  booting,
  DAY,
  dead,
  drained,
  find,
  MINUTE,
  marked,
  planOf,
  stepOf,
  times,
} from '../../../support/snapshot.js';

const planeOf = (snapshot) => find(snapshot, 'RKE2ControlPlane');
const offered = (snapshot) => planOf(snapshot).status.availableServerIPs;
const tasksOf = (snapshot) => planOf(snapshot).housekeeping.map(({ name }) => name);
const byIp = { registrationMethod: 'internal-only-ips' };

describe('availableServerIPs', () => {
  it.each([
    [undefined, ['api.example']],
    ['control-plane-endpoint', ['api.example']],
    ['address', ['join.example']],
    ['internal-first', ['198.51.100.3', '192.0.2.2', '192.0.2.1']],
    ['internal-only-ips', ['192.0.2.2', '192.0.2.1']],
    ['external-only-ips', ['198.51.100.3', '198.51.100.2']],
  ])('by the method %s is %j', (registrationMethod, addresses) => {
    const snapshot = rke2Site({ spec: { registrationMethod, registrationAddress: 'join.example' } });
    find(snapshot, 'Machine', 'm2').status.addresses.unshift({ type: 'ExternalIP', address: '198.51.100.2' });
    find(snapshot, 'Machine', 'm3').status.addresses = [{ type: 'ExternalIP', address: '198.51.100.3' }];
    expect(offered(snapshot)).toEqual(addresses);
  });

  it.each([
    ['is being deleted', drained],
    ['is marked', marked],
    ['is dead', dead],
    ['has a Node that is not ready', { node: 'False', conditions: { Ready: 'True' } }],
    ['has lost its Node', { node: false, member: false }],
    ['has a failing API server', { failing: 'kube-apiserver' }],
    ['has a failing member', { member: { health: 'unhealthy' } }],
  ])('leaves out a server that %s', (_, traits) => {
    expect(offered(rke2Site({ machines: [{}, {}, traits], spec: byIp }))).toEqual(['192.0.2.2', '192.0.2.1']);
  });

  it('puts first the server that will stay longest', () => {
    const machines = [{}, { annotations: { [Annotation.deleteMachine]: '' } }, { version: 'v1.33.3+rke2r1' }];
    expect(offered(rke2Site({ machines, spec: byIp }))).toEqual(['192.0.2.1', '192.0.2.2', '192.0.2.3']);
  });

  it('stands through an outage for the grace period, and no longer', () => {
    const outage = (seconds) => ({
      ...rke2Site({ spec: byIp }),
      workload: { error: 'refused', unreachableSince: ago(seconds) },
    });
    expect([offered(outage(MINUTE))?.length, offered(outage(6 * MINUTE))]).toEqual([3, undefined]);
  });

  it('is named as what a join waits for, while it is empty', () => {
    const snapshot = rke2Site({ machines: [{}, {}, booting], spec: { registrationMethod: 'external-only-ips' } });
    expect(planOf(snapshot).next.reason).toContain('No healthy server has an ExternalIP');
  });

  it('is absent before the cluster is initialised', () => {
    expect(offered(rke2Site({ machines: [], initialized: false }))).toBeUndefined();
  });
});

describe('a drained server', () => {
  const leaving = (traits = {}, options = {}) =>
    rke2Site({ machines: [{ ...drained, ...traits }, ...times(3)], ...options });
  const asked = (annotations) => {
    const snapshot = leaving();
    find(snapshot, 'Node', 'm1').metadata.annotations = { 'etcd.rke2.cattle.io/remove': 'true', ...annotations };
    return snapshot;
  };
  const way = (snapshot) => `${stepOf(snapshot)}${planOf(snapshot).next.request ? ' by its Node' : ''}`;

  it('has its member removed by its Node, and directly where nobody answers for it', () => {
    const at = (seconds) => ({ 'quorate.dev/removal-asked-at': ago(seconds) });
    expect(way(leaving())).toBe('removeMember 1 by its Node');
    expect(way(asked(at(9)))).toBe('wait MemberRemoval');
    expect(way(asked(at(10)))).toBe('removeMember 1');
    expect(way(asked({}))).toBe('removeMember 1');
    expect(way(asked({ ...at(1), 'etcd.rke2.cattle.io/removed-node-name': 'm1-0a1b2c3d' }))).toBe('removeMember 1');
    expect(way(leaving({ ...dead, node: false }))).toBe('removeMember 1');
    expect(way(leaving({ node: false, member: false }))).toBe('releaseMachine m1');
  });

  it('is not told to stop while etcd needs its vote', () => {
    expect(way(rke2Site({ machines: [drained, {}], spec: { replicas: 1 } }))).toBe('removeMember 1');
    expect(way(rke2Site({ machines: [drained, {}, {}, dead] }))).toBe('removeMember 1');
    expect(way(rke2Site({ machines: [drained, {}, {}] }))).toBe('removeMember 1 by its Node');
  });

  it.each([{ deletionTimestamp: ago(1) }, { annotations: { 'etcd.rke2.cattle.io/remove': 'true' } }])(
    'has no survivor in a server whose Node has %j',
    (metadata) => {
      const snapshot = rke2Site({ machines: [drained, {}, {}], spec: byIp });
      Object.assign(find(snapshot, 'Node', 'm2').metadata, metadata);
      expect([stepOf(snapshot), offered(snapshot)]).toEqual(['blocked DeadVoter', ['192.0.2.3']]);
    },
  );

  it('is matched to its member by name, with no address to go by', () => {
    const snapshot = leaving();
    for (const member of snapshot.workload.etcd.members) member.peerURLs = [];
    expect(stepOf(snapshot)).toBe('removeMember 1');
  });

  it.each([
    ['is on its way', byIp, { creationTimestamp: ago(DAY) }, {}, 'wait JoinAddress'],
    ['has joined', byIp, { creationTimestamp: ago(1) }, { nodeRef: { name: 'w' } }, 'removeMember 1'],
    ['is being deleted', byIp, { creationTimestamp: ago(1), deletionTimestamp: ago(0) }, {}, 'removeMember 1'],
    ['joins through the endpoint', {}, { creationTimestamp: ago(1) }, {}, 'removeMember 1'],
  ])('with a worker that %s', (_, spec, metadata, status, step) => {
    const snapshot = leaving({}, { spec });
    snapshot.management.push(worker('w', metadata, status));
    expect(stepOf(snapshot)).toBe(step);
  });

  it('stays for a worker no longer than 20 minutes after its address was withdrawn', () => {
    const withdrawn = (seconds) => {
      const snapshot = leaving({ conditions: { AgentHealthy: 'False' } }, { spec: byIp });
      find(snapshot, 'Machine', 'm1').status.conditions = find(snapshot, 'Machine', 'm1')
        .status.conditions.filter(({ type, status }) => type !== 'AgentHealthy' || status === 'False')
        .map((condition) => ({ ...condition, lastTransitionTime: ago(seconds) }));
      snapshot.management.push(worker('w', {}));
      return stepOf(snapshot);
    };
    expect([withdrawn(20 * MINUTE - 1), withdrawn(20 * MINUTE)]).toEqual(['wait JoinAddress', 'removeMember 1']);
  });

  it('stays while the stored status offers its address', () => {
    const snapshot = leaving({}, { spec: byIp });
    planeOf(snapshot).status.availableServerIPs = ['192.0.2.1'];
    expect(stepOf(snapshot)).toBe('wait JoinAddress');
  });
});

describe('AgentHealthy', () => {
  const without = { disableComponents: { kubernetesComponents: ['scheduler'] } };
  const machines = times(3, { pods: ['kube-apiserver', 'kube-controller-manager', 'etcd'] });

  it('asks for no scheduler on a server that was made without one, so a rollout can turn it on', () => {
    expect(stepOf(rke2Site({ machines, made: { serverConfig: without }, spec: { serverConfig: {} } }))).toBe(
      'createMachine',
    );
    expect(stepOf(rke2Site({ machines, spec: { serverConfig: without } }))).toBe('wait MachineHealth');
  });

  it("is one of upstream's conditions, and no Machine gets a readiness gate", () => {
    const {
      machines: [report],
      housekeeping,
      status,
    } = planOf(rke2Site({ machines: [{ failing: 'kube-scheduler' }, {}, {}] }));
    expect(report.desiredConditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
      'AgentHealthy=False',
      'EtcdMemberHealthy=True',
      'NodeMetadataUpToDate=True',
      'UpToDate=True',
      'ControlPlaneJoined=True',
    ]);
    expect(JSON.stringify(housekeeping.flatMap(({ effects = [] }) => effects.map(({ patch }) => patch)))).not.toContain(
      'readinessGates',
    );
    expect(status).toMatchObject({ readyReplicas: 2 });
    expect(Object.keys(status)).not.toEqual(expect.arrayContaining(['selector']));
  });
});

describe('the kubeconfig', () => {
  function expiring(ownerReferences) {
    const snapshot = rke2Site();
    const secret = find(snapshot, 'Secret', 'site-kubeconfig');
    secret.type = 'Opaque';
    secret.metadata.annotations[Annotation.notAfter] = ago(DAY);
    secret.metadata.ownerReferences = ownerReferences(secret.metadata.ownerReferences[0]);
    return snapshot;
  }

  it('is renewed when the control plane, or an earlier one of its name, controls it', () => {
    expect(tasksOf(expiring((owner) => [owner]))).toContain('issueKubeconfig');
    expect(tasksOf(expiring((owner) => [{ ...owner, uid: 'earlier' }]))).toContain('issueKubeconfig');
  });

  it('is left alone, with a warning, when a person has supplied it', () => {
    const snapshot = expiring(() => []);
    expect(tasksOf(snapshot)).not.toContain('issueKubeconfig');
    expect(conditionOf(planOf(snapshot), 'NeedsAttention').message).toContain('site-kubeconfig expires');
  });
});

describe('the load balancer hook', () => {
  const HOOK = 'pre-drain.delete.hook.machine.cluster.x-k8s.io/rke2-lb-exclusion';
  const waiting = { deleting: 'WaitingForPreDrainHook', annotations: { [HOOK]: '' } };
  function excluding(machines, value = 'true') {
    const snapshot = rke2Site({ machines });
    planeOf(snapshot).metadata.annotations['rke2.controlplane.cluster.x-k8s.io/load-balancer-exclusion'] = value;
    return snapshot;
  }
  const writes = (snapshot) =>
    planOf(snapshot)
      .housekeeping.filter(({ name }) => name !== 'syncMetadata')
      .flatMap(({ effects = [] }) => effects)
      .filter(({ object }) => object.metadata.name === 'm1')
      .map(({ object, patch: { metadata } }) => [object.kind, metadata.labels ?? metadata.annotations[HOOK]]);
  const label = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };

  it('follows the annotation', () => {
    expect(writes(excluding(times(3)))).toEqual([['Machine', '']]);
    expect(writes(excluding([waiting, {}, {}], 'false'))).toEqual([['Machine', null]]);
  });

  it('goes once the Node is labelled, and without a label for the last server or a lost Node', () => {
    expect(writes(excluding([waiting, {}, {}]))).toEqual([
      ['Node', label],
      ['Machine', null],
    ]);
    expect(writes(excluding([waiting]))).toEqual([['Machine', null]]);
    expect(writes(excluding([{ ...waiting, node: false }, {}, {}]))).toEqual([['Machine', null]]);
  });

  it('stays while the Node cannot be read', () => {
    expect(writes({ ...excluding([waiting, {}, {}]), workload: { error: 'refused' } })).toEqual([]);
  });
});

describe("a handover from RKE2's controller, which acknowledges nothing", () => {
  function handedOver(waiting, annotations = {}) {
    const snapshot = rke2Site();
    Object.assign(planeOf(snapshot).metadata.annotations, { [Annotation.paused]: 'quorate' }, annotations);
    if (waiting) planeOf(snapshot).status.conditions.push({ type: 'Waiting', status: 'True', ...waiting });
    return snapshot;
  }
  const asWorker = (snapshot) => plan(observe(snapshot, { grace: DEFAULT_GRACE, scope: 'handedOver' }));

  it('has the command wait 30 s before its second check', () => {
    const plane = planeOf(handedOver(undefined, { [Annotation.handover]: 'takeover' }));
    expect([takeoverMove(plane, 29_999)?.action, takeoverMove(plane, 30_000)]).toEqual(['wait', undefined]);
  });

  it('has the worker wait 30 s from its first look, and only once', () => {
    const first = asWorker(handedOver());
    expect(first).toMatchObject({ next: { code: 'Handover' }, housekeeping: [], recheckAt: Date.parse(ago(-30)) });
    const since = (reason, seconds) => asWorker(handedOver({ reason, lastTransitionTime: ago(seconds) })).next.action;
    expect([since('Handover', 29), since('Handover', 30), since('Drain', 1)]).toEqual(['wait', 'none', 'none']);
  });

  it('does not delay a control plane that upstream has never begun on', () => {
    const snapshot = handedOver();
    planeOf(snapshot).metadata.finalizers = [];
    expect(asWorker(snapshot).housekeeping[0].name).toBe('addFinalizer');
  });
});
