import { expect, test, vi } from 'vitest';
import { type EtcdClient, EtcdError, GrpcCode, Overdue } from '../../../src/clients/etcd/client.js';
import { probeEtcd } from '../../../src/clients/etcd/probe.js';
import { KubeError } from '../../../src/clients/kube/kube.js';

// What a real etcd cannot be made to do on cue. The rest is in integration/etcd.test.ts.

const NODES = ['a', 'b', 'c'];
const MEMBERS = NODES.map((name, i) => ({ id: String(i + 1), name, peerURLs: [], isLearner: false }));
const leaderChanged = new EtcdError(GrpcCode.unavailable, 'etcdserver: leader changed');
const failing = (error: Error) => vi.fn().mockRejectedValue(error);
const failingOnce = <T>(error: Error, later: T) => vi.fn().mockRejectedValueOnce(error).mockResolvedValue(later);

function probe(quirks: Record<string, Partial<EtcdClient>>, departed?: string[]) {
  const dial = (node: string): EtcdClient => ({
    status: async () => ({ memberId: String(NODES.indexOf(node) + 1), leaderId: '1' }),
    read: async () => {},
    members: async () => MEMBERS,
    alarms: async () => [],
    peers: async () => ({}),
    moveLeader: failing(new Error('a probe changes nothing')),
    removeMember: failing(new Error('a probe changes nothing')),
    ...quirks.all,
    ...quirks[node],
  });
  return probeEtcd(dial, NODES, { sleep: async () => {} }, { departed });
}

async function healths(quirks: Parameters<typeof probe>[0]) {
  const { leaderId, members } = await probe(quirks);
  return `leader ${leaderId}: ${members.map(({ health }) => health).join(' ')}`;
}

test('a change of leader during any call leaves the report as it was', async () => {
  const calm = await probe({});
  expect(await probe({ a: { read: failingOnce(leaderChanged, undefined) } })).toEqual(calm);
  expect(await probe({ a: { members: failingOnce(leaderChanged, MEMBERS) } })).toEqual(calm);
  expect(await probe({ all: { alarms: failingOnce(leaderChanged, []) } })).toEqual(calm);
});

test('an API server that is waiting for an election is asked again', async () => {
  const busy = new KubeError(500, 'InternalError', 'etcdserver: leader changed');
  const quirks = MEMBERS.map(({ id, name }) => [name, { status: failingOnce(busy, { memberId: id, leaderId: '1' }) }]);
  expect(await healths(Object.fromEntries(quirks))).toBe('leader 1: healthy healthy healthy');
});

test('a member that lets deadlines pass is not asked over and over', async () => {
  const [status, read] = [failing(new Overdue('no answer')), failing(new Overdue('no answer'))];
  expect(await healths({ b: { status }, c: { read } })).toBe('leader 1: healthy unknown unhealthy');
  expect([status.mock.calls.length, read.mock.calls.length]).toEqual([1, 2]);
});

test('a member that has served the read is not unhealthy because a later answer is late', async () => {
  expect(await healths({ c: { members: failing(new Overdue('no answer')) } })).toBe(
    'leader 1: healthy healthy unknown',
  );
});

test('late answers alone do not show a lost quorum, but a member without a leader does', async () => {
  const [late, silent] = [failing(new Overdue('no answer')), { status: failing(new Overdue('no answer')) }];
  await expect(probe({ a: { read: late }, b: silent, c: silent })).rejects.toThrow('no etcd member answers in time');
  const a = { read: late, status: async () => ({ memberId: '1', leaderId: null }) };
  expect(await healths({ a, b: silent, c: silent })).toBe('leader null: unhealthy unknown unknown');
});

test('a member whose reads stall behind an election is not taken for dead', async () => {
  const status = vi
    .fn()
    .mockResolvedValueOnce({ memberId: '2', leaderId: '3' })
    .mockResolvedValue({ memberId: '2', leaderId: '1' });
  const read = failingOnce(new Overdue('no answer'), undefined).mockRejectedValueOnce(new Overdue('no answer'));
  expect(await healths({ b: { status, read } })).toBe('leader 1: healthy healthy healthy');
});

test('a departed Node is not asked once its member has left, even while another member is dead', async () => {
  const [all, c] = [{ members: async () => MEMBERS.slice(0, 2) }, { status: failing(new Overdue('no answer')) }];
  expect((await probe({ all, c }, ['c'])).members).toMatchObject([{ health: 'healthy' }, { health: 'healthy' }]);
  await probe({ all, b: { status: failing(new Error('no route')) }, c }, ['c']);
  expect(c.status).not.toHaveBeenCalled();
});

test('a departed Node is asked while its member is listed, or when nobody else answers', async () => {
  expect(await probe({}, ['c'])).toEqual(await probe({}));
  const dead = { status: failing(new Error('no route')) };
  expect((await probe({ a: dead, b: dead }, ['c'])).members[2]?.health).toBe('healthy');
});

test('members are listed only after the read has been confirmed', async () => {
  let caughtUp = false;
  const read = async () => {
    await new Promise(setImmediate);
    caughtUp = true;
  };
  const members = vi.fn(async () => (caughtUp ? MEMBERS : []));
  await probe({ a: { read, members } });
  expect(members.mock.settledResults).toEqual([{ type: 'fulfilled', value: MEMBERS }]);
});

test('a list from before a change of membership is asked for again', async () => {
  const members = vi.fn().mockResolvedValueOnce(MEMBERS.slice(0, 2)).mockResolvedValue(MEMBERS);
  expect(await healths({ a: { members } })).toBe('leader 1: healthy healthy healthy');
});

test('a member that has become a cluster of its own does not speak for the others', async () => {
  await expect(probe({ a: { members: async () => MEMBERS.slice(0, 1) } })).rejects.toThrow('list different members');
});

test('alarms that could not be listed are not reported as none', async () => {
  await expect(probe({ all: { alarms: failing(new Error('no answer')) } })).rejects.toThrow('did not list its alarms');
});

test("a cut-off member's word on its peers does not count, and a disagreement is no word", async () => {
  const connected = async (quirks: Parameters<typeof probe>[0]) => (await probe(quirks)).members[2]?.connected;
  const [a, b] = [{ peers: async () => ({ 3: true }) }, { peers: async () => ({ 3: false }) }];
  expect(await connected({ a, b: { ...b, read: failing(leaderChanged) } })).toBe(true);
  expect(await connected({ a, b })).toBeUndefined();
});

test('agreement on a leader stands in for a read on Unimplemented alone', async () => {
  const status = async () => ({ memberId: '0', leaderId: '2' });
  const all = { status, read: failing(new EtcdError(GrpcCode.unimplemented, 'unknown service etcdserverpb.KV')) };
  expect(await healths({ all })).toBe('leader 2: healthy healthy healthy');
  const dissenter = { status: async () => ({ memberId: '0', leaderId: '3' }) };
  expect(await healths({ all, c: dissenter })).toBe('leader null: unhealthy unhealthy unhealthy');
  expect(await healths({ all: { status, read: failing(leaderChanged) } })).toBe(
    'leader null: unhealthy unhealthy unhealthy',
  );
});

test('with nobody to ask, the error gives each cause', async () => {
  const quirks = { all: { status: failing(new Error('refused')) }, c: { status: failing(new Error('no route')) } };
  await expect(probe(quirks)).rejects.toThrow('no etcd member is reachable: a: refused; b: refused; c: no route');
});
