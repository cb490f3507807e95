// The commands that freeze, and the watcher's audit trail, on a real API server.
import { execa } from 'execa';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Events } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { trailOf } from '../../src/objects/audit.js';
import { holdsOf } from '../../src/objects/hold.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { Auditor } from '../../workers/watcher/audit/auditor.js';
import { accountOn } from '../support/accounts.js';
import { Paced, policyOf } from '../support/policy.js';
import { kubectlFor, startTestApiServer, type TestApiServer } from '../support/stack.js';
import { poolOf } from '../support/standalone.js';

const SOON = { timeout: 60_000, interval: 100 };
const namespace = 'default';
const [ALICE, BOB] = ['alice', 'bob'].map((name) => `system:serviceaccount:default:${name}`);
const kubeconfigs = { alice: '', bob: '', carol: '' };
let server: TestApiServer;

beforeAll(async () => {
  server = await startTestApiServer();
  await installCrds(server.client, [Clusters, KubeadmControlPlanes, MachineDeployments, RolloutPolicies]);
  for (const name of ['alice', 'bob'])
    kubeconfigs[name] = await accountOn(server.kubeconfigPath, namespace, name, 'cluster-admin');
});
afterAll(() => server?.stop());

const quorate = (who, ...args: string[]) =>
  execa(process.execPath, [QUORATE_BIN, ...args], { env: { KUBECONFIG: kubeconfigs[who] }, reject: false });
const plane = (name: string) => server.client.get(KubeadmControlPlanes, { namespace, name });
const holds = async (name: string) => holdsOf(await plane(name)).map(({ by, reason }) => [by, reason]);
const annotate = (name: string, annotations, resource = KubeadmControlPlanes) =>
  server.client.patch(resource, { namespace, name }, { metadata: { annotations } });

async function create(name: string, clusterLabels = {}) {
  const { apiVersion, kind, spec } = new Paced(policyOf()).plane;
  const metadata = { namespace, name, labels: { 'cluster.x-k8s.io/cluster-name': name } };
  await server.client.create(KubeadmControlPlanes, { apiVersion, kind, metadata, spec });
  const cluster = { apiVersion: Clusters.apiVersion, kind: Clusters.kind, spec: {} };
  await server.client.create(Clusters, { ...cluster, metadata: { namespace, name, labels: clusterLabels } });
}

test('two people who hold at the same moment, with no name, each lift only their own', async () => {
  await create('shared');
  await Promise.all([
    quorate('alice', 'hold', 'shared', '--reason', 'a migration'),
    quorate('bob', 'hold', 'shared', '--reason', 'INC-42'),
  ]);
  expect((await holds('shared')).sort()).toEqual([
    [ALICE, 'a migration'],
    [BOB, 'INC-42'],
  ]);
  expect((await plane('shared')).metadata.annotations).toHaveProperty(['quorate.dev/hold']);
  expect((await quorate('bob', 'resume', 'shared')).stdout).toContain(`by ${ALICE} at `);
  await quorate('bob', 'resume', '-A');
  expect(await holds('shared')).toEqual([[ALICE, 'a migration']]);
  expect(JSON.parse((await quorate('alice', 'resume', 'shared', '-o', 'json')).stdout)).toMatchObject({
    hold: null,
    written: true,
  });
});

test("a selector takes a Cluster's labels, its pools too, and a wrong name keeps no other from being held", async () => {
  await Promise.all([create('edge', { site: 'oslo' }), create('other', { site: 'lima' })]);
  await server.client.create(MachineDeployments, poolOf('web'));
  const { items } = JSON.parse(
    (await quorate('alice', 'hold', '-l', 'site=oslo', '--name', 'INC-1', '-o', 'json')).stdout,
  );
  expect(items.map(({ name, hold }) => [name, hold])).toEqual(
    ['edge', 'web'].map((name) => [name, 'INC-1: no reason was given']),
  );

  const partly = await quorate('alice', 'hold', 'typo', 'other');
  expect([partly.exitCode, partly.stderr, await holds('other')]).toEqual([
    1,
    expect.stringContaining('typo'),
    [[ALICE, 'no reason was given']],
  ]);
  const usage = [
    ['hold'],
    ['hold', '-l', ''],
    ['hold', 'edge', '-A'],
    ['hold', 'edge', '--name', 'a b'],
    ['override', 'edge'],
  ];
  for (const { exitCode } of await Promise.all(usage.map((args) => quorate('alice', ...args))))
    expect(exitCode).toBe(2);
  expect((await quorate('alice', 'hold', '-l', 'site=nowhere')).exitCode).toBe(1);
});

test('who may not list Clusters cannot select by what a label is not', async () => {
  await create('guarded', { tier: 'prod' });
  await quorate('alice', 'hold', 'guarded', '--name', 'INC-2');
  const resources = '--resource=kubeadmcontrolplanes,machinedeployments,rolloutpolicies';
  await kubectlFor(server)(['create', 'clusterrole', 'planes', '--verb=get,list,patch', resources]);
  kubeconfigs.carol = await accountOn(server.kubeconfigPath, namespace, 'carol', 'planes');
  for (const selector of ['tier!=prod', 'cluster.x-k8s.io/cluster-name=guarded,!tier'])
    expect(await quorate('carol', 'resume', '-l', selector, '--all-holds')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('could select what the labels of a Cluster exclude'),
    });
  expect(await holds('guarded')).toHaveLength(1);
  await quorate('carol', 'resume', '-l', 'cluster.x-k8s.io/cluster-name=guarded', '--all-holds');
  expect(await holds('guarded')).toEqual([]);
});

test('the API server refuses a policy that selects by nothing', async () => {
  await expect(server.client.create(RolloutPolicies, { ...policyOf(), spec: {} })).rejects.toThrow('needs a selector');
});

/** As one replica. The result is its log. */
function audit(name: string) {
  const [stop, lines] = [new AbortController(), []];
  onTestFinished(() => stop.abort());
  const auditor = new Auditor(server.client, pino({}, { write: (line) => lines.push(JSON.parse(line)) }), stop.signal);
  const options = { signal: stop.signal, selection: { fields: { 'metadata.name': name } }, onError: () => {} };
  const informers = [KubeadmControlPlanes, RolloutPolicies].map(
    (kind) => new Informer(async () => server.client, kind, options),
  );
  for (const objects of informers) auditor.follow({ objects, serves: () => true });
  return { lines, listed: Promise.all(informers.map(({ tried }) => tried)) };
}
const eventsOf = async (name: string) =>
  (await server.client.list(Events, { fields: { 'involvedObject.name': name } }))
    .map(({ reason, message }) => `${reason}: ${message.replace(/ at \S+Z/, '')}`)
    .sort();

test('each entry has one Event and one log line between two replicas, also from before they started', async () => {
  await create('told');
  for (const verb of ['hold', 'resume', 'hold']) await quorate('alice', verb, 'told', '--reason', 'again');
  await annotate('told', { 'quorate.dev/hold': null, 'hold.quorate.dev/night': 'by hand' });
  const replicas = [audit('told'), audit('told')];
  await Promise.all(replicas.map(({ listed }) => listed));
  await expect.poll(async () => trailOf(await plane('told')).length, SOON).toBe(5);
  await annotate('told', { 'quorate.dev/replace': 'told-a' });

  await expect
    .poll(() => eventsOf('told'), SOON)
    .toEqual([
      'Held: Hold night placed by a direct edit: "by hand"',
      `Held: Hold placed by ${ALICE}: "again"`,
      `Held: Hold placed by ${ALICE}: "again"`,
      'ReplaceRequested: Replacement of told-a requested by a direct edit',
      'Resumed: Hold lifted by a direct edit',
      `Resumed: Hold lifted by ${ALICE}: "again"`,
    ]);
  await expect.poll(() => replicas.flatMap(({ lines }) => lines).length, SOON).toBe(6);
  const trail = trailOf(await plane('told'));
  expect(trail).toHaveLength(6);

  await annotate('told', { 'quorate.dev/audit': JSON.stringify(trail.slice(0, 2)) });
  await expect.poll(async () => trailOf(await plane('told')), SOON).toEqual(trail);
  await annotate('told', null);
  await expect
    .poll(async () => trailOf(await plane('told')), SOON)
    .toMatchObject([...trail, { action: 'resume', subject: 'night' }]);
  await expect.poll(() => replicas.flatMap(({ lines }) => lines).length, SOON).toBe(7);
});

test('a backup that is waived by hand has an entry', async () => {
  await create('waived');
  await audit('waived').listed;
  await annotate('waived', { 'quorate.dev/skip-backup': 'v1.34.3' });
  await expect
    .poll(() => eventsOf('waived'), SOON)
    .toEqual(['BackupWaived: Backup waived for v1.34.3 by a direct edit']);
});

test("a policy's pause, and an approval by hand, have Events where kubectl looks for them", async () => {
  await server.client.create(RolloutPolicies, policyOf({}, 'paused'));
  await audit('paused').listed;
  await quorate('bob', 'hold', 'policy/paused', '--reason', 'lunch');
  await annotate('paused', { 'approved.quorate.dev/all': '0123456789ab' }, RolloutPolicies);
  await expect.poll(() => eventsOf('paused'), SOON).toHaveLength(2);
  const described = await server.kubectl(['describe', 'rolloutpolicy', 'paused']);
  expect(described).toMatch(
    new RegExp(
      `Held .* Hold placed by ${BOB} .*\n.*Approved .* Wave all approved by a direct edit|Approved .*\n.*Held `,
    ),
  );
});
