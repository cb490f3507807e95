import { describe, expect, test } from 'vitest';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { settlingOf, unobserved } from '../../../src/cli/settling.js';
import { machineOf, objectOf } from '../../support/standalone.js';

const on = (type: string, reason = type, observedGeneration = 2) => ({
  type,
  status: 'True',
  reason,
  observedGeneration,
});

describe.each([KubeadmControlPlanes, MachineDeployments])('a $kind', (resource) => {
  /** At generation 2, and settled unless something is changed. */
  function outcome({ conditions = [], status = {}, metadata = {}, wanted = 2 } = {}) {
    const counts = { replicas: 3, readyReplicas: 3, upToDateReplicas: 3 };
    const group = objectOf(resource, 'edge', {
      metadata: { generation: 2, ...metadata },
      spec: { replicas: 3, template: { spec: {} } },
      status: { observedGeneration: 2, ...counts, conditions: [on('Available'), ...conditions], ...status },
    });
    const { outcome, summary } = settlingOf(group, wanted);
    return outcome ?? `on its way: ${summary.state}`;
  }

  test('has settled at its generation and at earlier ones, but not at one to come', () => {
    expect([1, 2, 3].map((wanted) => outcome({ wanted }))).toEqual(['settled', 'settled', 'on its way: Settled']);
  });

  test('has not settled on the status of the spec before', () => {
    expect(outcome({ status: { observedGeneration: 1 } })).toBe('on its way: Pending');
  });

  test.each([{ readyReplicas: 2 }, { upToDateReplicas: 2 }, { replicas: 4 }, { conditions: [] }])(
    'has not settled with %o, though no condition names an operation',
    (status) => expect(outcome({ status })).toBe('on its way: Working'),
  );

  test('has not settled while its Machines are not known to be ready', () => {
    expect(outcome({ conditions: [{ ...on('MachinesReady'), status: 'Unknown' }] })).toBe('on its way: Working');
  });

  test('goes by the condition Settled where there is one, whatever its counters say', () => {
    const saying = (status, reason, generation = 2) =>
      outcome({ conditions: [{ ...on('Settled', reason, generation), status }] });
    expect(saying('True', 'Settled')).toBe('settled');
    expect(saying('True', 'Settled', 1)).toBe('on its way: Pending');
    expect(saying('False', 'Working')).toBe('on its way: Working');
    expect(saying('Unknown', 'Unreachable')).toBe('on its way: Waiting');
  });

  test('is blocked only by a block on the present spec', () => {
    const status = { observedGeneration: 1 };
    expect(outcome({ status, conditions: [on('Blocked', 'InvalidSpec', 1)] })).toBe('on its way: Pending');
    expect(outcome({ status, conditions: [on('StepFailed', 'Forbidden', 1)] })).toBe('on its way: Pending');
    expect(outcome({ status, conditions: [on('Blocked', 'TemplateMissing')] })).toBe('blocked');
    expect(outcome({ wanted: 3, conditions: [on('Blocked', 'InvalidSpec')] })).toBe('on its way: Blocked');
  });

  test('is waited for through a pause and an outage of Temporal', () => {
    expect(outcome({ conditions: [on('Paused')] })).toBe('on its way: Paused');
    expect(outcome({ conditions: [on('TemporalUnavailable')] })).toBe('on its way: Blocked');
  });

  test('never settles once it is being deleted', () => {
    expect(outcome({ metadata: { deletionTimestamp: '2026-12-01T12:00:00Z' } })).toBe('gone');
  });
});

test.each([
  [undefined, [{}, {}], {}],
  ['Machine m1 is being deleted', [{}, { metadata: { deletionTimestamp: '2027-01-01T00:00:00Z' } }], {}],
  ['Machine m0 is to be replaced', [{}, {}], { 'quorate.dev/replace': 'm0' }],
  [undefined, [{}, {}], { 'quorate.dev/replace': 'gone' }],
  ['a Machine has gone', [{}], {}],
])('what a status of two replicas has yet to show: %s', (expected, machines, annotations) => {
  const plane = objectOf(KubeadmControlPlanes, 'edge', { metadata: { annotations }, status: { replicas: 2 } });
  const made = machines.map((traits, index) => machineOf(`m${index}`, traits));
  expect(unobserved(plane, made)).toBe(expected);
});
