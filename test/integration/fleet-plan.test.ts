// `plan -f` without a name, against a real API server. No controller runs, so the test makes what they would.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { Clusters } from '../../src/api/cluster.js';
import { CustomResourceDefinitions } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalMachineTemplates } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { asController } from '../../src/api/objects.js';
import { MachineDeployments, MachineSets } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { fleetLines } from '../../src/cli/forecast-fleet-text.js';
import { KubeError } from '../../src/clients/kube/kube.js';
import { objectsIn } from '../../src/control-plane/check/objects.js';
import { Files } from '../../src/fleet-plan/files.js';
import { planFleet } from '../../src/fleet-plan/fleet-plan.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { currentSet } from '../../src/standalone/pool/sets.js';
import { selectorOf } from '../../src/standalone/pool/spec.js';
import { manifest, quorate } from '../support/check.js';
import { manifestsOf, rolloutPolicy } from '../support/fleet-manifests.js';
import { site } from '../support/snapshot.js';
import { scratchDir, startTestApiServer, type TestApiServer } from '../support/stack.js';

import { until } from '../support/workload.js';

const [a, b, c] = [manifestsOf('a'), manifestsOf('b', 'canary'), manifestsOf('c')];
const all = (one) => [one.cluster(), one.plane(), one.template(), one.pool()];
const VERSION = 'spec.template.spec.version';
const folder = scratchDir();

let server: TestApiServer;
const apply = (items: object[], ...flags: string[]) =>
  server.kubectl(['apply', '-f', '-', ...flags], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));

async function bringUp(namespace: string) {
  const { client } = server;
  const cluster = await client.get(Clusters, { namespace, name: namespace });
  const plane = { namespace, name: 'cp' };
  await client.patch(KubeadmControlPlanes, plane, { metadata: { ownerReferences: [asController(cluster)] } });
  await client.patch(KubeadmControlPlanes, plane, { status: { version: 'v1.33.4' } }, { subresource: 'status' });
  const written = await client.get(MachineDeployments, { namespace, name: 'web' });
  const pool = await client.patch(MachineDeployments, written.metadata, { spec: { selector: selectorOf(written) } });
  const set = await client.create(MachineSets, currentSet(pool, [], undefined, Date.now()));
  const { metadata, spec } = set.spec.template;
  for (const name of ['w1', 'w2'])
    await client.create(Machines, {
      apiVersion: Machines.apiVersion,
      kind: Machines.kind,
      metadata: { ...metadata, namespace, name, ownerReferences: [asController(set)] },
      spec,
    });
}

beforeAll(async () => {
  server = await startTestApiServer();
  const kinds = [Clusters, KubeadmControlPlanes, Machines, MachineSets, MachineDeployments, RolloutPolicies];
  await installCrds(server.client, [...kinds, LocalMachineTemplates]);
  const namespaces = ['a', 'b', 'c', 't'].map((name) => manifest('v1', 'Namespace', name, {}));
  await apply([...namespaces, rolloutPolicy(), ...all(a), ...all(b)]);
  await apply(all(c), '--server-side');
  for (const name of ['a', 'b', 'c']) await bringUp(name);
});
afterAll(async () => {
  rmSync(folder, { recursive: true });
  await server?.stop();
});

/** Each workload cluster is the healthy one of `site()`, under the stored control plane and Cluster. */
async function planOf(objects: object[], kube = server.client) {
  const contacted: string[] = [];
  async function presentOf({ metadata, spec }) {
    contacted.push(metadata.namespace);
    const cluster = await server.client.get(Clusters, { namespace: metadata.namespace, name: metadata.namespace });
    const text = JSON.stringify(site()).replaceAll('HostTemplate', LocalMachineTemplates.kind);
    const snapshot = JSON.parse(text.replaceAll('"namespace":"default"', `"namespace":"${metadata.namespace}"`));
    const of = (kind: string) => snapshot.management.find((object) => object.kind === kind);
    Object.assign(of(KubeadmControlPlanes.kind).spec, spec);
    Object.assign(of(Clusters.kind).metadata, { labels: cluster.metadata.labels });
    return snapshot;
  }
  const files = new Files(objectsIn('pr.yaml', objects).manifests, 'default');
  const plan = await planFleet({ kube, files, presentOf, now: Date.now() });
  return { ...plan, contacted, text: fleetLines(plan, []).join('\n') };
}

test('what has been applied, on either side, changes nothing and reaches no workload cluster', async () => {
  expect(await planOf([rolloutPolicy(), ...[a, b, c].flatMap(all)])).toMatchObject({
    items: [],
    unchanged: { controlPlanes: 3, pools: 3 },
    contacted: [],
  });
});

test('an upgrade is listed by wave, with each pool after its control plane', async () => {
  const upgraded = (one, fields = {}) => [
    one.pool({ [VERSION]: 'v1.34.3' }),
    one.plane({ 'spec.version': 'v1.34.3', ...fields }),
  ];
  const held = { 'metadata.annotations': { [Annotation.hold]: 'INC-42' } };
  const { text, contacted } = await planOf([...upgraded(a, held), ...upgraded(b), ...all(c)]);
  expect(contacted.sort()).toEqual(['a', 'b']);
  expect(text).toMatchInlineSnapshot(`
    "Wave canary of RolloutPolicy fleet:
      KubeadmControlPlane b/cp: changed; 3 Machines to replace
        Changes: spec.version: v1.33.4 -> v1.34.3
        Note: Quorate does not run this control plane, or has not begun to. This is what it would do.
        Ends settled: The control plane matches its spec.
      MachineDeployment b/web: changed; 2 Machines to replace
        Changes: spec.template.spec.version: v1.33.4 -> v1.34.3
        Note: A policy paces no pool, so these Machines wait for no turn, window or approval of their own.
        Ends settled: The pool matches its spec.

    Wave production of RolloutPolicy fleet:
      KubeadmControlPlane a/cp: changed; 3 Machines to replace
        Changes: metadata.annotations.quorate.dev/hold
        Changes: spec.version: v1.33.4 -> v1.34.3
        Under a hold: "INC-42".
        Note: Quorate does not run this control plane, or has not begun to. This is what it would do.
        Stops at Waiting (RolloutHeld): The rollout is held: "INC-42". To go on, run: quorate resume -n a cp
      MachineDeployment a/web: changed; 2 Machines to replace
        Changes: spec.template.spec.version: v1.33.4 -> v1.34.3
        Note: A policy paces no pool, so these Machines wait for no turn, window or approval of their own.
        Stops at Waiting (ControlPlaneIsStable): Waiting for KubeadmControlPlane cp to finish its upgrade to v1.34.3.

    Affected: 2 control planes and 2 pools; 10 Machines to replace.
    Held up: 1 control plane and 1 pool.
    Unchanged: 1 control plane and 1 pool."
  `);
});

test('labels and policies move clusters, and a policy alone reaches no workload cluster', async () => {
  const relabelled = await planOf([
    a.cluster({ 'metadata.labels.tier': 'canary' }),
    c.cluster({ 'metadata.labels.fleet': undefined }),
  ]);
  expect(relabelled.items).toMatchObject([
    { namespace: 'a', wave: 'canary', previous: { wave: 'production' }, machines: { replace: 0 } },
    { namespace: 'c', previous: { policy: 'fleet' }, changes: [{ field: 'metadata.labels.fleet', of: 'Cluster' }] },
  ]);
  expect(relabelled.text).toContain('No policy:\n  KubeadmControlPlane c/cp');
  const rival = rolloutPolicy({
    'metadata.name': 'rival',
    spec: { clusterSelector: { matchLabels: { tier: 'canary' } } },
  });
  const { text, contacted } = await planOf([rolloutPolicy({ 'spec.waves': [{ name: 'everyone' }] }), rival]);
  expect(contacted).toEqual([]);
  expect(text).toMatchInlineSnapshot(`
    "RolloutPolicy fleet: changed
      Changes: spec.waves
    RolloutPolicy rival: created

    Wave everyone of RolloutPolicy fleet:
      KubeadmControlPlane a/cp: not edited; no Machine changes
        Moves from wave production to wave everyone of RolloutPolicy fleet.
      KubeadmControlPlane c/cp: not edited; no Machine changes
        Moves from wave production to wave everyone of RolloutPolicy fleet.

    No policy:
      KubeadmControlPlane b/cp: not edited; no Machine changes
        Loses its policy: it leaves wave canary of RolloutPolicy fleet.
        Note: RolloutPolicies fleet and rival select this control plane, so no rollout goes on. Leave it to one of them.

    Affected: 3 control planes and 0 pools; no Machine changes.
    Unchanged: 0 control planes and 0 pools."
  `);
});

test('a template that is edited under its name replaces nothing, for any who use it', async () => {
  const { items, contacted } = await planOf([a.template({ 'spec.template.spec.nodeProviderID': 'Late' })]);
  const item = {
    action: 'none',
    machines: { replace: 0 },
    notes: [expect.stringContaining('which replaces no Machine')],
  };
  expect([items, contacted]).toMatchObject([
    [
      { name: 'cp', ...item },
      { name: 'web', ...item },
    ],
    [],
  ]);
});

test.each([
  [{ 'spec.replicas': 5 }, { replace: 0, add: 3 }, undefined],
  [{ 'spec.replicas': 1, 'spec.template.spec.failureDomain': 'x' }, { replace: 1, remove: 1 }, undefined],
  [{ 'spec.template.metadata.labels': { a: 'b' } }, { replace: 0, add: 0, remove: 0 }, undefined],
  [{ 'spec.rollout.after': '2030-01-01T00:00:00Z' }, { replace: 2 }, undefined],
  [{ [VERSION]: 'v1.34.3' }, { replace: 2 }, 'KubernetesVersionSkew'],
  [{ 'spec.template.spec.infrastructureRef.name': 'absent' }, { replace: 2 }, 'TemplateMissing'],
  [{ [VERSION]: 'v1.33.5', 'metadata.annotations': { [Annotation.hold]: '' } }, { replace: 2 }, 'RolloutHeld'],
  [{ [VERSION]: 'v1.33.5', 'spec.paused': true }, { replace: 2 }, 'RolloutPaused'],
  [{ [VERSION]: 'v1.33.5', 'spec.rollout.strategy.type': 'OnDelete' }, { replace: 2 }, 'OnDelete'],
])('a pool with %j', async (fields, machines, reason) => {
  const { items, contacted } = await planOf([a.pool(fields)]);
  expect([items, items[0].end.reason, contacted]).toMatchObject([[{ machines, wave: 'production' }], reason, []]);
});

test('a pool in v1beta1 that says the same is unchanged', async () => {
  const infrastructureRef = {
    apiVersion: LocalMachineTemplates.apiVersion,
    kind: LocalMachineTemplates.kind,
    name: 'small',
    namespace: 'a',
  };
  const older = a.pool({
    apiVersion: 'cluster.x-k8s.io/v1beta1',
    'spec.template.spec.infrastructureRef': infrastructureRef,
    'spec.strategy': { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } },
    'spec.revisionHistoryLimit': 1,
  });
  expect(await planOf([older])).toMatchObject({ items: [], unchanged: { pools: 1 } });
});

test('a kind that is not predicted is reported only where it changes', async () => {
  const [{ apiVersion, kind, metadata, spec }] = await server.client.list(MachineSets, { namespace: 'a' });
  const set = (replicas: number) => ({ apiVersion, kind, metadata, spec: { ...spec, replicas } });
  expect((await planOf([set(spec.replicas)])).items).toEqual([]);
  expect((await planOf([set(9)])).items).toMatchObject([{ changes: [{ field: 'spec.replicas' }], incomplete: true }]);
});

test('a misspelt kind is not passed over', async () => {
  const objects = [rolloutPolicy({ kind: 'RolloutPolicies' }), a.pool({ kind: 'MachineDeploymnt' })];
  expect((await planOf(objects)).items).toMatchObject([
    { invalid: true, error: expect.stringContaining('no such kind') },
  ]);
  expect(new Files(objectsIn('pr.yaml', objects).manifests, 'default').notes).toEqual([
    expect.stringContaining('MachineDeploymnt a/web was not planned'),
  ]);
});

test('a namespace that may not be read and a wrong manifest hide no other object', async () => {
  const kube = Object.create(server.client);
  kube.get = (resource, key) =>
    key.namespace === 'c'
      ? Promise.reject(new KubeError(403, 'Forbidden', 'forbidden'))
      : server.client.get(resource, key);
  const { items } = await planOf([c.plane(), a.pool({ 'spec.replica': 1 }), b.pool({ 'spec.replicas': 3 })], kube);
  expect(items).toMatchObject([
    { namespace: 'b', machines: { add: 1 } },
    {
      namespace: 'a',
      invalid: true,
      error: expect.stringContaining('pr.yaml: MachineDeployment a/web: spec.replica:'),
    },
    { namespace: 'c', error: 'forbidden' },
  ]);
});

describe('the command', () => {
  const write = (name: string, ...objects: object[]) => {
    writeFileSync(join(folder, name), objects.map((object) => stringify(object)).join('---\n'));
    return join(folder, name);
  };
  const run = (...args: string[]) => {
    const { status, stdout, stderr } = quorate([
      'plan',
      ...args,
      '--detailed-exitcode',
      '-o',
      'json',
      '--kubeconfig',
      server.kubeconfigPath,
    ]);
    return { status, stderr, ...JSON.parse(stdout || '{}') };
  };

  test('takes the files of a glob, and foresees a new cluster in its wave', () => {
    const files = [write('a.yaml', ...all(a)), write('n.yaml', ...all(manifestsOf('new', 'canary')))];
    expect(run('-f', ...files)).toMatchObject({
      status: 3,
      items: [
        { name: 'cp', action: 'create', wave: 'canary', machines: { add: 3 }, end: { state: 'settled' } },
        { name: 'web', action: 'create', wave: 'canary', machines: { add: 2 }, end: { state: 'settled' } },
      ],
      unchanged: { controlPlanes: 1, pools: 1 },
    });
  });

  test('plans the rest of a folder with a broken file, and exits 2', () => {
    mkdirSync(join(folder, 'pr'));
    writeFileSync(join(folder, 'pr/broken.yaml'), 'a: [');
    write('pr/pool.yaml', a.pool({ 'spec.replicas': 3 }));
    expect(run('-f', join(folder, 'pr'))).toMatchObject({
      status: 2,
      items: [{ changes: [{ field: 'spec.replicas', from: 2, to: 3 }] }],
      findings: [{ file: expect.stringContaining('broken.yaml') }],
    });
  });

  test('plans one pool by its name', () => {
    const file = write('pool.yaml', b.pool({ [VERSION]: 'v1.34.3' }));
    expect(run('-f', file, 'pool/web')).toMatchObject({ status: 4, namespace: 'b', end: { state: 'blocked' } });
    expect(run('pool/web', '-n', 'b')).toMatchObject({ status: 0, action: 'none', end: { state: 'settled' } });
  });
});

describe('a Cluster with a topology', () => {
  const t = manifestsOf('t');
  const entry = (name: string, replicas: number) => ({ class: 'worker', name, replicas });
  const topology = {
    classRef: { name: 'edge' },
    version: 'v1.33.4',
    controlPlane: { replicas: 3 },
    variables: [{ name: 'password', value: 'hunter2' }],
    workers: { machineDeployments: [entry('web', 2)] },
  };
  const cluster = (fields = {}) => t.cluster({ spec: { topology }, ...fields });

  beforeAll(async () => {
    const { client } = server;
    const { metadata, spec } = await client.get(CustomResourceDefinitions, { name: 'clusters.cluster.x-k8s.io' });
    const { properties } = spec.versions[0].schema.openAPIV3Schema.properties.spec;
    properties.topology = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    await client.patch(CustomResourceDefinitions, { name: metadata.name }, { spec });
    await until(() => apply([cluster()]));
    await apply([
      t.plane(),
      t.template(),
      t.pool({ 'metadata.labels': { 'topology.cluster.x-k8s.io/deployment-name': 'web' } }),
    ]);
    // As Cluster API's controller and webhook would.
    const variables = [...topology.variables, { name: 'region', value: 'default' }];
    await client.patch(
      Clusters,
      { namespace: 't', name: 't' },
      { spec: { ...t.cluster().spec, topology: { variables } } },
    );
    await bringUp('t');
  });

  test('is unchanged by what a webhook has filled in', async () => {
    expect(await planOf([cluster()])).toMatchObject({ items: [], unchanged: { controlPlanes: 1, pools: 1 } });
  });

  test('passes its version and replicas on to its control plane and pools', async () => {
    const pools = [entry('web', 3), entry('gpu', 4)];
    const { text } = await planOf([
      cluster({ 'spec.topology.version': 'v1.34.3', 'spec.topology.workers.machineDeployments': pools }),
    ]);
    expect(text).toMatchInlineSnapshot(`
      "Wave production of RolloutPolicy fleet:
        KubeadmControlPlane t/cp: changed; 3 Machines to replace
          Changes in its Cluster: spec.topology.version: v1.33.4 -> v1.34.3
          Note: Quorate does not run this control plane, or has not begun to. This is what it would do.
          Ends settled: The control plane matches its spec.
        MachineDeployment t/t-gpu: created; 4 Machines to add
          Note: Its ClusterClass makes it, so only the number of its Machines is known.
        MachineDeployment t/web: changed; 2 Machines to replace, 1 to add
          Changes in its Cluster: spec.topology.version: v1.33.4 -> v1.34.3
          Changes in its Cluster: spec.topology.workers.machineDeployments.web.replicas: 2 -> 3
          Note: A policy paces no pool, so these Machines wait for no turn, window or approval of their own.
          Ends settled: The pool matches its spec.

      Affected: 1 control plane and 2 pools; 5 Machines to replace, 5 to add.
      Unchanged: 0 control planes and 0 pools."
    `);
  });

  test('deletes a pool that it no longer names, without a look at the workload cluster', async () => {
    expect(await planOf([cluster({ 'spec.topology.workers': undefined })])).toMatchObject({
      items: [{ name: 'web', action: 'delete', machines: { remove: 2 } }],
      contacted: [],
    });
  });

  test('does not claim to know what a variable does, and shows no value of one', async () => {
    const plan = await planOf([cluster({ 'spec.topology.variables': [{ name: 'password', value: 'hunter3' }] })]);
    const item = { incomplete: true, changes: [{ field: 'spec.topology.variables.password.value' }] };
    expect(plan.items).toMatchObject([item, item]);
    expect(JSON.stringify(plan)).not.toContain('hunter');
  });
});
