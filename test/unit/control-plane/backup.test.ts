import { expect, test } from 'vitest';
import { KubeError } from '../../../src/clients/kube/kube.js';
import { shareable } from '../../../src/control-plane/observe/export.js';
import { readBackups } from '../../../src/control-plane/read/backups.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { ago, dead, find, MINUTE, marked, object, planOf, site, stepOf, times } from '../../support/snapshot.js';

const API = 'quorate.dev/v1alpha1';
const NEW = 'v1.34.3';

function covered({ record = {}, annotations = {}, selector = {}, ...more } = {}) {
  const snapshot = site({ spec: { version: NEW }, ...more });
  const plane = find(snapshot, 'KubeadmControlPlane');
  Object.assign(plane.metadata.annotations, annotations);
  const spec = {
    selector,
    schedule: { every: '1h' },
    store: { secretName: 's', bucket: 'bucket' },
    keySecretName: 'k',
  };
  const ownerReferences = [{ apiVersion: plane.apiVersion, kind: plane.kind, name: 'cp', uid: plane.metadata.uid }];
  snapshot.management.push(
    object(API, 'BackupPolicy', 'hourly', { spec }),
    object(API, 'BackupStatus', 'site', { metadata: { ownerReferences }, status: record }),
  );
  return snapshot;
}

const lastBackup = (specVersion: string, seconds: number) => ({
  last: {
    ...{ id: 'one', reason: 'BeforeUpgrade', revision: 1, bytes: 1, destination: '' },
    ...{ specVersion, takenAt: ago(seconds), verifiedAt: ago(seconds) },
  },
});

test.each([
  ['with no backup', {}, 'wait Backup'],
  ['with one from before the edit', { record: lastBackup('v1.33.4', 5) }, 'wait Backup'],
  ['with one that has grown stale under a hold', { record: lastBackup(NEW, 11 * MINUTE) }, 'wait Backup'],
  ['with a fresh one', { record: lastBackup(NEW, MINUTE) }, 'createMachine'],
  ['with a waiver', { annotations: { 'quorate.dev/skip-backup': NEW } }, 'createMachine'],
  ['with the waiver of another version', { annotations: { 'quorate.dev/skip-backup': 'v1.33.4' } }, 'wait Backup'],
  ['with the mark of an earlier attempt', { annotations: { 'quorate.dev/backed-up-for': `${NEW}/1` } }, 'wait Backup'],
  ['that no policy selects', { selector: { matchLabels: { other: '' } } }, 'createMachine'],
  ['with external etcd', { external: true }, 'createMachine'],
  ['that is held', { annotations: { 'quorate.dev/hold': '' } }, 'wait RolloutHeld'],
  ['that has begun', { machines: [{}, {}, { version: NEW }] }, 'createMachine'],
  ['that is reverted half way', { spec: {}, machines: [{}, {}, { version: NEW }] }, 'createMachine'],
  ['that is reverted at its end', { spec: { version: 'v1.33.3' } }, 'createMachine'],
  ['beside a repair', { machines: [{ ...dead, ...marked }, {}, {}] }, 'deleteMachine m1'],
])('an upgrade %s', (_, given, step) => {
  expect(stepOf(covered(given))).toBe(step);
  expect(stepOf(JSON.parse(JSON.stringify(shareable(covered(given)))))).toBe(step);
});

test('the wait gives the last failure, and the way out', () => {
  const failure = { at: ago(1), cause: 'the store is unreachable', count: 1 };
  expect(planOf(covered({ record: { failure } })).next.reason).toBe(
    `Waiting for a backup before the upgrade to ${NEW}. The last attempt failed: the store is unreachable. To go on without one, run: quorate backup skip -n default cp`,
  );
});

test('policies that cannot be read are not taken for none', () => {
  const snapshot = { ...site({ spec: { version: NEW } }), unread: [{ kind: 'BackupPolicy', error: 'timeout' }] };
  expect(stepOf(snapshot)).toBe('wait Backup');
});

test('a defragmentation waits, and says why, while the backups cannot be read', () => {
  const snapshot = covered({ spec: {}, annotations: { 'quorate.dev/defragment': 'now' } });
  const plan = planOf({ ...snapshot, unread: [{ kind: 'BackupPolicy', error: 'timeout' }] });
  expect([plan.next.action, plan.recheckAt]).toEqual(['none', Date.parse(ago(-MINUTE))]);
  expect(conditionOf(plan, 'NeedsAttention').message).toContain('could not be read: timeout');
});

test('a BackupStatus is read without a policy too, and is known to be absent only without its CRD', async () => {
  const status = find(covered(), 'BackupStatus');
  const read = (objects) => {
    const get = async ({ kind }) => {
      if (kind in objects) return objects[kind];
      throw new KubeError(403, 'Forbidden', 'it is forbidden');
    };
    return readBackups({ list: async () => [], get }, find(covered(), 'KubeadmControlPlane'));
  };
  expect(await read({ BackupStatus: status })).toEqual({ status });
  expect(await read({ CustomResourceDefinition: undefined })).toEqual({});
  expect(await read({ CustomResourceDefinition: {} })).toEqual({ error: expect.stringContaining('forbidden') });
});

test('a repair keeps the old version until the upgrade has begun, however long its first drain takes', () => {
  const spec = { version: NEW, 'rollout.strategy.rollingUpdate.maxSurge': 0 };
  expect(planOf(covered({ spec, machines: times(2) })).next).toMatchObject({ action: 'createMachine', like: 'm2' });

  const { action, annotations } = planOf(covered({ spec, record: lastBackup(NEW, 1) })).next;
  expect(action).toBe('deleteMachine');
  const { next } = planOf(covered({ spec, machines: times(2), annotations, record: lastBackup(NEW, 60 * MINUTE) }));
  expect([next.action, next.like]).toEqual(['createMachine', undefined]);
});

test.each([
  ['that still waits for the store', { phase: 'Prepare', heartbeatAt: ago(2) }, 'startTask'],
  ['that is being read', { phase: 'Snapshot', heartbeatAt: ago(2) }, 'none'],
  ['that is being uploaded', { phase: 'Upload', heartbeatAt: ago(2) }, 'startTask'],
  ['whose worker has gone', { phase: 'Snapshot', heartbeatAt: ago(31) }, 'startTask'],
])('a defragmentation beside a snapshot %s', (_, running, action) => {
  const record = { running: { id: 'one', reason: 'Scheduled', ...running } };
  const { next, recheckAt } = planOf(covered({ spec: {}, record, annotations: { 'quorate.dev/defragment': 'now' } }));
  expect(next.action).toBe(action);
  if (action === 'none') expect(recheckAt).toBe(Date.parse(ago(-5)));
});
