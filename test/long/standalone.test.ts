import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { Clusters } from '../../src/api/cluster.js';
import { ConfigMaps, Namespaces, Nodes, Secrets } from '../../src/api/core.js';
import { MachineDrainRules } from '../../src/api/drain-rule.js';
import { MachineHealthChecks } from '../../src/api/health-check.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalClusters, LocalMachines, LocalMachineTemplates } from '../../src/api/local.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, HookPrefix, Label } from '../../src/api/names.js';
import { asOwner, controllerOf } from '../../src/api/objects.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import { publicKeyPins } from '../../src/clients/pki/inspect.js';
import { conditionOf, timestamp } from '../../src/objects/conditions.js';
import { checkOf, machineOf, namespace, nodeFor, reference } from '../support/standalone.js';
import {
  addMachine,
  addPod,
  annotate,
  boot,
  bootData,
  create,
  get,
  gone,
  grace,
  HELD,
  isEvicted,
  letGo,
  patch,
  payloadsOf,
  record,
  remove,
  report,
  reportNode,
  restartRoles,
  saying,
  shows,
  stack,
  start,
  stop,
  stopOnceEvicted,
  tokenOf,
  workflows,
  workload,
} from '../support/standalone-stage.js';
import { until, WorkloadCluster } from '../support/workload.js';

// One Cluster's life, in order.

beforeAll(start);
afterAll(stop);

describe('a standalone cluster', () => {
  test('takes its endpoint and failure domains from its infrastructure, and owns its parts', async () => {
    const spec = {
      infrastructureRef: reference(LocalClusters, 'edge'),
      controlPlaneRef: reference(KubeadmControlPlanes, 'edge'),
    };
    const cluster = await create(Clusters, 'edge', { spec });
    await shows(Clusters, 'edge', 'InfrastructureReady', {
      status: 'False',
      ...saying('LocalCluster edge does not exist'),
    });

    const controlPlaneEndpoint = { host: '127.0.0.1', port: workload.api.port };
    const failureDomains = [{ name: 'a', controlPlane: true }];
    await create(LocalClusters, 'edge', { metadata: { finalizers: [HELD] }, spec: { controlPlaneEndpoint } });
    const machineTemplate = { spec: { infrastructureRef: reference(LocalMachineTemplates, 'edge') } };
    await create(KubeadmControlPlanes, 'edge', {
      metadata: { finalizers: [HELD] },
      spec: { version: 'v1.34.3', replicas: 1, machineTemplate },
    });
    await report(LocalClusters, 'edge', { initialization: { provisioned: true }, failureDomains });

    await until(async () =>
      expect(await get(Clusters, 'edge')).toMatchObject({
        spec: { controlPlaneEndpoint },
        status: { phase: 'Provisioned', failureDomains },
      }),
    );
    for (const part of [LocalClusters, KubeadmControlPlanes])
      await until(async () =>
        expect((await get(part, 'edge')).metadata).toMatchObject({
          labels: { [Label.clusterName]: 'edge' },
          ownerReferences: [asOwner(cluster), { kind: 'ConfigMap', name: 'edge-deletion-guard' }],
        }),
      );
  });

  test('lets one Machine initialise it, and another only when the first is gone', async () => {
    await addMachine('failed', { controlPlane: true });
    await shows(KubeadmConfigs, 'failed', 'Ready', saying('Secret edge-ca'));
    const { cert, key } = workload.authorities.ca;
    const metadata = { ownerReferences: [asOwner(await get(Clusters, 'edge'))] };
    for (const purpose of ['ca', 'etcd', 'proxy', 'sa'])
      await create(Secrets, `edge-${purpose}`, { metadata, data: secretData({ 'tls.crt': cert, 'tls.key': key }) });
    await create(Secrets, 'edge-kubeconfig', { metadata, data: secretData({ value: workload.kubeconfig }) });
    expect((await bootData('failed')).runcmd[0]).toMatch(/^kubeadm init /);

    await addMachine('first', { controlPlane: true });
    await addMachine('worker', {
      held: true,
      metadata: { labels: { 'node-role.kubernetes.io/web': '', team: 'a' } },
      spec: { readinessGates: [{ conditionType: 'Tuned' }] },
    });
    await shows(KubeadmConfigs, 'first', 'Ready', saying('Waiting for Machine failed'));
    await shows(KubeadmConfigs, 'worker', 'Ready', saying('to be initialised'));

    await remove(Machines, 'failed');
    expect((await bootData('first')).runcmd[0]).toMatch(/^kubeadm init /);
    expect(controllerOf(await get(LocalMachines, 'first')).name).toBe('first');
    expect(await get(Secrets, 'worker')).toBeUndefined();
  });

  test('stays initialised once its control plane has said so', async () => {
    await boot('first');
    const conditions = [{ type: 'Available', status: 'True', reason: 'Available' }];
    const initialization = { controlPlaneInitialized: true };
    await report(KubeadmControlPlanes, 'edge', { initialization, replicas: 1, conditions });
    await shows(Clusters, 'edge', 'Available', { status: 'True' });
    await shows(Machines, 'first', 'Available', { status: 'True' });

    await report(KubeadmControlPlanes, 'edge', { initialization: null, readyReplicas: 1 });
    await until(async () =>
      expect((await get(Clusters, 'edge')).status).toMatchObject({
        initialization,
        controlPlane: { readyReplicas: 1 },
      }),
    );
  });

  test('keeps a slow host’s token valid, heals it, and revokes it when the Node is there', async () => {
    const data = await bootData('worker');
    const { token, key, stored } = await tokenOf('worker');
    const join = parse(data.write_files.find(({ path }) => path === '/run/kubeadm/kubeadm-join-config.yaml').content);
    expect(join.discovery.bootstrapToken).toEqual({
      token,
      apiServerEndpoint: workload.api.endpoint,
      caCertHashes: publicKeyPins(workload.authorities.ca.cert),
    });
    expect(JSON.stringify(data)).not.toContain('PRIVATE KEY');
    expect(await get(ConfigMaps, 'edge-lock')).toBeUndefined();

    const expiration = secretText(await stored(), 'expiration');
    await until(async () => expect(secretText(await stored(), 'expiration') > expiration).toBe(true));
    await workload.kube.delete(Secrets, key);
    await until(async () => expect(secretText(await stored(), 'token-secret')).toBe(token.slice(7)));

    await boot('worker', { taints: join.nodeRegistration.taints });
    await until(async () => expect(await stored()).toBeUndefined());
    expect(JSON.stringify((await workflows()).map(({ events }) => payloadsOf(events)))).not.toContain(token.slice(7));
  });

  test('sets up the Node, and holds readiness for a gate', async () => {
    await shows(Machines, 'worker', 'Ready', { status: 'Unknown', message: '* Tuned: Not reported yet' });
    await until(async () => {
      const { metadata, spec } = await workload.kube.get(Nodes, { name: 'worker' });
      expect(metadata.labels).toEqual({ 'node-role.kubernetes.io/web': '' });
      expect(JSON.stringify(spec)).not.toContain('uninitialized');
    });

    const expiry = '2030-01-01T00:00:00Z';
    await patch(KubeadmConfigs, 'worker', { metadata: { annotations: { [Annotation.certificatesExpiry]: expiry } } });
    await until(async () => {
      const { metadata, status } = await get(Machines, 'worker');
      expect(status).toMatchObject({ phase: 'Running', nodeRef: { name: 'worker' }, certificatesExpiryDate: expiry });
      const conditions = [...status.conditions, { type: 'Tuned', status: 'True' }];
      await stack.management.patch(Machines, metadata, { status: { conditions } }, { subresource: 'status' });
    });
    await until(async () => expect((await get(Clusters, 'edge')).status.workers.availableReplicas).toBe(1));
  });

  test('marks a Machine whose Node stays unready, and unmarks it on recovery', async () => {
    const unhealthyNodeConditions = [{ type: 'Ready', status: 'False', timeoutSeconds: 2 }];
    await stack.management.create(MachineHealthChecks, checkOf('edge', { checks: { unhealthyNodeConditions } }));
    await shows(Machines, 'worker', 'HealthCheckSucceeded', { status: 'True' });

    await reportNode('worker', 'False');
    await shows(Machines, 'worker', 'HealthCheckSucceeded', { status: 'False', reason: 'UnhealthyNode' });
    await shows(Machines, 'worker', 'OwnerRemediated', { status: 'False', reason: 'WaitingForRemediation' });
    await shows(Clusters, 'edge', 'Remediating', { status: 'True' });
    expect((await get(MachineHealthChecks, 'edge')).status).toMatchObject({ expectedMachines: 2, currentHealthy: 1 });

    await reportNode('worker', 'True', 0);
    await shows(Machines, 'worker', 'Available', { status: 'True' });
  });

  test('says on the object when a step is refused, until it is not', async () => {
    const spec = { clusterName: 'no-label-', bootstrap: { dataSecretName: 'given' } };
    await stack.management.create(Machines, machineOf('odd', { spec }));
    await shows(Machines, 'odd', 'StepFailed', { status: 'True', ...saying('metadata.labels: Invalid value') });
    await patch(Machines, 'odd', { spec: { clusterName: 'absent' } });
    await until(async () => expect(conditionOf(await get(Machines, 'odd'), 'StepFailed')).toBeUndefined());
    await shows(Machines, 'odd', 'Ready', saying('Cluster absent does not exist'));
    await remove(Machines, 'odd');
    await gone(Machines, 'odd');
  });

  test('keeps what it last knew through an outage for the grace period, and marks nobody', async () => {
    const reason = (type) => (object) => conditionOf(object, type).reason;
    const node = await record(Machines, 'worker', reason('NodeHealthy'));
    const mark = await record(Machines, 'worker', reason('HealthCheckSucceeded'));
    const cutAt = Date.now();
    workload.api.cut();

    await shows(Clusters, 'edge', 'RemoteConnectionProbe', { status: 'False', ...saying('No answer since') });
    await shows(MachineHealthChecks, 'edge', 'RemediationAllowed', { status: 'False', reason: 'ConnectionDown' });
    await shows(Machines, 'worker', 'NodeHealthy', { status: 'Unknown' });
    const { lastTransitionTime } = conditionOf(await get(Machines, 'worker'), 'NodeHealthy');
    expect(lastTransitionTime >= timestamp(cutAt + grace.conditionsMs)).toBe(true);

    workload.api.restore();
    await shows(Clusters, 'edge', 'Available', { status: 'True' });
    await until(() => expect(node).toEqual(['NodeHealthy', 'ConnectionDown', 'NodeHealthy']));
    expect(mark).toEqual(['HealthCheckSucceeded']);
  });

  test('takes another cluster at its address for unreachable, and writes nothing to it', async () => {
    const { uid } = (await workload.kube.get(Namespaces, { name: 'kube-system' })).metadata;
    await patch(KubeadmControlPlanes, 'edge', { metadata: { annotations: { [Annotation.clusterUid]: uid } } });
    await addMachine('leaving', { spec: { deletion: { nodeDeletionTimeoutSeconds: 0 } } });
    await boot('leaving');
    await shows(Machines, 'leaving', 'Ready', { status: 'True' });
    await addMachine('joining');
    await bootData('joining');

    // It has the same CA, and namesakes of some Nodes. A role that trusted it would label one and drain the other.
    const other = await WorkloadCluster.reserve();
    onTestFinished(() => other.stop());
    await other.boot(workload.authorities);
    for (const name of ['worker', 'leaving']) await other.kube.create(Nodes, nodeFor(name, []));
    const contents = () => Promise.all([other.kube.list(Nodes), other.kube.list(Secrets)]);
    const before = await contents();
    const mark = await record(Machines, 'first', (machine) => conditionOf(machine, 'HealthCheckSucceeded').reason);
    const ownPort = workload.api.targetPort;
    function leadTo(port: number): void {
      workload.api.cut();
      workload.api.targetPort = port;
      workload.api.restore();
    }

    leadTo(other.api.targetPort);
    await remove(Machines, 'leaving');
    const cause = saying('another cluster answers');
    await shows(Clusters, 'edge', 'RemoteConnectionProbe', { status: 'False', ...cause });
    await shows(Machines, 'leaving', 'Deleting', cause);
    await shows(MachineHealthChecks, 'edge', 'RemediationAllowed', { status: 'False', reason: 'ConnectionDown' });
    await shows(Machines, 'worker', 'NodeHealthy', { status: 'Unknown', reason: 'ConnectionDown' });
    await shows(KubeadmConfigs, 'joining', 'DataSecretAvailable', cause);
    expect(await contents()).toEqual(before);

    leadTo(ownPort);
    await remove(Machines, 'joining');
    for (const name of ['leaving', 'joining']) await gone(Machines, name);
    await shows(Clusters, 'edge', 'Available', { status: 'True' });
    expect(await workload.kube.get(Nodes, { name: 'leaving' })).toBeUndefined();
    expect(mark).toEqual(['HealthCheckSucceeded']);
  });

  test('once settled, writes nothing and adds no history, whatever the heartbeats; and writes nothing on a restart', async () => {
    const state = async () => {
      const kinds = [Clusters, Machines, KubeadmConfigs, MachineHealthChecks, LocalMachines, Secrets];
      const objects = (await Promise.all(kinds.map((kind) => stack.management.list(kind, { namespace })))).flat();
      const histories = (await workflows()).map(({ workflowId, events }) => [workflowId, events.length]);
      return [objects.map(({ metadata }) => metadata.resourceVersion), histories];
    };
    // Longer than the probe's interval. The first try may still catch the end of the outage.
    await until(async () => {
      const before = await state();
      expect(before[1]).toHaveLength(6);
      for (let beat = 0; beat < 13; beat++) {
        await reportNode('worker', 'True', 0);
        await sleep(1_000);
        if (beat % 4 === 0) expect(await state()).toEqual(before);
      }
    });

    const [versions, histories] = await state();
    await restartRoles();
    const finished = ({ events }) => events.findLastIndex((event) => event.activityTaskCompletedEventAttributes);
    await until(async () => {
      const running = await workflows();
      expect(running).toHaveLength(histories.length);
      // A history that has become shorter has continued as new.
      for (const [index, run] of running.entries())
        expect(finished(run) >= histories[index][1] || run.events.length < histories[index][1]).toBe(true);
    });
    expect((await state())[0]).toEqual(versions);
  });

  test('deletes a Machine in order: hook, drain by rule and budget, volumes, hook, host, Node', async () => {
    const [preDrain, preTerminate] = [`${HookPrefix.preDrain}test`, `${HookPrefix.preTerminate}test`];
    await annotate('worker', { [preDrain]: '', [preTerminate]: '' });
    const pods = [{ selector: { matchLabels: { app: 'storage' } } }];
    await create(MachineDrainRules, 'storage-last', { spec: { drain: { behavior: 'Drain', order: 10 }, pods } });
    await addPod('web', 'worker', { app: 'web' });
    await addPod('storage', 'worker', { app: 'storage' });
    await addPod('agent', 'worker', { [Label.drain]: 'skip' });
    const budgets = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`;
    const budget = { metadata: { name: 'web' }, spec: { minAvailable: 1, selector: { matchLabels: { app: 'web' } } } };
    await workload.kube.transport.json({ method: 'POST', path: budgets, body: budget });
    const attach = (volumesAttached) =>
      workload.kube.patch(Nodes, { name: 'worker' }, { status: { volumesAttached } }, { subresource: 'status' });
    await attach([{ name: 'disk-1', devicePath: '' }]);
    const reasons = await record(Machines, 'worker', (machine) => conditionOf(machine, 'Deleting').reason);

    await remove(Machines, 'worker');
    await shows(Machines, 'worker', 'Deleting', saying(preDrain));
    expect((await workload.kube.get(Nodes, { name: 'worker' })).spec.unschedulable).toBeUndefined();
    await annotate('worker', { [preDrain]: null });
    await shows(Machines, 'worker', 'Deleting', saying('disruption budget'));
    expect((await workload.kube.get(Nodes, { name: 'worker' })).spec.unschedulable).toBe(true);
    expect([await isEvicted('web'), await isEvicted('storage')]).toEqual([false, false]);
    await workload.kube.transport.json({ method: 'DELETE', path: `${budgets}/web` });
    await stopOnceEvicted('web');
    await stopOnceEvicted('storage');
    await shows(Machines, 'worker', 'Deleting', saying('volume disk-1'));
    await attach(null);
    await shows(Machines, 'worker', 'Deleting', saying(preTerminate));
    expect((await get(LocalMachines, 'worker')).metadata.deletionTimestamp).toBeUndefined();
    await annotate('worker', { [preTerminate]: null });
    await until(async () => expect((await get(LocalMachines, 'worker')).metadata.deletionTimestamp).toBeDefined());
    await letGo(LocalMachines, 'worker');
    await gone(Machines, 'worker');

    expect(await isEvicted('agent')).toBe(false);
    expect(await workload.kube.get(Nodes, { name: 'worker' })).toBeUndefined();
    await until(() =>
      expect(reasons).toEqual([
        'NotDeleting',
        'WaitingForPreDrainHook',
        'DrainingNode',
        'WaitingForVolumeDetach',
        'WaitingForPreTerminateHook',
        'WaitingForInfrastructureDeletion',
        'WaitingForBootstrapDeletion',
        'DeletingNode',
        'DeletionCompleted',
      ]),
    );
    const runs = await workflows('WorkflowId STARTS_WITH "machine/default/worker/"');
    const steps = runs.flatMap(({ events }) =>
      events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name),
    );
    expect(steps).toEqual(expect.arrayContaining(['machineTakeHost', 'machineDrainNode', 'machineDeleteNode']));
  });

  test('ends the drain of an unreachable Node, whose pods never stop', async () => {
    await addMachine('dead');
    await boot('dead');
    await shows(Machines, 'dead', 'Ready', { status: 'True' });
    await addPod('stuck', 'dead');
    await reportNode('dead', 'Unknown');
    await remove(Machines, 'dead');
    await gone(Machines, 'dead');
    expect(await isEvicted('stuck')).toBe(true);
  });

  test('does nothing while paused, then goes in order with its API dead, and leaves nothing behind', async () => {
    await addMachine('last', { held: true });
    await bootData('last');
    workload.api.cut();
    await patch(Clusters, 'edge', { spec: { paused: true } });
    await remove(Clusters, 'edge');
    await shows(Clusters, 'edge', 'Paused', { status: 'True' });
    await shows(Machines, 'last', 'Paused', { status: 'True' });
    const isGoing = async (resource, name) => (await get(resource, name)).metadata.deletionTimestamp !== undefined;
    expect(await isGoing(Machines, 'last')).toBe(false);

    await patch(Clusters, 'edge', { spec: { paused: false } });
    const order = [
      [LocalMachines, 'last'],
      [KubeadmControlPlanes, 'edge'],
      [LocalClusters, 'edge'],
    ];
    for (const [index, [resource, name]] of order.entries()) {
      await until(async () => expect(await isGoing(resource, name)).toBe(true));
      for (const later of order.slice(index + 1)) expect(await isGoing(...later)).toBe(false);
      await letGo(resource, name);
    }
    await until(async () => {
      for (const kind of [Clusters, Machines, KubeadmConfigs, LocalMachines, MachineHealthChecks, Secrets])
        expect(await stack.management.list(kind, { namespace })).toEqual([]);
      expect(await workflows()).toEqual([]);
    });
    expect(await workflows('ExecutionStatus = "Failed"')).toEqual([]);
  });
});
