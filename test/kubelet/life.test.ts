import { statSync } from 'node:fs';
import { describe, expect, onTestFinished } from 'vitest';
import type { Node } from '../../src/api/core.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { hostNameOf, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';
import { etcdServers } from '../support/live/etcdctl.js';
import { boxOf, processesOf } from '../support/live/processes.js';
import { createCluster, onMachine, settledAfter } from './machines.js';
import { deployWeb, WebClient } from './web.js';

// The life of `examples/real-kubelet.yaml`. To tell it once: npm run test:kubelet -- life -t 'maxSurge 0'

const VIRTUAL_IP = '10.77.0.10';
const NEW_VERSION = 'v1.34.3';
const NOTHING = { created: [], marked: [], deleted: [], released: [] };

describe.each([0, 1] as const)('with maxSurge %i', (maxSurge) => {
  const story = storiesOnOneCluster();

  story('three machines come up behind keepalived, and run pods', async (live) => {
    await createCluster(live, { replicas: 3, maxSurge, nodeProviderID: maxSurge ? 'Immediate' : 'Late' });
    const hosts = await oldestFirst(live);
    expect(await nodeVersions(live)).toEqual(Array(3).fill('v1.33.4 on containerd'));
    await virtualIpHolder(live);
    for (const host of hosts) {
      const daemons = processesOf(boxOf(live.dir, host)).filter(({ program }) =>
        /^(kubelet|containerd)$/.test(program),
      );
      expect(daemons.map(({ pid }) => statSync(`/proc/${pid}`).uid > 0)).toEqual([true, true]);
    }

    await deployWeb(live, hosts);
    await serves(live);
    await live.keptEveryWrite();
  });

  // Neither depends on maxSurge.
  if (maxSurge === 1) {
    story('every kubelet restarts under a health check with no patience, and no Machine is replaced', async (live) => {
      const unhealthyMachineConditions = ['APIServerPodHealthy', 'EtcdPodHealthy'].map((type) => ({
        type,
        status: 'False',
        timeoutSeconds: 0,
      }));
      await live.patch('machinehealthcheck', PLANE, { checks: { unhealthyMachineConditions } });
      for (const host of await oldestFirst(live)) {
        const before = await controllerManagerOf(live, host);
        await onMachine(live.dir, host, 'systemctl', 'restart', 'kubelet');
        // This is how the planner knows a kubelet restart.
        const after = await live.until(`the controller manager of ${host} to turn ready again`, async () => {
          const pod = await controllerManagerOf(live, host);
          return pod.readySince > before.readySince && pod;
        });
        expect(after.startedAt).toBe(before.startedAt);
      }
      await serves(live);
      await live.until('every static pod to be ready', async () => {
        const { items } = JSON.parse(
          await live.inWorkload('get', 'pods', '-A', '-l', 'tier=control-plane', '-o', 'json'),
        );
        return items.every((pod) => isTrue(pod, 'Ready'));
      });
      await live.settled({ replicas: 3, created: 0 });
      live.say(`the health check marked ${live.witness.machines.marked.length} Machines`);
      expect(live.witness.machines).toMatchObject({ created: [], deleted: [] });
      await live.patch('machinehealthcheck', PLANE, { checks: { unhealthyMachineConditions: null } });
      await live.keptEveryWrite();
    });

    story('a machine is powered off and on again, and stays', async (live) => {
      await live.checkHealth({ unknownSeconds: 600 });
      const host = (await oldestFirst(live)).at(-1);
      const starts = await kubeletStarts(live, host);
      await live.local('power-off', host);
      await live.local('power-on', host);
      await live.until('its kubelet to report its start', async () => (await kubeletStarts(live, host)) > starts);
      await live.until('its etcd member', async () => (await etcdServers(live.dir)).includes(host));
      await live.settled({ replicas: 3, created: 0 });
      expect(live.witness.machines).toEqual(NOTHING);
      await live.keptEveryWrite();
    });
  }

  story('an upgrade loses no write, and the Deployment serves through each drain', async (live) => {
    const old = await oldestFirst(live);
    await live.checkHealth({ unknownSeconds: 600 });
    const client = new WebClient(live.dir);
    onTestFinished(() => client.stop());

    await live.edit({ version: NEW_VERSION });
    await settledAfter(live, { replicas: 3, created: 3 });
    expect(live.witness.machines).toMatchObject({ marked: [], deleted: old, released: old });
    expect(await nodeVersions(live)).toEqual(Array(3).fill(`${NEW_VERSION} on containerd`));
    const proxies = () =>
      live.inWorkload(
        'get',
        'pods',
        '-A',
        '-l',
        'k8s-app=kube-proxy',
        '-o',
        'jsonpath={..containerStatuses[?(@.ready==true)].image}',
      );
    const upgraded = Array(3).fill(`registry.k8s.io/kube-proxy:${NEW_VERSION}`).join(' ');
    await live.until('kube-proxy to be upgraded', async () => (await proxies().catch(() => '')) === upgraded);
    await serves(live);
    await live.keptEveryWrite();

    const { requests } = client;
    live.say(`${requests.length} requests to the Deployment`);
    expect(requests.filter(({ node }) => !node)).toEqual([]);
    // Each drain had pods to move.
    const servers = [...new Set(requests.map(({ node }) => node))];
    expect(servers.filter((node) => old.includes(node))).toEqual(old);
    expect(await live.machineNames()).toContain(requests.at(-1).node);
  });

  story('the machine that holds the virtual IP is powered off, and replaced', async (live) => {
    await live.checkHealth({ unknownSeconds: 20 });
    const lost = await virtualIpHolder(live);
    await live.local('power-off', lost);

    await settledAfter(live, { replicas: 3, created: 1 });
    expect(live.witness.machines).toMatchObject({ marked: [lost], deleted: [lost], released: [lost] });
    expect(await nodeVersions(live)).toEqual(Array(3).fill(`${NEW_VERSION} on containerd`));
    await serves(live);
    await live.keptEveryWrite();
  });
});

async function oldestFirst(live: LiveCluster): Promise<string[]> {
  const createdAt = ({ metadata }) => Date.parse(metadata.creationTimestamp);
  return (await live.machines()).sort((a, b) => createdAt(a) - createdAt(b)).map(hostNameOf);
}

/** Of the Nodes that are Ready. */
async function nodeVersions(live: LiveCluster): Promise<string[]> {
  const { items }: { items: Node[] } = JSON.parse(await live.inWorkload('get', 'nodes', '-o', 'json'));
  return items
    .filter((node) => isTrue(node, 'Ready'))
    .map(
      ({ status: { nodeInfo } }) => `${nodeInfo.kubeletVersion} on ${nodeInfo.containerRuntimeVersion.split(':')[0]}`,
    );
}

async function controllerManagerOf(live: LiveCluster, node: string) {
  const pod = JSON.parse(
    await live.inWorkload('get', 'pod', '-n', 'kube-system', `kube-controller-manager-${node}`, '-o', 'json'),
  );
  return {
    readySince: isTrue(pod, 'Ready') ? conditionOf(pod, 'Ready').lastTransitionTime : '',
    startedAt: pod.status.containerStatuses[0].state.running?.startedAt,
  };
}

async function kubeletStarts(live: LiveCluster, node: string): Promise<number> {
  const events = `involvedObject.name=${node},reason=Starting,source=kubelet`;
  return JSON.parse(await live.inWorkload('get', 'events', '--field-selector', events, '-o', 'json')).items.length;
}

/** The one host that has the address on its own interface. */
function virtualIpHolder(live: LiveCluster): Promise<string> {
  return live.until('one host to hold the virtual IP', async () => {
    const holders = [];
    for (const host of await oldestFirst(live))
      if (await onMachine(live.dir, host, 'ip', 'address', 'show', 'to', VIRTUAL_IP)) holders.push(host);
    return holders.length === 1 && holders[0];
  });
}

/** Both web servers are ready, and a pod reaches their Service by its name, through CoreDNS and kube-proxy. */
async function serves(live: LiveCluster): Promise<void> {
  await live.until('both web servers', async () => {
    const ready = live.inWorkload('get', 'deployment', 'web', '-o', 'jsonpath={.status.readyReplicas}');
    return (await ready.catch(() => '')) === '2';
  });
  const page = () =>
    live.inWorkload('exec', 'deployment/web', '--', 'timeout', '10', 'wget', '-q', '-O-', 'http://web');
  await expect.poll(page, SOON).toBeOneOf(await live.machineNames());
}
