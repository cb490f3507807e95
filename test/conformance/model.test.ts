import { describe } from 'vitest';
import type { EtcdClient } from '../../src/clients/etcd/client.js';
import { Clock, DAY } from '../simulation/clock.js';
import { type AddRule, ModelEtcd, type ModelMember } from '../simulation/world/etcd.js';
import type { Subject } from './subject.js';
import { conformance } from './suite.js';

function modelled(addRule: AddRule): Subject {
  const clock = new Clock();
  const etcd = new ModelEtcd(clock, addRule);
  const urlOf = (name: string) => `https://${name}:2380`;
  const members = new Map([['a', etcd.found('a', urlOf('a'))]]);
  const member = (name: string) => members.get(name) as ModelMember;
  const start = async (name: string) => etcd.set(member(name), { name, running: true });

  return {
    addRule,
    client: (name) => {
      const calls = Object.entries(etcd.answers(member(name))).map(([call, answer]) => [
        call,
        async (argument: never) => answer(argument),
      ]);
      return Object.fromEntries(calls) as EtcdClient;
    },
    peerURL: async (name) => urlOf(name),
    addLearner: async (name) => void members.set(name, etcd.addLearner(urlOf(name))),
    promote: async (id) => etcd.promote([...members.values()].find((known) => known.id === id) as ModelMember),
    start,
    haunt: start,
    kill: async (name) => etcd.set(member(name), { running: false }),
    raiseAlarm: async (name) => etcd.set(member(name), { alarms: ['NOSPACE'] }),
    now: () => clock.now,
    sleep: clock.sleep,
    run: async (story) => {
      let over = false;
      const told = story().finally(() => {
        over = true;
      });
      await Promise.all([told, clock.advance(DAY, () => over)]);
    },
    close: async () => {},
  };
}

describe.each(['everyVoter', 'grownQuorum'] as const)('the modelled etcd, with the add rule %s', (addRule) => {
  conformance(async () => modelled(addRule));
});
