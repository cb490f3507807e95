import { expect, test } from 'vitest';
import { Annotation } from '../../src/api/names.js';
import { afterKubeletRestart, ago, find, planOf, site } from '../support/snapshot.js';

test.each([
  [5, 'rollout'],
  [90, 'remediation'],
])(
  'a member that nobody has heard of for %i s, on a Machine whose containers run, makes the operation a %s',
  (seconds, saga) => {
    const unheard = { member: { health: 'unknown', connected: undefined } };
    const snapshot = afterKubeletRestart(site({ machines: [{}, {}, unheard], spec: { version: 'v1.34.3' } }), ['m3']);
    find(snapshot, 'KubeadmControlPlane').metadata.annotations[Annotation.etcdUnreachableSince] = ago(seconds);
    expect(planOf(snapshot).saga).toBe(saga);
  },
);
