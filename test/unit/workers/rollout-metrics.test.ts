import { describe, expect, test } from 'vitest';
import { placing } from '../../../src/objects/hold.js';
import { Metrics } from '../../../workers/metrics/metrics.js';
import { operationSinks } from '../../../workers/worker/operation-sink.js';
import { OperationTimer } from '../../../workers/worker/operation-timer.js';
import { annotated, policyOf } from '../../support/policy.js';

const NOW = Date.parse('2026-12-01T12:00:00Z');
const holding = (objects: object[]) => ({ all: () => objects, onChange() {} });

/** The samples of one metric, without the labels that every control plane here shares. */
async function samples(name: string, { groups = [], machines = [], policies = [] }) {
  const metrics = new Metrics(() => NOW);
  for (const ofKind of [groups, []])
    metrics.follow({
      groups: holding(ofKind),
      machines: holding(machines),
      policies: holding(policies),
      serves: () => true,
    });
  const lines = (await metrics.scrape()).split('\n').filter((line) => line.startsWith(`quorate_${name}{`));
  return lines.map((line) => line.replace(/^\w+/, '').replace(/kind="\w+",namespace="edge",/, ''));
}

const planeOf = (name: string, status = {}) => ({
  apiVersion: 'controlplane.cluster.x-k8s.io/v1beta2',
  kind: 'KubeadmControlPlane',
  metadata: { namespace: 'edge', name, uid: name, generation: 1 },
  spec: { version: '1.34.3' },
  status: { observedGeneration: 1, ...status },
});
const pool = {
  ...planeOf('web'),
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'MachineDeployment',
  spec: { template: { spec: { version: 'v1.34.3' } } },
};

test('a pool runs the oldest version of its kubelets, and a control plane without Machines runs none', async () => {
  const machines = ['v1.33.10', 'v1.33.9', undefined].map((kubeletVersion) => ({
    metadata: { namespace: 'edge', labels: { 'cluster.x-k8s.io/deployment-name': 'web' } },
    spec: { version: 'v1.34.3' },
    status: { nodeInfo: { kubeletVersion } },
  }));
  expect(await samples('version_info', { groups: [pool, planeOf('new')], machines })).toEqual([
    '{name="web",running="v1.33.9",wanted="v1.34.3"} 1',
    '{name="new",running="",wanted="v1.34.3"} 1',
  ]);
});

test.each([
  ['CaApproval', 0],
  ['CaWorkers', 0],
  ['CaTokens', 0],
  ['CaPhase', 7200],
])('two hours of the wait %s are a stall of %d s', async (reason, seconds) => {
  const lastTransitionTime = new Date(NOW - 7_200_000).toISOString();
  const conditions = [{ type: 'Waiting', status: 'True', reason, observedGeneration: 1, lastTransitionTime }];
  const groups = [planeOf('site', { conditions })];
  expect(await samples('time_without_progress_seconds', { groups })).toEqual([`{name="site"} ${seconds}`]);
});

test('each hold has its own time, and one that the audit trail lacks is new', async () => {
  const placed = annotated(pool, placing(pool, { name: 'INC-42', reason: 'why' }, NOW - 60_000).annotations);
  const groups = [annotated(placed, { 'quorate.dev/hold': 'by hand' })];
  expect(await samples('held_since_timestamp_seconds', { groups })).toEqual([
    `{name="web",hold=""} ${NOW / 1000}`,
    `{name="web",hold="INC-42"} ${NOW / 1000 - 60}`,
  ]);
});

test.each([
  ['TooManyFailures', 'True', ['{name="late",policy="fleet",wave="all"} 1']],
  ['NotHalted', 'False', []],
])(
  'a missed deadline names its control plane only where it halts the policy (%s)',
  async (reason, status, expected) => {
    const waves = [{ name: 'all', failed: ['edge/late'] }];
    const policies = [{ ...policyOf(), status: { waves, conditions: [{ type: 'Halted', status, reason }] } }];
    expect(await samples('halts_policy', { groups: [planeOf('late'), planeOf('well')], policies })).toEqual(expected);
  },
);

test('rollouts wait for the first gate that is shut, and no other', async () => {
  const waves = ['open', 'waiting', 'waiting'].map((state, at) => ({ name: `w${at}`, gate: { name: 'smoke', state } }));
  const queue = ['RolloutTurn', 'RolloutWaveGate', 'RolloutWaveGate'].map((reason) => ({
    reason,
    controlPlanes: ['a', 'b'],
  }));
  const policies = [{ ...policyOf(), status: { waves, queue } }];
  expect(await samples('wave_gate_rollouts_waiting', { policies })).toEqual(
    [0, 4, 0].map((count, at) => `{policy="fleet",wave="w${at}",gate="smoke"} ${count}`),
  );
});

test.each([
  ['RolloutGate', 900],
  ['RolloutWaveGate', 0],
])('a wait at %s has made no progress for %i s', async (reason, seconds) => {
  const lastTransitionTime = new Date(NOW - 900_000).toISOString();
  const groups = [planeOf('cp', { conditions: [{ type: 'Waiting', status: 'True', reason, lastTransitionTime }] })];
  expect(await samples('time_without_progress_seconds', { groups })).toEqual([`{name="cp"} ${seconds}`]);
  expect(await samples('waiting', { groups })).toEqual([`{name="cp",reason="${reason}"} 1`]);
});

describe('the duration of an operation', () => {
  const startedAt = new Date(NOW - 90_000).toISOString();

  async function counted(spans: object[], served?: string) {
    const metrics = new Metrics();
    const { time } = operationSinks({}, {}, metrics, served).operations;
    for (const span of spans) time.fn({}, { namespace: 'edge', name: 'cp', uid: 'uid' }, span);
    return (await metrics.scrape()).match(/(?<=^quorate_operation_duration_seconds_)(sum|count).* [1-9]\d*$/gm) ?? [];
  }

  test('counts once in a process that is told twice, and not in one that serves another namespace', async () => {
    const span = { saga: 'restore', startedAt, end: { at: NOW, outcome: 'failed' } };
    expect(await counted([span, { ...span, end: { ...span.end, at: NOW + 5_000 } }])).toEqual([
      'sum{operation="restore",outcome="failed"} 90',
      'count{operation="restore",outcome="failed"} 1',
    ]);
    expect(await counted([span], 'other')).toEqual([]);
  });

  test('is left out where an earlier release began it', async () => {
    const operation = { saga: 'rollout', startedAt, generation: 2, outcome: 'done' };
    const span = new OperationTimer({ saga: 'rollout' }).handedOn({ opening: 'rollout', operation }, NOW);
    expect(span.end).toBeDefined();
    expect(await counted([span])).toEqual([]);
  });

  test('goes on through a run that is paused throughout, and is not lent to the next of its kind', () => {
    const open = { saga: 'rollout', startedAt };
    const timer = new OperationTimer(open);
    expect(timer.endedBefore({ opening: 'paused' }, NOW)).toBeUndefined();
    expect(timer.handedOn({ opening: 'paused' }, NOW)).toEqual(open);
    expect(timer.endedBefore({ opening: 'idle' }, NOW)).toEqual({ ...open, end: { at: NOW, outcome: 'done' } });
    const operation = { saga: 'rollout', startedAt: 'later', generation: 3 };
    expect(timer.handedOn({ opening: 'idle', operation }, NOW)).toEqual({ saga: 'rollout', startedAt: 'later' });
  });
});
