import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { afterKubeletRestart, ago, DAY, find, marked, planOf, site, stepOf, times } from '../../support/snapshot.js';

test.each([
  [5, 'rollout'],
  [90, 'rollout'],
  [400, 'remediation'],
])(
  'a member that nobody has heard of for %i s, on a Machine whose containers run, makes the operation a %s',
  (seconds, saga) => {
    const unheard = { member: { health: 'unknown', connected: undefined } };
    const snapshot = afterKubeletRestart(site({ machines: [{}, {}, unheard], spec: { version: 'v1.34.3' } }), ['m3']);
    find(snapshot, 'KubeadmControlPlane').metadata.annotations[Annotation.etcdUnreachableSince] = ago(seconds);
    expect(planOf(snapshot).saga).toBe(saga);
  },
);

test('a scale-down waits for those that stay, also when the kubelet of the one that goes restarts too', () => {
  const snapshot = site({ machines: times(5), spec: { replicas: 3 } });
  expect(stepOf(afterKubeletRestart(snapshot, ['m1', 'm2', 'm3', 'm4']))).toBe('wait MachineHealth');
});

test.each([
  ['False', 'wait MachineHealth'],
  ['True', 'deleteMachine m3'],
])('a marked Machine whose kubelet restarts, with KernelDeadlock %s for a day: %s', (status, step) => {
  const snapshot = afterKubeletRestart(site({ healthCheck: true, machines: [{}, {}, marked] }), ['m3']);
  const unhealthyNodeConditions = [{ type: 'KernelDeadlock', status: 'True', timeoutSeconds: 60 }];
  find(snapshot, 'MachineHealthCheck').spec.checks = { unhealthyNodeConditions };
  const mark = find(snapshot, 'Machine', 'm3').status.conditions.find(({ type }) => type === 'HealthCheckSucceeded');
  Object.assign(mark, { reason: 'UnhealthyNode', lastTransitionTime: ago(DAY) });
  find(snapshot, 'Node', 'm3').status.conditions = [
    { type: 'Ready', status: 'True', lastTransitionTime: ago(20) },
    { type: 'KernelDeadlock', status, lastTransitionTime: ago(DAY) },
  ];
  expect(stepOf(snapshot)).toBe(step);
});
