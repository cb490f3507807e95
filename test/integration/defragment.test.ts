// On real etcd, through the CLI, a real worker and Temporal. The tests follow each other on one cluster.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Annotation } from '../../src/api/names.js';
import type { TestCluster } from '../support/site/cluster.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const MEBIBYTE = 2 ** 20;

let site: Site;
let edge: TestCluster;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply();
  await edge.settled();
});
afterAll(() => site?.stop());

const defragment = (...flags: string[]) => site.quorate(['etcd', 'defragment', 'edge', '-n', 'edge', ...flags]);

async function sizes(): Promise<number[]> {
  const statuses = JSON.parse(await edge.workload.etcd.ctl(['endpoint', 'status', '--cluster', '--write-out=json']));
  return statuses.map(({ Status }) => Status.dbSize);
}

/** Leaves 8 MiB of free pages in every member's database. */
async function fragment() {
  const { etcd } = edge.workload;
  const [key, value] = ['/filler', 'x'.repeat(MEBIBYTE / 2)].map((text) => Buffer.from(text).toString('base64'));
  const leader = await etcd.leader();
  for (let count = 0; count < 16; count++) await etcd.http(leader, '/v3/kv/put', { key, value });
  const { header } = JSON.parse(await etcd.ctl(['del', '/filler', '--write-out=json']));
  await etcd.ctl(['compact', '--physical', String(header.revision)]);
  await until(async () => expect(Math.min(...(await sizes()))).toBeGreaterThan(8 * MEBIBYTE));
}

test('a sole member is refused', async () => {
  const { exitCode, stdout, stderr } = await defragment('-o', 'json');
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([1, { outcome: 'refused', members: [] }]);
  expect(stderr).toContain('fewer than 3 replicas');
  expect(await site.workflows('WorkflowType = "controlPlaneTask"')).toEqual([]);
});

test('each of three members shrinks, in a child workflow of its own, and the leader is last', async () => {
  await edge.edit({ replicas: 3 });
  const machines = await edge.settled();
  await fragment();
  const leader = await edge.workload.etcd.leader();

  const { exitCode, stdout, stderr } = await defragment();
  expect(exitCode, stderr).toBe(0);
  expect(stdout).toMatch(/Member 1 of 3: Defragment.*Member 2 of 3.*Member 3 of 3.*All 3 etcd members/s);
  expect(Math.max(...(await sizes()))).toBeLessThan(4 * MEBIBYTE);
  const { members } = JSON.parse((await edge.plane()).metadata.annotations[Annotation.defragmented]);
  expect(members.at(-1)).toBe(leader.id);
  expect((await edge.workload.etcd.leader()).id).not.toBe(leader.id);

  expect((await edge.settled()).map(({ metadata }) => metadata.uid)).toEqual(
    machines.map(({ metadata }) => metadata.uid),
  );
  await until(async () => {
    const children = await site.workflows('WorkflowType = "controlPlaneTask"');
    expect(children.map(({ status }) => status.name)).toEqual(Array(3).fill('COMPLETED'));
    const { stdout } = await site.quorate(['history', 'edge', '-n', 'edge', '-o', 'json']);
    const operations = JSON.parse(stdout).items.filter(({ saga }) => saga === 'defragmentation');
    expect(operations.map(({ outcome }) => outcome)).toEqual(['failed', 'done']);
  });
});

test('with a member down it waits and says why, until it is cancelled', async () => {
  const leader = await edge.workload.etcd.leader();
  const { member } = [...edge.workload.hosts.values()].find((host) => host.member !== leader);
  await member.process.stop();
  await until(async () => expect(await edge.condition('EtcdClusterHealthy')).toMatchObject({ status: 'False' }));

  const waiting = defragment('-o', 'json');
  await until(async () => expect((await edge.condition('NeedsAttention')).message).toContain('defragmentation waits'));
  expect((await defragment('--timeout', '1s')).stderr).toMatch(/Its request stands.*is not a healthy voter/);
  expect(JSON.parse((await defragment('--cancel', '-o', 'json')).stdout).outcome).toBe('cancelled');
  const { exitCode, stdout } = await waiting;
  expect([exitCode, JSON.parse(stdout).outcome]).toEqual([1, 'cancelled']);
  expect(await site.workflows('WorkflowType = "controlPlaneTask"')).toHaveLength(3);
});
