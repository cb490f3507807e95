// Every write of Quorate's, under upstream's CRDs and strict field validation.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Clusters } from '../../src/api/cluster.js';
import { CustomResourceDefinitions } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, HANDED_OVER, Label } from '../../src/api/names.js';
import { DEFAULT_GRACE as grace } from '../../src/objects/last-known.js';
import { controlPlaneRole } from '../../workers/roles/control-plane.js';
import { standaloneRoles } from '../../workers/roles/standalone.js';
import { runSeed } from '../simulation/story.js';
import { SHARED } from '../support/shared.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const folder = join(SHARED, 'upstream/crds/cluster-api');

describe.skipIf(!existsSync(folder))("upstream's CRDs", () => {
  let site: Site;
  const refused: string[] = [];

  beforeAll(async () => {
    site = await startSite();
    await site.killWorker();
    for (const file of readdirSync(folder)) {
      const { metadata, spec } = parse(readFileSync(join(folder, file), 'utf8'));
      const ours = await site.management.get(CustomResourceDefinitions, metadata);
      if (ours) await site.kubectl(['replace', '-f', '-'], JSON.stringify({ ...ours, spec }));
    }
    const { transport } = site.management;
    const send = transport.json.bind(transport);
    transport.json = (request) => {
      if (request.method !== 'POST' && request.method !== 'PATCH') return send(request);
      return send({ ...request, query: { ...request.query, fieldValidation: 'Strict' } }).catch((error) => {
        if (error.status === 400 || error.status === 422) refused.push(`${request.path}: ${error.message}`);
        throw error;
      });
    };
  });
  afterAll(() => site?.stop());

  test("accept a control plane's whole life, and refuse a field that they lack", async () => {
    const { management } = site;
    const service = site.serve([
      controlPlaneRole({ grace, scope: 'all' }),
      ...standaloneRoles({ grace, tokenTtlMs: 900_000 }),
    ]);
    const cluster = await site.cluster('strict');
    const accepted = async (step: Promise<unknown>) => {
      await step.finally(() => expect(refused).toEqual([]));
    };
    await cluster.apply();
    const selector = { matchLabels: { [Label.controlPlane]: '' } };
    await cluster.create(MachineHealthChecks, { spec: { clusterName: 'strict', selector } });
    await accepted(cluster.settled());

    // As upstream's core and a takeover leave them.
    const old = { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z' }] };
    const withOld = [{ status: { deprecated: { v1beta1: old } } }, { subresource: 'status' }] as const;
    const [first] = await cluster.machineNames();
    const machine = { namespace: 'strict', name: first };
    await management.patch(Clusters, cluster.key, ...withOld);
    await management.patch(Machines, machine, ...withOld);
    const handedOver = { annotations: { [Annotation.paused]: HANDED_OVER } };
    await management.patch(KubeadmControlPlanes, cluster.key, { metadata: handedOver, spec: { replicas: 3 } });
    await accepted(cluster.settled());
    expect((await cluster.plane()).status?.deprecated?.v1beta1).toMatchObject({ readyReplicas: 3 });
    expect((await management.get(Machines, machine))?.status?.deprecated?.v1beta1?.conditions).toContainEqual(
      expect.objectContaining({ type: 'EtcdMemberHealthy', status: 'True' }),
    );

    await management.patch(Machines, machine, { metadata: { annotations: { [Annotation.remediateMachine]: '' } } });
    await until(async () => expect(await cluster.machineNames()).not.toContain(first));
    await accepted(cluster.settled());
    expect((await cluster.plane()).status?.lastRemediation?.machine).toBe(first);

    const notices = async () =>
      (await cluster.versions(Clusters)).map(({ metadata }) => metadata.annotations?.[Annotation.controlPlaneChanged]);
    expect(new Set(await notices()).size).toBeGreaterThan(3);
    await expect(cluster.edit({ replica: 1 })).rejects.toThrow('unknown field "spec.replica"');
    refused.length = 0;
    await management.delete(KubeadmControlPlanes, cluster.key);
    await until(async () => expect(await notices()).toContain('gone/2'));
    await accepted(cluster.delete());
    await service.stop();
  });

  test('accept every kind of status that simulated faults lead to', async () => {
    const statuses = new Map();
    for (let seed = 1; seed <= 60; seed++) {
      // A story never leaves the event loop, which the watches need.
      await setImmediate();
      await runSeed(seed, 'kubeadm', ({ kind, status }) => {
        if (kind !== KubeadmControlPlanes.kind || !status) return;
        for (const { type, reason } of status.conditions) statuses.set(`${type} ${reason}`, status);
      });
    }
    expect(statuses.size).toBeGreaterThan(40);
    const cluster = await site.cluster('statuses');
    await cluster.apply();
    for (const status of new Set(statuses.values()))
      await site.management.patch(KubeadmControlPlanes, cluster.key, { status }, { subresource: 'status' });
    expect(refused).toEqual([]);
  });
});
