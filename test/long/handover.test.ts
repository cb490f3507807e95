import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import getPort from 'get-port';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ConfigMaps, Events, Namespaces, Secrets } from '../../src/api/core.js';
import { ExtensionConfigs } from '../../src/api/extension-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf } from '../../src/api/objects.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { OWN_CONDITIONS } from '../../src/control-plane/model/pause.js';
import { conditionOf, newCondition, timestamp, withConditions } from '../../src/objects/conditions.js';
import { annotatedBy } from '../../src/objects/managed-fields.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { installCrds } from '../../src/standalone/crds/install.js';
import { auditLog, nonReads } from '../support/audit.js';
import { type TestCluster, VERSION } from '../support/site/cluster.js';
import { Gate } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

// The standalone roles build a cluster and are stopped. From then on the tests play upstream's controller, and each
// goes on from the one before. test/upstream has the real one.

const audits = { management: auditLog(), workload: auditLog() };
const gates = { claim: new Gate(), letGo: new Gate(), clear: new Gate() };
const ALWAYS_WRITTEN = OWN_CONDITIONS.filter((type) => type !== 'TemporalUnavailable');
/** What a later takeover needs to know of the cluster, and who has moved it. */
const KEPT: string[] = [Annotation.initialized, Annotation.clusterUid, Annotation.audit];

let site: Site;
let edge: TestCluster;
let identity: unknown;

beforeAll(async () => {
  site = await startSite({ apiServerFlags: audits.management.flags });
  edge = await site.cluster('edge');
  edge.workload.apiServerFlags = audits.workload.flags;
  await edge.apply();
  await edge.settled();
  await site.killWorker();
  // They are bound to the standalone worker's task queue.
  for (const { workflowId } of await running()) await site.temporal.workflow.getHandle(workflowId).terminate();
  await setStatus(({ conditions }) => ({
    conditions: conditions.filter(({ type }) => !OWN_CONDITIONS.includes(type)),
  }));
  await annotate({ [Annotation.standalone]: null });
  identity = await identityOfEdge();

  // Its Cluster does not exist, so it is never settled.
  const draft = await site.cluster('draft');
  const labels = { 'cluster.x-k8s.io/cluster-name': 'draft', tier: 'test' };
  await draft.create(KubeadmControlPlanes, { metadata: { labels }, spec: (await edge.plane()).spec });
});
afterAll(async () => {
  await site?.stop();
  for (const audit of Object.values(audits)) audit.remove();
});
afterEach(async () => expect(await identityOfEdge()).toEqual(identity));

async function identityOfEdge() {
  const ca = await site.management.get(Secrets, { namespace: 'edge', name: 'edge-ca' });
  return [await edge.everMade(Machines), (await edge.machines()).map(({ metadata }) => metadata.uid), ca?.data];
}

const running = () => site.workflows("ExecutionStatus = 'Running'");
const annotate = (annotations) => site.management.patch(KubeadmControlPlanes, edge.key, { metadata: { annotations } });
const annotation = async (name: string) => annotationOf(await edge.plane(), name);
const held = (command: string) => until(async () => expect(await annotation(Annotation.handover)).toBe(command));

function setStatus(change) {
  return until(async () => {
    const plane = await edge.plane();
    const patch = { status: change(plane.status, plane) };
    await site.management.patch(KubeadmControlPlanes, plane.metadata, patch, { subresource: 'status' });
  });
}

function upstreamReports(paused: boolean) {
  return setStatus((_, plane) => ({
    conditions: withConditions(plane, [newCondition('Paused', paused, 'Reported')], Date.now()),
    ...(!paused && { observedGeneration: plane.metadata.generation }),
  }));
}

async function marks() {
  const { metadata, status } = await edge.plane();
  const types = (status?.conditions ?? []).map(({ type }) => type).filter((type) => OWN_CONDITIONS.includes(type));
  return [...Object.keys(metadata.annotations ?? {}).filter((name) => !KEPT.includes(name)), ...types];
}

const start = (verb: string, ...more: string[]) => site.quorate([verb, 'edge', '-n', 'edge', '-o', 'json', ...more]);
async function ended(command: ReturnType<typeof start>) {
  const { exitCode, stdout, stderr } = await command;
  expect(stderr).toMatch(/^(Using context \S+ \(https:\S+\))?$/);
  const { items } = JSON.parse(stdout);
  return { exitCode, items, ...items[0] };
}

async function takeOver() {
  const command = start('takeover');
  await held('takeover');
  await upstreamReports(true);
  expect(await ended(command)).toMatchObject({ exitCode: 0, outcome: 'done' });
  await until(async () => expect((await edge.condition('Waiting'))?.status).toBe('False'));
}

/** Upstream answers once the annotation has gone. */
async function released(command: ReturnType<typeof start>) {
  await until(async () => expect(await annotation(Annotation.paused)).toBeUndefined());
  await upstreamReports(false);
  expect(await ended(command)).toMatchObject({ exitCode: 0, outcome: 'done' });
  expect(await marks()).toEqual([]);
}

describe('with no worker', () => {
  test.each([
    ['nothing in a kubeadm-config that nobody has edited', undefined, []],
    ['a name that was added to kubeadm-config by hand', ['by-hand.example'], ['apiServer.certSANs']],
  ])('shadow, takeover and plan warn of %s', async (_, certSANs, fields) => {
    const key = { namespace: 'kube-system', name: 'kubeadm-config' };
    const { data } = await edge.workload.kube.get(ConfigMaps, key);
    onTestFinished(() => edge.workload.kube.patch(ConfigMaps, key, { data }));
    const stored = parse(data.ClusterConfiguration);
    const ClusterConfiguration = stringify({ ...stored, apiServer: { ...stored.apiServer, certSANs } });
    await edge.workload.kube.patch(ConfigMaps, key, { data: { ClusterConfiguration } });

    for (const command of [['shadow'], ['takeover', 'edge', '--dry-run'], ['plan', 'edge']]) {
      const [text, json] = await Promise.all(
        [[], ['-o', 'json']].map((output) => site.quorate([...command, '-n', 'edge', ...output])),
      );
      const answer = JSON.parse(json.stdout);
      expect([text.exitCode, (answer.items?.[0] ?? answer).droppedByRollout], text.stdout).toEqual([0, fields]);
      expect(text.stdout.match(/Warning: .*kubeadm-config: (.*)\. Move/)?.[1]).toBe(fields[0]);
      expect(text.stdout + json.stdout).not.toContain('by-hand.example');
    }
  });

  test('shadow and dry runs write nothing to either cluster, even with work to do', async () => {
    const [management, workload] = [audits.management.fromNow(), audits.workload.fromNow()];
    const dry = await ended(site.quorate(['takeover', '--all', '-A', '--dry-run', '-o', 'json']));
    expect(dry.items.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual(['draft refused', 'edge ready']);
    expect(dry.exitCode).toBe(1);
    expect(management()).toContain('get kubeadmcontrolplanes');
    expect(nonReads(management())).toEqual([]);

    await edge.edit({ version: 'v1.34.4' });
    await annotate({ [Annotation.paused]: 'quorate' });
    expect(nonReads(management())).toEqual(['patch kubeadmcontrolplanes']);
    const afterEdit = audits.management.fromNow();
    const [shadow, release] = await Promise.all([site.quorate(['shadow']), ended(start('release', '--dry-run'))]);
    expect(shadow.exitCode).toBe(0);
    expect(shadow.stdout).toMatch(/^draft\/draft: wait: .*^edge\/edge: createMachine: /ms);
    expect(shadow.stdout).toContain('status.upToDateReplicas is 1, and Quorate finds 0');
    expect(release).toMatchObject({ outcome: 'ready', notes: [expect.stringMatching(/will replace .*spec.version/)] });
    expect(nonReads(afterEdit())).toEqual([]);
    expect(workload()).toEqual(expect.arrayContaining(['list nodes', expect.stringContaining('pods/portforward')]));
    expect(nonReads(workload()).filter((request) => request !== 'create pods/portforward')).toEqual([]);

    await annotate({ [Annotation.paused]: null });
    await edge.edit({ version: VERSION });
    await upstreamReports(false);
  });

  test("shadow reports what it may read beside what it may not, under the shadow's role", async () => {
    await site.kubectl(['apply', '-k', join(PACKAGE_ROOT, 'deploy/shadow')]);
    const grant = (...args: string[]) => site.kubectl(['create', ...args, '--serviceaccount=default:narrow']);
    await site.kubectl(['create', 'serviceaccount', 'narrow']);
    await site.kubectl(['create', 'clusterrole', 'lister', '--verb=get,list', '--resource=kubeadmcontrolplanes,crds']);
    await grant('clusterrolebinding', 'narrow', '--clusterrole=lister');
    await grant('rolebinding', 'narrow', '-n', 'edge', '--clusterrole=quorate-shadow');
    const config = JSON.parse(await site.kubectl(['config', 'view', '--raw', '-o', 'json']));
    config.users[0].user = { token: await site.kubectl(['create', 'token', 'narrow']) };
    const KUBECONFIG = join(site.dir, 'narrow.json');
    await writeFile(KUBECONFIG, JSON.stringify(config));

    const { exitCode, stdout, stderr } = await site.quorate(['shadow', '-o', 'json', '--kubeconfig', KUBECONFIG]);
    expect(stderr).toMatch(/^quorate: one kind of control plane is left out: rke2controlplanes.* is forbidden.*$/);
    expect(JSON.parse(stdout).items).toMatchObject([
      { name: 'draft', error: expect.stringContaining('forbidden') },
      { name: 'edge', controller: 'upstream', next: { action: 'none' }, housekeeping: [], differences: [] },
    ]);
    expect(exitCode).toBe(1);
  });

  test('a namespace or a selector narrows the choice', async () => {
    const names = async (...args: string[]) =>
      (await ended(site.quorate([...args, '-o', 'json']))).items.map(({ name }) => name);
    expect(await names('shadow', '-n', 'draft')).toEqual(['draft']);
    expect(await names('takeover', '-A', '-l', 'tier notin (test)', '--dry-run')).toEqual(['edge']);
    expect(await names('release', '-A', '--all')).toEqual([]);
  });

  test.concurrent.each([
    [2, ['takeover']],
    [2, ['takeover', '-l', '']],
    [2, ['release', 'edge', '--all']],
    [2, ['shadow', '-l', 'a in (']],
    [1, ['release', 'edge']],
  ])('exits %i on %j', async (exitCode, args) => {
    expect(await site.quorate(args)).toMatchObject({
      exitCode,
      stdout: '',
      stderr: expect.stringMatching(/^quorate: /m),
    });
  });

  test('takeover accepts an extension that updates Machines of the namespace in place', async () => {
    await installCrds(site.management, [ExtensionConfigs]);
    const { apiVersion, kind } = ExtensionConfigs;
    const homes = ['edge', 'draft'];
    for (const name of homes) {
      const spec = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } };
      await site.management.create(ExtensionConfigs, { apiVersion, kind, metadata: { name }, spec });
      const status = { handlers: [{ requestHook: { hook: 'CanUpdateMachine' } }] };
      await site.management.patch(ExtensionConfigs, { name }, { status }, { subresource: 'status' });
    }
    expect(await ended(start('takeover', '--dry-run'))).toMatchObject({ exitCode: 0, outcome: 'ready' });
    await site.management.delete(ExtensionConfigs, { name: 'edge' });
  });
});

describe('beside a worker', () => {
  let healthPort: number;
  const startWorker = () => site.startWorker([`--health-port=${healthPort}`]);
  const losses = async () =>
    (await site.management.list(Events, { namespace: 'edge' })).filter(({ reason }) => reason === 'HandoverLost');
  const lostInMetrics = async () =>
    (await (await fetch(`http://127.0.0.1:${healthPort}/metrics`)).text()).match(/^quorate_handover_lost.*/gm) ?? [];
  const stands = (type: string, reason: string) =>
    until(async () => expect((await edge.condition(type))?.reason).toBe(reason));
  const onEdge = (verb: string, ...more: string[]) => site.quorate([verb, 'edge', '-n', 'edge', ...more]);
  async function setVersion(version: string) {
    await edge.edit({ version });
    await upstreamReports(true);
  }

  beforeAll(async () => {
    healthPort = await getPort();
    await startWorker();
    const update = { resource: KubeadmControlPlanes, operation: 'UPDATE' } as const;
    const has = (plane, name: string) => annotationOf(plane, name) !== undefined;
    await edge.intercept({
      ...update,
      admit(plane, before) {
        if (has(plane, Annotation.intent) && !has(before, Annotation.intent)) return gates.claim.pass();
        return has(before, Annotation.paused) && !has(plane, Annotation.paused) ? gates.letGo.pass() : undefined;
      },
    });
    await edge.intercept({
      ...update,
      subresource: 'status',
      admit: (plane) => (conditionOf(plane, 'Waiting') ? undefined : gates.clear.pass()),
    });
  });
  const waitsFor = (words: string) =>
    until(async () => expect((await edge.condition('Waiting'))?.message).toContain(words));

  test('takeover gives up, and leaves nothing, when upstream never reports the pause', async () => {
    const killed = start('takeover');
    await waitsFor('report Paused');
    killed.kill('SIGKILL');
    await killed;
    const reasons = [expect.stringContaining('has not reported Paused')];
    expect(await ended(start('takeover', '--timeout', '1s'))).toMatchObject({
      exitCode: 1,
      outcome: 'failed',
      reasons,
    });
    expect(await marks()).toEqual([]);
  });

  test('takeover hands back a change that began before upstream stopped, and Quorate touches nothing', async () => {
    const killed = start('takeover');
    await held('takeover');
    killed.kill('SIGKILL');
    await killed;
    await edge.edit({ version: 'v1.34.4' });
    await upstreamReports(true);
    await waitsFor('A takeover is under way');

    const { outcome, reasons } = await ended(start('takeover'));
    expect([outcome, ...reasons].join('\n')).toMatch(/^refused.*Quorate would replace .*spec.version/s);
    expect(await marks()).toEqual([]);
    await edge.edit({ version: VERSION });
    await upstreamReports(false);
  });

  test('neither command overwrites a pause that someone sets meanwhile', async () => {
    const command = start('takeover');
    await held('takeover');
    await annotate({ [Annotation.paused]: 'maintenance' });
    const refused = { exitCode: 1, outcome: 'refused', reasons: [expect.stringContaining('"maintenance"')] };
    expect(await ended(command)).toMatchObject(refused);
    expect(await ended(start('release'))).toMatchObject(refused);
    expect(await marks()).toEqual([Annotation.paused]);
    expect(await annotation(Annotation.paused)).toBe('maintenance');
    await annotate({ [Annotation.paused]: null });
  });

  test('takeover starts Quorate, and a second one writes nothing', async () => {
    await takeOver();
    expect((await marks()).sort()).toEqual([Annotation.paused, ...ALWAYS_WRITTEN].sort());
    const { resourceVersion } = (await edge.plane()).metadata;
    expect(await ended(start('takeover'))).toMatchObject({ exitCode: 0, outcome: 'unchanged' });
    expect((await edge.plane()).metadata.resourceVersion).toBe(resourceVersion);
  });

  test('status shows a hold, and release refuses a held change unless it is told to allow it', async () => {
    const pausedSince = annotatedBy(await edge.plane(), Annotation.paused);
    await onEdge('hold', '--reason', 'audit');
    expect((await site.quorate(['status', '-n', 'edge'])).stdout).toMatch(/HOLD\n.* audit$/);
    expect(annotatedBy(await edge.plane(), Annotation.paused)).toBe(pausedSince);
    await setVersion('v1.34.4');
    await stands('Waiting', 'RolloutHeld');

    const writes = audits.management.fromNow();
    const { exitCode, outcome, reasons } = await ended(start('release'));
    expect([exitCode, outcome, reasons.join(' ')]).toEqual([
      1,
      'refused',
      expect.stringMatching(/held: "audit".*--allow-rollout/),
    ]);
    expect(nonReads(writes())).not.toContain('patch kubeadmcontrolplanes');
    expect(await ended(start('release', '--allow-rollout', '--dry-run'))).toMatchObject({ outcome: 'ready' });
  });

  test("a rollout outlasts its policy's CRD, until resume lets it go", async () => {
    const { apiVersion, kind } = RolloutPolicies;
    const spec = { selector: {}, waves: [{ name: 'spare', selector: { matchLabels: { no: 'ne' } }, optional: true }] };
    spec.waves.push({ name: 'production', approval: true });
    await site.management.create(RolloutPolicies, { apiVersion, kind, metadata: { name: 'fleet' }, spec });
    await annotate({ [Annotation.hold]: null });
    await stands('Waiting', 'RolloutApproval');
    expect(await onEdge('resume', '--without-policy')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('RolloutPolicy fleet selects edge/edge'),
    });

    await site.kubectl(['delete', 'crd', 'rolloutpolicies.quorate.dev']);
    await stands('Blocked', 'PolicyMissing');
    expect((await onEdge('resume')).stderr).toContain('--without-policy');
    const claim = gates.claim.close();
    const [, command] = (await edge.condition('Blocked')).message.split('run: quorate ');
    expect((await site.quorate(command.split(' '))).exitCode).toBe(0);
    await claim.reached();
    await setVersion(VERSION);
    claim.allow();
    await stands('Settled', 'Settled');
  });

  test('release waits out a claim that lands before its own write', async () => {
    const gate = gates.letGo.close();
    const command = start('release');
    await gate.reached();
    const claim = (lifeMs: number) =>
      annotate({
        [Annotation.intent]: JSON.stringify({ action: 'createMachine', expiresAt: timestamp(Date.now() + lifeMs) }),
      });
    await claim(3_600_000);
    gate.allow();
    await waitsFor('A release is under way');
    expect(await annotation(Annotation.paused)).toBe('quorate');
    await claim(0);
    await released(command);
  });

  test('a claim that comes after a release fails, and a release killed half way is finished by the next', async () => {
    await takeOver();
    const [claim, clear] = [gates.claim.close(), gates.clear.close()];
    await edge.edit({ replicas: 3 });
    await upstreamReports(true);
    await claim.reached();

    const killed = start('release');
    await clear.reached();
    killed.kill('SIGKILL');
    await killed;
    clear.fail();
    claim.allow();
    await until(async () => expect(await running()).toEqual([]));
    expect(await marks()).toEqual(expect.arrayContaining(ALWAYS_WRITTEN));

    await upstreamReports(false);
    await released(site.quorate(['release', '--all', '-A', '-o', 'json']));
    const system = await edge.workload.kube.get(Namespaces, { name: 'kube-system' });
    expect(await Promise.all(KEPT.map(annotation))).toEqual([
      'true',
      system.metadata.uid,
      expect.stringContaining('"action":"release"'),
    ]);
  });

  test('no release and no takeover so far has passed for a lost handover', async () => {
    expect([await losses(), await lostInMetrics()]).toEqual([[], []]);
  });

  test('kubectl replace while no worker runs raises an Event and the metric, until a release', async () => {
    await edge.edit({ replicas: 1 });
    await setStatus(({ conditions }) => ({ conditions: conditions.filter(({ type }) => type !== 'ScalingUp') }));
    await upstreamReports(false);
    await takeOver();
    await site.killWorker();
    const { metadata, status: _, ...manifest } = await edge.plane();
    const replacement = { ...manifest, metadata: { ...metadata, annotations: undefined, managedFields: undefined } };
    await site.kubectl(['replace', '-f', '-'], JSON.stringify(replacement));
    await startWorker();

    await stands('HandedOver', 'HandoverLost');
    await until(async () => expect(await losses()).toMatchObject([{ type: 'Warning', involvedObject: edge.key }]));
    expect(await marks()).toEqual(['HandedOver']);
    expect(await lostInMetrics()).toEqual([
      'quorate_handover_lost{kind="KubeadmControlPlane",namespace="edge",name="edge"} 1',
    ]);
    expect((await site.quorate(['status', '-n', 'edge'])).stderr).toContain('quorate takeover -n edge edge');

    await upstreamReports(false);
    await released(start('release'));
    await until(async () => expect(await lostInMetrics()).toEqual([]));
  });

  test("the API server's record tells when a pause was put back, which RKE2's quiet period counts from", async () => {
    const pause = (change: string) => site.kubectl(['annotate', '-n', 'edge', 'kubeadmcontrolplane', 'edge', change]);
    await pause(`${Annotation.paused}=quorate`);
    await pause(`${Annotation.paused}-`);
    expect(annotatedBy(await edge.plane(), Annotation.paused)).toBeUndefined();
    const before = Date.now();
    await pause(`${Annotation.paused}=quorate`);
    expect(annotatedBy(await edge.plane(), Annotation.paused)).toBeGreaterThan(before);
  });
});
