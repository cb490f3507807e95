import { describe, expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { explanationOf } from '../../../src/control-plane/explain/explanation.js';
import { asMarkdown, asText } from '../../../src/control-plane/explain/render.js';
import { forecast } from '../../../src/control-plane/forecast/forecast.js';
import { isFragmented } from '../../../src/control-plane/model/database-size.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import {
  ago,
  booting,
  conditions,
  DAY,
  dead,
  draining,
  find,
  learner,
  MINUTE,
  object,
  planOf,
  site,
  stepOf,
  times,
} from '../../support/snapshot.js';

const MEBIBYTE = 2 ** 20;
const BACKUPS_UNREAD = [{ kind: 'BackupPolicy', error: 'timeout' }];
const sized = (file: number, inUse = file, quota = 1_000) => ({
  dbSize: file * MEBIBYTE,
  dbSizeInUse: inUse * MEBIBYTE,
  dbSizeQuota: quota * MEBIBYTE,
});
const having = (size: object, more = {}) => ({ member: { ...size, ...more } });
const planeOf = (snapshot) => find(snapshot, 'KubeadmControlPlane');

/** A control plane that Quorate has run, with these annotations. */
function run(machines, annotations = {}, options = {}) {
  const snapshot = site({ machines, ...options });
  snapshot.workload.etcd.revision = 7;
  planeOf(snapshot).status.conditions.push(...conditions({ Waiting: 'False NotWaiting' }));
  for (const [name, value] of Object.entries(annotations))
    planeOf(snapshot).metadata.annotations[name] = typeof value === 'string' ? value : JSON.stringify(value);
  return snapshot;
}

test.each([
  [sized(100, 55), true],
  [sized(100, 56), false],
  [sized(99, 1), false],
  [sized(20, 10, 40), true],
  [sized(19, 1, 40), false],
  [sized(800, 600), true],
  [sized(800, 601), false],
  [sized(799, 500), false],
  [{ ...sized(100, 1), dbSizeQuota: undefined }, true],
  [{ dbSize: 900 * MEBIBYTE }, false],
  [{}, false],
])('whether defragmenting %j pays: %s', (size, pays) => {
  expect(isFragmented(size)).toBe(pays);
});

describe('sizes', () => {
  test('are shown in the terminal, and not in the details of a workflow that may idle for days', () => {
    const explanation = explanationOf(planOf(run([having(sized(512, 400, 2048)), having({ dbSize: MEBIBYTE }), {}])));
    expect(asText(explanation).join('\n')).toMatch(
      /etcd size: +m1: 512.0 MiB of 2.0 GiB \(25%\), 400.0 MiB in use\n +m2: 1.0 MiB\n\n/,
    );
    expect(asMarkdown(explanation)).not.toContain('MiB');
  });

  test('bring a warning from 80% of the quota, and move status no more after that', () => {
    const statusAt = (file) => planOf(run([having(sized(file)), {}, {}])).status;
    const warning = (file) => conditionOf({ status: statusAt(file) }, 'NeedsAttention').message;
    expect([warning(799), warning(800)]).toEqual(['', expect.stringContaining('m1 has reached 80% of its quota')]);
    expect(statusAt(990)).toEqual(statusAt(800));
  });
});

describe('a defragmentation that nobody has asked for', () => {
  const fragmented = times(3, having(sized(500, 100)));
  const tried = (seconds, failure?) => ({
    [Annotation.autoDefragmented]: { members: { 2: { at: ago(seconds), failure } } },
  });
  const onlySecond = [{}, fragmented[0], {}];

  function underPolicy(start: string, end: string) {
    const snapshot = run(fragmented);
    const spec = { selector: {}, windows: [{ start, end, timeZone: 'UTC' }] };
    snapshot.management.push(
      object('quorate.dev/v1alpha1', 'RolloutPolicy', 'fleet', { metadata: { namespace: undefined }, spec }),
    );
    return snapshot;
  }

  test.each([
    ['begins with a follower', run(fragmented), 'startTask 2'],
    ['takes only the members where it pays', run([{}, {}, fragmented[0]]), 'startTask 3'],
    ['waits six hours after the last', run(onlySecond, tried(359 * MINUTE)), 'none'],
    ['and no longer', run(onlySecond, tried(360 * MINUTE)), 'startTask 2'],
    ['also after a record from a clock that was ahead', run(onlySecond, tried(-DAY)), 'startTask 2'],
    ['goes on to the next member', run(fragmented, tried(MINUTE)), 'startTask 3'],
    ['but not after a failure', run(fragmented, tried(359 * MINUTE, 'No disk')), 'none'],
    ['until six hours have passed', run(fragmented, tried(360 * MINUTE, 'No disk')), 'startTask 2'],
    ['waits while the backups cannot be read', { ...run(fragmented), unread: BACKUPS_UNREAD }, 'none'],
    ['waits for a hold', run(fragmented, { [Annotation.hold]: '' }), 'none'],
    ['waits for a rollout', run(fragmented, {}, { spec: { version: 'v1.34.3' } }), 'createMachine'],
    ['waits for a join', run([...fragmented, booting]), 'deleteMachine m4'],
    ['waits for a window', underPolicy('09:00', '10:00'), 'none'],
    ['and goes on in it', underPolicy('07:00', '10:00'), 'startTask 2'],
    ['spares a sole member', run(fragmented.slice(2), {}, { spec: { replicas: 1 } }), 'none'],
    ['is no reason to refuse a takeover', site({ machines: fragmented }), 'none'],
  ])('%s', (_, snapshot, step) => {
    expect(stepOf(snapshot)).toBe(step);
  });

  test('has a timer for its window', () => {
    expect(planOf(underPolicy('09:00', '10:00')).deadlineAt).toBe(Date.parse(ago(-60 * MINUTE)));
  });

  test('reports a failure for as long as it would pay', () => {
    const warning = (machines) => conditionOf(planOf(run(machines, tried(60, 'No disk'))), 'NeedsAttention').message;
    expect([warning(onlySecond), warning(times(3))]).toEqual([expect.stringContaining('No disk. Fix that'), '']);
  });

  test('is forecast', () => {
    const { steps, end } = forecast(run(fragmented));
    expect([steps.map(({ machine }) => machine), end.state]).toEqual([['m2', 'm3', 'm1'], 'settled']);
  });
});

describe('the recovery from NOSPACE', () => {
  const alarms = ['NOSPACE'];
  const [full, roomy] = [having(sized(1_000), { alarms }), having(sized(899), { alarms })];
  const deaf = having({ health: 'unknown', connected: true });
  const late = having(sized(950, 100));
  const after = (more = {}) => ({
    [Annotation.spaceRecovery]: {
      attempt: 1,
      revision: 7,
      compacted: true,
      members: ['1', '2', '3'],
      at: ago(DAY),
      ...more,
    },
  });
  const told = (snapshot) => {
    const { housekeeping, next } = planOf(snapshot);
    return housekeeping.find(({ name }) => name === 'disarmNoSpace')?.summary ?? `${next.action}: ${next.reason}`;
  };
  const [COMPACT, DISARM] = [/^startTask: Compact/, /^Disarm/];

  test.each([
    ['begins with a compaction', run(times(3, full)), COMPACT],
    ['under a hold too', run(times(3, full), { [Annotation.hold]: '' }), COMPACT],
    [
      'goes on while the backups cannot be read',
      { ...run(times(3, full), after({ members: [], at: ago(1) })), unread: BACKUPS_UNREAD },
      /^startTask: Defragment/,
    ],
    ['and beside a dead voter', run([full, full, dead]), COMPACT],
    ['a pending learner', run([...times(3, full), { ...booting, member: learner }]), COMPACT],
    ['or a drain', run([full, full, { ...full, ...draining }]), COMPACT],
    ['takes a garbled record for none', run(times(3, full), { [Annotation.spaceRecovery]: '{' }), COMPACT],
    ['disarms below 90%', run(times(3, roomy), after()), DISARM],
    [
      "with a learner's size against a voter's quota",
      run([...times(3, roomy), having({ dbSize: 1 }, { isLearner: true })], after()),
      DISARM,
    ],
    ['but not at it', run([roomy, roomy, having(sized(900))], after()), /^blocked: .*of m3 still takes 90%/],
    ['nor without a quota', run([roomy, roomy, having({ dbSize: 1 })], after()), /^blocked: .*quota of m3 could not/],
    [
      'nor beside a full learner',
      run([...times(3, roomy), having(sized(950), { isLearner: true })], after()),
      /^blocked: .*m4 may be full/,
    ],
    [
      'nor beside CORRUPT',
      run([roomy, roomy, having(sized(1), { alarms: ['CORRUPT'] })], after()),
      /^blocked: .*snapshot/,
    ],
    [
      'nor beside a voter that may be busy',
      run([roomy, roomy, having(sized(1), { health: 'unhealthy' })], after()),
      /^blocked: .*m3 runs but/,
    ],
    ['waits for a voter behind a dead kubelet', run([full, full, deaf]), /^blocked: .*m3 runs but/],
    ['unless its Machine is being deleted', run([full, full, { ...deaf, ...draining }]), COMPACT],
    ['and the others have a quorum without it', run([full, dead, { ...deaf, ...draining }]), /^blocked: .*m3 runs but/],
    [
      'and it is not busy',
      run([full, full, { ...having(sized(1), { health: 'unhealthy' }), ...draining }]),
      /^blocked: .*m3 runs but/,
    ],
    [
      'needs no defragmentation that has failed, if there is room',
      run(times(3, roomy), after({ members: [], failures: 3 })),
      DISARM,
    ],
    [
      'takes a voter that has come back',
      run(times(3, full), after({ members: ['1', '2'] })),
      /^startTask: Defragment .* m3/,
    ],
    ['leaves out a member that has room', run([full, roomy, full], after({ members: [] })), /Defragment .* m3/],
    ['unless it is fragmented', run([full, having(sized(800, 100)), full], after({ members: [] })), /Defragment .* m2/],
    [
      'and no attempt has failed',
      run([full, having(sized(800, 100)), full], after({ members: [], failedAttempts: 1 })),
      /Defragment .* m3/,
    ],
    ['begins again for a voter that has compacted late', run([roomy, roomy, late], after()), COMPACT],
    ['after a pause', run([roomy, roomy, late], after({ at: ago(14) })), /^wait: .*still has free pages/],
    ['but not for a few free pages', run([roomy, roomy, having(sized(901, 899))], after()), /^blocked: .*Delete/],
    [
      "or for a learner's",
      run([...times(3, roomy), having(sized(950, 100), { isLearner: true })], after()),
      /^blocked: .*m4 may be full/,
    ],
    ['begins again after a deletion', run(times(3, full), after({ revision: 6 })), COMPACT],
    ['but not at once', run(times(3, full), after({ revision: 6, at: ago(14) })), /^blocked: .*Delete objects/],
    [
      'pauses when the alarm is back',
      run(times(3, full), after({ disarmed: true, at: ago(14) })),
      /^wait: .*has come back/,
    ],
    ['for five minutes at most', run(times(3, full), after({ disarmed: true, attempt: 2_000, at: ago(300) })), COMPACT],
    [
      'is left to a person where sizes are unknown',
      run(times(3, having({ alarms }))),
      /^blocked: .*etcdctl alarm disarm/,
    ],
  ])('%s', (_, snapshot, expected) => {
    expect(told(snapshot)).toMatch(expected);
  });

  test.each([
    [{ failures: 3 }, 1],
    [{ failures: 1, failedAttempts: 1 }, 2],
    [{ failures: 1, failedAttempts: 6 }, 64],
    [{ failures: 1, failedAttempts: 2_000 }, 360],
  ])('after %j it rests for %i minutes', (failed, minutes) => {
    const since = (seconds) =>
      run(times(3, full), after({ ...failed, members: [], message: 'No disk', at: ago(seconds) }));
    expect(told(since(minutes * MINUTE - 1))).toMatch(/^blocked: .*No disk. Fix that. Quorate tries again at/);
    const { annotations } = planOf(since(minutes * MINUTE)).next;
    expect(JSON.parse(annotations[Annotation.spaceRecovery]).failedAttempts).toBe((failed.failedAttempts ?? 0) + 1);
  });

  test.each([
    ['does not hold up the compaction', {}, COMPACT],
    ['holds up a defragmentation', after({ members: [], at: ago(29) }), /^wait/],
    ['for half a minute', after({ members: [], at: ago(30) }), /^startTask: Defragment/],
  ])("a backup's snapshot %s", (_, annotations, expected) => {
    const snapshot = run(times(3, full), annotations);
    const { apiVersion, kind, metadata } = planeOf(snapshot);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    const status = { running: { id: 'one', reason: 'Scheduled', phase: 'Snapshot', heartbeatAt: ago(1) } };
    snapshot.management.push(
      object('quorate.dev/v1alpha1', 'BackupStatus', 'site', { metadata: { ownerReferences }, status }),
    );
    expect(told(snapshot)).toMatch(expected);
  });

  test.each([
    [29, 6],
    [30, 1],
  ])('an alarm that is back after %i minutes makes attempt %i', (minutes, attempt) => {
    const { next } = planOf(run(times(3, full), after({ disarmed: true, attempt: 5, at: ago(minutes * MINUTE) })));
    expect(JSON.parse(next.annotations[Annotation.spaceRecovery])).toMatchObject({ attempt, members: [] });
  });

  test('is forecast', () => {
    const { steps, end } = forecast(run(times(3, full)));
    expect([steps.map(({ machine }) => machine), end.state]).toEqual([[undefined, 'm2', 'm3', 'm1'], 'settled']);
  });
});
