import { expect, test } from 'vitest';
import { type EtcdClient, Overdue } from '../../../src/clients/etcd/client.js';
import { Pulse, quickHealthCheck } from '../../../src/clients/etcd/pulse.js';

/** A capital stands for a learner. */
const member = (lists: string, quirks = {}) =>
  ({
    read: async () => {},
    alarms: async () => [],
    members: async () => [...lists].map((id) => ({ id, isLearner: id < 'a' })),
    ...quirks,
  }) as unknown as EtcdClient;

test('members that serve and agree have a pulse', async () => {
  expect(await quickHealthCheck([member('ba'), member('ab')])).toEqual(['a', 'b']);
});

test.each([
  ['no member', []],
  ['one that has formed its own cluster', [member('ab'), member('c')]],
  ['one that was not asked', [member('abc'), member('abc')]],
  ['a learner', [member('aB'), member('aB')]],
  ['an alarm', [member('ab', { alarms: async () => [{ memberId: 'b', alarm: 'NOSPACE' }] }), member('ab')]],
  ['a failed read', [member('ab'), member('ab', { read: () => Promise.reject(new Error('timed out')) })]],
])('there is none with %s', async (_, clients) => {
  expect(await quickHealthCheck(clients)).toBeUndefined();
});

/** Three members, of which b leads. */
function cluster({ metrics = true } = {}) {
  const state = { leader: 'b', gone: '', slow: false, broken: false, asked: new Set() };
  const pulse = new Pulse(true);
  const dial = (node) => {
    state.asked.add(node);
    return member('abc', {
      members: async () => [...'abc'].map((id) => ({ id, name: id })),
      status: async () => ({ leaderId: state.leader }),
      read: async () => (state.gone === node ? Promise.reject(new Error('timed out')) : undefined),
      async traffic() {
        if (!metrics) throw new Error('HTTP 404');
        if (state.broken) throw new Error('socket hang up');
        if (state.slow) throw new Overdue('no answer within 4 s');
        const peers = [...'abc'].filter((id) => id !== node && id !== state.gone);
        const received = Object.fromEntries(peers.map((id) => [id, 1]));
        return { memberId: node, leads: node === state.leader, received, dropsSilentPeers: true };
      },
    });
  };
  async function check() {
    state.asked.clear();
    return [(await pulse.check([...'abc'], dial))?.join(''), [...state.asked].sort().join('')];
  }
  return { state, check, pulse };
}

test('a well cluster is checked through its leader alone, also after an election', async () => {
  const { state, check } = cluster();
  await check();
  expect(await check()).toEqual(['abc', 'b']);
  state.leader = 'c';
  expect(await check()).toEqual(['abc', 'abc']);
  await check();
  expect(await check()).toEqual(['abc', 'c']);
});

test('a follower that has gone is found through the leader, every time', async () => {
  const { state, check, pulse } = cluster();
  await check();
  state.gone = 'c';
  for (let times = 0; times < 3; times++) expect([(await check())[0], pulse.lostFollower]).toEqual([undefined, true]);
});

test('without metrics every member is asked', async () => {
  const { check } = cluster({ metrics: false });
  await check();
  expect(await check()).toEqual(['abc', 'abc']);
});

test('a first answer that is late is not taken for a lack of metrics', async () => {
  const { state, check } = cluster();
  state.slow = true;
  await check();
  state.slow = false;
  await check();
  expect(await check()).toEqual(['abc', 'b']);
});

test('nor is one tunnel that breaks', async () => {
  const { state, check } = cluster();
  state.broken = true;
  await check();
  state.broken = false;
  await check();
  expect(await check()).toEqual(['abc', 'b']);
});
