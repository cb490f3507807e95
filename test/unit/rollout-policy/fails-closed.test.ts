import { describe, expect, it } from 'vitest';
import { forecastLines } from '../../../src/cli/forecast-text.js';
import { explanationOf } from '../../../src/control-plane/explain/explanation.js';
import { policyAsMarkdown } from '../../../src/control-plane/explain/pacing.js';
import { asText } from '../../../src/control-plane/explain/render.js';
import { summaryOf } from '../../../src/control-plane/explain/summary.js';
import { forecast } from '../../../src/control-plane/forecast/forecast.js';
import { waitingChange } from '../../../src/control-plane/handover/waiting-change.js';
import { Relevant } from '../../../src/control-plane/read/watched.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { relevantChangeFor } from '../../../src/rollout-policy/turn.js';
import { giveTurns, NEW, Paced, policyOf } from '../../support/policy.js';
import { ago, DAY, find, MINUTE, planOf, site, stepOf, times, without } from '../../support/snapshot.js';

const HOUR = 60 * MINUTE;
const [HOLD, RECORD] = ['quorate.dev/hold', 'quorate.dev/rollout-progress'];
const fresh = { version: NEW, age: 0 };
const APPROVAL = { waves: [{ name: 'all', approval: true }] };
const ELSEWHERE = policyOf({ selector: { matchLabels: { fleet: 'other' } } });
const granted = (status) => status.grants?.map(({ controlPlane }) => controlPlane[0]) ?? [];
const first = (more = {}) => ({ name: 'first', selector: { matchLabels: { first: '' } }, ...more });

function queued(spec = APPROVAL, options = {}) {
  const paced = new Paced(policyOf(spec), options);
  paced.look();
  giveTurns([paced]);
  paced.look();
  return paced;
}

/** The canary a has been done since second 600, and b waits for it. */
function soaking() {
  const policy = policyOf({ waves: [first({ soak: '12h' })] });
  const fleet = [{ first: '' }, {}].map((labels, at) => new Paced(policy, {}, { namespace: 'ab'[at], labels }));
  fleet[1].look();
  fleet[0].begin();
  fleet[0].become(times(3, fresh));
  fleet[0].look(600);
  giveTurns(fleet, 600);
  return fleet;
}

it("a rollout that loses its wave's label does not slip past that wave's approval", () => {
  const paced = new Paced(
    policyOf({ waves: [first({ approval: true, optional: true })] }),
    {},
    { labels: { first: '' } },
  );
  const turn = (seconds) => {
    paced.look(seconds);
    giveTurns([paced], seconds);
    return paced.look(seconds).next;
  };
  expect(turn(0).code).toBe('RolloutApproval');
  paced.plane.metadata.labels = {};
  for (const seconds of [HOUR, DAY])
    expect(turn(seconds)).toMatchObject({ code: 'PolicyMissing', reason: expect.stringContaining('wave first') });
  expect(waitingChange(planOf(paced.present).state)).not.toEqual([]);

  paced.plane.metadata.labels = { first: '' };
  turn(DAY + 1);
  expect(turn(DAY + 2).code).toBe('RolloutApproval');
  paced.plane.metadata.labels = {};
  delete paced.plane.metadata.annotations[RECORD];
  turn(2 * DAY);
  expect(turn(2 * DAY + HOUR).action).toBe('createMachine');
});

describe('a rollout whose policy has gone', () => {
  function stranded() {
    const paced = queued();
    paced.policy = ELSEWHERE;
    return paced;
  }

  it('is blocked for good, says how to go on, and is forecast so', () => {
    const paced = stranded();
    const reason = expect.stringMatching(/RolloutPolicy fleet.*run: quorate resume -n default cp --without-policy$/);
    for (const seconds of [1, 30 * DAY])
      expect(paced.look(seconds).next).toMatchObject({ action: 'blocked', code: 'PolicyMissing', reason });
    expect(forecast(paced.present)).toMatchObject({ steps: [], end: { reason: 'PolicyMissing' } });
  });

  it('is woken and goes on when its record is dropped', () => {
    const paced = stranded();
    paced.look();
    const before = Relevant.controlPlane(paced.plane);
    delete paced.plane.metadata.annotations[RECORD];
    expect(Relevant.controlPlane(paced.plane)).not.toEqual(before);
    expect(stepOf(paced.present)).toBe('createMachine');
  });

  it('keeps its ticket, and so its approval, for when the policy is back', () => {
    const paced = queued();
    const { policy, progress } = paced;
    paced.policy = ELSEWHERE;
    paced.look(HOUR);
    paced.policy = policy;
    paced.look(2 * HOUR);
    expect(paced.progress).toEqual(progress);
  });

  it('lets no newer change and no repair bring it in, and ends with a revert', () => {
    const paced = stranded();
    paced.plane.spec = { ...paced.plane.spec, version: 'v1.33.6' };
    expect(paced.look().next.code).toBe('PolicyMissing');
    paced.become(times(2));
    expect(paced.look().next).toMatchObject({ action: 'createMachine', like: 'm2' });
    paced.become(times(3));
    paced.plane.spec = { ...paced.plane.spec, version: 'v1.33.4' };
    expect([paced.look().next.action, paced.progress]).toEqual(['none', null]);
  });

  it('finishes the current Machine and begins no other', () => {
    const paced = new Paced(policyOf());
    paced.begin();
    paced.policy = ELSEWHERE;
    paced.become([...times(3), fresh]);
    expect(paced.look(MINUTE).next.action).toBe('deleteMachine');
    paced.become([{}, {}, fresh]);
    expect(paced.look(2 * MINUTE).next.code).toBe('PolicyMissing');
  });

  it.each([
    ['no Machine', (paced) => paced.become([])],
    [
      'Machines without an owner',
      ({ snapshot }) => {
        for (const { kind, metadata } of snapshot.management) if (kind === 'Machine') metadata.ownerReferences = [];
      },
    ],
    [
      'only its newest Machine',
      (paced) => {
        paced.become([{}, {}, fresh]);
        paced.snapshot = without(paced.snapshot, 'm1', 'm2');
      },
    ],
  ])('outlasts a restore that has brought back %s so far', (_, restore) => {
    const paced = stranded();
    paced.plane.status = undefined;
    restore(paced);
    paced.look(MINUTE);
    paced.become(times(3));
    expect(paced.look(2 * MINUTE).next.code).toBe('PolicyMissing');
  });

  it('keeps a soak for when the policy is back, and paces no later change', () => {
    const fleet = soaking();
    const { policy } = fleet[0];
    fleet[0].policy = ELSEWHERE;
    fleet[0].look(HOUR);
    const later = structuredClone(fleet[0].present);
    find(later, 'KubeadmControlPlane').spec.version = 'v1.33.6';
    expect(stepOf(later)).toBe('createMachine');
    fleet[0].policy = policy;
    fleet[0].look(2 * HOUR);
    expect(granted(giveTurns(fleet, 2 * HOUR))).toEqual([]);
  });
});

it('a canary whose Machines have yet to be restored does not pass for finished', () => {
  const policy = policyOf({ waves: [first()] });
  const fleet = [{ first: '' }, { first: '' }, {}].map(
    (labels, at) => new Paced(policy, at === 1 ? { machines: times(3, fresh) } : {}, { namespace: 'abc'[at], labels }),
  );
  for (const paced of fleet) paced.look();
  fleet[0].become([]);
  fleet[0].look(HOUR);
  expect(granted(giveTurns(fleet, HOUR))).toEqual([]);
});

describe('a hold on a canary that soaks', () => {
  function held() {
    const fleet = soaking();
    const before = Relevant.member(fleet[0].subject.plane);
    fleet[0].plane.metadata.annotations[HOLD] = 'errors are up';
    expect(Relevant.member(fleet[0].subject.plane)).not.toEqual(before);
    return fleet;
  }

  it('stops the next wave beyond the end of the soak, until it is resumed', () => {
    const fleet = held();
    fleet[0].look(DAY);
    expect(granted(giveTurns(fleet, DAY))).toEqual([]);
    expect(fleet[1].look(DAY).next.reason).toBe(
      'Waiting for wave first, in which a/cp is held. To go on, run: quorate resume -n a cp',
    );
    delete fleet[0].plane.metadata.annotations[HOLD];
    expect(granted(giveTurns(fleet, DAY))).toEqual(['b']);
  });

  it('shows in status, explain, plan and the policy', () => {
    const fleet = held();
    const planned = fleet[0].look(HOUR);
    expect(summaryOf(fleet[0].plane, []).hold).toBe('errors are up');
    expect(asText(explanationOf(planned)).join('\n')).toMatch(/^Hold: +Held: "errors are up"/m);
    expect(forecastLines(forecast(fleet[0].present)).join('\n')).toContain('Held: "errors are up"');
    expect(policyAsMarkdown(giveTurns(fleet, HOUR))).toContain('**Held:** a/cp');
  });
});

describe('a wave with no control plane', () => {
  it('stops later waves, says why on them and on the policy, and turns into a block', () => {
    const paced = queued({ waves: [first()] });
    const why = expect.stringMatching(/Wave first of RolloutPolicy fleet has no control plane.*optional: true/);
    expect(paced.look().next).toMatchObject({ action: 'wait', code: 'RolloutWaveEmpty', reason: why });
    giveTurns([paced], HOUR);
    expect(conditionOf(paced.policy, 'EmptyWave')).toMatchObject({
      status: 'True',
      message: why,
    });
    expect(paced.look(HOUR).next).toMatchObject({ action: 'blocked', code: 'RolloutWaveEmpty' });
  });

  const renewing = { spec: { 'rollout.before.certificatesExpiryDays': 30 }, machines: [{ expiresIn: DAY }, {}, {}] };
  it.each([
    ['it is optional', [first({ optional: true })], {}, 'False'],
    ['it comes last', [{ name: 'all', selector: {} }, first()], {}, 'False'],
    ['certificates are renewed', [first()], renewing, 'True'],
  ])('stops nothing when %s', (_, waves, options, status) => {
    const paced = queued({ waves }, options);
    expect([stepOf(paced.present), conditionOf(paced.policy, 'EmptyWave').status]).toEqual(['createMachine', status]);
  });
});

describe("a policy's workflow that stops", () => {
  it('blocks what has a place in its queue, and wakes it when it is back', () => {
    const paced = queued();
    expect(paced.look(29 * MINUTE).next.code).toBe('RolloutApproval');
    expect(paced.look(30 * MINUTE).next).toMatchObject({ action: 'blocked', code: 'RolloutTurn' });
    const before = paced.policy;
    giveTurns([paced], HOUR);
    expect([relevantChangeFor(paced.subject, before, paced.policy), paced.look(HOUR).next.code]).toEqual([
      'other',
      'RolloutApproval',
    ]);
  });

  it('blocks a change that comes afterwards', () => {
    const paced = new Paced(policyOf(), { spec: {} });
    paced.look();
    expect(giveTurns([paced]).lastHeartbeatTime).toBeUndefined();
    paced.plane.spec = { ...paced.plane.spec, version: NEW };
    expect([DAY, DAY + 30 * MINUTE].map((seconds) => paced.look(seconds).next.action)).toEqual(['wait', 'blocked']);
  });

  it('differs from one that runs by a heartbeat, which wakes nobody and is not written on every pass', () => {
    const paced = queued();
    const before = paced.policy;
    expect(giveTurns([paced], MINUTE)).toEqual(before.status);
    expect(giveTurns([paced], 10 * MINUTE).lastHeartbeatTime).toBe(ago(-10 * MINUTE));
    expect(relevantChangeFor(paced.subject, before, paced.policy)).toBeUndefined();
  });
});

describe('a release', () => {
  /** The command goes by the management cluster. */
  const reasons = (snapshot) => waitingChange(planOf({ ...snapshot, workload: undefined }).state).join(' ');
  const held = (options) => {
    const paced = new Paced(ELSEWHERE, options);
    paced.plane.metadata.annotations[HOLD] = 'audit';
    paced.look();
    return paced.present;
  };
  const begun = (spec) => {
    const paced = new Paced(policyOf(spec));
    paced.begin();
    return paced;
  };
  const changedSince = (paced) => {
    paced.plane.spec = { ...paced.plane.spec, version: 'v1.33.6' };
    return paced.present;
  };
  const drifted = () => [{ version: 'v1.33.3', annotations: { 'quorate.dev/stamp': planOf(site()).state.stamp } }];

  it.each([
    ['a hold', 'held: "audit". Upstream would begin to replace m1, m2 and m3', () => held({})],
    ['a hold, over drift', 'replace m1 at once', () => held({ spec: {}, machines: [...drifted(), {}, {}] })],
    ['an approval', 'Run: quorate approve fleet all', () => queued().present],
    ['a gate', 'paced by RolloutPolicy fleet', () => begun({ gates: ['backup'] }).present],
    ['soaks to come', 'paced by RolloutPolicy fleet', () => begun({ soak: '10m' }).present],
    ['a change that no workflow has seen', 'paced by', () => new Paced(policyOf()).present],
    ['a change after the one that had its turn', 'paced by', () => changedSince(begun({}))],
    ['a policy that has gone', 'that has gone', () => queued().snapshot],
    [
      'policies that cannot be read',
      'could not be read: forbidden',
      () => ({ ...site({ spec: { version: NEW } }), unread: [{ kind: 'RolloutPolicy', error: 'forbidden' }] }),
    ],
    ['a soak that later waves wait for', 'soak in wave first', () => soaking()[0].present],
  ])('is refused for %s', (_, words, snapshot) => {
    expect(reasons(snapshot())).toContain(words);
  });

  it.each([
    ['a rollout that nothing paces', () => site({ spec: { version: NEW } })],
    ['a rollout that has its turn and nothing in its way', () => begun({}).present],
    ['a hold with nothing to hold', () => held({ spec: {} })],
    ['a policy with nothing to pace', () => queued(APPROVAL, { spec: {} }).present],
    [
      'a renewal under a hold',
      () => held({ spec: { 'rollout.before.certificatesExpiryDays': 30 }, machines: [{ expiresIn: DAY }, {}, {}] }),
    ],
  ])('is not refused for %s', (_, snapshot) => {
    expect(waitingChange(planOf(snapshot()).state)).toEqual([]);
  });

  it('takes a hold that waits with no outdated Machine for a new CoreDNS image, until the cluster says otherwise', () => {
    const snapshot = held({ spec: {} });
    Object.assign(conditionOf(find(snapshot, 'KubeadmControlPlane'), 'Waiting'), {
      status: 'True',
      reason: 'RolloutHeld',
    });
    expect([reasons(snapshot), waitingChange(planOf(snapshot).state)]).toEqual([
      expect.stringContaining('CoreDNS'),
      [],
    ]);
  });
});
