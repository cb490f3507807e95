import { afterAll, beforeAll, expect, test } from 'vitest';
import { GrpcCode } from '../../src/clients/etcd/client.js';
import { hasQuorum } from '../../src/control-plane/model/quorum.js';
import { Observer } from './observer.js';
import type { Subject } from './subject.js';

const HEALTH_INTERVAL_MS = 5_000;
const WELL = 'healthy, connected: true';
const DEAD = 'unknown, connected: false';
const UNWITNESSED = 'healthy, connected: undefined';
// etcd applies its add rule before it counts learners. So while one learner waits, asking for another changes nothing,
// and the refusal shows what the rule said.
const ADD_RULE = {
  refuses: 'etcdserver: unhealthy cluster',
  allows: 'etcdserver: too many learner members in cluster',
};
const { failedPrecondition, unavailable, unknown } = GrpcCode;

/** What the planner and the simulator believe of etcd. It is one story: each test starts where the last one ended. */
export function conformance(found: () => Promise<Subject>): void {
  let etcd: Subject;
  let the: Observer;
  let broken = false;

  const on = (name: string) => etcd.client(name);
  const addRule = (verdict: keyof typeof ADD_RULE) =>
    the.refuses(() => etcd.addLearner('z'), ADD_RULE[verdict], verdict === 'allows' ? failedPrecondition : unavailable);
  const lists = (...members: string[]) => the.says(() => the.members(), members);
  const remove = (name: string, via = 'a') => the.until(() => on(via).removeMember(the.id(name)));
  const isGone = (name: string) => the.refuses(() => on(name).status(), 'refused');

  function chapter(title: string, story: () => Promise<void>) {
    test(title, async ({ skip }) => {
      skip(broken, 'an earlier test failed');
      broken = true;
      await etcd.run(story);
      broken = false;
    });
  }

  beforeAll(async () => {
    etcd = await found();
    the = new Observer(etcd);
    await etcd.run(() => the.enrol('a'));
  });

  afterAll(() => etcd?.close());

  chapter('a lone voter leads, and cannot be removed', async () => {
    expect((await the.sees({ a: UNWITNESSED })).leaderId).toBe(the.id('a'));
    await the.refuses(() => on('a').removeMember(the.id('a')), 'not enough started members', unknown);
  });

  chapter('a learner that has not started is nameless, disconnected and cannot be promoted', async () => {
    await the.enrol('x');
    await lists('a', 'x (nameless learner)');
    await the.says(() => the.peers('a'), { x: false });
    await the.sees({ a: UNWITNESSED, x: DEAD });
    await the.refuses(() => etcd.promote(the.id('x')), 'in sync with leader', failedPrecondition);
  });

  chapter('a learner blocks a second one until it is removed', async () => {
    await the.refuses(() => etcd.addLearner('b'), 'too many learner members', failedPrecondition);
    await remove('x');
    await the.enrol('b');
    await lists('a', 'b (nameless learner)');
  });

  chapter('a member that is gone counts as removed', async () => {
    await remove('x');
    await lists('a', 'b (nameless learner)');
  });

  chapter('a learner that has started has a name, and answers nothing but its status', async () => {
    await etcd.start('b');
    await lists('a', 'b (learner)');
    await the.says(() => on('b').status(), expect.objectContaining({ memberId: the.id('b'), leaderId: the.id('a') }));
    const b = on('b');
    const removal = () => b.removeMember(the.id('a'));
    // etcd 3.6 changed the code, so the probe goes by the words.
    for (const ask of [() => b.read(), () => b.members(), () => b.alarms(), () => b.peers(), removal])
      await the.refuses(ask, 'not supported for learner', unavailable, failedPrecondition);
    await the.refuses(() => on('a').moveLeader(the.id('b')), 'bad leader transferee', failedPrecondition);
    await the.sees({ a: UNWITNESSED, b: WELL });
    await the.refuses(() => the.probe(['b']), 'b: it is only a learner');
  });

  chapter("a learner's death costs no quorum; back and promoted, it serves reads", async () => {
    await etcd.kill('b');
    expect(hasQuorum(await the.sees({ a: UNWITNESSED, b: DEAD }))).toBe(true);
    await lists('a', 'b (learner)');
    await etcd.start('b');
    await the.promote('b');
    await lists('a', 'b');
    await the.sees({ a: WELL, b: WELL });
  });

  chapter('only the leader moves leadership, and only to a member', async () => {
    await the.enrol('c');
    await etcd.start('c');
    await the.promote('c');
    await the.enrol('d');
    await the.lead('b');
    await the.says(async () => (await the.probe()).leaderId, the.id('b'));
    const asking = (leader: string, asked: string, transferee: string) => async () => {
      await the.lead(leader);
      await on(asked).moveLeader(the.id(transferee));
    };
    await the.refuses(asking('b', 'a', 'c'), 'etcdserver: not leader', failedPrecondition);
    await the.refuses(asking('b', 'b', 'x'), 'bad leader transferee', failedPrecondition);
    await addRule('allows');
  });

  chapter('the probe rides out the election that follows the death of the leader', async () => {
    await the.lead('c');
    await etcd.kill('c');
    const report = await the.probe();
    expect(the.summary(report)).toEqual({ a: WELL, b: WELL, c: DEAD, d: DEAD });
    expect(['a', 'b']).toContain(the.nameOf(report.leaderId));
    await the.says(() => the.peers('a'), { b: true, c: false, d: false });
  });

  chapter('with one of three voters dead, nobody is added and no live voter is removed', async () => {
    await addRule('refuses');
    await the.refuses(() => on('a').removeMember(the.id('b')), 'unhealthy cluster', unavailable);
    await lists('a', 'b', 'c', 'd (nameless learner)');
  });

  chapter('a move to a dead voter gets no answer', async () => {
    await the.lead('a');
    await the.refuses(async () => {
      await on((await the.leader()) ?? 'a').moveLeader(the.id('c'));
    }, 'did not answer within 10 s');
    await the.until(() => on('a').read());
  });

  chapter('without a quorum a member lists whom it last knew, and changes nothing', async () => {
    await etcd.kill('b');
    await the.says(() => on('a').status(), expect.objectContaining({ memberId: the.id('a'), leaderId: null }));
    const a = on('a');
    for (const ask of [() => a.read(), () => a.alarms(), () => a.removeMember(the.id('c'))])
      await the.refuses(ask, 'etcdserver: no leader', unavailable);
    const report = await the.sees({ a: 'unhealthy, connected: undefined', b: DEAD, c: DEAD, d: DEAD });
    expect(report.leaderId).toBeNull();
    expect(hasQuorum(report)).toBe(false);
  });

  chapter('quorum returns with a voter, which knows those that died before it started to be disconnected', async () => {
    await etcd.start('b');
    const report = await the.sees({ a: 'unknown, connected: true', b: UNWITNESSED, c: DEAD, d: DEAD }, ['b']);
    expect(hasQuorum(report)).toBe(true);
  });

  chapter('a voter counts for an add only after the health interval', async () => {
    const before = etcd.now();
    await etcd.start('c');
    await addRule('allows');
    expect(etcd.now() - before).toBeGreaterThanOrEqual(HEALTH_INTERVAL_MS);
  });

  chapter('a learner that caught up and then died can be promoted', async () => {
    // A new leader knows nothing of how far it came, so both must happen under one leader.
    await the.until(async () => {
      await etcd.start('d');
      await lists('a', 'b', 'c', 'd (learner)');
      await etcd.kill('d');
      await the.says(() => the.peers('a'), { b: true, c: true, d: false });
      await etcd.promote(the.id('d'));
    });
    await lists('a', 'b', 'c', 'd');
  });

  chapter("with one of four voters dead, the release's add rule decides", async () => {
    await etcd.start('d');
    await the.enrol('e');
    await the.lead('a');
    await addRule('allows');
    await etcd.kill('d');
    await the.says(() => the.peers('a'), { b: true, c: true, d: false, e: false });
    await addRule(etcd.addRule === 'everyVoter' ? 'refuses' : 'allows');
  });

  chapter('an alarm is listed on the member that raised it', async () => {
    await etcd.raiseAlarm('c');
    await the.says(() => on('a').alarms(), [{ memberId: the.id('c'), alarm: 'NOSPACE' }]);
    await the.says(alarms, { a: [], b: [], c: ['NOSPACE'], d: [], e: [] });
  });

  chapter('a member that has just started removes no live voter; later it removes even the leader', async () => {
    await the.lead('c');
    const before = etcd.now();
    await etcd.start('d');
    // Until they are connected it takes the voter for dead, and would remove it at once.
    await the.says(() => the.peers('d'), { a: true, b: true, c: true, e: false });
    await remove('c', 'd');
    expect(etcd.now() - before).toBeGreaterThanOrEqual(HEALTH_INTERVAL_MS);
    const report = await the.sees({ a: WELL, b: WELL, d: WELL, e: DEAD });
    expect(['a', 'b', 'd']).toContain(the.nameOf(report.leaderId));
  });

  chapter('a removed member stops, and its alarm stays for all the others', async () => {
    await isGone('c');
    await the.says(alarms, { a: ['NOSPACE'], b: ['NOSPACE'], d: ['NOSPACE'], e: ['NOSPACE'] });
  });

  chapter('each voter tells its size and its quota', async () => {
    const { revision, members } = await the.probe();
    expect(revision).toBeGreaterThan(0);
    for (const { dbSize, dbSizeInUse, dbSizeQuota } of members.filter(({ health }) => health === 'healthy')) {
      expect(dbSizeInUse).toBeGreaterThan(0);
      expect(dbSize).toBeGreaterThanOrEqual(dbSizeInUse);
      expect(dbSizeQuota).toBe(2 * 2 ** 30);
    }
  });

  chapter("under NOSPACE each member compacts and defragments, and a removed one's alarm is disarmed", async () => {
    const { revision } = await the.probe();
    for (const name of ['a', 'b', 'd']) {
      await the.until(() => on(name).compact(revision, 60_000));
      await on(name).defragment(60_000);
    }
    await the.until(() => on('a').disarmNoSpace(the.id('b')));
    await the.says(() => on('a').alarms(), [{ memberId: the.id('c'), alarm: 'NOSPACE' }]);
    await the.until(() => on('a').disarmNoSpace(the.id('c')));
    await the.says(alarms, { a: [], b: [], d: [], e: [] });
  });

  chapter('once a dead voter is removed, members are added again, and it cannot come back', async () => {
    await the.lead('a');
    await etcd.kill('d');
    await addRule('refuses');
    await remove('d');
    await addRule('allows');
    await etcd.haunt('d');
    await isGone('d');
    await the.sees({ a: WELL, b: WELL, e: DEAD });
  });

  async function alarms() {
    return Object.fromEntries((await the.probe()).members.map(({ id, alarms }) => [the.nameOf(id), alarms]));
  }
}
