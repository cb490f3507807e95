import { describe, expect, it } from 'vitest';
import { ago, conditions, DAY, find, planOf, site, stepOf, without } from '../../support/snapshot.js';

/** m3 has gone and left its Node. Core has linked m2 to the Node of an earlier Machine on its host. */
function afterDeletion({ node = 'True', goneFor = 5, mislinked = true, scaling = 'ScalingUp' } = {}) {
  const machines = [{}, { conditions: { ControlPlaneJoined: 'True' } }, { node, member: false, pods: [] }];
  const snapshot = without(site({ machines }), 'm3');
  if (mislinked) find(snapshot, 'Machine', 'm2').status.nodeRef.name = 'earlier';
  const { status } = find(snapshot, 'KubeadmControlPlane');
  status.replicas = 2;
  status.conditions.push({ ...conditions({ [scaling]: 'True' })[0], lastTransitionTime: ago(goneFor) });
  return snapshot;
}

describe('beside a Machine that core has linked to an earlier Node, a new one', () => {
  it.each(['ScalingUp', 'ScalingDown'])('waits for a leftover Node to fall silent, a minute from %s', (scaling) => {
    const { next } = planOf(afterDeletion({ scaling }));
    expect(next).toMatchObject({ code: 'LeftoverNode', until: Date.parse(ago(-55)) });
    expect(next.reason).toContain('Node m3');
  });

  it('waits while status still counts the Machine that has gone', () => {
    const snapshot = afterDeletion({ goneFor: DAY });
    find(snapshot, 'KubeadmControlPlane').status.replicas = 3;
    expect(stepOf(snapshot)).toBe('wait LeftoverNode');
  });

  it('comes once that Node is silent, and has been deleted', () => {
    const { next, housekeeping } = planOf(afterDeletion({ node: 'Unknown' }));
    expect(next.action).toBe('createMachine');
    expect(housekeeping.find(({ name }) => name === 'deleteNode')).toMatchObject({
      summary: expect.stringContaining('Node m3'),
      prerequisite: true,
    });
  });

  it.each([
    ['whose kubelet goes on reporting', 60],
    ['if the time of the deletion lies in the future', -DAY],
  ])('is not held up by a Node %s, and leaves that Node', (_, goneFor) => {
    const { next, housekeeping } = planOf(afterDeletion({ goneFor }));
    expect(next.action).toBe('createMachine');
    expect(housekeeping.map(({ name }) => name)).not.toContain('deleteNode');
  });
});

it('adds a Machine at once beside a leftover Node where core has linked all others rightly', () => {
  expect(stepOf(afterDeletion({ mislinked: false }))).toBe('createMachine');
});
