import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import { glob } from 'tinyglobby';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Events, Pods } from '../../src/api/core.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { flags, type Running, startServer } from '../../src/local/stack/server.js';
import { stackTools } from '../../src/local/tools.js';
import { DEFAULT_GRACE } from '../../src/objects/last-known.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { standaloneRoles } from '../../workers/roles/standalone.js';
import { withBackup } from '../support/backup/policy.js';
import { CHART, helm } from '../support/deployed/helm.js';
import { asAccount } from '../support/deployed/pod.js';
import { type RunProcess, startRun } from '../support/deployed/run-process.js';
import { findPromtool } from '../support/promtool.js';
import type { TestCluster } from '../support/site/cluster.js';
import { MetalMachines } from '../support/site/metal.js';
import { Gate } from '../support/site/webhook.js';
import { type Site, startSite } from '../support/site.js';
import { until } from '../support/workload.js';

const DEPLOY = join(PACKAGE_ROOT, 'deploy');
const SYSTEM = 'quorate-system';
const ACCOUNTS = { whole: `${SYSTEM}:quorate`, edge: 'edge:quorate-edge', shadow: 'default:quorate-shadow' };

const pods: RunProcess[] = [];
let site: Site;
let controllers: Running;
let edge: TestCluster;
/** What the image has at /app. No node_modules is above it. */
let app: string;

beforeAll(async () => {
  site = await startSite({ withWorker: false });
  site.serve(standaloneRoles({ grace: DEFAULT_GRACE, tokenTtlMs: 900_000 }), 'core');
  const names = ['deployment', 'replicaset', 'disruption', 'clusterrole-aggregation'].map((one) => `${one}-controller`);
  controllers = await startServer({
    name: 'kube-controller-manager',
    command: [
      join(await stackTools(), 'kube-controller-manager'),
      ...flags({ kubeconfig: site.env.KUBECONFIG, controllers: names.join(), 'leader-elect': false, 'secure-port': 0 }),
    ],
    logPath: join(site.dir, 'controllers.log'),
    stopWith: 'SIGKILL',
  });

  app = join(site.dir, 'app');
  await execa(process.execPath, [join(PACKAGE_ROOT, 'dist/image/assemble.js'), app]);

  edge = await site.cluster('edge');
  await site.kubectl(['label', 'namespace', 'edge', 'pod-security.kubernetes.io/enforce=restricted']);
  const overlay = join(site.dir, 'overlay');
  const resources = [relative(overlay, join(DEPLOY, 'one-namespace'))];
  await mkdir(overlay);
  await writeFile(
    join(overlay, 'kustomization.yaml'),
    JSON.stringify({ namespace: 'edge', nameSuffix: '-edge', resources }),
  );
  for (const folder of [DEPLOY, overlay, join(DEPLOY, 'shadow')])
    await site.kubectl(['apply', '--validate=strict', '--warnings-as-errors', '-k', folder]);
});
afterAll(async () => {
  await Promise.all(pods.map((pod) => pod.stop('SIGKILL')));
  await controllers?.stop();
  await site?.stop();
});

async function may(account: string, verb: string, what: string, namespace?: string) {
  const [resource, ...group] = what.split('.');
  const { status } = await site.management.transport.json<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    body: {
      spec: {
        user: `system:serviceaccount:${account}`,
        resourceAttributes: { verb, resource, group: group.join('.'), namespace },
      },
    },
  });
  return status.allowed;
}

describe('the manifests', () => {
  test.each([SYSTEM, 'edge'])('two pods are admitted to %s at the restricted level', async (namespace) => {
    await until(async () => expect(await site.management.list(Pods, { namespace })).toHaveLength(2));
    const plain = site.kubectl(['run', 'plain', '--image=plain', '--dry-run=server', '-n', namespace]);
    await expect(plain).rejects.toThrow('violates PodSecurity "restricted');
  });

  test('each account is held to its part', async () => {
    expect(await may(ACCOUNTS.whole, 'patch', 'clusters.cluster.x-k8s.io', 'edge')).toBe(true);
    expect(await may(ACCOUNTS.whole, 'delete', 'clusters.cluster.x-k8s.io', 'edge')).toBe(false);
    expect(await may(ACCOUNTS.whole, 'create', 'pods', SYSTEM)).toBe(false);
    expect(await may(ACCOUNTS.edge, 'get', 'secrets', 'edge')).toBe(true);
    expect(await may(ACCOUNTS.edge, 'get', 'secrets', 'default')).toBe(false);
    const { rules } = JSON.parse(await site.kubectl(['get', 'clusterrole', 'quorate-shadow', '-o', 'json']));
    expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
  });

  test('the policy CRD takes the example, refuses a slip, and every account may read it', async () => {
    const example = await readFile(join(PACKAGE_ROOT, 'examples', 'rollout-policy.yaml'), 'utf8');
    const apply = (text: string) => site.kubectl(['apply', '--validate=strict', '--dry-run=server', '-f', '-'], text);
    expect(await apply(await readFile(join(DEPLOY, 'policy', 'crd.yaml'), 'utf8'))).toContain('rolloutpolicies');
    expect(await apply(example)).toContain('created');
    await expect(apply(example.replace('soak: 10m', 'soak: 1d'))).rejects.toThrow('spec.soak');
    await expect(apply(example.replace('Mon,', 'Monday,'))).rejects.toThrow('supported values');
    for (const account of Object.values(ACCOUNTS)) {
      expect(await may(account, 'list', 'rolloutpolicies.quorate.dev')).toBe(true);
      expect(await may(account, 'patch', 'rolloutpolicies.quorate.dev')).toBe(account === ACCOUNTS.whole);
    }
  });

  test("a provider's labelled role reaches Quorate, and the role of upstream's controller does not", async () => {
    const role = (provider: string, group: string, resource: string) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: {
        name: provider,
        labels: {
          'cluster.x-k8s.io/provider': provider,
          'kubeadm.controlplane.cluster.x-k8s.io/aggregate-to-manager': 'true',
        },
      },
      rules: [{ apiGroups: [group], resources: [resource], verbs: ['create'] }],
    });
    const items = [role('control-plane-kubeadm', '', 'configmaps'), role('infrastructure-rack', 'rack.test', 'racks')];
    expect(await may(ACCOUNTS.whole, 'create', 'racks.rack.test', 'edge')).toBe(false);
    await site.kubectl(['create', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    for (const account of [ACCOUNTS.whole, ACCOUNTS.edge]) {
      await until(async () => expect(await may(account, 'create', 'racks.rack.test', 'edge')).toBe(true));
      expect(await may(account, 'create', 'configmaps', 'edge')).toBe(false);
    }
  });

  test('a host with both pods on it can be drained, one pod at a time, and at once when neither is ready', async () => {
    const { management } = site;
    const evict = ({ metadata }: KubeObject) => management.evict(metadata);
    async function report(ready: 'True' | 'False') {
      const both = await until(async () => {
        const found = await management.list(Pods, { namespace: SYSTEM });
        expect(found).toHaveLength(2);
        return found;
      });
      const status = { phase: 'Running', conditions: [{ type: 'Ready', status: ready }] };
      for (const { metadata } of both) await management.patch(Pods, metadata, { status }, { subresource: 'status' });
      const healthy = ['get', 'pdb', 'quorate', '-n', SYSTEM, '-o', 'jsonpath={.status.currentHealthy}'];
      await until(async () => expect(await site.kubectl(healthy)).toBe(ready === 'True' ? '2' : '0'));
      return both;
    }

    const [first, second] = await report('True');
    await evict(first);
    await expect(evict(second)).rejects.toMatchObject({ status: 429 });
    await report('True');
    await evict(second);
    await report('True');
    for (const pod of await report('False')) await evict(pod);
  });
});

describe("the image's files", () => {
  test('they are under 90 MB, with one native library and no bundler', async () => {
    const files = await glob('**', { cwd: app });
    const sizes = await Promise.all(files.map(async (file) => (await stat(join(app, file))).size));
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(90e6);
    expect(files.filter((file) => file.endsWith('.node'))).toHaveLength(1);
    expect(files.filter((file) => /^node_modules\/(webpack|@swc|typescript)\/|\.map$/.test(file))).toEqual([]);
  });

  test('every dependency loads from them, also one that only some logins or commands import', async () => {
    const { dependencies } = JSON.parse(await readFile(join(app, 'package.json'), 'utf8'));
    // @peculiar/x509 needs the polyfill first, and @exodus/bytes has only subpaths.
    const names = ['reflect-metadata', ...Object.keys(dependencies)].map((name) =>
      name === '@exodus/bytes' ? `${name}/encoding.js` : name,
    );
    const load = (...wanted: string[]) =>
      execa(process.execPath, ['--input-type=module'], {
        cwd: app,
        input: wanted.map((name) => `await import('${name}');`).join(''),
      });
    await load(...names);
    await expect(load('webpack')).rejects.toThrow('ERR_MODULE_NOT_FOUND');
  });
});

describe("a control plane's life under the roles", () => {
  const creations = new Gate();

  /** Runs what a Deployment's container would, as its service account. No upstream controller is here to hand over. */
  async function startPod(namespace: string) {
    const { items } = JSON.parse(await site.kubectl(['get', 'deployments', '-n', namespace, '-o', 'json']));
    const { serviceAccountName, containers } = items[0].spec.template.spec;
    const [{ args, env: variables }] = containers;
    const fields = { 'status.podIP': '127.0.0.1', 'metadata.namespace': namespace };
    const fieldOf = (wanted: string) =>
      fields[variables.find(({ name }) => name === wanted).valueFrom.fieldRef.fieldPath];
    const anyPort = args.filter((arg: string) => !arg.startsWith('--health-port='));
    const expanded = anyPort.map((arg: string) => arg.replace(/\$\((\w+)\)/g, (_, name) => fieldOf(name)));
    const { command, env } = await asAccount(site, namespace, serviceAccountName, join(app, 'bin/quorate.js'));
    const { TEMPORAL_ADDRESS } = site.env;
    const pod = await startRun([...command, ...expanded, '--all'], { ...env, TEMPORAL_ADDRESS });
    pods.push(pod);
    await pod.ready();
    return pod;
  }

  test('two replicas bring it up with one Machine', async () => {
    await Promise.all([startPod(SYSTEM), startPod(SYSTEM)]);
    await edge.intercept({ resource: Machines, operation: 'CREATE', admit: () => creations.pass() });
    await edge.apply();
    await edge.settled();
    expect(await edge.everMade(Machines)).toHaveLength(1);
  });

  test('a replica that is told to stop finishes its step, and the other finishes the paced rollout', async () => {
    const [old] = await edge.machineNames();
    const [{ workflowId }] = await site.workflows('WorkflowType = "controlPlane"');
    const creation = creations.close();
    const policy = { apiVersion: 'quorate.dev/v1alpha1', kind: 'RolloutPolicy', metadata: { name: 'all' } };
    const days = [0, 1].map((ahead) => new Date(Date.now() + ahead * 86_400_000).toUTCString().slice(0, 3));
    const windows = [{ days, start: '00:00', end: '00:00', timeZone: 'UTC' }];
    await site.kubectl(['create', '-f', '-'], JSON.stringify({ ...policy, spec: { selector: {}, windows } }));
    await edge.edit({ kubeadmConfigSpec: { preKubeadmCommands: ['echo again'] } });
    await creation.reached();
    expect(await site.kubectl(['get', 'rolloutpolicies', '-o', 'wide'])).toContain('edge/edge');
    const { raw, runId } = await site.temporal.workflow.getHandle(workflowId).describe();
    const [{ lastWorkerIdentity: identity, attempt, activityId }] = raw.pendingActivities;
    const busy = pods.find(({ pid }) => identity.startsWith(`${pid}@`));

    const stopped = busy.stop();
    await until(async () => expect(await busy.probe('/readyz')).toEqual({ status: 503, text: 'stopping' }));
    creation.allow();
    expect(await stopped).toBe(0);
    await edge.settled();

    const { events } = await site.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    const scheduled = events.find((e) => e.activityTaskScheduledEventAttributes?.activityId === activityId);
    const ofStep = (kind: string) =>
      events.map((e) => e[kind]).find((one) => one?.scheduledEventId.equals(scheduled.eventId));
    expect(ofStep('activityTaskStartedEventAttributes')).toMatchObject({ identity, attempt });
    expect(ofStep('activityTaskCompletedEventAttributes')).toMatchObject({ identity });
    const [successor] = await edge.machineNames();
    for (const resource of [Machines, KubeadmConfigs, MetalMachines])
      expect(await edge.everMade(resource)).toEqual([old, successor]);
    expect((await edge.workload.etcd.list()).map(({ name }) => name)).toEqual([successor]);
  });

  test('each change, and the start and end of each operation, has left an Event on the control plane', async () => {
    const [old, successor] = await edge.everMade(Machines);
    const fields = { 'involvedObject.uid': (await edge.plane()).metadata.uid };
    await until(async () => {
      const events = await site.management.list(Events, { namespace: 'edge', fields });
      const said = (wanted: string) =>
        events.flatMap(({ reason, message }) => (reason === wanted ? message : [])).toSorted();
      expect(said('MachineCreated').map((message) => message.split(':')[0])).toEqual([old, successor].toSorted());
      for (const reason of ['MachineDeleted', 'MemberRemoved', 'MachineReleased'])
        expect(said(reason)).toEqual([expect.stringContaining(old)]);
      // A member that is slow to answer may interrupt either with another operation, so there can be more.
      for (const [reason, words] of [
        ['OperationStarted', /^Operation initialize started: a new cluster/],
        ['OperationEnded', /initialize ended/],
        ['OperationStarted', /rollout started: .*preKubeadmCommands/],
        ['OperationEnded', /rollout ended/],
      ] as const)
        expect(said(reason)).toContainEqual(expect.stringMatching(words));
      expect(JSON.stringify(events)).not.toContain('echo again');
    });
    expect(await site.kubectl(['describe', 'kubeadmcontrolplane', '-n', 'edge'])).toContain('MemberRemoved');
  });

  test('the log has each step with the IDs that find it in Temporal', async () => {
    const lines = pods
      .flatMap((pod) => pod.log().match(/^{.*"step":"removeMember".*}$/gm) ?? [])
      .map((line) => JSON.parse(line));
    const done = lines.filter(({ msg }) => msg === 'step done');
    expect(done).toMatchObject([{ namespace: 'edge', name: 'edge' }]);
    const { events } = await site.temporal.workflow.getHandle(done[0].workflowId, done[0].runId).fetchHistory();
    expect(events.map((e) => e.activityTaskScheduledEventAttributes?.activityType.name)).toContain('removeMember');
  });

  test('a scrape satisfies promtool, and has every metric that an alert names', async () => {
    const probes = await Promise.all(pods.map((pod) => pod.probe('/metrics').catch(() => undefined)));
    const { text } = probes.find(Boolean);
    await site.kubectl(['delete', 'rolloutpolicy', 'all']);
    await execa(await findPromtool(), ['check', 'metrics'], { input: `${text}\n` });

    const rules = await readFile(join(DEPLOY, 'monitoring', 'alerts.yaml'), 'utf8');
    const named = [...new Set(rules.match(/quorate_\w+/g))];
    // Nothing is backed up or blocked here, etcd has no alarm and no handover is lost, so those are only declared.
    const absent = named.filter((name) => !new RegExp(`^${name}[{ ]`, 'm').test(text));
    const ofBackups = ['failing', 'last_timestamp_seconds', 'period_seconds', 'warning'].map(
      (name) => `quorate_backup_${name}`,
    );
    expect(absent.sort()).toEqual([
      ...ofBackups,
      'quorate_blocked',
      'quorate_etcd_alarm',
      'quorate_handover_lost',
      'quorate_held_since_timestamp_seconds',
      'quorate_policy_held_since_timestamp_seconds',
      'quorate_waiting',
      'quorate_wave_approval_pending_since_timestamp_seconds',
      'quorate_wave_gate_rollouts_waiting',
    ]);
    for (const name of absent) expect(text).toContain(`# TYPE ${name} gauge`);

    const expiries = text.matchAll(/^quorate_certificate_expiry.*certificate="(\w+)",object="(.*)"} (\d+)$/gm);
    const [successor] = await edge.machineNames();
    const lasting = [...expiries].filter(([, , , at]) => Number(at) * 1000 > Date.now());
    expect(lasting.map(([, certificate, object]) => `${certificate} ${object}`)).toEqual([
      `machine ${successor}`,
      'ca edge-ca',
      'ca edge-etcd',
      'ca edge-proxy',
      'kubeconfig edge-kubeconfig',
    ]);
  });

  test('the annotations and the PodMonitor point at the port of the metrics', async () => {
    const [{ metadata, spec }] = await site.management.list(Pods, { namespace: SYSTEM });
    const [{ args, ports }] = spec.containers;
    const monitor = parse(await readFile(join(DEPLOY, 'monitoring', 'pod-monitor.yaml'), 'utf8')).spec;
    const { containerPort } = ports.find(({ name }) => name === monitor.podMetricsEndpoints[0].port);
    expect(args).toContain(`--health-port=${containerPort}`);
    expect(metadata.annotations['prometheus.io/port']).toBe(String(containerPort));
    expect(metadata.labels).toMatchObject(monitor.selector.matchLabels);
  });

  test('they back it up, and report that on the policy', async () => {
    await site.kubectl(['apply', '--validate=strict', '-f', join(DEPLOY, 'backup')]);
    await withBackup(site, edge, async () => {
      await site.kubectl(['wait', '-n', 'edge', 'backuppolicy/hourly', '--for=condition=Ready', '--timeout=2m']);
    });
  });

  test('shadow reads all of it with the read-only role', async () => {
    const { command, env } = await asAccount(site, 'default', 'quorate-shadow', join(app, 'bin/quorate.js'));
    const [file, ...args] = [...command, 'shadow'];
    const { stdout } = await execa(file, args, { env: { PATH: process.env.PATH, ...env }, extendEnv: false });
    expect(stdout).toMatch(/edge.* none: /);
    expect(stdout).not.toMatch(/forbidden|Differs/);
  });

  test('an instance for its namespace alone takes over from them, and deletes it with no right to write Events', async () => {
    expect(await Promise.all(pods.map((pod) => pod.stop()))).toEqual([0, 0]);
    const role = JSON.parse(await site.kubectl(['get', 'clusterrole', 'quorate-edge', '-o', 'json']));
    role.rules = role.rules.filter(({ resources }) => !resources.includes('events'));
    await site.kubectl(['replace', '-f', '-'], JSON.stringify(role));
    await startPod('edge');
    await edge.delete();
    expect(await edge.allMachines()).toEqual([]);
    for (const pod of pods) expect(pod.log()).toContain('"msg":"serving"');
    const refusals = pods.map((pod) => pod.log().match(/.*forbidden.*/g) ?? []);
    expect(refusals).toEqual([[], [], [expect.stringContaining('an Event was not written')]]);
  });
});

describe('the chart', () => {
  const release = (...args: string[]) => helm([...args, '--namespace=charted'], { kubeconfig: site.env.KUBECONFIG });
  const policy = { apiVersion: 'quorate.dev/v1alpha1', kind: 'RolloutPolicy', metadata: { name: 'kept' } };
  const policies = () => site.kubectl(['get', 'rolloutpolicies', '-o', 'name']);

  test('two releases share a namespace, at the restricted level, and each is held to its scope', async () => {
    await site.kubectl(['delete', 'crd', 'rolloutpolicies.quorate.dev', 'rolloutapprovals.quorate.dev']);
    await site.kubectl(['create', 'namespace', 'charted']);
    await site.kubectl(['label', 'namespace', 'charted', 'pod-security.kubernetes.io/enforce=restricted']);
    await release('install', 'fleet', CHART, '--set=crds.rolloutPolicy=true');
    await release('install', 'one', CHART, '--set=watchNamespace=edge,replicas=1,temporal.tls.caSecret=ca');
    await until(async () => expect(await site.management.list(Pods, { namespace: 'charted' })).toHaveLength(3));
    await until(async () => expect(await may('charted:quorate-one', 'create', 'racks.rack.test', 'edge')).toBe(true));
    expect(await may('charted:quorate-fleet', 'get', 'secrets', 'default')).toBe(true);
    expect(await may('charted:quorate-one', 'get', 'secrets', 'edge')).toBe(true);
    expect(await may('charted:quorate-one', 'get', 'secrets', 'charted')).toBe(false);
  });

  test('an upgrade keeps the rules that Kubernetes has aggregated', async () => {
    await release('upgrade', 'one', CHART, '--reuse-values', '--set=image.tag=next');
    expect(await may('charted:quorate-one', 'create', 'racks.rack.test', 'edge')).toBe(true);
  });

  test('policies outlive the value that installed their CRD, and the release', async () => {
    await site.kubectl(['wait', '--for=condition=established', 'crd/rolloutpolicies.quorate.dev']);
    await site.kubectl(['create', '-f', '-'], JSON.stringify({ ...policy, spec: { selector: {} } }));
    await release('upgrade', 'fleet', CHART, '--set=crds.rolloutPolicy=false');
    expect(await policies()).toContain('/kept');
    await release('upgrade', 'fleet', CHART, '--set=crds.rolloutPolicy=true');
    await release('uninstall', 'fleet', 'one');
    expect(await policies()).toContain('/kept');
    const kinds = 'deployments,pdb,serviceaccounts,clusterroles,clusterrolebindings,rolebindings';
    expect(await site.kubectl(['get', kinds, '-A', '-l', 'app.kubernetes.io/managed-by=Helm', '-o', 'name'])).toBe('');
  });
});
