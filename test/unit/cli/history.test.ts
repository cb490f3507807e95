import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { activitiesIn } from '../../../src/cli/history/activities.js';
import { asAudited } from '../../../src/cli/history/ended-waits.js';
import { operationsIn } from '../../../src/cli/history/items.js';
import { runsOfFleet } from '../../../src/cli/history/listing.js';
import { planeSteps } from '../../../src/cli/history/plane-steps.js';
import { poolSteps } from '../../../src/cli/history/pool-steps.js';
import { auditTable, stepTable } from '../../../src/cli/history/text.js';
import { Trails } from '../../../src/cli/history/trails.js';
import { auditing, concerning, MAX_ENTRIES } from '../../../src/objects/audit.js';
import { annotated, policyOf } from '../../support/policy.js';

const START = Date.parse('2026-12-01T09:00:00Z');
const ms = (seconds: number) => START + seconds * 1_000;
const iso = (seconds: number) => new Date(ms(seconds)).toISOString();

const recorded = (pattern: string) =>
  globSync(`../../histories/**/${pattern}`, { cwd: import.meta.dirname, absolute: true });
function runIn(file: string) {
  const activities = activitiesIn(historyFromJSON(JSON.parse(readFileSync(file, 'utf8'))));
  return { runId: 'a', status: { name: 'COMPLETED' }, closeTime: new Date(activities.at(-1).at + 30_000), activities };
}

describe('a recorded history', () => {
  test.each(recorded('controlPlane.*.json').map((file) => [basename(file), file]))(
    '%s has each step, in words',
    (_, file) => {
      const run = runIn(file);
      const steps = planeSteps([run]).filter(({ type }) => type === 'step');
      const done = run.activities.filter(({ name, failed }) => name !== 'observe' && !failed);
      expect(steps.filter(({ outcome }) => outcome !== 'failed').map(({ name }) => name)).toEqual(
        done.map(({ name }) => name),
      );
      if (file.includes('/released/')) expect(steps.filter(({ name, message }) => name === message)).toEqual([]);
    },
  );

  test("of the last release has a rollout's waits and failed attempts", () => {
    const steps = planeSteps(recorded('controlPlane.rollout.03dcb806.json').map(runIn));
    expect(steps.filter(({ type }) => type === 'wait').map(({ name }) => name)).toEqual([
      'Join',
      'Drain',
      'HostDeletion',
    ]);
    expect(stepTable([], steps).join('\n')).toMatch(
      /removeMember .* done .*2 attempts failed: etcdserver: unhealthy cluster/,
    );
  });

  test('whose waits have no reason has one line for each', () => {
    const steps = planeSteps(recorded('controlPlane.remediation.028d058a.json').map(runIn));
    expect(steps.filter(({ message }) => message.includes('to drain'))).toHaveLength(1);
  });

  test('of a pool has its steps, and no wait while it is at rest', () => {
    const steps = poolSteps(recorded('pool.*.json').map(runIn));
    expect(steps).toContainEqual(
      expect.objectContaining({ name: 'createSet', message: expect.stringMatching(/^Create MachineSet/) }),
    );
    expect(steps.filter(({ message }) => message.includes('are available'))).toEqual([]);
  });
});

describe('a wait', () => {
  const sees = (seconds: number, code?: string, reason = 'It waits.', since?: number) => ({
    name: 'observe',
    at: ms(seconds),
    endedAt: ms(seconds),
    attempts: 1,
    result: {
      saga: 'rollout',
      next: { action: code ? 'wait' : 'none', code, reason },
      display: { standing: { reason: code, since: since && iso(since) } },
    },
  });
  const run = (name: string, closed: number | undefined, ...activities) => ({
    runId: name,
    status: { name },
    closeTime: closed && new Date(ms(closed)),
    activities,
  });
  const told = (runs, plane?) =>
    planeSteps(runs, plane).map(
      ({ name, outcome, endedAt, durationSeconds }) => `${name} ${outcome}${endedAt ? ` ${durationSeconds}s` : ''}`,
    );
  const showing = (status: string, reason: string, seconds: number) => ({
    status: { conditions: [{ type: 'Waiting', status, reason, lastTransitionTime: iso(seconds) }] },
  });

  test('is one line across runs, with the message that stood longest', () => {
    const runs = [
      run('CONTINUED_AS_NEW', 20, sees(0, 'Join', 'no boot data'), sees(5, 'Join', 'no host')),
      run('RUNNING', undefined, sees(21, 'Join', 'no host'), sees(90, 'Join', 'no Node'), sees(99)),
    ];
    expect(planeSteps(runs)).toMatchObject([{ name: 'Join', message: 'no host', durationSeconds: 99 }]);
  });

  test('ends with a workflow that is terminated', () => {
    const runs = [run('TERMINATED', 20, sees(0, 'Join')), run('RUNNING', undefined, sees(50, 'Join'))];
    expect(told(runs)).toEqual(['Join interrupted 20s', 'Join running']);
  });

  test('that the watcher saw first begins when its condition says', () => {
    const runs = [run('RUNNING', undefined, sees(0, 'Join'), sees(60, 'MachineHealth', 'ill', 10), sees(70))];
    expect(told(runs)).toEqual(['Join done 10s', 'MachineHealth done 60s']);
  });

  test('that only the watcher has begun or ended is taken from the object', () => {
    const runs = [run('RUNNING', undefined, sees(10, 'Join'))];
    expect(told(runs, showing('True', 'MachineHealth', 40))).toEqual(['Join done 30s', 'MachineHealth running']);
    expect(told(runs, showing('False', 'NotWaiting', 40))).toEqual(['Join done 30s']);
    expect(told(runs, showing('False', 'NotWaiting', 0))).toEqual(['Join running']);
  });

  test('for a person ends when they act, although the workflow looks again only later', () => {
    const lasted = (code: string, ...entries: string[]) => {
      const [step] = planeSteps([run('RUNNING', undefined, sees(0, code), sees(900))]);
      const audit = entries
        .map((entry) => entry.split(' '))
        .map(([at, action, subject]) => ({ at: iso(Number(at)), action, subject, object: {} }));
      return asAudited(step, audit).durationSeconds;
    };
    expect(lasted('RolloutApproval', '-50 approve', '60 approve', '950 revoke')).toBe(60);
    expect(lasted('RolloutApproval', '-50 approve')).toBe(900);
    expect(lasted('RolloutApproval', '60 approve', '70 revoke')).toBe(900);
    expect(lasted('RolloutHeld', '-9 hold a', '-8 hold b', '60 resume a')).toBe(900);
    expect(lasted('RolloutHeld', '-9 hold a', '-8 hold b', '60 resume a', '80 resume b')).toBe(80);
  });

  test('keeps a quoted reason whole, and drops the advice once it is over', () => {
    const steps = planeSteps([run('COMPLETED', 9, sees(0, 'RolloutHeld', 'Held: "One. Two". To go on, run this.'))]);
    expect(stepTable([], steps)[1]).toMatch(/Held: "One. Two".$/);
  });

  test('is not a step that keeps failing, which is one line too', () => {
    const fails = (seconds: number) => ({
      ...sees(seconds),
      name: 'createMachine',
      result: undefined,
      failed: true,
      failure: 'no quota',
      attempts: 2,
    });
    const steps = planeSteps([run('RUNNING', undefined, sees(0), fails(0), sees(1), fails(5))]);
    expect(steps).toMatchObject([{ outcome: 'failed', attempts: 4, failure: 'no quota', durationSeconds: 5 }]);
  });
});

const planeOf = (index: number, labels = {}) => ({
  kind: 'KubeadmControlPlane',
  metadata: {
    namespace: `ns${index % 7}`,
    name: `cp${index}`,
    uid: `${String(index).padStart(8, '0')}-0`,
    labels,
    creationTimestamp: iso(0),
  },
});
const noting = (object, seconds: number, entry) => annotated(object, auditing(object, [entry], ms(seconds)));

describe('audit trails', () => {
  test('tell a control plane what names it, and the holds of its own policy', () => {
    const [plane, other] = [planeOf(1, { site: 'north' }), planeOf(2)];
    const entries = [
      [-30, { action: 'hold', subject: 'lifted-before' }],
      [-20, { action: 'resume', subject: 'lifted-before' }],
      [-10, { action: 'hold', subject: 'standing' }],
      [10, { action: 'approve', subject: 'others', ...concerning([other]) }],
      [20, { action: 'approve', subject: 'named', ...concerning([other, plane]) }],
      [30, { action: 'approve', subject: 'all' }],
      [40, { action: 'openGate', subject: 'another-wave' }],
    ];
    const own = entries.reduce((policy, [seconds, entry]) => noting(policy, seconds, entry), policyOf());
    const south = noting(policyOf({ selector: { matchLabels: { site: 'south' } } }, 'south'), 5, { action: 'hold' });
    const subjects = (since: number) => new Trails(since).about({ plane }, [own, south]).map(({ subject }) => subject);
    expect(subjects(-Infinity)).toEqual(['standing', 'named', 'all']);
    expect(subjects(ms(25))).toEqual(['all']);
  });

  test('say when they are full, by count or by size, unless the time asked for is all there', () => {
    const notes = (count: number, entry: object, since = -Infinity) => {
      const trails = new Trails(since);
      trails.of(
        Array.from({ length: count }).reduce(
          (policy, _, at) => noting(policy, at, { action: 'approve', ...entry }),
          policyOf(),
        ),
      );
      return trails.notes();
    };
    const full = [expect.stringContaining('trail of RolloutPolicy fleet is full')];
    expect(notes(MAX_ENTRIES - 1, {})).toEqual([]);
    expect(notes(MAX_ENTRIES + 1, {})).toEqual(full);
    expect(notes(MAX_ENTRIES + 1, {}, ms(10))).toEqual([]);
    expect(notes(10, concerning(Array.from({ length: 1_000 }, (_, index) => planeOf(index))))).toEqual(full);
  });

  test('show a freeze of the fleet in one line, as text', () => {
    const trails = new Trails(-Infinity);
    const hold = { action: 'hold', subject: 'INC-42', by: 'alice\u001b[2J', reason: 'latency' };
    for (let index = 0; index < 1_000; index++) trails.of(noting(planeOf(index), index / 100, hold));
    trails.of(noting(planeOf(0), 20, hold));
    const [, freeze, ...rest] = auditTable(trails.all(), true);
    expect(freeze).toMatch(/alice\ufffd\[2J +Hold INC-42 placed: "latency" .* and 996 more$/);
    expect(rest).toEqual([expect.stringMatching(/ns0\/cp0$/)]);
  });
});

test('a thousand control planes take one query, and their histories are read only for steps, a few at a time', async () => {
  const planes = Array.from({ length: 1_000 }, (_, index) => planeOf(index));
  const calls = { queries: 0, reads: 0, open: 0, most: 0 };
  const client = {
    withDeadline: (_, work) => work(),
    workflow: {
      async *list() {
        calls.queries++;
        for (const { metadata } of planes)
          yield {
            workflowId: `controlPlane/${metadata.namespace}/${metadata.name}/${metadata.uid}@quorate@a`,
            runId: metadata.uid,
            status: { name: 'RUNNING' },
            startTime: new Date(START),
            memo: { opening: 'idle', operation: { saga: 'rollout', generation: 2, startedAt: iso(1) } },
          };
      },
      getHandle: () => ({
        async fetchHistory() {
          calls.reads++;
          calls.most = Math.max(calls.most, ++calls.open);
          await new Promise(setImmediate);
          calls.open--;
          return {};
        },
      }),
    },
  };
  const runs = await runsOfFleet(client, { planes, gone: {} });
  expect((await operationsIn(client, runs, { planes, since: -Infinity })).items).toHaveLength(1_000);
  expect(calls).toMatchObject({ queries: 1, reads: 0 });
  await operationsIn(client, runs, { planes, since: -Infinity, audit: new Map() });
  expect(calls).toMatchObject({ queries: 1, reads: 1_000, most: 8 });
});
