import { describe, expect, it } from 'vitest';
import { newMachine } from '../../../src/control-plane/machines/create.js';
import { legacyMachineConditions } from '../../../src/control-plane/status/v1beta1.js';
import {
  ago,
  booting,
  conditions,
  dead,
  draining,
  find,
  marked,
  planOf,
  set,
  site,
  stepOf,
  times,
} from '../../support/snapshot.js';

const NOTICE = 'quorate.dev/control-plane-changed';

describe('a version that has yet to arrive from the topology', () => {
  function pending(options, step?) {
    const snapshot = site(options);
    const cluster = find(snapshot, 'Cluster');
    cluster.spec.topology = { version: 'v1.35.0', variables: [{ name: 'password', value: 'hunter2' }] };
    cluster.metadata.annotations = step && { 'topology.internal.cluster.x-k8s.io/upgrade-step': step };
    return snapshot;
  }

  it.each([
    ['a rollout', { spec: { 'kubeadmConfigSpec.verbosity': 3 } }],
    ['a scale-up', { spec: { replicas: 5 } }],
    ['a scale-down', { spec: { replicas: 1 } }],
  ])('holds %s', (_, options) => {
    expect(stepOf(site(options))).toMatch(/^(create|delete)Machine/);
    expect(stepOf(pending(options))).toBe('wait TopologyVersion');
  });

  it('lets an intermediate step of the upgrade go on, and names the step that is awaited', () => {
    expect(stepOf(pending({ spec: { version: 'v1.34.3' } }, 'v1.34.3'))).toBe('createMachine');
    expect(planOf(pending({ spec: { replicas: 5 } }, 'v1.34.3')).next.reason).toContain('version v1.34.3');
  });

  it('holds no repair, and no settled control plane', () => {
    expect(stepOf(pending({ machines: [{}, {}, { ...dead, ...marked }] }))).toBe('deleteMachine m3');
    expect(stepOf(pending({ machines: times(2) }))).toBe('createMachine');
    expect(stepOf(pending({}))).toBe('none');
  });

  it('is all that the planner sees of the topology', () => {
    expect(planOf(pending({})).state.cluster.spec.topology).toEqual({ version: 'v1.35.0' });
  });
});

describe('v1beta1 status', () => {
  const beside = (options?) => set(site(options), 'management.0.status.deprecated', { v1beta1: {} });
  const oldOf = (snapshot) => planOf(snapshot).status.deprecated.v1beta1;
  const failing = (snapshot) =>
    oldOf(snapshot).conditions.flatMap(({ type, status, reason }) => (status === 'True' ? [] : `${type} ${reason}`));

  it('is left out where core keeps none', () => {
    expect(planOf(site()).status.deprecated).toBeUndefined();
  });

  it('calls a settled control plane Ready, and stands still', () => {
    const old = oldOf(beside());
    expect(old).toMatchObject({ readyReplicas: 3, updatedReplicas: 3, unavailableReplicas: 0 });
    expect(old.conditions[0]).toEqual({ type: 'Ready', status: 'True', lastTransitionTime: ago(0) });
    expect(failing(beside())).toEqual([]);
    const later = { ...set(beside(), 'management.1.status', planOf(beside()).status), takenAt: ago(-60) };
    expect(oldOf(later)).toEqual(old);
  });

  it('is not Ready during a rollout, a resize or the first boot', () => {
    expect(failing(beside({ spec: { version: 'v1.34.3' } }))).toEqual([
      'Ready RollingUpdateInProgress',
      'MachinesSpecUpToDate RollingUpdateInProgress',
    ]);
    expect(failing(beside({ spec: { replicas: 5 } }))).toEqual(['Ready ScalingUp', 'Resized ScalingUp']);
    expect(failing(beside({ machines: [booting], spec: { replicas: 1 }, initialized: false }))).toContain(
      'Available WaitingForKubeadmInit',
    );
  });

  it("restates our conditions on a Machine, and leaves core's alone", () => {
    const last = conditions({ Ready: 'True', EtcdPodHealthy: 'True', OwnerRemediated: 'False' });
    const present = conditions({ Ready: 'False', EtcdPodHealthy: 'False Failed' });
    expect(legacyMachineConditions(last, present, ['EtcdPodHealthy', 'OwnerRemediated'], Date.parse(ago(0)))).toEqual([
      last[0],
      { type: 'EtcdPodHealthy', status: 'False', severity: 'Warning', reason: 'Failed', lastTransitionTime: ago(0) },
    ]);
  });
});

describe('a control plane that was handed over', () => {
  function handedOver(told?, options?) {
    const snapshot = site(options);
    find(snapshot, 'KubeadmControlPlane').metadata.annotations['cluster.x-k8s.io/paused'] = 'quorate';
    find(snapshot, 'Cluster').metadata.annotations = told && { [NOTICE]: told };
    return snapshot;
  }

  it('wakes core through the Cluster, which no other control plane needs', () => {
    expect(planOf(handedOver()).notice).toMatch(/\/1$/);
    expect(planOf(site()).notice).toBeUndefined();
  });

  it('falls silent once the Cluster has caught up, until the status changes', () => {
    const { notice } = planOf(handedOver());
    const caughtUp = (snapshot) => {
      const counters = { replicas: 3, readyReplicas: 3, availableReplicas: 3, upToDateReplicas: 3 };
      set(snapshot, 'management.0.status.controlPlane', counters);
      return set(snapshot, 'management.0.status.conditions', conditions({ ControlPlaneAvailable: 'True' }));
    };
    expect(planOf(caughtUp(handedOver(notice))).notice).toBeUndefined();
    expect(planOf(caughtUp(handedOver(notice, { spec: { replicas: 5 } }))).notice).toMatch(/\/1$/);
  });

  it('tells a Cluster that does not catch up three times, and looks again after each', () => {
    const told = [];
    for (let plan = planOf(handedOver()); plan.notice && told.length < 9; plan = planOf(handedOver(plan.notice))) {
      expect(plan.recheckAt).toBe(Date.parse(ago(-3)));
      told.push(plan.notice.split('/')[1]);
    }
    expect(told).toEqual(['1', '2', '3']);
  });
});

describe('a bare metal provider', () => {
  const noSpare = { version: 'v1.34.3', 'rollout.strategy.rollingUpdate.maxSurge': 0 };

  it('is left to reboot a Machine that a health check has given to it', () => {
    const rebooting = { ...dead, conditions: { HealthCheckSucceeded: 'False' } };
    expect(stepOf(site({ machines: [{}, {}, rebooting], healthCheck: true }))).toBe('wait DeadVoter');
    expect(stepOf(site({ machines: [{}, {}, { ...dead, ...marked }], healthCheck: true }))).toBe('deleteMachine m3');
  });

  it('is asked for no host until the old Machine has gone', () => {
    expect(stepOf(site({ machines: [draining, {}, {}], spec: noSpare }))).toMatch(/^wait /);
    expect(stepOf(site({ machines: times(2), spec: noSpare }))).toBe('createMachine');
  });

  it("finds the control plane and the template from a new Machine, to reuse its predecessor's host", () => {
    const { state } = planOf(site({ machines: times(2), spec: noSpare }));
    const { template, desired, plane } = state;
    const [host, , machine] = newMachine(state, { name: 'm3', template, desired });
    expect(machine.metadata.ownerReferences).toMatchObject([
      { apiVersion: 'controlplane.cluster.x-k8s.io/v1beta2', kind: 'KubeadmControlPlane', name: plane.metadata.name },
    ]);
    expect(host.metadata.annotations['cluster.x-k8s.io/cloned-from-name']).toBe('small');
  });
});

it('tears nothing down when clusterctl deletes a control plane that it has moved', () => {
  const snapshot = set(site(), 'management.1.metadata.deletionTimestamp', ago(1));
  expect(stepOf(snapshot)).toBe('deleteMachine m1');
  find(snapshot, 'KubeadmControlPlane').metadata.annotations = { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' };
  expect(stepOf(snapshot)).toBe('wait Paused');
});
