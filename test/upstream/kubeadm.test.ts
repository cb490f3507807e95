import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { install, KUBEADM_PROVIDERS, upstreamFile } from '../../bench/upstream/managers.js';
import { classCluster, plainCluster, VERSION } from '../../bench/upstream/manifests.js';
import { DaemonSets, Nodes } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { isTrue } from '../../src/objects/conditions.js';
import { inPlane } from '../support/cluster.js';
import { startTestApiServer } from '../support/stack.js';
import { eventually, InMemoryCluster, madeByQuorate } from '../support/upstream/cluster.js';
import { besideUpstream } from '../support/upstream/site.js';

const NOTHING_TO_DO = { next: { action: 'none' }, outdated: [] };

besideUpstream(KUBEADM_PROVIDERS, (site) => {
  /** Returns a `test` for steps that follow each other on one cluster. */
  function stepsOn(name: string) {
    let cluster: InMemoryCluster;
    let broken = false;
    beforeAll(() => {
      cluster = new InMemoryCluster(site(), name);
    });
    afterAll(() => cluster.stopWatching());
    return (title: string, tell: (cluster: InMemoryCluster) => Promise<void>) =>
      test(title, async ({ skip }) => {
        skip(broken, 'an earlier step left the cluster in an unknown state');
        broken = true;
        await tell(cluster);
        broken = false;
      });
  }

  describe('a cluster that is handed over and back', () => {
    const step = stepsOn('lent');

    step('is built by upstream, and Quorate keeps out', async (cluster) => {
      await cluster.create(plainCluster(cluster.name));
      expect((await cluster.settled({ replicas: 3, version: VERSION.old })).filter(madeByQuorate)).toEqual([]);
    });

    step('has nothing proposed for it by shadow, under the read-only role', async (cluster) => {
      await eventually(async () => expect(await cluster.shadow()).toMatchObject({ ...NOTHING_TO_DO, differences: [] }));
    });

    step('keeps its Machines, members and CAs through a takeover', async (cluster) => {
      const before = await cluster.identity();
      expect(await cluster.handover('takeover')).toMatchObject({ outcome: 'done', notes: [] });
      await cluster.settled({ replicas: 3, version: VERSION.old });
      expect(await cluster.shadow()).toMatchObject(NOTHING_TO_DO);
      expect(await cluster.identity()).toEqual(before);
    });

    step('is scaled up and down', async (cluster) => {
      await cluster.kubectl('scale', 'kubeadmcontrolplane', cluster.name, '--replicas=5');
      expect((await cluster.settled({ replicas: 5, version: VERSION.old })).filter(madeByQuorate)).toHaveLength(2);
      await cluster.kubectl('scale', 'kubeadmcontrolplane', cluster.name, '--replicas=3');
      await cluster.settled({ replicas: 3, version: VERSION.old });
      expect(cluster.births).toHaveLength(5);
    });

    step('is upgraded, one Machine at a time', async (cluster) => {
      const machineTemplate = {
        metadata: { labels: { tier: 'gold' } },
        spec: { deletion: { nodeDrainTimeoutSeconds: 77 } },
      };
      await cluster.edit({ version: VERSION.new, machineTemplate });
      expect((await cluster.settled({ replicas: 3, version: VERSION.new })).filter(madeByQuorate)).toHaveLength(3);
      expect(cluster.births.slice(5).map(({ beside }) => beside.length)).toEqual([3, 3, 3]);
      const proxy = () =>
        cluster.workload((kube) => kube.get(DaemonSets, { namespace: 'kube-system', name: 'kube-proxy' }));
      await eventually(async () => expect(JSON.stringify(await proxy())).toContain(`kube-proxy:${VERSION.new}`));
    });

    step("has the Machine replaced that upstream's health check marks", async (cluster) => {
      const [sick, ...sound] = (await cluster.allMachines()).map(({ metadata }) => metadata.name);
      const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: new Date().toISOString() }];
      await cluster.workload((kube) => kube.patch(Nodes, { name: sick }, { status: { conditions } }));
      await eventually(async () => expect(cluster.births).toHaveLength(9));
      const machines = (await cluster.settled({ replicas: 3, version: VERSION.new })).filter(madeByQuorate);
      const { name, annotations } = cluster.births[8].machine.metadata;
      expect(machines.map(({ metadata }) => metadata.name).sort()).toEqual([...sound, name].sort());
      expect(annotations?.[Annotation.remediationFor]).toContain(sick);
    });

    step('keeps its Machines, members and CAs through a release', async (cluster) => {
      const before = await cluster.identity();
      expect(await cluster.handover('release')).toMatchObject({ outcome: 'done', notes: [] });
      // The status names a new generation only once upstream has compared every Machine with it.
      await cluster.edit({ remediation: { maxRetry: 7 } });
      await cluster.settled({ replicas: 3, version: VERSION.new });
      expect(await cluster.identity()).toEqual(before);
      expect(cluster.births).toHaveLength(9);
    });

    step("has Quorate's Machines removed by upstream when it shrinks", async (cluster) => {
      await cluster.kubectl('scale', 'kubeadmcontrolplane', cluster.name, '--replicas=1');
      expect((await cluster.settled({ replicas: 1, version: VERSION.new })).filter(madeByQuorate)).toHaveLength(1);
    });

    step('has a label and a timeout that Quorate put on taken off by upstream', async (cluster) => {
      const labelled = () => cluster.kubectl('get', 'machines,kubeadmconfigs,devmachines', '-l', 'tier', '-o', 'name');
      expect((await labelled()).split('\n')).toHaveLength(3);
      const machineTemplate = { metadata: null, spec: { deletion: null } };
      await cluster.edit({ machineTemplate });
      const [machine] = await cluster.settled({ replicas: 1, version: VERSION.new });
      expect(machine.spec.deletion).not.toHaveProperty('nodeDrainTimeoutSeconds');
      expect(await labelled()).toBe('');
      expect(await cluster.kubectl('get', 'devmachines', '-o', 'json')).toContain(Annotation.clonedFromName);
    });
  });

  describe('a cluster that is born under Quorate', () => {
    const step = stepsOn('native');
    const legacyStatus = async (cluster: InMemoryCluster, resource: string) =>
      JSON.parse(await cluster.kubectl('get', resource, cluster.name, '-o', 'json')).status;

    step('comes up', async (cluster) => {
      await cluster.create(plainCluster(cluster.name, { [Annotation.paused]: 'quorate' }));
      expect((await cluster.settled({ replicas: 3, version: VERSION.old })).filter(madeByQuorate)).toHaveLength(3);
      expect(cluster.births).toHaveLength(3);
    });

    step('is Ready to a v1beta1 client', async (cluster) => {
      const conditions = expect.arrayContaining([expect.objectContaining({ type: 'Ready', status: 'True' })]);
      await eventually(async () => {
        const plane = await legacyStatus(cluster, 'kubeadmcontrolplanes.v1beta1.controlplane.cluster.x-k8s.io');
        expect(plane).toMatchObject({
          conditions,
          ready: true,
          initialized: true,
          readyReplicas: 3,
          updatedReplicas: 3,
        });
        const whole = await legacyStatus(cluster, 'clusters.v1beta1.cluster.x-k8s.io');
        expect(whole).toMatchObject({ conditions, controlPlaneReady: true });
      });
    });

    // The provider holds the cluster in its memory, so it can run only here: it is saved, moved away, and restored.
    step('keeps its hosts, members and CAs through clusterctl move', async (cluster) => {
      const { dir, kubeconfigs } = site();
      const saved = join(dir, 'saved');
      await mkdir(saved);
      const env = {
        HOME: dir,
        XDG_CONFIG_HOME: dir,
        KUBECONFIG: kubeconfigs.admin,
        CLUSTERCTL_DISABLE_VERSIONCHECK: 'true',
      };
      const move = (...args: string[]) =>
        execa(upstreamFile('clusterctl'), ['move', '--namespace', cluster.name, ...args], { env });
      const elsewhere = await startTestApiServer();
      onTestFinished(elsewhere.stop);
      await install(elsewhere, KUBEADM_PROVIDERS, { webhooks: false });
      const { uids, ...before } = await cluster.identity();

      await move('--to-directory', saved);
      await cluster.settled({ replicas: 3, version: VERSION.old });
      await move('--to-kubeconfig', elsewhere.kubeconfigPath);
      expect(await cluster.allMachines()).toEqual([]);
      const moved = await elsewhere.client.list(KubeadmControlPlanes, cluster.selection);
      expect(moved).toMatchObject([{ metadata: { annotations: { [Annotation.paused]: 'quorate' } } }]);
      await move('--from-directory', saved);

      await cluster.settled({ replicas: 3, version: VERSION.old });
      const after = await cluster.identity();
      expect(after).toMatchObject(before);
      expect(after.uids.filter((uid) => uids.includes(uid))).toEqual([]);
      expect(new Set(cluster.births.map(({ machine }) => machine.metadata.name)).size).toBe(3);
    });

    step('leaves nothing behind when it is deleted', async (cluster) => {
      await cluster.kubectl('delete', 'cluster', cluster.name, '--wait=false');
      await eventually(async () => expect(await cluster.kubectl('get', 'cluster-api,secrets', '-o', 'name')).toBe(''));
    });
  });

  describe('a cluster of a ClusterClass', () => {
    const step = stepsOn('classy');
    const workersRun = (cluster: InMemoryCluster, version: string) =>
      eventually(async () => {
        const workers = (await cluster.allMachines()).filter((machine) => !inPlane(machine));
        const states = workers.map((machine) => [machine.spec.version, isTrue(machine, 'Ready')]);
        expect(states).toEqual(Array(2).fill([version, true]));
      });

    step('is built by upstream, and taken over', async (cluster) => {
      await cluster.create(classCluster(cluster.name));
      await cluster.settled({ replicas: 3, version: VERSION.old });
      await workersRun(cluster, VERSION.old);
      expect(await cluster.handover('takeover')).toMatchObject({ outcome: 'done' });
    });

    step('has its control plane upgraded by Quorate, and only then its workers by upstream', async (cluster) => {
      await cluster.patch('cluster', { topology: { version: VERSION.new } });
      expect((await cluster.settled({ replicas: 3, version: VERSION.new })).filter(madeByQuorate)).toHaveLength(3);
      await workersRun(cluster, VERSION.new);
      const upgraded = cluster.births.slice(5);
      expect(upgraded.map(({ machine }) => inPlane(machine))).toEqual([true, true, true, false, false]);
      const versions = upgraded[3].beside.filter(inPlane).map(({ spec }) => spec.version);
      expect(versions).toEqual(Array(3).fill(VERSION.new));
    });
  });
});
