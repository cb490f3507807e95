import { cp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ConfigMaps, Nodes, Secrets } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { HookPrefix } from '../../src/api/names.js';
import type { Resource } from '../../src/api/resource.js';
import { STEP_POLICY } from '../../workflows/engine/engine.js';
import type { TestCluster } from '../support/site/cluster.js';
import { MetalMachines } from '../support/site/metal.js';
import { Gate } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

// Each test rolls a control plane of one Machine, whose every removal takes etcd's leader and leaves no vote to spare.

const creations = new Gate();
const releases = new Gate();
const PARTS: Resource[] = [Machines, KubeadmConfigs, MetalMachines];

let site: Site;
let edge: TestCluster;
let temporalDir: string;

beforeAll(async () => {
  site = await startSite();
  temporalDir = join(site.dir, 'temporal');
  edge = await site.cluster('edge');
  for (const gate of [creations, releases])
    gate.explain = async () =>
      [
        (await edge.condition('Settled'))?.message,
        ...edge.provider.failures,
        (await site.workerLog()).slice(-2_000),
      ].join('\n');
  await edge.intercept({ resource: Machines, operation: 'CREATE', admit: () => creations.pass() });
  await edge.intercept({
    resource: Machines,
    operation: 'UPDATE',
    admit: (machine, before) => (isHooked(before) && !isHooked(machine) ? releases.pass() : undefined),
  });
  await edge.apply();
  await edge.settled();
});
afterAll(() => site?.stop());

function isHooked(machine?: Machine) {
  return Object.keys(machine?.metadata.annotations ?? {}).some((name) => name.startsWith(HookPrefix.preTerminate));
}

const names = (objects: KubeObject[]) => objects.map(({ metadata }) => metadata.name);
const members = async () => (await edge.workload.etcd.list()).map(({ name }) => name);
const authority = async () => (await site.management.get(Secrets, { namespace: 'edge', name: 'edge-ca' }))?.data;

/** Runs `fault` when the old Machine's member has left etcd and its release is held, then checks how the rollout ends. */
async function rollWith(fault: (release: ReturnType<Gate['close']>) => Promise<void>, onceBegun = async () => {}) {
  const [old = ''] = await edge.machineNames();
  const earlier = await edge.everMade(Machines);
  const ca = await authority();
  await edge.workload.etcd.ctl(['put', 'written-on', old]);

  const release = releases.close();
  // The planner sees only a digest of this value.
  const apiServer = { extraArgs: [{ name: 'oidc-client-secret', value: `after-${old}` }] };
  await edge.edit({ kubeadmConfigSpec: { clusterConfiguration: { apiServer } } });
  await onceBegun();
  await release.reached();
  const [successor = ''] = (await edge.machineNames()).filter((name) => name !== old);
  expect(await members()).toEqual([successor]);
  expect([...edge.workload.hosts.keys()]).toEqual([old, successor]);
  const stored = await edge.workload.kube.get(ConfigMaps, { namespace: 'kube-system', name: 'kubeadm-config' });
  expect(parse(stored.data.ClusterConfiguration)).toMatchObject({ apiServer });

  await fault(release);
  await edge.settled();
  for (const resource of PARTS) {
    expect(await edge.everMade(resource)).toEqual([...earlier, successor]);
    expect(names(await site.management.list(resource, { namespace: 'edge' }))).toEqual([successor]);
  }
  expect(await members()).toEqual([successor]);
  expect(names(await edge.workload.kube.list(Nodes))).toEqual([successor]);
  expect(await edge.workload.etcd.ctl(['get', 'written-on', '--print-value-only'])).toBe(old);
  expect(ca).toBeDefined();
  expect(await authority()).toEqual(ca);
}

async function eraseDatabase() {
  const files = (await readdir(temporalDir)).filter((file) => file.startsWith('temporal.db'));
  expect(files).not.toEqual([]);
  for (const file of files) await rm(join(temporalDir, file));
}

/** When each run of the control plane's workflow that Temporal knows of began. */
async function runStarts() {
  return (await site.workflows('WorkflowType = "controlPlane"')).map(({ startTime }) => startTime.getTime());
}

test('a removal ends the same when the worker is killed in the middle of it', () =>
  rollWith(async (release) => {
    await site.killWorker();
    release.fail();
    await site.startWorker();
  }));

test('a removal ends the same when Temporal is away while a step of it takes effect', () =>
  rollWith((release) =>
    site.withoutTemporal(async () => {
      release.allow();
      await sleep(STEP_POLICY.heartbeatTimeout + 1_000);
    }),
  ));

test("a removal ends the same when Temporal's database is put back to before the new Machine was made", async () => {
  const backupDir = join(site.dir, 'backup');
  const creation = creations.close();
  await rollWith(
    (release) =>
      site.withoutTemporal(async () => {
        release.fail();
        await rm(temporalDir, { recursive: true });
        await cp(backupDir, temporalDir, { recursive: true });
      }),
    // In this copy the step that creates a Machine has begun and not ended, so Temporal will ask for it again.
    async () => {
      await creation.reached();
      await site.withoutTemporal(async () => {
        await cp(temporalDir, backupDir, { recursive: true });
        creation.allow();
      });
    },
  );
});

test("a removal ends the same when Temporal's database is erased in the middle of it", async () => {
  let erasedAt = Infinity;
  await rollWith((release) =>
    site.withoutTemporal(async () => {
      release.fail();
      await eraseDatabase();
      erasedAt = Date.now();
    }),
  );
  await until(async () => expect(await runStarts()).not.toEqual([]));
  expect(Math.min(...(await runStarts()))).toBeGreaterThanOrEqual(erasedAt);
});
