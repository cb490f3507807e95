import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { Nodes, Secrets } from '../../src/api/core.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { KubeadmConfigs, KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalMachines, LocalMachineTemplates } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, HookPrefix, Label } from '../../src/api/names.js';
import { controllerOf, isDeleting } from '../../src/api/objects.js';
import { MachineDeployments, MachineSets } from '../../src/api/pool.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import { conditionOf, isTrue, timestamp } from '../../src/objects/conditions.js';
import { QUORATE_BIN } from '../../src/package-root.js';
import { workerShortfall } from '../../src/rollout-policy/workers.js';
import { checkOf, namespace, poolOf, reference } from '../support/standalone.js';
import {
  annotate,
  boot,
  bootData,
  create,
  get,
  gone,
  metrics,
  patch,
  record,
  remove,
  report,
  restartRoles,
  saying,
  shows,
  stack,
  start,
  stop,
  tokenOf,
  workflows,
  workload,
} from '../support/standalone-stage.js';
import { until } from '../support/workload.js';

// One pool's life, in order. The test plays the provider and the control plane.

const TOKEN_LIFE_MS = 15_000;
const watching = new AbortController();
const booted = new Set();
let booting = true;
/** After each change to a Machine. */
const sizes = [];

beforeAll(async () => {
  await start();
  await restartRoles(TOKEN_LIFE_MS);
  const { cert, key } = workload.authorities.ca;
  await create(Secrets, 'edge-ca', { data: secretData({ 'tls.crt': cert, 'tls.key': key }) });
  await create(Secrets, 'edge-kubeconfig', { data: secretData({ value: workload.kubeconfig }) });
  const machineTemplate = { spec: { infrastructureRef: reference(LocalMachineTemplates, 'edge') } };
  await create(KubeadmControlPlanes, 'edge', { spec: { version: 'v1.34.3', machineTemplate } });
  const controlPlaneEndpoint = { host: '127.0.0.1', port: workload.api.port };
  await create(Clusters, 'edge', {
    spec: { controlPlaneEndpoint, controlPlaneRef: reference(KubeadmControlPlanes, 'edge') },
  });

  const machines = new Informer(async () => stack.management, Machines, { signal: watching.signal, onError: () => {} });
  machines.onChange(({ object: { metadata, spec } }) => {
    const all = machines.all();
    sizes.push({
      all: all.length,
      available: all.filter((one) => !isDeleting(one) && isTrue(one, 'Available')).length,
    });
    if (booting && spec.bootstrap.dataSecretName) void bootOnce(metadata.name);
  });
});

afterAll(() => {
  watching.abort();
  return stop();
});

const bootOnce = (name) => !booted.has(name) && booted.add(name) && boot(name);
const list = (resource) => stack.management.list(resource, { namespace });
const names = async (resource = Machines) => (await list(resource)).map(({ metadata }) => metadata.name);
const edit = (spec) => patch(MachineDeployments, 'web', { spec });
const scale = (replicas) => stack.kubectl(['scale', 'md', 'web', `--replicas=${replicas}`]);
const quorate = async (...args) => (await execa(process.execPath, [QUORATE_BIN, ...args], { env: stack.env })).stdout;
const status = (...flags) => quorate('status', ...flags);

const settled = (replicas) =>
  until(async () => {
    const { metadata, status } = await get(MachineDeployments, 'web');
    const counts = { replicas, readyReplicas: replicas, availableReplicas: replicas, upToDateReplicas: replicas };
    expect(status).toMatchObject({ ...counts, observedGeneration: metadata.generation });
    expect(await list(MachineSets)).toMatchObject([{ spec: { replicas }, status: counts }]);
    return names();
  });

describe('a worker pool', () => {
  test('says what it lacks, and then grows to the autoscaler’s minimum', async () => {
    const annotations = { [Annotation.autoscalerMinSize]: '2', [Annotation.autoscalerMaxSize]: '5' };
    await stack.management.create(MachineDeployments, poolOf('web', { metadata: { annotations } }));
    await shows(MachineDeployments, 'web', 'Blocked', saying('LocalMachineTemplate web does not exist'));
    await create(LocalMachineTemplates, 'web', { spec: { template: { spec: {} } } });
    await create(KubeadmConfigTemplates, 'web', { spec: { template: { spec: { preKubeadmCommands: ['first'] } } } });
    await shows(MachineDeployments, 'web', 'Waiting', { reason: 'ControlPlaneIsStable' });
    expect(await names()).toEqual([]);

    const initialization = { controlPlaneInitialized: true };
    await report(KubeadmControlPlanes, 'edge', { initialization, versions: [{ version: 'v1.34.3', replicas: 1 }] });
    const [first] = await settled(2);
    expect((await bootData(first)).runcmd).toEqual(['first', expect.stringMatching(/^kubeadm join /)]);
    await shows(Clusters, 'edge', 'WorkersAvailable', { status: 'True' });
  });

  test('gives cluster-autoscaler its scale, and a way from each Node to the pool', async () => {
    const path = `/apis/cluster.x-k8s.io/v1beta2/namespaces/${namespace}/machinedeployments/web/scale`;
    const { spec, status } = await stack.management.transport.json({ path });
    expect([spec.replicas, status.replicas]).toEqual([2, 2]);
    expect((await get(MachineDeployments, 'web')).spec.selector.matchLabels).toHaveProperty(
      [Label.deploymentName],
      'web',
    );
    expect((await stack.kubectl(['get', 'machines', '-l', status.selector, '-o', 'name'])).split('\n')).toHaveLength(2);
    await until(async () => {
      for (const { metadata } of await workload.kube.list(Nodes)) {
        const machine = await get(Machines, metadata.annotations['cluster.x-k8s.io/machine']);
        const set = await get(MachineSets, controllerOf(machine).name);
        expect(controllerOf(set)).toMatchObject({ kind: 'MachineDeployment', name: 'web' });
      }
    });

    await scale(3);
    const [first, second, last] = await settled(3);
    await annotate(last, { [Annotation.deleteMachine]: timestamp(Date.now()) });
    await scale(2);
    expect(await settled(2)).toEqual([first, second]);
  });

  test('takes labels and timeouts in place, and gives them back', async () => {
    const before = await names();
    const labelsOf = async () =>
      (await Promise.all([Machines, LocalMachines, KubeadmConfigs].map(list)))
        .flat()
        .map(({ metadata }) => metadata.labels.team);
    await edit({
      template: { metadata: { labels: { team: '' } }, spec: { deletion: { nodeDrainTimeoutSeconds: 9 } } },
    });
    await until(async () => expect(await labelsOf()).toEqual(Array(6).fill('')));
    expect((await get(Machines, before[0])).spec.deletion).toEqual({ nodeDrainTimeoutSeconds: 9 });
    await edit({ template: { metadata: null } });
    await until(async () => expect(await labelsOf()).toEqual(Array(6).fill(undefined)));
    expect(await settled(2)).toEqual(before);
  });

  test('waits under a hold, rolls within its bounds, and never reports the new generation as done too soon', async () => {
    const old = await names();
    const claims = await record(
      MachineDeployments,
      'web',
      ({ status }) => `${status.observedGeneration}: ${status.upToDateReplicas}`,
    );
    await create(KubeadmConfigTemplates, 'next', { spec: { template: { spec: { preKubeadmCommands: ['next'] } } } });
    booting = false;
    sizes.length = 0;
    await quorate('hold', 'pool/web', '--reason', 'audit');
    const { metadata } = await edit({ template: { spec: { bootstrap: { configRef: { name: 'next' } } } } });
    await shows(MachineDeployments, 'web', 'Waiting', { reason: 'RolloutHeld' });
    await shows(Clusters, 'edge', 'WorkerMachinesUpToDate', { status: 'False' });
    expect([await names(), await names(MachineSets)]).toEqual([old, [expect.any(String)]]);
    expect(workerShortfall(await get(Clusters, 'edge'))).toBe('its workers are not up to date');
    await quorate('resume', 'pool/web');

    await shows(
      MachineDeployments,
      'web',
      'RollingOut',
      saying('2 outdated in spec.template.spec.bootstrap.configRef.name'),
    );
    await shows(MachineDeployments, 'web', 'Waiting', { reason: 'MachineAvailability' });
    await shows(Machines, old[0], 'UpToDate', { status: 'False' });
    await until(async () =>
      expect(JSON.stringify(await workload.kube.get(Nodes, { name: old[0] }))).toContain('outdated-revision'),
    );
    const [surge] = (await names()).filter((name) => !old.includes(name));
    expect((await bootData(surge)).runcmd[0]).toBe('next');
    booting = true;
    await bootOnce(surge);

    expect((await settled(2)).filter((name) => old.includes(name))).toEqual([]);
    expect(Math.max(...sizes.map(({ all }) => all))).toBe(3);
    expect(Math.min(...sizes.map(({ available }) => available))).toBe(2);
    await until(() => expect(claims.slice(1)).toEqual([0, 1, 2].map((count) => `${metadata.generation}: ${count}`)));
    expect((await list(MachineSets))[0].metadata.annotations[Annotation.revision]).toBe('2');
    await until(async () => expect(workerShortfall(await get(Clusters, 'edge'))).toBeUndefined());
  });

  test('grows under a hold from the template that it had', async () => {
    const before = await names();
    const useTemplate = (name) => edit({ template: { spec: { bootstrap: { configRef: { name } } } } });
    await quorate('hold', 'pool/web');
    await useTemplate('web');
    await scale(3);
    await until(async () => expect(await list(KubeadmConfigs)).toHaveLength(3));
    expect((await list(KubeadmConfigs)).flatMap(({ spec }) => spec.preKubeadmCommands)).toEqual(Array(3).fill('next'));
    await useTemplate('next');
    await quorate('resume', 'pool/web');
    await annotate(
      (await settled(3)).find((name) => !before.includes(name)),
      { [Annotation.deleteMachine]: 'yes' },
    );
    await scale(2);
    expect(await settled(2)).toEqual(before);
  });

  test('replaces a Machine that a health check has failed', async () => {
    await stack.management.create(MachineHealthChecks, checkOf('web', {}));
    const [failed, sound] = await names();
    await workload.kube.delete(Nodes, { name: failed });
    await gone(Machines, failed);
    expect(await settled(2)).toContain(sound);
    await remove(MachineHealthChecks, 'web');
  });

  test('keeps a token valid through an outage of Temporal, and replaces a Machine whose token has gone', async () => {
    const before = await names();
    booting = false;
    await scale(3);
    const [late] = await until(async () => {
      const added = (await names()).filter((name) => !before.includes(name));
      expect(added).toHaveLength(1);
      return added;
    });
    await bootData(late);
    const { key, stored } = await tokenOf(late);
    const expiry = async () => Date.parse(secretText(await stored(), 'expiration'));
    const issued = await expiry();
    await until(async () => expect(await expiry()).toBeGreaterThan(issued));

    const downAt = Date.now();
    await stack.withoutTemporal(async () => {
      expect((await expiry()) - downAt).toBeGreaterThan(TOKEN_LIFE_MS);
      await workload.kube.delete(Secrets, key);
    });
    await shows(Machines, late, 'BootstrapConfigReady', { status: 'False', reason: 'TokenGone' });
    await shows(MachineDeployments, 'web', 'Remediating', saying('its join token has gone'));
    expect(await stored()).toBeUndefined();

    // In place of the minute that the host is given to turn up all the same.
    booted.add(late);
    booting = true;
    await until(async () => {
      const { metadata, status } = await get(Machines, late);
      const conditions = status.conditions.map((one) => ({ ...one, lastTransitionTime: timestamp(0) }));
      await stack.management.patch(Machines, metadata, { status: { conditions } }, { subresource: 'status' });
    });
    await gone(Machines, late);
    await settled(3);
  });

  test('past the grace period, gives the unknown replicas in its condition, the CLI and a metric, and deletes none', async () => {
    const before = await names();
    const labels = '{kind="MachineDeployment",namespace="default",name="web"}';
    expect(await metrics()).toContain(`quorate_unknown_replicas${labels} 0\n`);
    const cutAt = timestamp(Date.now());
    workload.api.cut();
    await scale(2);
    await shows(MachineDeployments, 'web', 'Waiting', { reason: 'Unreachable' });
    await shows(MachineDeployments, 'web', 'MachinesReady', {
      status: 'Unknown',
      ...saying('3 of 3 replicas unknown'),
    });
    await shows(MachineDeployments, 'web', 'Available', { status: 'Unknown' });

    const { message, lastTransitionTime } = conditionOf(await get(MachineDeployments, 'web'), 'MachinesReady');
    const lastSeen = message.split(' ').at(-1);
    expect([lastTransitionTime, lastSeen, cutAt].sort()).toEqual([cutAt, lastSeen, lastTransitionTime]);
    const { items } = JSON.parse(await status('-o', 'json'));
    expect(items).toContainEqual(
      expect.objectContaining({ name: 'web', lastSeen, replicas: expect.objectContaining({ ready: 0, unknown: 3 }) }),
    );
    expect(await status()).toContain(`0/2 (3 unknown, last seen ${lastSeen})`);
    expect(await metrics()).toContain(`quorate_unknown_replicas${labels} 3\n`);
    expect(await metrics()).toContain(`_last_seen_timestamp_seconds${labels} ${Date.parse(lastSeen) / 1000}\n`);
    expect((await list(Machines)).filter((machine) => !isDeleting(machine))).toHaveLength(3);

    workload.api.restore();
    expect(before).toEqual(expect.arrayContaining(await settled(2)));
    expect(await metrics()).not.toContain(`_last_seen_timestamp_seconds${labels}`);
  });

  test('is left behind by an orphaning deletion, adopted again, and then still', async () => {
    const before = await names();
    const { spec } = await get(MachineDeployments, 'web');
    await stack.kubectl(['delete', 'md', 'web', '--cascade=orphan']);
    await patch(Machines, before[0], { metadata: { ownerReferences: null } });
    await create(MachineDeployments, 'web', { spec });
    await until(async () => expect(controllerOf(await get(Machines, before[0]))?.kind).toBe('MachineSet'));
    expect(await settled(2)).toEqual(before);

    const state = async () => [
      (await Promise.all([MachineDeployments, MachineSets, Machines].map(list))).flat(),
      (await workflows('WorkflowType = "pool" AND ExecutionStatus = "Running"')).map(({ events }) => events.length),
    ];
    await until(async () => {
      const earlier = await state();
      await sleep(3_000);
      expect(await state()).toEqual(earlier);
    });
  });

  test('keeps a host until its Machine has left, in a foreground deletion too', async () => {
    const [first] = await names();
    const hook = `${HookPrefix.preTerminate}test`;
    await annotate(first, { [hook]: '' });
    await stack.kubectl(['delete', 'machine', first, '--cascade=foreground', '--wait=false']);
    await shows(Machines, first, 'Deleting', saying(hook));
    await until(async () =>
      expect((await get(Machines, first)).metadata.finalizers).not.toContain('foregroundDeletion'),
    );
    expect(await names(LocalMachines)).toContain(first);
    await annotate(first, { [hook]: null });
    await gone(LocalMachines, first);
    await gone(Machines, first);
    await settled(2);
  });

  test('goes with its Cluster, and leaves nothing behind', async () => {
    await until(async () =>
      expect((await get(Clusters, 'edge')).status.workers).toMatchObject({ desiredReplicas: 2, upToDateReplicas: 2 }),
    );
    expect((await list(Machines))[0].metadata.labels).toHaveProperty([Label.setName]);
    await remove(Clusters, 'edge');
    await until(async () => {
      for (const kind of [
        MachineDeployments,
        MachineSets,
        Machines,
        KubeadmConfigs,
        KubeadmConfigTemplates,
        LocalMachines,
      ])
        expect(await names(kind)).toEqual([]);
      expect(await workflows()).toEqual([]);
    });
    expect(await workflows('ExecutionStatus = "Failed"')).toEqual([]);
  });
});
