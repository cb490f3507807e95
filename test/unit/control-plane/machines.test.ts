import { describe, expect, it } from 'vitest';
import { asLabelValue, machineName } from '../../../src/objects/naming.js';
import {
  ago,
  booting,
  dead,
  drained,
  find,
  MINUTE,
  marked,
  object,
  planOf,
  set,
  site,
  stepOf,
  times,
  without,
} from '../../support/snapshot.js';

const inDomains = (names) => [...names].map((domain) => ({ domain }));

describe('placement', () => {
  const rollouts = ['abc', 'acb', 'bac', 'bca', 'cab', 'cba', 'aaa', 'xyb', 'aabbc', 'cbcba', 'ccccc'];

  it.each(rollouts.flatMap((start) => [0, 1].map((surge) => [start, surge])))(
    'spreads %s evenly with a surge of %i',
    (start, surge) => {
      const spec = { version: 'v1.34.3', replicas: start.length, 'rollout.strategy.rollingUpdate.maxSurge': surge };
      const machines = inDomains(start);
      for (let step = 0; step < 2 * start.length; step++) {
        const { next } = planOf(site({ machines, spec, domains: ['workers', 'c', 'a', 'b'] }));
        if (next.action === 'createMachine') machines.push({ domain: next.failureDomain, version: spec.version });
        else machines.splice(Number(next.machine.slice(1)) - 1, 1);
      }
      const counts = [...'abc'].map(
        (name) => machines.filter(({ domain, version }) => version && domain === name).length,
      );
      expect(counts.sort()).toEqual(start.length === 3 ? [1, 1, 1] : [1, 2, 2]);
    },
  );

  it.each([
    ['the oldest of the fullest domain', inDomains('abbc'), 'm2'],
    ['one outside the domains', inDomains('aabx'), 'm4'],
    ['an unhealthy one', [...inDomains('aab'), { domain: 'c', failing: 'kube-scheduler' }], 'm4'],
    [
      'the one that a person chose',
      [...inDomains('aab'), { domain: 'c', annotations: { 'cluster.x-k8s.io/delete-machine': '' } }],
      'm4',
    ],
  ])('scales down by %s', (_, machines, name) => {
    expect(stepOf(site({ machines, domains: [...'abc'] }))).toBe(`deleteMachine ${name}`);
  });

  it('moves nothing for a new domain or a delete-machine annotation alone', () => {
    const machines = times(3, { domain: 'a', annotations: { 'cluster.x-k8s.io/delete-machine': '' } });
    expect(stepOf(site({ machines, domains: [...'abc'] }))).toBe('none');
  });
});

describe('naming', () => {
  it.each([
    [undefined, 'cp-x2x2x'],
    ['{{.cluster.name}}-{{ .kubeadmControlPlane.name }}-{{- .random -}}', 'site-cp-x2x2x'],
    [`{{ .random }}${'a'.repeat(70)}`, `x2x2x${'a'.repeat(53)}x2x2x`],
  ])('renders %s', (template, name) => {
    expect(machineName(planOf(site({ spec: { 'machineNaming.template': template } })).state, 'x2x2x')).toBe(name);
  });

  it('hashes only a name that is too long for a label', () => {
    expect(asLabelValue('a'.repeat(63))).toBe('a'.repeat(63));
    expect(asLabelValue('a'.repeat(64))).toMatch(/^hash_[\w-]{6}_z$/);
    expect(asLabelValue('a'.repeat(64))).not.toBe(asLabelValue('a'.repeat(65)));
  });
});

describe('repeated repairs', () => {
  const failedAgain = (since, retryCount, remediation) => {
    const record = JSON.stringify({ machine: 'earlier', timestamp: ago(since), retryCount });
    const annotations = { 'controlplane.cluster.x-k8s.io/remediation-for': record };
    return planOf(site({ machines: [{}, {}, { ...dead, ...marked, annotations }], spec: { remediation } })).next;
  };

  it.each([
    ['go on without a limit', MINUTE, 7, {}, 8],
    ['go on up to the limit', MINUTE, 1, { maxRetry: 2 }, 2],
    ['go on after the retry period', 10 * MINUTE, 0, { retryPeriodSeconds: 600 }, 1],
    ['count afresh after an hour of health', 60 * MINUTE, 2, { maxRetry: 2 }, 0],
    ['count afresh after the stated time', 2 * MINUTE, 2, { maxRetry: 0, minHealthyPeriodSeconds: 120 }, 0],
  ])('%s', (_, since, count, remediation, retryCount) => {
    const { action, annotations } = failedAgain(since, count, remediation);
    const record = JSON.parse(annotations['controlplane.cluster.x-k8s.io/remediation-in-progress']);
    expect([action, record]).toEqual(['deleteMachine', { machine: 'm3', timestamp: ago(0), retryCount }]);
  });

  it('stop at the limit', () => {
    expect(failedAgain(MINUTE, 2, { maxRetry: 2 })).toMatchObject({ action: 'blocked', code: 'RetriesExhausted' });
  });

  it('wait out the retry period', () => {
    expect(failedAgain(MINUTE, 0, { retryPeriodSeconds: 600 })).toMatchObject({
      action: 'wait',
      until: Date.parse(ago(-9 * MINUTE)),
    });
  });

  it('are not held up by a leftover marker', () => {
    const snapshot = site({ machines: [{}, {}, marked] });
    const record = JSON.stringify({ machine: 'earlier', timestamp: ago(MINUTE), retryCount: 0 });
    find(snapshot, 'KubeadmControlPlane').metadata.annotations[
      'controlplane.cluster.x-k8s.io/remediation-in-progress'
    ] = record;
    expect(stepOf(snapshot)).toBe('deleteMachine m3');
  });
});

describe('adoption', () => {
  const loose = { owners: [] };
  const ownedBy = (name) => ({
    owners: [
      {
        apiVersion: 'controlplane.cluster.x-k8s.io/v1beta2',
        kind: 'KubeadmControlPlane',
        name,
        uid: 'old',
        controller: true,
      },
    ],
  });

  it.each([
    ['takes ownerless Machines', times(3, loose), 'adoptMachines'],
    ['comes before a scale-up', [{}, loose], 'adoptMachines'],
    ['comes before a repair', [{}, loose, { ...dead, ...marked }], 'adoptMachines'],
    ['takes Machines that name its UID from before a restore', times(3, ownedBy('cp')), 'adoptMachines'],
    ['takes a neighbouring minor version', [{ ...loose, version: 'v1.32.1' }], 'adoptMachines'],
    ['takes none when one is too far away', [loose, { ...loose, version: 'v1.31.1' }], 'blocked AdoptionFailed'],
    ["takes none when one is another's", [loose, ownedBy('other')], 'blocked AdoptionFailed'],
  ])('%s', (_, machines, step) => {
    expect(stepOf(site({ machines }))).toBe(step);
  });

  it('refuses a Machine from another bootstrap provider', () => {
    const snapshot = site({ machines: [loose] });
    find(snapshot, 'Machine').spec.bootstrap = { dataSecretName: 'by-hand' };
    expect(stepOf(snapshot)).toBe('blocked AdoptionFailed');
  });
});

describe('the first Machine', () => {
  const fresh = (machines) => site({ machines, initialized: false });

  it.each([
    ['is created', [], 'createMachine'],
    ['comes alone', [booting], 'wait FirstMachine'],
    ['is replaced when it fails', [{ ...booting, ...marked }], 'deleteMachine m1'],
    ['is kept once it has had a Node', [marked], 'wait Unreachable'],
  ])('%s', (_, machines, step) => {
    expect(stepOf(fresh(machines))).toBe(step);
  });

  it.each([
    ['the annotation', (s) => set(s, 'management.1.metadata.annotations', { 'quorate.dev/initialized': 'true' })],
    ['its status', (s) => set(s, 'management.1.status.initialization.controlPlaneInitialized', true)],
    ["the Cluster's status", (s) => set(s, 'management.0.status.initialization.controlPlaneInitialized', true)],
    ['an API at the endpoint', (s) => set(s, 'workload', { error: 'Unauthorized', answers: true })],
  ])('is not made again, nor its CA, given %s', (_, restore) => {
    expect(stepOf(restore(fresh([])))).toMatch(/NoMachines|EndpointInUse/);
    const { next, housekeeping } = planOf(without(restore(fresh([])), 'site-ca'));
    expect(next).toMatchObject({ action: 'blocked', reason: expect.stringContaining('site-ca') });
    expect(housekeeping.map(({ name }) => name)).not.toContain('createCertificates');
  });
});

describe('deleting the control plane', () => {
  const deleted = (machines) => {
    const snapshot = { ...site({ machines }), workload: { error: 'refused' } };
    find(snapshot, 'KubeadmControlPlane').metadata.deletionTimestamp = ago(1);
    return snapshot;
  };

  it('needs no workload cluster', () => {
    expect([times(2), times(2, drained), []].map(deleted).map(stepOf)).toEqual([
      'deleteMachine m1',
      'releaseMachine m1',
      'none',
    ]);
  });

  it('waits for MachinePools', () => {
    const snapshot = deleted(times(3));
    snapshot.management.push(object('cluster.x-k8s.io/v1beta2', 'MachinePool', 'pool'));
    expect(stepOf(snapshot)).toBe('wait Workers');
  });

  it('yields to a pause, but not to the handover', () => {
    const pausedBy = (value) =>
      set(deleted(times(3)), 'management.1.metadata.annotations', { 'cluster.x-k8s.io/paused': value });
    expect(['', 'true', 'quorate'].map(pausedBy).map(stepOf)).toEqual([
      'wait Paused',
      'wait Paused',
      'deleteMachine m1',
    ]);
  });
});
