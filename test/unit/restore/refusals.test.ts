// test/integration/restore.test.ts takes the main refusals through the activities. These are the rest, and what passes.
import { describe, expect, test } from 'vitest';
import { cannotBegin, lacksConsent, misfit, unrestorable } from '../../../src/restore/refusals.js';
import { ago, dead, find, planOf, set, site, times, without } from '../../support/snapshot.js';

const off = { conditions: { InfrastructureReady: 'False PoweredOff' } };
const stateOf = (snapshot) => planOf(snapshot).state;
const silent = (machines, more = {}) => ({ ...site({ machines }), workload: { error: 'refused', ...more } });
const edited = (kind, path, value) => {
  const snapshot = site();
  set(find(snapshot, kind), path, value);
  return snapshot;
};
const consent = { destroyMachines: ['m1', 'm2', 'm3'] };

test.each([
  [site(), undefined],
  [site({ spec: { 'machineTemplate.spec.infrastructureRef.kind': 'DockerMachineTemplate' } }), 'in one shell'],
  [edited('Cluster', 'metadata.deletionTimestamp', ago(1)), 'it is being deleted'],
  [edited('Cluster', 'spec.controlPlaneEndpoint', undefined), 'no Cluster with a control plane endpoint'],
  [site({ machines: [{}, {}, { owners: [] }] }), 'it does not own m3 yet'],
])('what rules out any restore: %#', (snapshot, cause) => {
  expect(unrestorable(stateOf(snapshot), 'management')).toEqual(cause && expect.stringContaining(cause));
});

test.each([
  ['it has quorum', site({ machines: [{}, {}, dead] }), 'the cluster has quorum'],
  ['it is silent with one host off', silent([{}, {}, off]), 'may be well behind a partition'],
  ['it is silent with two hosts off', silent([{}, off, off]), undefined],
  ['etcd has no quorum', site({ machines: [{ member: { health: 'unhealthy' } }, dead, dead] }), undefined],
])('the second consent, where %s', (_, snapshot, cause) => {
  expect(lacksConsent(stateOf(snapshot), consent)).toEqual(cause && expect.stringContaining(cause));
  expect(lacksConsent(stateOf(snapshot), { ...consent, evenWithQuorum: true })).toBeUndefined();
});

describe('a restore does not begin', () => {
  test('without room for a seed, unless the old hosts go first', () => {
    const s = stateOf(site({ machines: times(4) }));
    const all = { destroyMachines: ['m1', 'm2', 'm3', 'm4'] };
    expect(cannotBegin(s, all)).toContain('Add --fence-first');
    expect(cannotBegin(s, { ...all, fenceFirst: true })).toBeUndefined();
  });

  test('while unknown hosts answer, or no seed could be made', () => {
    expect(cannotBegin(stateOf(silent([], { answers: true })), consent)).toContain('a Kubernetes API answers');
    expect(cannotBegin(stateOf(without(site(), 'small')), consent)).toContain('HostTemplate');
  });
});

test.each([
  [{}, undefined],
  [{ kubernetesVersion: 'v1.33.0', etcdMinor: '3.6', endpoint: 'api.example' }, undefined],
  [{ clusterUid: undefined }, 'does not show which cluster'],
  [{ kubernetesVersion: undefined }, 'does not show which cluster'],
  [{ clusterUid: 'management' }, 'it hosts its own management'],
  [{ etcdMinor: '3.7' }, 'the data is of etcd 3.7'],
  [{ endpoint: 'api.example:443' }, 'the Cluster has api.example:6443'],
  [{ kubernetesVersion: 'v1.32.9' }, 'Set it, and the machine template, to v1.32.9'],
])('whether data fits: %o', (more, cause) => {
  const origin = { clusterUid: 'uid', kubernetesVersion: 'v1.33.4', ...more };
  expect(misfit(stateOf(site()), origin, [], 'management')).toEqual(cause && expect.stringContaining(cause));
});
