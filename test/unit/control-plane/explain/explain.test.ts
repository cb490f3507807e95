import { describe, expect, test } from 'vitest';
import { markdown, plain } from '../../../../src/api/text.js';
import { ageOf } from '../../../../src/cli/duration.js';
import { explanationOf } from '../../../../src/control-plane/explain/explanation.js';
import { asMarkdown, asText } from '../../../../src/control-plane/explain/render.js';
import { summaryOf } from '../../../../src/control-plane/explain/summary.js';
import { plan } from '../../../../src/control-plane/plan.js';
import { writtenFailures } from '../../../../src/control-plane/status/step-failures.js';
import { conditionOf } from '../../../../src/objects/conditions.js';
import {
  ago,
  booting,
  conditions,
  dead,
  draining,
  find,
  learner,
  marked,
  planOf,
  site,
  times,
  without,
} from '../../../support/snapshot.js';
import { writtenStatus } from '../../../support/written-status.js';

const explain = (snapshot) => explanationOf(planOf(snapshot));
const unreachable = (seconds) => ({ ...site(), workload: { error: 'refused', unreachableSince: ago(seconds) } });
const off = { conditions: { InfrastructureReady: 'False PoweredOff' } };
const corrupt = { member: { health: 'unhealthy', alarms: ['CORRUPT'] } };
const upgrade = { version: 'v1.34.3' };

describe('an explanation', () => {
  test('puts Machines, Nodes and members side by side, with the stage of a join', () => {
    const joiner = { ...booting, ...upgrade, member: learner };
    expect(
      asText(explain(site({ machines: [...times(3), joiner], spec: upgrade })), '1m').join('\n'),
    ).toMatchInlineSnapshot(`
      "KubeadmControlPlane default/cp, v1.34.3

      Serving:        yes
      Quorum:         3 of 3 etcd voters alive: it can lose 1 more
      Operation:      rollout: spec.version is now v1.34.3
      Progress:       Machine 1 of 3
      State:          Waiting (Join) since 2027-03-01T08:00:00Z, 1m ago.
                      Waiting for m4 to join: its etcd member is still a learner. If it never joins, read its boot log and run: kubectl delete machine -n default m4
      What is safe:   Reboot no host while a Machine joins or leaves: the margin changes with it.
                      kubectl delete machine is safe: Quorate holds a deletion that would cost quorum.

      MACHINE   VERSION   NODE    ETCD MEMBER                               NOTE
      m1        v1.33.4   Ready   leader, healthy                           outdated in spec.version
      m2        v1.33.4   Ready   voter, healthy                            outdated in spec.version
      m3        v1.33.4   Ready   voter, healthy                            outdated in spec.version
      m4        v1.34.3   -       4 (never started): learner, unreachable   joining since 2027-03-01T07:59:00Z: its etcd member is still a learner"
    `);
  });

  test.each([
    ['three healthy voters', site(), { serving: true, etcd: { canLose: 1 } }, 'Any one host may be rebooted'],
    ['five', site({ machines: times(5), spec: { replicas: 5 } }), { etcd: { canLose: 2 } }, 'Any 2 hosts'],
    ['four', site({ machines: [...times(3), draining] }), { etcd: { canLose: 1 } }, 'Reboot no host'],
    [
      'one',
      site({ machines: times(1), spec: { replicas: 1 } }),
      { etcd: { canLose: 0 } },
      'Do not reboot or power off m1.',
    ],
    [
      'a dead voter',
      site({ machines: [{}, dead, {}] }),
      { serving: true, state: 'Blocked', reason: 'DeadVoter', etcd: { alive: 2, canLose: 0 } },
      'Do not reboot or power off m1 and m3. Rebooting m2 costs nothing.',
    ],
    [
      'a voter that nobody has a word on',
      site({ machines: [{}, { member: { health: 'unknown', connected: undefined } }, {}] }),
      { state: 'Waiting', etcd: { canLose: 0 } },
      'Do not reboot or power off m1, m2 and m3. kubectl',
    ],
    [
      'a leader whose peers cannot be asked',
      site({ machines: [{}, ...times(2, { member: { health: 'unknown', connected: undefined } })] }),
      { serving: true },
      'Do not reboot or power off m1, m2 and m3',
    ],
    [
      'one API server',
      site({ machines: [{}, ...times(2, { failing: 'kube-apiserver' })] }),
      { etcd: { canLose: 1 } },
      'Do not reboot',
    ],
    [
      'a host that has only just died',
      site({ machines: [{}, { member: dead.member }, {}] }),
      {},
      'Rebooting m2 costs nothing',
    ],
    ['a voter that is cut off', site({ machines: [{}, {}, { member: { connected: false } }] }), {}, 'Do not reboot'],
    ['a rollout about to begin', site({ spec: upgrade }), { state: 'Working' }, 'Reboot no host'],
    ['a Machine without an owner', site({ machines: [{}, {}, { owners: [] }] }), {}, 'Delete no Machine'],
    [
      'lost quorum',
      site({ machines: [{ member: { health: 'unhealthy' } }, dead, dead] }),
      { serving: false, reason: 'NoQuorum' },
      'Bring back m2 and m3',
    ],
    [
      'a cluster that does not answer',
      unreachable(5),
      { serving: undefined, etcd: undefined, state: 'Waiting' },
      'delete nothing',
    ],
    [
      'a corrupt member whose vote the quorum rests on',
      site({ machines: [{}, corrupt, dead] }),
      { etcd: { alive: 1, canLose: 0 } },
      "The data of m2 is corrupt. Restore nothing from it, and keep the other hosts' disks. Do not reboot or power off m1 and m2. Rebooting m3 costs nothing.",
    ],
    [
      'a corrupt member whose alarm fails every read',
      site({
        machines: [corrupt, ...times(2, { member: { health: 'unhealthy' } })],
      }),
      { state: 'Blocked', reason: 'EtcdAlarm' },
      'disks. Reboot and delete nothing.',
    ],
    ['a missing CA', without(site(), 'site-ca'), { serving: true, state: 'Blocked' }, 'Follow "SecretMissing"'],
    [
      'external etcd',
      site({ external: true }),
      { serving: true, externalEtcd: true, etcd: undefined },
      'etcd is external',
    ],
    [
      'no Machine yet',
      site({ machines: [], initialized: false }),
      { serving: false, saga: 'initialize' },
      'no data yet',
    ],
  ])('of %s', (_, snapshot, expected, advice) => {
    const explanation = explain(snapshot);
    expect(explanation).toMatchObject(expected);
    expect(explanation.advice.join(' ')).toContain(advice);
  });

  test('lists a member that has no Machine, and a failed pod', () => {
    const { rows } = explain(
      site({ machines: [{}, { failing: 'kube-scheduler' }, marked], strays: [{ name: 'ghost' }] }),
    );
    expect(rows.map(({ note }) => note)).toEqual([
      undefined,
      'unhealthy: Scheduler',
      'failed its health check',
      'has no Machine',
    ]);
    expect(rows[3]).toEqual({ member: 'ghost', memberState: 'voter, healthy', note: 'has no Machine' });
  });

  test('in an outage, shows the hosts that are off and names them, but not one that is meant to go', () => {
    const snapshot = {
      ...site({ machines: [{ ...off, ...draining }, {}, off, off] }),
      workload: unreachable(400).workload,
    };
    find(snapshot, 'Machine', 'm1').metadata.annotations = {};
    const { rows, advice } = explain(snapshot);
    expect(rows.map(({ note }) => note)).toEqual([
      expect.stringMatching(/^leaving/),
      undefined,
      ...times(2, 'its host is down (PoweredOff)'),
    ]);
    expect(advice.join(' ')).toMatch(/Bring back m3 and m4, which.*Reboot no other host and delete nothing/);
  });

  test("notes a Node without a provider ID, and an earlier Machine's", () => {
    const snapshot = site({ machines: [{}, {}, { nodeRef: false }, { member: false, age: 60 }] });
    find(snapshot, 'Node', 'm4').metadata.creationTimestamp = ago(86_400);
    expect(explain(snapshot).rows.slice(2)).toMatchObject([
      { node: 'm3', note: 'its Node has no matching provider ID' },
      { note: expect.stringMatching(/^joining .*; Node m4 was left on its host by an earlier Machine$/) },
    ]);
  });

  test('keeps a member’s name text', () => {
    const explanation = explain(site({ strays: [{ name: '\u001b[2J|[a](https://b.example)\n<img>' }] }));
    expect(asText(explanation).join('\n')).not.toContain('\u001b');
    expect(asMarkdown(explanation).split('\n').at(-1)).toContain(
      '\ufffd\\[2J\\|\\[a\\](https\\://b.example) \\<img\\>',
    );
    expect(markdown('kubectl --all')).toBe('kubectl \\-\\-all');
    expect([plain('a\u202eb'), markdown('*www.a.example*')]).toEqual(['a\ufffdb', '\\*www\\.a.example\\*']);
  });
});

describe('an operation keeps its name', () => {
  test('while its last old Machine goes, whose config has gone first', () => {
    const snapshot = site({ machines: [{ ...draining, conditions: { UpToDate: 'False' } }, ...times(3)] });
    snapshot.management = snapshot.management.filter((one) => one !== find(snapshot, 'KubeadmConfig', 'm1'));
    expect(planOf(snapshot)).toMatchObject({ saga: 'rollout', status: { replicas: 4, upToDateReplicas: 3 } });
  });

  test('while the first Machine serves without a Node', () => {
    expect(planOf(site({ machines: [{ ...booting, member: {} }], spec: { replicas: 1 } })).saga).toBe('initialize');
  });
});

describe('the status', () => {
  const written = (snapshot) => ({ ...find(snapshot, 'KubeadmControlPlane'), status: writtenStatus(snapshot) });

  test('gives the fault tolerance, which stands through a failed read for the grace period', () => {
    const plane = written(site({ machines: [{}, dead, {}] }));
    expect(summaryOf(plane, [])).toMatchObject({
      state: 'Blocked',
      reason: 'DeadVoter',
      etcd: { voters: 3, alive: 2, canLose: 0 },
    });
    expect(
      summaryOf(written(site({ machines: [{}, { member: { health: 'unknown', connected: undefined } }, {}] })), []).etcd
        .canLose,
    ).toBe(1);

    const after = (seconds) => {
      const snapshot = unreachable(seconds);
      find(snapshot, 'KubeadmControlPlane').status = written(site()).status;
      return written(snapshot);
    };
    expect(conditionOf(after(299), 'FaultTolerant').status).toBe('True');
    const unread = after(10);
    unread.metadata.annotations['quorate.dev/unreachable-since'] = ago(10);
    expect(summaryOf(unread, []).etcd).toBeUndefined();
    expect(summaryOf(after(300), []).etcd).toBeUndefined();
    expect(conditionOf(written(site({ external: true })), 'FaultTolerant')).toBeUndefined();
  });

  test('is not called settled or up to date before the spec has been looked at', () => {
    const plane = written(site());
    expect(summaryOf(plane, [])).toMatchObject({ state: 'Settled', replicas: { upToDate: 3 } });
    plane.metadata.generation++;
    expect(summaryOf(plane, [])).toMatchObject({ state: 'Pending', replicas: { upToDate: undefined } });
  });

  test.each([
    ['one voter for three Machines', site({ machines: [{}, ...times(2, { member: false })] }), 'Waiting'],
    ['a full etcd', site({ machines: times(3, { member: { alarms: ['NOSPACE'] } }) }), 'Blocked'],
    ['no controller manager', site({ machines: times(3, { failing: 'kube-controller-manager' }) }), 'Waiting'],
    ['a read that has just failed', unreachable(5), 'Waiting'],
  ])('has the same state as the explanation, with %s', (_, snapshot, state) => {
    find(snapshot, 'KubeadmControlPlane').status = written(site()).status;
    const { state: shown, reason } = summaryOf(written(snapshot), []);
    expect(explain(snapshot)).toMatchObject({ state: shown, reason });
    expect(shown).toBe(state);
  });

  test('and a fresh explanation are both settled while housekeeping keeps failing', () => {
    const snapshot = site();
    expect(explain(snapshot).state).toBe('Working');
    const plane = Object.assign(find(snapshot, 'KubeadmControlPlane'), written(snapshot));
    const again = planOf(snapshot);
    expect(summaryOf(plane, []).state).toBe('Settled');
    expect(explanationOf(plan(again.state, writtenFailures(again.state.plane, again.housekeeping)))).toMatchObject({
      state: 'Settled',
      warnings: expect.arrayContaining([expect.stringContaining('Cause: forbidden')]),
    });
  });

  test('is not called paused for having been handed over', () => {
    const plane = written(site());
    plane.status.conditions.unshift(...conditions({ Paused: 'True' }));
    expect(summaryOf(plane, []).state).toBe('Paused');
    plane.metadata.annotations['cluster.x-k8s.io/paused'] = 'quorate';
    expect(summaryOf(plane, []).state).toBe('Settled');
  });
});

test('an age has its two largest units', () => {
  expect([0, 59_999, 200_000, 3_600_000, 187_200_000].map(ageOf)).toEqual(['0s', '59s', '3m20s', '1h', '2d4h']);
});
