import { expect, test } from 'vitest';
import { Annotation, Label } from '../../../src/api/names.js';
import { asOwner } from '../../../src/api/objects.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { DEFAULT_GRACE as grace } from '../../../src/objects/last-known.js';
import { planHealth } from '../../../src/standalone/health/plan.js';
import { checkOf, machineOf, nodeFor, runningCluster } from '../../support/standalone.js';

const now = Date.parse('2026-12-01T12:00:00Z');
const since = (type, status, seconds, reason = type) => ({
  type,
  status,
  reason,
  lastTransitionTime: timestamp(now - seconds * 1000),
});
const checks = {
  unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: 300 }],
  unhealthyMachineConditions: [{ type: 'EtcdMemberHealthy', status: 'False', timeoutSeconds: 60 }],
};

function machine(
  name,
  { joined = true, ageSeconds = 9_999, annotations = {}, conditions = [], controlPlane = true } = {},
) {
  return machineOf(name, {
    controlPlane,
    metadata: { creationTimestamp: timestamp(now - ageSeconds * 1000), annotations },
    spec: { providerID: `test://${name}` },
    status: { nodeRef: joined ? { name } : undefined, conditions },
  });
}
const up = (name) => nodeFor(name, [since('Ready', 'True', 9_999)]);
const down = (name, seconds) => nodeFor(name, [since('Ready', 'Unknown', seconds)]);

function examine(machines, nodes, { spec = {}, cluster = runningCluster(), others = [] } = {}) {
  const check = checkOf('check', { checks, ...spec });
  Object.assign(check.metadata, { labels: { [Label.clusterName]: 'edge' }, ownerReferences: [asOwner(cluster)] });
  const reading = Array.isArray(nodes) ? { known: true, value: nodes } : nodes;
  const plan = planHealth({ now, grace, check, others, cluster, machines, nodes: reading });
  const marks = (plan.step?.effects ?? []).map(({ patch }) =>
    patch.status.conditions
      .filter(({ type }) => /^(HealthCheck|Owner)/.test(type))
      .map(({ reason }) => reason)
      .join(' '),
  );
  return { ...plan, marks };
}

const MARKED = 'WaitingForRemediation';
const remediate = { annotations: { [Annotation.remediateMachine]: '' } };
const uninitialized = { cluster: runningCluster({ initialized: false }) };

test.each([
  ['a ready Node passes', {}, [up('m')], ['HealthCheckSucceeded']],
  ['a Node condition fails at its timeout', {}, [down('m', 300)], [`UnhealthyNode ${MARKED}`]],
  [
    'a Machine condition fails',
    { conditions: [since('EtcdMemberHealthy', 'False', 60)] },
    [up('m')],
    [`UnhealthyMachine ${MARKED}`],
  ],
  ['a deleted Node fails', {}, [], [`NodeDeleted ${MARKED}`]],
  ['a Node that never came fails', { joined: false, ageSeconds: 600 }, [], [`NodeStartupTimeout ${MARKED}`]],
  ['a Node that is not linked yet passes', { joined: false }, [up('m')], ['HealthCheckSucceeded']],
  [
    'a slow provider is not held against it',
    { joined: false, conditions: [since('InfrastructureReady', 'True', 599)] },
    [],
    [],
  ],
  [
    'a startup timeout of zero is none',
    { joined: false },
    [],
    [],
    { spec: { checks: { nodeStartupTimeoutSeconds: 0 } } },
  ],
  ['a first Machine that never came fails', { joined: false }, [], [`NodeStartupTimeout ${MARKED}`], uninitialized],
  ['a worker waits for the control plane', { joined: false, controlPlane: false }, [], [], uninitialized],
  ['Nodes that were not read are not deleted Nodes', {}, [], [], uninitialized],
  ['remediate-machine fails at once', remediate, [up('m')], [`HasRemediateAnnotation ${MARKED}`]],
  ['skip-remediation exempts', { annotations: { [Annotation.skipRemediation]: '' } }, [], []],
  [
    'an unreachable cluster marks nobody',
    { joined: false, ...remediate },
    { known: false, cause: 'refused', since: 0 },
    [],
  ],
  ['a paused cluster marks nobody', {}, [], [], { cluster: runningCluster({ spec: { paused: true } }) }],
])('%s', (...[, given, nodes, marks, options]) => {
  expect(examine([machine('m', given)], nodes, options).marks).toEqual(marks);
});

test('only a running timeout sets a deadline', () => {
  expect(examine([machine('m')], [up('m')]).deadlines).toEqual([]);
  expect(examine([machine('m')], [down('m', 299)])).toMatchObject({ marks: [], deadlines: [now + 1_000] });
});

test.each([
  [{ unhealthyLessThanOrEqualTo: 2 }, true],
  [{ unhealthyLessThanOrEqualTo: 1 }, false],
  [{ unhealthyLessThanOrEqualTo: '66%' }, false],
  [{ unhealthyLessThanOrEqualTo: '67%' }, true],
  [{ unhealthyLessThanOrEqualTo: 0, unhealthyInRange: '[1-2]' }, true],
  [{ unhealthyInRange: '[3-5]' }, false],
])('with one Machine failed and one of three in doubt, %j allows repair: %s', (triggerIf, allowed) => {
  const machines = ['a', 'b', 'c'].map((name) => machine(name));
  const plan = examine(machines, [down('a', 300), down('b', 1), up('c')], { spec: { remediation: { triggerIf } } });
  expect(plan.marks[0]).toBe(allowed ? `UnhealthyNode ${MARKED}` : 'UnhealthyNode');
  expect(plan.desiredConditions[0].reason).toBe(allowed ? 'RemediationAllowed' : 'TooManyUnhealthy');
  expect(plan.status).toMatchObject({ expectedMachines: 3, currentHealthy: 1 });
});

test('it contradicts neither the Machine’s owner nor another check', () => {
  const conditions = [
    since('HealthCheckSucceeded', 'False', 9, 'UnhealthyNode'),
    since('OwnerRemediated', 'False', 9, 'RemediationDeferred'),
  ];
  const seen = [[machine('m', { conditions })], [down('m', 300)]];
  expect(examine(...seen).marks).toEqual([]);
  expect(examine(...seen, { spec: { checks: {} }, others: [checkOf('strict', { checks })] }).marks).toEqual([]);
  expect(examine(...seen, { spec: { checks: {} } }).marks).toEqual(['HealthCheckSucceeded RemediationDeferred']);
});

test.each([
  [{ remediation: { templateRef: { name: 'reboot' } } }, 'templateRef'],
  [{ remediation: { triggerIf: { unhealthyLessThanOrEqualTo: 'half' } } }, 'triggerIf'],
  [{ remediation: { triggerIf: { unhealthyInRange: '[3-1]' } } }, 'triggerIf'],
  [{ checks: { unhealthyMachineConditions: [{ type: 'Ready', status: 'False', timeoutSeconds: 1 }] } }, 'Ready'],
])('it refuses %j and marks nobody', (spec, field) => {
  expect(examine([machine('m')], [], { spec })).toMatchObject({ marks: [], state: expect.stringContaining(field) });
});
