import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { pacingActivities } from '../../../activities/pacing/pacing.js';
import { subjectsUnder } from '../../../activities/pacing/requests.js';
import { RolloutPolicy } from '../../../src/api/rollout-policy.js';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { forecast } from '../../../src/control-plane/forecast/forecast.js';
import { releaseNotes } from '../../../src/control-plane/handover/release.js';
import { shareable } from '../../../src/control-plane/observe/export.js';
import { readPolicies } from '../../../src/control-plane/read/policies.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { faultOf } from '../../../src/rollout-policy/rules.js';
import { relevantChangeFor } from '../../../src/rollout-policy/turn.js';
import { Metrics } from '../../../workers/metrics/metrics.js';
import { decideOn, giveTurns, NEW, Paced, policyOf } from '../../support/policy.js';
import {
  ago,
  booting,
  DAY,
  dead,
  find,
  MINUTE,
  marked,
  planOf,
  site,
  stepOf,
  times,
  without,
} from '../../support/snapshot.js';

const HOUR = 60 * MINUTE;
const fresh = { version: NEW, age: 0 };
const unhealthy = { failing: 'kube-scheduler' };
/** Stories begin at 08:00 UTC. */
const windows = (start, end) => [{ start, end, timeZone: 'UTC' }];
const surgeless = { version: NEW, 'rollout.strategy.rollingUpdate.maxSurge': 0 };
const renewing = { spec: { 'rollout.before.certificatesExpiryDays': 30 }, machines: [{ expiresIn: DAY / 4 }, {}, {}] };
const halted = (status) => conditionOf({ status }, 'Halted').status;
const granted = (status) => status.grants?.map(({ controlPlane }) => controlPlane[0]) ?? [];

function fleetOf(spec, count, options = () => ({})) {
  const policy = policyOf(spec);
  const fleet = Array.from({ length: count }, (_, at) => new Paced(policy, options(at), { namespace: 'abc'[at] }));
  for (const member of fleet) member.look();
  return fleet;
}

function change(paced, version, seconds) {
  paced.plane.spec = { ...paced.plane.spec, version };
  paced.plane.metadata.generation++;
  paced.look(seconds);
}

describe('a hold', () => {
  const spec = { version: NEW };
  it.each([
    ['stops the first Machine', { spec }, 'wait RolloutHeld'],
    [
      'stops a removal that would come first',
      { spec: { ...spec, 'rollout.strategy.rollingUpdate.maxSurge': 0 } },
      'wait RolloutHeld',
    ],
    ['lets the surplus go', { spec, machines: [...times(3), fresh] }, 'deleteMachine m1'],
    ['lets a missing Machine come', { spec, machines: times(2) }, 'createMachine'],
    ['lets a repair go on', { spec, machines: [{}, {}, { ...dead, ...marked }] }, 'deleteMachine m3'],
    ['lets certificates be renewed', renewing, 'createMachine'],
    ['lets no change pass as a renewal', { ...renewing, spec: { ...renewing.spec, ...spec } }, 'wait RolloutHeld'],
    ['does nothing to a settled cluster', {}, 'none'],
  ])('%s', (_, options, step) => {
    const snapshot = site(options);
    find(snapshot, 'KubeadmControlPlane').metadata.annotations['quorate.dev/hold'] = '';
    expect(stepOf(snapshot)).toBe(step);
  });

  it.each([null, '', 7, 'x'.repeat(201)])(
    'needs a reason, so that Temporal cannot resume by it (%#)',
    async (reason) => {
      await expect(pacingActivities({}, {}).holdRollout({}, reason)).rejects.toThrow('needs a reason');
    },
  );
});

describe('a policy', () => {
  it('in the example is valid', () => {
    const example = parse(readFileSync(new URL('../../../examples/rollout-policy.yaml', import.meta.url), 'utf8'));
    expect([RolloutPolicy.parse(example), faultOf(example)]).toEqual([example, undefined]);
  });

  it('that selects others changes nothing', () => {
    const paced = new Paced(policyOf({ selector: { matchLabels: { fleet: 'other' } } }));
    const [{ next, annotations, status }, alone] = [planOf(paced.present), planOf(paced.snapshot)];
    expect([next, annotations, status]).toEqual([alone.next, alone.annotations, alone.status]);
  });

  it.each([
    [[policyOf({}, 'b'), policyOf({}, 'a')], 'PolicyConflict', 'a and b'],
    [[policyOf({ windows: [{ start: '01:00', end: '02:00', timeZone: 'Mars' }] })], 'PolicyInvalid', '"Mars"'],
    [[policyOf({ waves: [{ name: 'a' }, { name: 'b' }] })], 'PolicyInvalid', 'wave a has no selector'],
    [[policyOf({ waves: [{ name: 'others', selector: {} }] })], 'PolicyInvalid', 'name others'],
  ])('that cannot be used blocks rollouts, and no repair (%#)', (policies, code, words) => {
    const under = (options) => ({ ...site(options), management: [...site(options).management, ...policies] });
    const reason = expect.stringContaining(words);
    expect(planOf(under({ spec: { version: NEW } })).next).toMatchObject({ action: 'blocked', code, reason });
    expect(forecast(under({ spec: { version: NEW } })).end.reason).toBe(code);
    expect(conditionOf(planOf(under({})), 'NeedsAttention').message).toEqual(reason);
    expect(stepOf(under({ machines: [{}, {}, { ...dead, ...marked }] }))).toBe('deleteMachine m3');
  });

  it('that cannot be read stops rollouts, and no repair', () => {
    const unread = [{ kind: 'RolloutPolicy', error: 'forbidden' }];
    expect(stepOf({ ...site({ spec: { version: NEW } }), unread })).toBe('wait PolicyUnread');
    expect(stepOf({ ...site({ spec: { version: NEW }, machines: times(2) }), unread })).toBe('createMachine');
  });

  it.each([
    [404, 'NotFound', undefined, undefined],
    [403, 'Forbidden', undefined, undefined],
    [403, 'Forbidden', {}, 'no'],
    [500, 'InternalError', {}, 'no'],
  ])('is absent only where its CRD is (%i %s, CRD %j)', async (status, reason, crd, error) => {
    const kube = { list: () => Promise.reject(new KubeError(status, reason, 'no')), get: async () => crd };
    expect(await readPolicies(kube)).toEqual({ policies: [], error });
  });

  it('does not take a kind that it may not list for one without members', async () => {
    const list = async ({ kind }) =>
      kind === 'RKE2ControlPlane' ? Promise.reject(new KubeError(403, 'Forbidden', 'no')) : [];
    await expect(subjectsUnder({ list, get: async () => ({}) }, policyOf(), 'policy')).rejects.toThrow('no');
    expect(await subjectsUnder({ list, get: async () => undefined }, policyOf(), 'policy')).toEqual([]);
  });

  it('is named in the notes of a release', () => {
    expect(releaseNotes(new Paced(policyOf()).look().state)).toContain('Upstream ignores holds and RolloutPolicies.');
  });

  it('is told of a step before it is taken', () => {
    const [paced] = fleetOf({}, 1);
    expect(paced.look().next.code).toBe('RolloutTurn');
    giveTurns([paced]);
    expect([paced.look().next.needsStatusFirst, paced.look().next.needsStatusFirst]).toEqual([true, false]);
  });

  it('shows in a forecast, which lists the steps all the same', () => {
    const { pacing, steps, end } = forecast(new Paced(policyOf({ windows: windows('22:00', '04:00') })).present);
    expect([pacing.wave, pacing.nextWindow, steps.length, end.state]).toEqual(['all', ago(-14 * HOUR), 12, 'settled']);
  });

  it('warns of a certificate that expires before the next window, also in metrics', async () => {
    const advice = (start) =>
      conditionOf(new Paced(policyOf({ windows: windows(start, '23:00') }), renewing).look(), 'NeedsAttention');
    expect([advice('13:00').status, advice('15:00').message]).toEqual([
      'False',
      expect.stringContaining('m1 expire before'),
    ]);

    const { plane, policy } = new Paced(policyOf({ windows: windows('15:00', '23:00') }));
    policy.status = { conditions: [{ type: 'Halted', status: 'True' }] };
    const metrics = new Metrics(() => Date.parse(ago(0)));
    const holding = (...objects) => ({ all: () => objects, onChange() {} });
    metrics.follow({ groups: holding(plane), machines: holding(), policies: holding(policy), serves: () => true });
    expect(await metrics.scrape()).toMatch(
      new RegExp(`^quorate_next_window\\S+ ${Date.parse(ago(-7 * HOUR)) / 1000}$`, 'm'),
    );
    expect(await metrics.scrape()).toContain('quorate_policy_halted{policy="fleet"} 1');
  });
});

describe('a soak', () => {
  const well = [{}, {}, fresh];
  function soaking() {
    const [paced] = fleetOf({ soak: '10m' }, 1);
    paced.begin();
    paced.become(well);
    expect(paced.look(100).next).toMatchObject({ code: 'RolloutSoak', until: Date.parse(ago(-700)) });
    return paced;
  }

  it('ends in the next Machine', () => {
    expect(soaking().look(700).next.action).toBe('createMachine');
  });

  it('after the last Machine does not end on a failed read', () => {
    const paced = soaking();
    paced.become(times(3, fresh));
    paced.look(200);
    paced.snapshot.workload = { error: 'no route', unreachableSince: ago(-790) };
    paced.look(800);
    expect(paced.progress?.phase).toBe('rolling');
    paced.become(times(3, fresh));
    paced.look(810);
    expect(paced.progress).toBeNull();
  });

  it('starts again after a failure that was seen', () => {
    const paced = soaking();
    paced.become([{}, {}, { ...fresh, failing: 'kube-scheduler' }]);
    paced.look(300);
    paced.become(well);
    expect(paced.look(400).next.until).toBe(Date.parse(ago(-1000)));
  });

  it.each([
    ['10m', { code: 'MachineHealth', reason: expect.stringContaining('Waiting for m1 ') }],
    [undefined, { action: 'createMachine' }],
  ])('of %s decides whether an ailing Machine that is to leave is waited for', (soak, next) => {
    const [paced] = fleetOf({ soak }, 1);
    paced.begin();
    paced.become([unhealthy, {}, fresh]);
    expect(paced.look(100).next).toMatchObject(next);
  });

  it('starts again after one that nobody saw', () => {
    const paced = soaking();
    find(paced.snapshot, 'Node').status.conditions[0].lastTransitionTime = ago(-500);
    expect(paced.look(700).next.until).toBe(Date.parse(ago(-1100)));
  });

  it.each([
    [30, 700],
    [60, 900],
  ])('after an outage of %i s ends at %i s', (seconds, end) => {
    const paced = soaking();
    paced.snapshot.workload = { error: 'no route', unreachableSince: ago(-200) };
    paced.look(200 + seconds);
    paced.become(well);
    expect(paced.look(300).next.until).toBe(Date.parse(ago(-end)));
  });
});

describe("a wave's soak", () => {
  /** The canary has been done since second 600. */
  function proving() {
    const policy = policyOf({ waves: [{ name: 'first', selector: { matchLabels: { first: '' } }, soak: '12h' }] });
    const fleet = [{ first: '' }, {}].map((labels, at) => new Paced(policy, {}, { namespace: 'ab'[at], labels }));
    fleet[1].look();
    fleet[0].begin();
    fleet[0].become(times(3, fresh));
    fleet[0].look(600);
    giveTurns(fleet, 600);
    return fleet;
  }
  const grantedAt = (fleet, seconds) => fleet[0].look(seconds) && granted(giveTurns(fleet, seconds));

  it.each([
    ['healthy', fresh, ['b']],
    ['broken', { ...fresh, ...unhealthy }, []],
  ])('of a %s canary starts again when a revert is taken back', (_, last, after) => {
    const fleet = proving();
    fleet[0].become([fresh, fresh, last]);
    for (const paced of fleet) change(paced, 'v1.33.4', HOUR);
    for (const paced of fleet) change(paced, NEW, HOUR + MINUTE);
    expect([grantedAt(fleet, 13 * HOUR), grantedAt(fleet, 13 * HOUR + MINUTE)]).toEqual([[], after]);
  });

  it('is not cut short by a second policy', () => {
    const fleet = proving();
    fleet[0].snapshot.management.unshift(policyOf({}, 'astray'));
    expect(fleet[0].look(HOUR).recheckAt).toBe(Date.parse(ago(-600 - 12 * HOUR)));
    fleet[0].snapshot.management.shift();
    expect([grantedAt(fleet, 12 * HOUR), grantedAt(fleet, 12 * HOUR + 600)]).toEqual([[], ['b']]);
  });
});

describe('turns', () => {
  it('are given again within new limits', () => {
    const fleet = fleetOf({ maxConcurrent: 3, gates: ['backup'] }, 3);
    expect(granted(giveTurns(fleet))).toEqual(['a', 'b', 'c']);
    fleet[0].policy = { ...fleet[0].policy, spec: { selector: {} }, metadata: { name: 'fleet', generation: 2 } };
    expect([granted(giveTurns(fleet)), granted(giveTurns(fleet))]).toEqual([[], ['a']]);
  });

  it('go to no cluster that is unreachable or refused, and a stuck repair takes none', () => {
    const options = [{ machines: [{}, {}, booting] }, { spec: { version: 'v1.35.0' } }, {}];
    const fleet = fleetOf({}, 3, (at) => options[at]);
    expect(fleet.map(({ progress }) => progress.phase)).toEqual(['stopped', 'stopped', 'queued']);
    fleet[2].snapshot.workload = { error: 'no route', unreachableSince: ago(MINUTE) };
    fleet[2].look();
    expect(fleet[2].progress.phase).toBe('stopped');
  });

  it.each([
    ['its only Machine cannot be replaced', { machines: [{}], spec: { ...surgeless, replicas: 1 } }],
    ['etcd has an alarm', { machines: [{}, {}, { member: { alarms: ['NOSPACE'] } }] }],
    ['a repair is stuck', { machines: [{}, {}, { ...booting, version: NEW }] }],
    ['a voter is dead', { machines: [{}, {}, dead] }],
    ['a member is unknown', { strays: [{}] }],
    ['two Machines are unhealthy', { machines: [unhealthy, unhealthy, {}] }],
  ])('do not go to one where %s, until that is mended', (_, options) => {
    const fleet = fleetOf({}, 2, (at) => (at ? {} : options));
    expect(granted(giveTurns(fleet))).toEqual(['b']);
    fleet[0].look(DAY);
    expect(halted(giveTurns([fleet[0]], DAY))).toBe('False');
    fleet[0].plane.spec = fleet[1].plane.spec;
    fleet[0].become(times(3));
    fleet[0].look(DAY);
    expect(granted(giveTurns([fleet[0]], DAY))).toEqual(['a']);
  });

  it('pass on from one that loses its CA at a gate, but not on a failed read', () => {
    const fleet = fleetOf({ gates: ['backup'] }, 2);
    fleet[0].begin();
    fleet[0].snapshot.workload = { error: 'no route', unreachableSince: ago(0) };
    fleet[0].look(10);
    expect(granted(giveTurns(fleet))).toEqual(['a']);
    fleet[0].become(times(3));
    fleet[0].snapshot = without(fleet[0].snapshot, 'site-ca');
    expect(fleet[0].look(20).next.code).toBe('SecretMissing');
    expect([granted(giveTurns(fleet)), granted(giveTurns(fleet))]).toEqual([[], ['b']]);
  });

  it.each([
    [{ machines: [{}, {}, {}, { ...booting, version: NEW }] }],
    [{ machines: [{}, {}, { ...booting, version: NEW }], spec: surgeless }],
  ])('count a Machine that was in progress when the policy came (%#)', (options) => {
    expect(granted(giveTurns(fleetOf({}, 2, (at) => (at ? options : {}))))).toEqual(['b']);
  });

  it('pass on from one that is paused before it has begun', () => {
    const fleet = fleetOf({ gates: ['backup'] }, 2);
    fleet[0].begin();
    find(fleet[0].snapshot, 'Cluster').spec.paused = true;
    fleet[0].look();
    expect([granted(giveTurns(fleet)), granted(giveTurns(fleet))]).toEqual([[], ['b']]);
  });

  it('wait for a revert to land, although it has left its first cluster nothing to do', () => {
    const fleet = fleetOf({}, 2);
    fleet[0].begin();
    fleet[0].plane.spec = { ...fleet[0].plane.spec, version: 'v1.33.4' };
    fleet[0].look(HOUR);
    giveTurns(fleet, HOUR);
    expect(granted(giveTurns(fleet, HOUR + 14 * MINUTE))).toEqual([]);
    fleet[0].look(HOUR + 15 * MINUTE);
    expect([fleet[0].progress, granted(giveTurns(fleet, HOUR + 15 * MINUTE))]).toEqual([null, ['b']]);
  });

  it('go to none whose rollout another controller has finished', () => {
    const fleet = fleetOf({}, 2);
    conditionOf(fleet[0].plane, 'RollingOut').status = 'False';
    expect(granted(giveTurns(fleet))).toEqual(['b']);
  });

  it('wake a control plane whose record the watcher has not seen yet', () => {
    const [paced] = fleetOf({}, 1);
    const before = paced.policy;
    giveTurns([paced]);
    expect(relevantChangeFor(new Paced(before, {}, { namespace: 'a' }).subject, before, paced.policy)).toBe('turn');
  });

  it('a gate opens for its ticket alone, and the deadline starts again behind it', () => {
    const [paced] = fleetOf({ gates: ['backup'] }, 1);
    paced.begin();
    paced.plane.metadata.annotations['gate.quorate.dev/backup'] = 'true';
    expect(paced.look().next.code).toBe('RolloutGate');
    paced.plane.metadata.annotations['gate.quorate.dev/backup'] = paced.progress.ticket;
    expect(stepOf(shareable(paced.present))).toBe('createMachine');
    paced.begin(40 * MINUTE);
    expect([99, 100].map((minutes) => halted(giveTurns([paced], minutes * MINUTE)))).toEqual(['False', 'True']);
  });

  it('an approval does not outlast a change and its revert', () => {
    const [paced] = fleetOf({ waves: [{ name: 'all', approval: true }] }, 1);
    decideOn([paced], 'approve', 'all');
    expect(granted(giveTurns([paced]))).toEqual(['a']);
    for (const [seconds, version] of ['v1.33.6', NEW].entries()) {
      change(paced, version, 1 + seconds);
      expect(giveTurns([paced]).queue[0].reason).toBe('RolloutApproval');
    }
  });

  it('an approval leaves out one that has changed while paused', () => {
    const fleet = fleetOf({ waves: [{ name: 'all', approval: true }] }, 2);
    find(fleet[0].snapshot, 'Cluster').spec.paused = true;
    for (const paced of fleet) change(paced, 'v1.33.6', 10);
    expect(decideOn(fleet, 'approve', 'all').members.map(({ key }) => key)).toEqual(['b/cp']);
    expect(fleet[0].policy.metadata.annotations['approved.quorate.dev/all']).toBe(fleet[1].progress.ticket);
  });
});

describe('a halt', () => {
  it.each([
    ['a hold', ({ plane }) => Object.assign(plane.metadata.annotations, { 'quorate.dev/hold': 'why' })],
    ['a closed window', () => {}],
  ])('does not end with %s', (_, act) => {
    const fleet = fleetOf({ windows: windows('07:00', '10:00') }, 2);
    fleet[0].begin();
    act(fleet[0]);
    fleet[0].look(3 * HOUR);
    const status = giveTurns(fleet, DAY);
    expect([halted(status), granted(status).includes('b')]).toEqual(['True', false]);
  });

  it("for a last Machine that never joins does not wait out the wave's soak", () => {
    const [paced] = fleetOf({ waves: [{ name: 'all', soak: '24h' }] }, 1, () => ({ spec: surgeless }));
    paced.begin();
    paced.become([fresh, fresh, { ...booting, version: NEW }]);
    paced.look(MINUTE);
    expect(halted(giveTurns([paced], 2 * HOUR))).toBe('True');
  });

  it('does not come from a pause', () => {
    const [paced] = fleetOf({}, 1);
    paced.begin();
    const pause = (paused) =>
      Object.assign(find(paced.snapshot, 'Cluster'), { spec: { ...find(site(), 'Cluster').spec, paused } });
    pause(true);
    paced.look(MINUTE);
    expect(halted(giveTurns([paced], DAY))).toBe('False');
    pause(false);
    paced.look(DAY);
    expect(halted(giveTurns([paced], DAY))).toBe('False');
  });
});
