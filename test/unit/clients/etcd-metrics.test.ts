import { expect, test } from 'vitest';
import { alarmsOf, isEtcdHealthy } from '../../../workers/metrics/etcd.js';
import { booting, dead, draining, find, planOf, site, times } from '../../support/snapshot.js';

const alarmed = (...alarms: string[]) => ({ member: { alarms } });

test.each([
  ['three healthy members', {}, true, []],
  ['a Machine that boots', { machines: [{}, {}, booting] }, true, []],
  ['a Machine that leaves', { machines: [...times(3), draining] }, true, []],
  ['a Machine without a member', { machines: [{}, {}, { member: false }] }, false, []],
  ['a dead voter', { machines: [{}, {}, dead] }, false, []],
  ['a member without a Machine', { strays: [{ name: 'ghost' }] }, false, []],
  ['a full database', { machines: [alarmed('NOSPACE'), {}, {}] }, false, ['NOSPACE']],
  ['two alarms', { machines: [alarmed('NOSPACE'), alarmed('CORRUPT'), {}] }, false, ['NOSPACE', 'CORRUPT']],
  ['external etcd', { external: true }, undefined, []],
])("etcd's health and alarms are read from the planner's status of %s", (_, options, healthy, alarms) => {
  const snapshot = site(options);
  find(snapshot, 'KubeadmControlPlane').status.conditions = [];
  const plane = { ...find(snapshot, 'KubeadmControlPlane'), status: planOf(snapshot).status };
  expect([isEtcdHealthy(plane), alarmsOf(plane)]).toEqual([healthy, alarms]);
});
