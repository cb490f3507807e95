import { pino } from 'pino';
import { describe, expect, test } from 'vitest';
import { KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { conditionOf, timestamp } from '../../../src/objects/conditions.js';
import { EventWriter } from '../../../workers/events.js';
import { Metrics } from '../../../workers/metrics/metrics.js';
import { announceBlocks } from '../../../workers/watcher/blocked.js';
import { OutageNotices } from '../../../workers/watcher/outage.js';
import { ago, booting, DAY, dead, find, MINUTE, object, planOf, site } from '../../support/snapshot.js';

const NOW = Date.parse(ago(0));
const log = pino({ level: 'silent' });
const on = (type, reason, lastTransitionTime = ago(0), message = '') => ({
  type,
  status: 'True',
  reason,
  message,
  lastTransitionTime,
});
const planeWith = (...conditions) => ({
  ...find(site(), 'KubeadmControlPlane'),
  status: { observedGeneration: 2, conditions },
});

/** One control plane, as a watcher's caches hold it. */
function fleetOf(first, objects = []) {
  const listeners = [];
  const ofKind = (kind) => fleet.objects.filter((one) => one.kind === kind);
  const fleet = {
    plane: first,
    objects,
    serves: () => true,
    machines: { all: () => ofKind('Machine') },
    secrets: { get: ({ name }) => ofKind('Secret').find(({ metadata }) => metadata.name === name) },
    groups: {
      resource: KubeadmControlPlanes,
      all: () => [fleet.plane],
      get: () => fleet.plane,
      onChange(listener) {
        listeners.push(listener);
        listener({ object: fleet.plane, after: fleet.plane });
      },
    },
    become(after) {
      const before = fleet.plane;
      fleet.plane = after;
      for (const listener of listeners) listener({ object: after, before, after });
    },
  };
  return fleet;
}

describe('Events', () => {
  function writer(clock = { now: NOW }) {
    const written = [];
    const events = new EventWriter({ create: async (_, event) => written.push(event) }, log, () => clock.now);
    return {
      written,
      say: (message, about = planeWith(), identity = message) =>
        events.announce(about, { reason: 'Said', message, identity }),
      events,
    };
  }

  test('two things that happen in the same words, 27 s apart, get an Event each', () => {
    const clock = { now: NOW };
    const { events, written } = writer(clock);
    for (const ms of [0, 27_000]) {
      clock.now += ms;
      events.announce(planeWith(), { reason: 'TaskStarted', message: 'Defragment a.' });
    }
    expect(new Set(written.map(({ metadata }) => metadata.name)).size).toBe(2);
  });

  test('a repeat is written once in ten minutes, under a name that another replica would choose too', () => {
    const clock = { now: NOW };
    const [one, other] = [writer(clock), writer(clock)];
    for (const { say } of [one, one, other]) say('again');
    expect(one.written).toHaveLength(1);
    expect(other.written).toEqual(one.written);
    clock.now += 10 * 60_000;
    one.say('again');
    expect(new Set(one.written.map(({ metadata }) => metadata.name)).size).toBe(2);
  });

  test('a storm on one object is cut off, and takes nothing from another', () => {
    const { written, say } = writer();
    for (let count = 0; count < 500; count++) say(`number ${count}`);
    say('calm', object('v1', 'Other', 'other'));
    expect(written).toHaveLength(101);
    expect(written.at(-1).message).toBe('calm');
  });

  test('the longest name, a join token and a control character all make a valid Event', () => {
    const { written, say } = writer();
    say('abcdef.0123456789abcdef \u001b[2J', object('v1', 'Other', `${'a'.repeat(199)}-${'b'.repeat(53)}`));
    expect(written[0].metadata.name).toMatch(/^a{199}\.[0-9a-f]{16}$/);
    expect(written[0].message).toBe('abcdef.*** \ufffd[2J');
  });

  function blocksOf(first, ...later) {
    const [fleet, said] = [fleetOf(planeWith(...first)), []];
    announceBlocks(fleet, { announce: (_, { message }) => said.push(message) });
    for (const conditions of later) fleet.become(planeWith(...conditions));
    return said;
  }

  test('a block is announced for each new reason, and not for new words or an outage of Temporal', () => {
    const blocked = (reason, words) => on('Blocked', reason, ago(0), words);
    const outage = on('TemporalUnavailable', 'TemporalUnavailable');
    const [first, reworded] = [blocked('DeadVoter', 'm1'), blocked('DeadVoter', 'm2')];
    expect(blocksOf([], [first], [reworded, outage], [reworded], [blocked('NoQuorum', 'm3')], [])).toEqual([
      'DeadVoter: m1',
      'NoQuorum: m3',
    ]);
  });

  test('a restart does not announce an old block again', () => {
    expect(blocksOf([on('Blocked', 'NoRoom', timestamp(Date.now() - 3_600_000))])).toEqual([]);
    expect(blocksOf([on('Blocked', 'NoRoom', timestamp(Date.now() + 3_600_000))])).toHaveLength(1);
  });

  test.each([
    ['Blocked', 'StepFailing'],
    ['StepFailed', 'StepFailed'],
  ])("a server's own words stay in the condition %s", (type, reason) => {
    expect(blocksOf([], [on(type, reason, ago(0), 'Invalid value: "hunter2"')])).toEqual([
      `${reason}: Its condition ${type} has the cause.`,
    ]);
  });
});

describe('an outage of Temporal', () => {
  const GRACE_MS = 50_000;
  function watcher(fleet) {
    const self = { queue: { problem: 'away', downSince: NOW }, writes: 0, refusal: undefined, now: NOW };
    async function patch(_resource, _target, { status }) {
      self.writes++;
      if (self.refusal) throw self.refusal;
      fleet.become({ ...fleet.plane, status: { ...fleet.plane.status, ...status } });
    }
    const notices = new OutageNotices({
      fleets: [fleet],
      queue: self.queue,
      management: { patch },
      log,
      now: () => self.now,
    });
    return Object.assign(self, {
      async sweepAt(seconds) {
        self.now = NOW + seconds * 1000;
        await notices.sweep(GRACE_MS, new AbortController().signal);
        return conditionOf(fleet.plane, 'TemporalUnavailable');
      },
    });
  }

  test('is written once after the grace, with its start, and leaves the status as it was when it ends', async () => {
    const plane = planeWith(on('Available', 'Available'));
    const fleet = fleetOf(plane);
    const one = watcher(fleet);
    expect(await one.sweepAt(49)).toBeUndefined();
    expect(await one.sweepAt(50)).toMatchObject({
      lastTransitionTime: ago(0),
      message: expect.stringContaining(ago(0)),
    });
    await one.sweepAt(DAY);
    expect(one.writes).toBe(1);
    Object.assign(one.queue, { problem: undefined, downSince: undefined });
    await one.sweepAt(DAY);
    expect(fleet.plane).toEqual(plane);
  });

  test('keeps its start through a restart', async () => {
    const earlier = on('TemporalUnavailable', 'TemporalUnavailable', ago(DAY));
    const one = watcher(fleetOf(planeWith(earlier)));
    for (const downSince of [undefined, NOW]) {
      one.queue.downSince = downSince;
      expect(await one.sweepAt(MINUTE)).toEqual(earlier);
    }
  });

  test('is not fought over by a replica that reaches Temporal and one that does not', async () => {
    const fleet = fleetOf(planeWith());
    const [cutOff, well] = [watcher(fleet), watcher(fleet)];
    Object.assign(well.queue, { problem: undefined, downSince: undefined });
    for (const seconds of [50, 51, 52, 9 * MINUTE]) for (const one of [cutOff, well]) await one.sweepAt(seconds);
    expect([cutOff.writes, well.writes]).toEqual([1, 1]);
    expect(await cutOff.sweepAt(11 * MINUTE)).toBeDefined();
  });

  test.each([
    [409, 3],
    [403, 2],
  ])('is tried again after a %i, in %i writes', async (status, writes) => {
    const one = watcher(fleetOf(planeWith()));
    one.refusal = new KubeError(status, '', 'no');
    for (const seconds of [50, 51]) await one.sweepAt(seconds);
    one.refusal = undefined;
    expect(await one.sweepAt(80)).toBeDefined();
    expect(one.writes).toBe(writes);
  });
});

describe('metrics', () => {
  /** A process that has just started. It gives the samples of one metric, by their labels beyond the object's. */
  function scraper(fleet) {
    const metrics = new Metrics(() => NOW);
    metrics.follow(fleet);
    return async (name) => {
      const line = new RegExp(
        `^quorate_${name}{kind="KubeadmControlPlane",namespace="default",name="cp",?(.*)} (.*)$`,
        'gm',
      );
      const samples = [...(await metrics.scrape()).matchAll(line)];
      return Object.fromEntries(samples.map(([, labels, value]) => [labels || 'value', Number(value)]));
    };
  }
  function planned(options, ...more) {
    const snapshot = site(options);
    const { status } = planOf(snapshot);
    const conditions = [...status.conditions, ...more];
    return fleetOf(
      { ...find(snapshot, 'KubeadmControlPlane'), status: { ...status, conditions } },
      snapshot.management,
    );
  }
  const stalled = async (scrape) => (await scrape('time_without_progress_seconds')).value;
  const outage = on('TemporalUnavailable', 'TemporalUnavailable', ago(DAY));

  test.each([
    [[{}, {}, {}], 1, 3],
    [[{}, {}, dead], 0, 2],
  ])("give the planner's fault tolerance (%#)", async (machines, canLose, alive) => {
    const scrape = scraper(planned({ machines }));
    expect(await scrape('fault_tolerance')).toEqual({ value: canLose });
    expect(await scrape('etcd_voters_alive')).toEqual({ value: alive });
    expect(await scrape('etcd_voters')).toEqual({ value: 3 });
    expect(await scrape('available')).toEqual({ value: 1 });
  });

  test('claim nothing for external etcd, or for a cluster that has never been up', async () => {
    expect(await scraper(planned({ external: true }))('fault_tolerance')).toEqual({});
    expect(await scraper(planned({ machines: [], initialized: false }))('available')).toEqual({});
  });

  test('an outage of Temporal shows as the state, but hides no block and stalls nothing that is settled', async () => {
    expect(await scraper(planned({ machines: [{}, {}, dead] }, outage))('blocked')).toEqual({
      'reason="DeadVoter"': 1,
    });
    const scrape = scraper(planned({}, outage));
    expect(await scrape('state')).toMatchObject({ 'state="Blocked"': 1, 'state="Settled"': 0 });
    expect(await scrape('blocked')).toEqual({});
    expect(await stalled(scrape)).toBe(0);
  });

  test('a Secret that holds no certificate is left out', async () => {
    const fleet = planned({ machines: [{ expiresIn: DAY }] });
    for (const one of fleet.objects) if (one.kind === 'Secret') one.data = secretData({ 'tls.crt': 'junk' });
    expect(await scraper(fleet)('certificate_expiry_timestamp_seconds')).toEqual({
      'certificate="machine",object="m1"': NOW / 1000 + DAY,
    });
  });

  const rolling = [on('RollingOut', 'RollingOut', ago(900)), on('Waiting', 'Drain', ago(5))];
  const unready = { ...on('MachinesReady', 'NotReady', ago(700)), status: 'False' };
  test.each([
    ['the start of the operation, whatever it has waited for since', rolling, [{}], 900],
    ['a Machine that has joined', rolling, [{}, { age: 300 }], 300],
    ['a Machine that has begun to leave', rolling, [{ deleting: 'DrainingNode', deletedFor: 200 }], 200],
    ['no Machine that has yet to join', rolling, [{}, booting], 900],
    ['no failed boot that is being cleared away', rolling, [{}, { ...booting, deleting: 'DrainingNode' }], 900],
    ['the failure that a wait and then a block are about', [unready, on('Blocked', 'DeadVoter', ago(5))], [{}], 700],
    ['no failure that is older than the operation', [unready, on('RollingOut', 'RollingOut', ago(60))], [{}], 60],
    [
      'the start of housekeeping that never ends',
      [{ ...on('Settled', 'Working', ago(400)), status: 'False', observedGeneration: 2 }],
      [{}],
      400,
    ],
    ['nothing while it is paused', [rolling[0], on('Waiting', 'Paused', ago(500))], [{}], 0],
  ])('a new process counts the time without progress from %s', async (_, conditions, machines, seconds) => {
    expect(await stalled(scraper(fleetOf(planeWith(...conditions), site({ machines }).management)))).toBe(seconds);
  });

  test('that time outlasts the reason and the Machine that it came from, but not a settled moment', async () => {
    const fleet = fleetOf(planeWith(on('Blocked', 'InvalidSpec', ago(900))));
    const scrape = scraper(fleet);
    expect(await stalled(scrape)).toBe(900);
    fleet.become(planeWith(on('Blocked', 'Unsupported', ago(5))));
    expect(await stalled(scrape)).toBe(900);
    for (const machines of [[{ deleting: 'DrainingNode', deletedFor: 200 }], []]) {
      fleet.objects = site({ machines }).management;
      expect(await stalled(scrape)).toBe(200);
    }
    fleet.become(planeWith({ ...on('Settled', 'Settled'), observedGeneration: 2 }));
    fleet.become(planeWith(on('Blocked', 'InvalidSpec', ago(3))));
    expect(await stalled(scrape)).toBe(3);
  });
});
