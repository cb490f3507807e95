import { describe, expect, it } from 'vitest';
import { asOwner } from '../../../src/api/objects.js';
import { distroOf } from '../../../src/control-plane/distros/distros.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { find, planOf, site } from '../../support/snapshot.js';

describe.each([
  ['KubeadmControlPlane', site, 'rollout.strategy', 'v1.34.3'],
  ['RKE2ControlPlane', rke2Site, 'rolloutStrategy', 'v1.34.3+rke2r1'],
])('the maxSurge of a %s', (kind, siteOf, strategy, version) => {
  it.each([
    ['0"', 'deleteMachine', true],
    ['100%', 'deleteMachine', true],
    ['1.0', 'deleteMachine', true],
    ['0', 'deleteMachine', false],
    ['+1', 'createMachine', false],
  ])('is read from the string %s as Go reads it', (maxSurge, action, warned) => {
    const snapshot = siteOf({ spec: { version, [`${strategy}.rollingUpdate.maxSurge`]: maxSurge } });
    const plane = find(snapshot, kind);
    expect(planOf(snapshot).next.action).toBe(action);
    const remarks = distroOf(plane).admission(plane);
    expect(remarks.some(({ message }) => message.includes('counts as 0'))).toBe(warned);
  });
});

it("an owner reference gets the owner's present API version, and other owners stay", () => {
  const snapshot = site();
  const template = snapshot.management.find(({ kind }) => kind === 'HostTemplate');
  template.metadata.ownerReferences = [asOwner(find(snapshot, 'Cluster'))];
  const owned = [find(snapshot, 'Machine', 'm1'), find(snapshot, 'Secret', 'site-ca'), template];
  const newOwners = () =>
    planOf(snapshot)
      .housekeeping.flatMap(({ effects = [] }) => effects)
      .flatMap(({ object, patch }) =>
        patch.metadata.ownerReferences ? [[object.metadata.name, patch.metadata.ownerReferences]] : [],
      );
  expect(newOwners()).toEqual([]);

  const other = { apiVersion: 'v1', kind: 'ConfigMap', name: 'other', uid: 'other' };
  const wanted = owned.map(({ metadata }) => [metadata.name, [other, ...metadata.ownerReferences]]);
  const outdated = (owner) => ({ ...owner, apiVersion: owner.apiVersion.replace('v1beta2', 'v1alpha4') });
  for (const { metadata } of owned) metadata.ownerReferences = [other, ...metadata.ownerReferences.map(outdated)];
  expect(newOwners()).toEqual(wanted);
});
