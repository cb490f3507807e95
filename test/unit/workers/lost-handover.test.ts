import { describe, expect, it } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { merged } from '../../../src/control-plane/forecast/edits.js';
import { leavesQuorate, releaseMove } from '../../../src/control-plane/handover/release.js';
import { observe } from '../../../src/control-plane/observe/observation.js';
import { plan } from '../../../src/control-plane/plan.js';
import { conditionsAfterLoss, isHandoverLost } from '../../../src/control-plane/status/lost-handover.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { ago, DAY, find } from '../../support/snapshot.js';

const NOW = Date.parse(ago(0));
const planeOf = (snapshot) => find(snapshot, 'RKE2ControlPlane');
const look = (snapshot, scope = 'handedOver') =>
  plan(observe(structuredClone(snapshot), { grace: DEFAULT_GRACE, scope }));
const annotated = (plane, annotations) => ({ ...plane, metadata: { ...plane.metadata, annotations } });

/** Quorate has run it for a day. */
function running() {
  const snapshot = rke2Site();
  const plane = planeOf(snapshot);
  plane.metadata.annotations[Annotation.paused] = 'quorate';
  plane.status.conditions.push({ type: 'Waiting', status: 'True', reason: 'Handover', lastTransitionTime: ago(DAY) });
  plane.status = look(snapshot).status;
  return snapshot;
}

describe('a handover', () => {
  it.each([
    ['is lost when all annotations go', {}, true],
    ['is lost when the pause gets another value', { [Annotation.paused]: 'true' }, true],
    ['is not lost while it stands', { [Annotation.paused]: 'quorate' }, false],
    ['is not lost to clusterctl move, which replaces the annotations', { [Annotation.deleteForMove]: '' }, false],
  ])('%s', (_, annotations, lost) => {
    expect(isHandoverLost(annotated(planeOf(running()), annotations))).toBe(lost);
  });

  it('is lost at no point of a release, which leaves nothing', () => {
    let plane = planeOf(running());
    for (let move = releaseMove(plane, NOW); move.action !== 'done'; move = releaseMove(plane, NOW)) {
      plane = merged(plane, move.edit);
      expect([isHandoverLost(plane), leavesQuorate(plane)]).toEqual([false, false]);
    }
    expect([plane.metadata.annotations, conditionOf(plane, 'HandedOver')]).toEqual([{}, undefined]);
  });

  it('is not remembered before Quorate has begun, nor where it runs every control plane', () => {
    const begun = rke2Site();
    planeOf(begun).metadata.annotations[Annotation.paused] = 'quorate';
    const recorded = [look(begun), look(running(), 'all'), look(running())].map(
      (planned) => conditionOf(planned, 'HandedOver')?.status,
    );
    expect(recorded).toEqual([undefined, undefined, 'True']);
  });

  it('that is lost leaves no stale Settled, and stays lost', () => {
    const plane = annotated(planeOf(running()), {});
    plane.status = { conditions: conditionsAfterLoss(plane, NOW) };
    expect([conditionOf(plane, 'Settled'), isHandoverLost(plane)]).toEqual([undefined, true]);
  });
});

describe("RKE2's quiet period", () => {
  function pausedBy(snapshot, ...secondsAgo) {
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { [`f:${Annotation.paused}`]: {} } } };
    const entries = secondsAgo.map((seconds) => ({ manager: `m${seconds}`, time: ago(seconds), fieldsV1 }));
    const managedFields = [...entries, { manager: 'another', time: ago(0), fieldsV1: { 'f:spec': {} } }];
    Object.assign(planeOf(snapshot).metadata, { managedFields, creationTimestamp: ago(2 * DAY) });
    return snapshot;
  }

  it('follows a pause that went and came back unseen', () => {
    expect(look(pausedBy(running(), 10))).toMatchObject({
      next: { code: 'Handover' },
      housekeeping: [],
      recheckAt: Date.parse(ago(-21)),
    });
    expect(look(pausedBy(running(), 31)).next.action).toBe('none');
  });

  it('does not count from the wait for an earlier pause', () => {
    const snapshot = running();
    const waiting = { status: 'True', reason: 'Handover', lastTransitionTime: ago(DAY) };
    Object.assign(conditionOf(planeOf(snapshot), 'Waiting'), waiting);
    expect(look(pausedBy(snapshot, 10)).next.code).toBe('Handover');
  });

  it('follows a loss that was seen, with no record of the pause', () => {
    const snapshot = running();
    planeOf(snapshot).status.conditions = conditionsAfterLoss(planeOf(snapshot), NOW);
    expect(look(snapshot).next.until).toBe(Date.parse(ago(-30)));
  });

  it('does not follow a second owner of the same pause', () => {
    expect(look(pausedBy(running(), DAY, 1)).next.action).toBe('none');
  });
});
