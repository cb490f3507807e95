import { beforeEach, expect, test, vi } from 'vitest';
import { attemptBackup } from '../../../activities/backup/attempt.js';
import { takeLastSnapshot } from '../../../activities/backup/last-snapshot.js';
import { readSubject } from '../../../activities/backup/subject.js';
import { Annotation } from '../../../src/api/names.js';

vi.mock('../../../activities/backup/attempt.js');
vi.mock('../../../activities/backup/subject.js');

const UID = '0b0c8f0e-5f55-4c1b-9a54-6c7d2f1e8a90';
const ports = { now: Date.now, sleep: async () => {} };
const running = (phase: string) => ({ running: { phase, heartbeatAt: new Date().toISOString() } });

function member(more = {}, leaders: boolean[] = []) {
  const status = { clusterId: 'ab', version: '3.5.21', revision: 100, isCorrupt: false, ...more };
  return { status: async () => ({ hasLeader: leaders.shift() ?? false, ...status }), close: vi.fn() };
}

async function takes(streams: { close(): void }[], record = {}, annotations = {}) {
  const plane = { metadata: { annotations: { [Annotation.clusterUid]: UID, ...annotations } } };
  vi.mocked(readSubject).mockResolvedValue({ plane, status: { status: record } });
  await takeLastSnapshot(ports, {}, streams);
  for (const { close } of streams) expect(close).toHaveBeenCalled();
  return vi.mocked(attemptBackup).mock.calls.map(([, , reason, source]) => ({ reason, ...source }));
}

beforeEach(() => {
  vi.mocked(attemptBackup).mockReset().mockResolvedValue('done');
});

test('it waits for a leader to step down, and not for a member that is dead', async () => {
  const [dead, survivor] = [{ status: () => new Promise(() => {}), close: vi.fn() }, member({}, [true, true, true])];
  expect(
    await takes([dead, survivor], { last: { revision: 99 }, chain: { revision: 100 }, ...running('Prepare') }),
  ).toEqual([{ reason: 'QuorumLost', etcd: survivor, timeline: `${UID}.ab`, etcdVersion: '3.5.21' }]);
});

test.each([
  ['a member that has a leader', member({ hasLeader: true }), {}],
  ['an election', member({}, [false, false, ...Array(20).fill(true)]), {}],
  ['the alarm CORRUPT', member({ isCorrupt: true }), {}],
  ['a member that is not ahead of the last backup', member(), { last: { revision: 100 } }],
  ['a member that is behind the stored changes', member(), { chain: { revision: 101 } }],
  ['a backup that has its snapshot', member(), running('Upload')],
])('none is taken with %s', async (_, stream, record) => expect(await takes([stream], record)).toEqual([]));

test('none is taken of the hosts that a restore destroys', async () =>
  expect(await takes([member()], {}, { [Annotation.restore]: '{"name":"r","uid":"1"}' })).toEqual([]));

test('a claim that is lost is tried again', async () => {
  vi.mocked(attemptBackup).mockResolvedValueOnce('superseded');
  expect(await takes([member()])).toHaveLength(2);
});
