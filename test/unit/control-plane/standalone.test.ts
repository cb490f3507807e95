import { describe, expect, it } from 'vitest';
import { observe } from '../../../src/control-plane/observe/observation.js';
import { plan } from '../../../src/control-plane/plan.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { dead, find, marked, planOf, site, stepOf, times } from '../../support/snapshot.js';

const MARK = 'quorate.dev/standalone';
const ignition = { 'kubeadmConfigSpec.format': 'ignition' };
const networking = { 'kubeadmConfigSpec.clusterConfiguration.networking': { podSubnet: '10.0.0.0/16' } };
const fresh = { machines: [], initialized: false };

function standalone(options) {
  const snapshot = site(options);
  const { metadata } = find(snapshot, 'KubeadmControlPlane');
  metadata.annotations = { ...metadata.annotations, [MARK]: 'true' };
  return snapshot;
}

describe("a spec that standalone's bootstrap role would refuse", () => {
  it.each([
    ['makes no first Machine', { ...fresh, spec: ignition }, 'createMachine'],
    ['makes no first Machine from what only an init refuses', { ...fresh, spec: networking }, 'createMachine'],
    ['starts no rollout', { spec: ignition }, 'createMachine'],
    [
      'gives up no voter for a rollout without surge',
      { spec: { ...ignition, 'rollout.strategy.rollingUpdate.maxSurge': 0 } },
      'deleteMachine',
    ],
  ])('%s', (_, options, besideUpstream) => {
    expect(planOf(site(options)).next.action).toBe(besideUpstream);
    const { next } = planOf(standalone(options));
    expect(next).toMatchObject({ action: 'blocked', code: 'InvalidSpec' });
    expect(next.reason).toMatch(/spec\.kubeadmConfigSpec\.(format|clusterConfiguration\.networking) .*not supported/);
  });

  it('still removes a dead voter', () => {
    expect(stepOf(standalone({ machines: [{}, {}, { ...dead, ...marked }], spec: ignition }))).toBe('deleteMachine m3');
  });

  it('adds a Machine whose join does not read the field', () => {
    expect(stepOf(standalone({ machines: times(2), spec: networking }))).toBe('createMachine');
  });

  it('goes by how the worker runs, and leaves a record of that for the commands', () => {
    const under = (snapshot, standalone) => plan(observe(snapshot, { grace: DEFAULT_GRACE, scope: 'all', standalone }));
    const [moved, plain] = [under(standalone({ spec: ignition }), false), under(site({ spec: ignition }), true)];
    expect([moved.next.action, moved.annotations[MARK]]).toEqual(['createMachine', null]);
    expect([plain.next.action, plain.annotations[MARK]]).toEqual(['blocked', 'true']);
  });
});
