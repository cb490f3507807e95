// The first story makes the cluster, and the second begins the soak that the third ends.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Events } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { CLOUD_TAINT, Label } from '../../src/api/names.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { Box } from '../../src/local/box.js';
import { isFalse, isTrue } from '../../src/objects/conditions.js';
import { progressOf } from '../../src/rollout-policy/turn.js';
import { namesOf } from '../support/cluster.js';
import { CLUSTER, type LiveCluster, PLANE, SOON, storiesOnOneCluster } from '../support/live/cluster.js';

const story = storiesOnOneCluster();
const namespace = 'default';

const fileOn = (live: LiveCluster, name: string, path: string) =>
  join(Box.all(live.dir).find((box) => box.identity()?.name === name).disk, path);
/** What the machine's `systemctl restart kubelet` writes. */
const SERVICE = 'var/lib/quorate/kubelet-started';
const progress = async (live: LiveCluster) => progressOf(await live.plane());
const podsOf = async (live: LiveCluster) =>
  JSON.parse(await live.inWorkload('get', 'pods', '-n', 'kube-system', '-l', 'tier=control-plane', '-o', 'json')).items;
const processes = async (live: LiveCluster) =>
  (await podsOf(live)).map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].state]);

/** Every version that the objects of a kind have from now on. */
async function history(live: LiveCluster, resource) {
  const [seen, stop] = [[], new AbortController()];
  onTestFinished(() => stop.abort());
  const informer = new Informer(async () => live.dev.management, resource, { signal: stop.signal, onError() {} });
  informer.onChange(({ object }) => seen.push(object));
  await informer.tried;
  return seen;
}

story('three machines come up, and their Nodes lose the taint that they registered with', async (live) => {
  await live.demo.create();
  await live.settled({ replicas: 3, created: 3 });
  await expect.poll(() => live.inWorkload('get', 'nodes', '-o', 'json'), SOON).not.toContain(CLOUD_TAINT);
});

story('every kubelet restarts in turn during a soak, under a health check with no patience', async (live) => {
  await live.apply({
    apiVersion: 'quorate.dev/v1alpha1',
    kind: 'RolloutPolicy',
    metadata: { name: 'all' },
    spec: { selector: {}, soak: '1h' },
  });
  await live.edit({ kubeadmConfigSpec: { clusterConfiguration: { dns: { imageTag: 'v1.12.1' } } } });
  const since = await live.until('the soak', async () => (await progress(live))?.healthySince);
  await live.apply({
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'MachineHealthCheck',
    metadata: { name: PLANE },
    spec: {
      clusterName: CLUSTER,
      selector: { matchLabels: { [Label.controlPlane]: '' } },
      checks: { unhealthyMachineConditions: [{ type: 'APIServerPodHealthy', status: 'False', timeoutSeconds: 0 }] },
    },
  });
  const names = namesOf(await live.settled({ replicas: 3, created: 0 }));
  const events = async () => (await live.dev.management.list(Events, { namespace })).map(({ message }) => message);
  const [running, announced] = [await processes(live), await events()];
  const [planes, machines] = [await history(live, KubeadmControlPlanes), await history(live, Machines)];

  for (const name of names) {
    writeFileSync(fileOn(live, name, SERVICE), '');
    await live.until(
      `the restart of ${name} to be on record`,
      async () => (await progress(live)).kubeletRestarts?.[name],
    );
  }

  expect(namesOf(await live.settled({ replicas: 3, created: 0 }))).toEqual(names);
  expect(await processes(live)).toEqual(running);
  expect(await events()).toEqual(announced);
  expect(new Set(planes.map((plane) => progressOf(plane)?.healthySince))).toEqual(new Set([since]));
  expect(planes.filter((plane) => isTrue(plane, 'Blocked') || !isTrue(plane, 'Available'))).toEqual([]);
  expect(planes.some((plane) => isFalse(plane, 'Settled'))).toBe(true);
  expect(machines.some((machine) => isFalse(machine, 'OwnerRemediated'))).toBe(true);
});

story('a changed manifest gives its mirror pod a new UID, and starts the soak again', async (live) => {
  const [[name], { healthySince }] = [await live.machineNames(), await progress(live)];
  const uid = async () =>
    (await podsOf(live)).find(({ metadata }) => metadata.name === `kube-scheduler-${name}`)?.metadata.uid;
  const [before, manifest] = [await uid(), fileOn(live, name, 'etc/kubernetes/manifests/kube-scheduler.yaml')];
  writeFileSync(manifest, readFileSync(manifest, 'utf8').replace('- kube-scheduler\n', '$&    - --v=1\n'));
  await live.until('a new mirror pod', async () => ![before, undefined].includes(await uid()));
  await live.until('a new soak', async () => (await progress(live)).healthySince > healthySince);
  await live.settled({ replicas: 3, created: 0 });
});

story('a Node with only a host name that does not resolve is named, with the cure', async (live) => {
  const [name] = await live.machineNames();
  const setAddresses = (addresses: object[]) =>
    live.inWorkload(
      'patch',
      'node',
      name,
      '--subresource=status',
      '--type=merge',
      '-p',
      JSON.stringify({ status: { addresses } }),
    );
  const { addresses } = JSON.parse(await live.inWorkload('get', 'node', name, '-o', 'json')).status;
  writeFileSync(fileOn(live, name, 'etc/hosts'), '127.0.0.1 localhost\n');
  await setAddresses(addresses.filter(({ type }) => type === 'Hostname'));
  // That ends the tunnel which is open.
  writeFileSync(fileOn(live, name, SERVICE), '');
  await live.demo.follow('the cure', (plane) => JSON.stringify(plane.status).includes('run the cloud controller'));
  expect(await live.dev.run('quorate', 'explain', CLUSTER)).toContain(`Node ${name} has no IP address`);
  await setAddresses(addresses);
  await live.settled({ replicas: 3, created: 0 });
});
