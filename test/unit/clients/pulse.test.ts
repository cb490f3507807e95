import { expect, test } from 'vitest';
import type { EtcdClient } from '../../../src/clients/etcd/client.js';
import { quickHealthCheck } from '../../../src/clients/etcd/pulse.js';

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
