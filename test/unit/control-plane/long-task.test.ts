import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { standingOf } from '../../../src/control-plane/explain/standing.js';
import { forecast } from '../../../src/control-plane/forecast/forecast.js';
import { releaseMove } from '../../../src/control-plane/handover/release.js';
import { ago, find, MINUTE, marked, planOf, site } from '../../support/snapshot.js';

const planeOf = (snapshot) => find(snapshot, 'KubeadmControlPlane');

/** The member of m2 has been defragmenting for so many seconds. */
function busy(seconds: number) {
  const snapshot = site({ machines: [{}, { member: { health: 'unhealthy' } }, {}] });
  const about = { saga: 'defragmentation', request: 'a', summary: 'Defragment m2.', machine: 'm2', memberId: '2' };
  const task = { id: '1', ...about, phase: 'running', at: ago(seconds), timeoutMs: 600_000 };
  Object.assign(planeOf(snapshot).metadata.annotations, {
    [Annotation.defragment]: 'a',
    [Annotation.task]: JSON.stringify(task),
  });
  return snapshot;
}

test('a release is refused until the task has timed out', () => {
  const actionOf = (snapshot) => releaseMove(planeOf(snapshot), Date.parse(snapshot.takenAt)).action;
  expect([actionOf(busy(MINUTE)), actionOf(busy(11 * MINUTE))]).toEqual(['refuse', 'write']);
});

test('a forecast has the busy member come back, and the others follow', () => {
  const { steps, end } = forecast(busy(MINUTE));
  expect(steps.map(({ action, machine }) => `${action} ${machine}`).sort()).toEqual(['startTask m1', 'startTask m3']);
  expect(end.state).toBe('settled');
});

test('a repair counts no Machine as healthy on a failed read', () => {
  const snapshot = site({ machines: [marked, {}, {}] });
  expect(standingOf(planOf(snapshot))).toMatchObject({ saga: 'remediation', progress: '2 of 3 Machines healthy' });
  const unreachable = standingOf(planOf({ ...snapshot, workload: { error: 'refused' } }));
  expect([unreachable.saga, unreachable.progress]).toEqual(['remediation', undefined]);
});
