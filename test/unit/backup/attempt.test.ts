// How a backup takes turns with a defragmentation. The store and etcd are doubles, and each hangs where a test says so.
import { beforeEach, expect, test, vi } from 'vitest';
import { attemptBackup } from '../../../activities/backup/attempt.js';
import { BackupStatuses } from '../../../src/api/backup.js';
import { Annotation } from '../../../src/api/names.js';
import { timelinesIn } from '../../../src/backup/catalogue.js';
import { clearUnfinished } from '../../../src/backup/prune.js';
import { takeBackup } from '../../../src/backup/take.js';
import { Store } from '../../simulation/world/store.js';
import { find, object, site } from '../../support/snapshot.js';

vi.mock('node:timers/promises', async (original) => {
  const { setTimeout: sleep } = await original();
  return { setTimeout: (ms, ...rest) => sleep(ms / 200, ...rest) };
});
vi.mock('../../../src/backup/catalogue.js');
vi.mock('../../../src/backup/prune.js');
vi.mock('../../../src/backup/repository.js');
vi.mock('../../../src/backup/take.js');
vi.mock('../../../src/restore/staging.js');
vi.mock('../../../src/backup/source.js', () => ({ openSource: async () => ({ etcd: { close() {} } }) }));
vi.mock('../../../activities/backup/subject.js', () => ({ readSubject: async () => subject() }));

const API = 'quorate.dev/v1alpha1';
const PLANES = { kind: 'KubeadmControlPlane' };
let store: Store;

const subject = () => ({
  plane: store.get(PLANES, 'cp'),
  policy: object(API, 'BackupPolicy', 'hourly'),
  status: store.get(BackupStatuses, 'site'),
});
const record = () => subject().status.status;
const management = {
  get: async (kind, { name }) => store.get(kind, name),
  patch: async (kind, target, patch, { subresource }) => store.patch(kind, target, patch, subresource),
};
const attempt = () => attemptBackup({ management, now: Date.now }, subject(), 'Scheduled');

function defragment(phase: string) {
  const about = { saga: 'spaceRecovery', summary: '', machine: 'm2', memberId: '2', timeoutMs: 60_000 };
  const task = JSON.stringify({ id: '1', ...about, phase, at: new Date().toISOString() });
  store.update(PLANES, 'cp', { metadata: { annotations: { [Annotation.task]: task } } });
}

/** Lasts for many reports, unless it is aborted. */
const slowly = (signal: AbortSignal) =>
  new Promise((_, reject) => {
    setTimeout(reject, 300, new Error('it went on'));
    signal.addEventListener('abort', reject);
  });

beforeEach(() => {
  vi.resetAllMocks();
  vi.mocked(clearUnfinished).mockResolvedValue();
  store = new Store({ now: Date.now() });
  store.create(find(site(), PLANES.kind));
  store.create(object(API, 'BackupStatus', 'site'));
});

test('it shows the phase Snapshot only once the store has answered, and before it reads etcd', async () => {
  const phases = [];
  const note = async () => void phases.push(record().running.phase);
  vi.mocked(timelinesIn).mockImplementationOnce(note);
  vi.mocked(clearUnfinished).mockImplementationOnce(note);
  vi.mocked(takeBackup).mockImplementation(() => note().then(() => Promise.reject(new Error('enough'))));
  await expect(attempt()).rejects.toThrow('enough');
  expect(phases).toEqual(['Prepare', 'Prepare', 'Snapshot']);
});

test('it takes no snapshot when a defragmentation was claimed while the store was slow', async () => {
  vi.mocked(clearUnfinished).mockImplementationOnce(async () => defragment('claimed'));
  expect(await attempt()).toBe('superseded');
  expect(takeBackup).not.toHaveBeenCalled();
  expect(record()).toEqual({});
});

test.each([
  ['Snapshot', 'running', 'its snapshot gave way to the defragmentation of m2'],
  ['Snapshot', 'claimed', 'it went on'],
  ['Upload', 'running', 'it went on'],
])('in the phase %s, beside a defragmentation that is %s, %s', async (phase, task, cause) => {
  vi.mocked(takeBackup).mockImplementation((_, __, ___, signal, progress) => {
    progress(phase);
    defragment(task);
    return slowly(signal);
  });
  await expect(attempt()).rejects.toThrow(cause);
  expect(record()).toEqual({ failure: expect.objectContaining({ cause }) });
});
