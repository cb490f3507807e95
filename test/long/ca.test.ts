// The command, on real Temporal and API servers. Its cluster's API server keeps its first CA, so no phase here signs anew.

import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Nodes, Secrets } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { refOf } from '../../src/api/objects.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { blocksIn } from '../../src/clients/pki/inspect.js';
import { caProgressOf, caRequestOf, markOf } from '../../src/control-plane/model/ca.js';
import { conditionOf } from '../../src/objects/conditions.js';
import type { TestCluster } from '../support/site/cluster.js';
import { readable } from '../support/site/histories.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

let site: Site;
let edge: TestCluster;

beforeAll(async () => {
  site = await startSite();
  edge = await site.cluster('edge');
  await edge.apply();
  await edge.settled();
});
afterAll(() => site?.stop());

const quorate = (...args: string[]) => site.quorate([...args, 'edge', '-n', 'edge']);
const secret = (name: string) => site.management.get(Secrets, { namespace: 'edge', name: `edge-${name}` });
const certificate = async () => new X509Certificate(secretText(await secret('ca'), 'tls.crt'));
const waitsFor = (reason: string) =>
  until(async () => expect(conditionOf(await edge.plane(), 'Waiting')).toMatchObject({ status: 'True', reason }));

test('nothing is written by a dry run, without a terminal, or with nothing to go back from', async () => {
  const dry = await quorate('ca', 'rotate', '--all-phases', '--dry-run', '-o', 'json');
  expect(JSON.parse(dry.stdout)).toMatchObject({ phases: ['trust', 'sign', 'drop'], workers: [], written: false });
  expect(await quorate('ca', 'renew')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Add --yes') });
  expect(await quorate('ca', 'rotate', '--all-phases', '--phase=drop', '--yes')).toMatchObject({ exitCode: 2 });
  expect((await quorate('ca', 'rotate', '--back', '--yes')).stderr).toContain('no rotation has begun');
  expect((await edge.plane()).metadata.annotations).not.toHaveProperty([Annotation.caRequest]);
});

test("a renewal waits for a hold, and then for a Node until a person's word", async () => {
  const [old, machines] = [await certificate(), await edge.machineNames()];
  await edge.workload.kube.create(Nodes, { apiVersion: 'v1', kind: 'Node', metadata: { name: 'by-hand' } });
  await quorate('hold');
  const renewing = quorate('ca', 'renew', '--yes', '--reason', 'ten years');
  await waitsFor('RolloutHeld');
  expect((await certificate()).fingerprint256).toBe(old.fingerprint256);
  await quorate('resume');

  await waitsFor('CaWorkers');
  expect(await edge.machineNames()).not.toContain(machines[0]);
  expect((await quorate('ca', 'rotate', '--yes')).stderr).toContain('quorate ca renew is under way');
  const annotations = { [Annotation.caPhase]: markOf(caProgressOf(await edge.plane())) };
  await edge.workload.kube.patch(Nodes, { name: 'by-hand' }, { metadata: { annotations } });
  expect(await renewing).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('by-hand') });

  const renewed = await certificate();
  expect(renewed.publicKey.equals(old.publicKey)).toBe(true);
  expect(Date.parse(renewed.validTo)).toBeGreaterThan(Date.parse(old.validTo));
  expect(await secret('ca-rotation')).toBeUndefined();
  expect((await quorate('history', '--steps')).stdout).toContain('ten years');
  const { authorities } = JSON.parse((await quorate('explain', '-o', 'json')).stdout);
  expect(Date.parse(authorities.find((one) => one.secret === 'edge-ca').notAfter)).toBe(Date.parse(renewed.validTo));
  await edge.workload.kube.delete(Nodes, { name: 'by-hand' });
});

test('a rotation goes back from its first phase, and no key has reached Temporal or the log', async () => {
  const before = await Promise.all(['ca', 'etcd', 'proxy', 'sa'].map(async (name) => (await secret(name)).data));
  expect(await quorate('ca', 'rotate', '--yes')).toMatchObject({ exitCode: 0 });
  await waitsFor('CaApproval');
  expect(blocksIn(secretText(await secret('ca'), 'tls.crt'))).toHaveLength(2);
  expect((await quorate('ca', 'rotate', '--phase=trust', '--yes')).stdout).toContain('was done already');
  expect((await quorate('ca', 'rotate', '--phase=drop', '--yes')).stderr).toContain('the phase sign, and not drop');
  const { data: spare } = await secret('ca-rotation');

  expect(await quorate('ca', 'rotate', '--back', '--yes')).toMatchObject({ exitCode: 0 });
  await edge.settled();
  const after = await Promise.all(['ca', 'etcd', 'proxy', 'sa'].map(async (name) => (await secret(name)).data));
  const texts = (all) => all.map((data) => Object.values(data).map((value) => atob(value).trim()));
  expect(texts(after)).toEqual(texts(before));

  const histories = (await site.workflows()).map(({ workflowId, runId }) =>
    site.temporal.workflow.getHandle(workflowId, runId).fetchHistory().then(readable),
  );
  const seen = [await site.workerLog(), ...(await Promise.all(histories))].join('\n');
  const keys = Object.keys(spare).filter((name) => name.endsWith('.key'));
  expect(keys).toHaveLength(8);
  for (const name of keys)
    for (const part of [atob(spare[name]).split('\n')[2], spare[name].slice(120, 180)])
      expect(seen).not.toContain(part);
});

test('--yes alone begins no drop, and a rotation whose record is lost is not released', async () => {
  expect(await quorate('ca', 'rotate', '--yes')).toMatchObject({ exitCode: 0 });
  const record = (progress?: object) => {
    const request = progress && { ...caRequestOf(plane), upTo: 'sign' };
    const [asked, done] = [request, progress].map((value) => (value ? JSON.stringify(value) : null));
    const annotations = { [Annotation.caRequest]: asked, [Annotation.caProgress]: done };
    return site.management.patch(KubeadmControlPlanes, refOf(plane), { metadata: { annotations } });
  };
  const plane = await edge.plane();
  await record({ ...caProgressOf(plane), phase: 'sign' });
  expect((await quorate('ca', 'rotate', '--yes')).stderr).toContain('Add --phase drop');
  expect((await quorate('ca', 'rotate', '--phase=trust', '--yes')).stdout).toContain('was done already');
  await record(undefined);
  expect(await quorate('release')).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('did not end') });
});
