import { describe, expect, it } from 'vitest';
import { conditionOf } from '../../../src/objects/conditions.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { find, object, planOf, site, stepOf } from '../../support/snapshot.js';

/** The Machines say v1.33.4. */
function running(snapshot, ...versions) {
  for (const [index, kubeletVersion] of versions.entries())
    find(snapshot, 'Node', `m${index + 1}`).status.nodeInfo = { kubeletVersion };
  return snapshot;
}

describe.each([
  ['kubeadm', site, ''],
  ['RKE2', rke2Site, '+rke2r1'],
])('a kubelet of %s', (_, make, suffix) => {
  const old = `v1.32.9${suffix}`;

  it('of an older minor version is not up to date and needs attention, but causes no rollout', () => {
    const plan = planOf(running(make(), old));
    expect([plan.next.action, plan.next.code, plan.saga, plan.outdated]).toEqual([
      'blocked',
      'KubeletVersion',
      undefined,
      [],
    ]);
    expect(plan.status).toMatchObject({ upToDateReplicas: 2, version: old });
    for (const type of ['Settled', 'MachinesUpToDate', 'RollingOut'])
      expect(conditionOf(plan, type).status, type).toBe('False');
    expect(conditionOf(plan, 'NeedsAttention').message).toContain(`The kubelet of m1 is ${old}`);
    const upToDate = plan.machines.map(
      ({ desiredConditions }) => desiredConditions.find(({ type }) => type === 'UpToDate').status,
    );
    expect(upToDate).toEqual(['False', 'True', 'True']);
  });

  it('of an older patch version is up to date', () => {
    const { next, status } = planOf(running(make(), `v1.33.1${suffix}`));
    expect([next.action, status.upToDateReplicas]).toEqual(['none', 3]);
  });

  it('that is old counts for the skew of the next upgrade', () => {
    const upgrade = () => make({ spec: { version: `v1.34.3${suffix}` } });
    expect(stepOf(upgrade())).toBe('createMachine');
    expect(stepOf(running(upgrade(), old, old, old))).toBe('blocked InvalidSpec');
  });

  it('that is old is replaced when the template changes', () => {
    const snapshot = running(make({ spec: { 'machineTemplate.spec.infrastructureRef.name': 'new' } }), old, old, old);
    find(snapshot, 'HostTemplate').metadata.name = 'new';
    expect(stepOf(snapshot)).toBe('createMachine');
  });
});

it.each([
  ['v1.32.9', "Set kube-proxy's image to registry.k8s.io/kube-proxy:v1.32.9"],
  ['v1.33.4', "Set kube-proxy's image to registry.k8s.io/kube-proxy:v1.33.4"],
])('kube-proxy follows the oldest kubelet, %s', (version, summary) => {
  const snapshot = running(site(), 'v1.33.4', version, 'v1.33.4');
  const containers = [{ name: 'kube-proxy', image: 'registry.k8s.io/kube-proxy:v1.32.0' }];
  snapshot.workload.objects.push(
    object('apps/v1', 'DaemonSet', 'kube-proxy', { spec: { template: { spec: { containers } } } }),
  );
  expect(planOf(snapshot).housekeeping.find(({ name }) => name === 'updateKubeProxy').summary).toBe(summary);
});

// The messages are real kubelets'.
it.each([
  ['container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady', 'needs a CNI'],
  ['failed to initialize CSINode: error updating CSINode annotation', "has the kubelet's reason"],
  ['container runtime is down', "has the kubelet's reason"],
])('a Node that is not ready with "%s" %s', (message, advice) => {
  const snapshot = site({ machines: [{}, {}, { node: 'False' }] });
  conditionOf(find(snapshot, 'Node', 'm3'), 'Ready').message = message;
  expect(planOf(snapshot).next.reason).toContain(advice);
});
