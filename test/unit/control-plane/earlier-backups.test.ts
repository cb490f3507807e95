import { expect, test } from 'vitest';
import { shareable } from '../../../src/control-plane/observe/export.js';
import { booting, find, object, planOf, site, stepOf } from '../../support/snapshot.js';

const API = 'quorate.dev/v1alpha1';
const POLICY = 'uid-hourly/1';
const FOUND = { policy: POLICY, newest: '20270131-140500-123' };

/** A control plane that is still to be initialised, and what the backup workflow has found in its policy's store. */
function fresh({ earlier = undefined, selector = {}, annotations = {}, owner = 'uid-cp', ...more } = {}) {
  const snapshot = site({ machines: [], initialized: false, ...more });
  const plane = find(snapshot, 'KubeadmControlPlane');
  Object.assign(plane.metadata.annotations, annotations);
  const spec = {
    selector,
    schedule: { every: '1h' },
    store: { secretName: 's', bucket: 'bucket' },
    keySecretName: 'k',
  };
  const ownerReferences = [{ apiVersion: plane.apiVersion, kind: plane.kind, name: 'cp', uid: owner }];
  snapshot.management.push(
    object(API, 'BackupPolicy', 'hourly', { metadata: { generation: 1 }, spec }),
    object(API, 'BackupStatus', 'site', { metadata: { ownerReferences }, status: { earlier } }),
  );
  return snapshot;
}

test.each([
  ['before the store is read', {}, 'wait BackupsUnread'],
  ['whose store is empty', { earlier: { policy: POLICY } }, 'createMachine'],
  ['whose store has backups', { earlier: FOUND }, 'blocked BackupsExist'],
  ['whose store cannot be read', { earlier: { policy: POLICY, failure: 'timeout' } }, 'wait BackupsUnread'],
  ['whose policy was edited since', { earlier: { policy: 'uid-hourly/0' } }, 'wait BackupsUnread'],
  ['with the record of a namesake', { earlier: { policy: POLICY }, owner: 'another' }, 'wait BackupsUnread'],
  ['that is to start afresh', { earlier: FOUND, annotations: { 'quorate.dev/start-afresh': 'true' } }, 'createMachine'],
  ['that no policy selects', { earlier: FOUND, selector: { matchLabels: { other: '' } } }, 'createMachine'],
  ['with external etcd', { external: true }, 'createMachine'],
  ['whose first Machine boots', { earlier: FOUND, machines: [{ ...booting, init: true }] }, 'wait FirstMachine'],
])('the init of a cluster %s', (_, given, step) => {
  expect(stepOf(fresh(given))).toBe(step);
  expect(stepOf(JSON.parse(JSON.stringify(shareable(fresh(given)))))).toBe(step);
});

test("no CA is made meanwhile, since it would stand in the way of the backup's", () => {
  const tasksOf = (earlier) => {
    const snapshot = fresh({ earlier });
    snapshot.management = snapshot.management.filter(({ kind }) => kind !== 'Secret');
    return planOf(snapshot).housekeeping.map(({ name }) => name);
  };
  expect([tasksOf(undefined), tasksOf(FOUND)]).toEqual([[], []]);
  expect(tasksOf({ policy: POLICY })).not.toEqual([]);
});

test('the block says how to restore, and how to start afresh', () => {
  expect(planOf(fresh({ earlier: FOUND })).next.reason).toBe(
    `The store has backups of a cluster named site, the newest ${FOUND.newest}, so none is initialised. To bring that one back, run: quorate restore -n default cp. To make a new, empty cluster, run: kubectl annotate -n default kubeadmcontrolplane cp quorate.dev/start-afresh=true`,
  );
});

test('policies that cannot be read are not taken for none', () => {
  const unread = [{ kind: 'BackupPolicy', error: 'it is forbidden.' }];
  const { next } = planOf({ ...site({ machines: [], initialized: false }), unread });
  expect(next).toMatchObject({ code: 'BackupsUnread', reason: expect.stringContaining('failed: it is forbidden. To') });
});
