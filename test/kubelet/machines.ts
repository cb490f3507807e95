import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod, copyFile, rename } from 'node:fs/promises';
import { type AddressInfo, connect, type Server } from 'node:net';
import { basename, join } from 'node:path';
import type { NodeProviderID } from '../../src/api/local.js';
import { HOST_ENV, onHost } from '../../src/local/host.js';
import { Hub } from '../../src/local/hub.js';
import { HUB_ADDRESS, splice } from '../../src/local/network.js';
import { userImagesIn } from '../../src/local/real-kubelet/machine.js';
import type { LiveCluster } from '../support/live/cluster.js';
import { example } from '../support/live/examples.js';
import { LivePool } from '../support/live/pool.js';
import { boxOf, processesOf } from '../support/live/processes.js';

// Machines with real kubelets. `dir` is the folder of a `quorate dev` that has one cluster.

interface Shape {
  replicas: number;
  maxSurge: 0 | 1;
  nodeProviderID?: NodeProviderID;
}

/** The objects of `examples/real-kubelet.yaml`. */
export function exampleObjects({ replicas, maxSurge, nodeProviderID }: Shape) {
  const objects = example('real-kubelet.yaml');
  Object.assign(objects.find(({ kind }) => kind === 'KubeadmControlPlane').spec, {
    replicas,
    rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge } } },
  });
  objects.find(({ kind }) => kind === 'LocalMachineTemplate').spec.template.spec.nodeProviderID = nodeProviderID;
  return objects;
}

export async function createCluster(live: LiveCluster, shape: Shape): Promise<void> {
  await live.apply({ apiVersion: 'v1', kind: 'List', items: exampleObjects(shape) });
  await settledAfter(live, { replicas: shape.replicas, created: shape.replicas });
}

/** A pool of one. Resolves with its Machine's name. */
export async function addWorker(live: LiveCluster): Promise<string> {
  const items = example('workers.yaml');
  const specOf = (wanted: string) => items.find(({ kind }) => kind === wanted).spec;
  specOf('MachineDeployment').replicas = 1;
  specOf('LocalMachineTemplate').template.spec.kubelet = 'Real';
  specOf('KubeadmConfigTemplate').template.spec.joinConfiguration = {
    nodeRegistration: { ignorePreflightErrors: ['SystemVerification'], imagePullPolicy: 'Never' },
  };
  await live.apply({ apiVersion: 'v1', kind: 'List', items });
  return (await new LivePool(live).settled(1))[0];
}

/** As `live.settled`, but each Machine has a deadline of its own. */
export async function settledAfter(live: LiveCluster, counts: { replicas: number; created: number }) {
  for (let count = 1; count <= counts.created; count++)
    await live.demo.follow(`new Machine number ${count}`, () => live.witness.machines.created.length >= count);
  return live.settled(counts);
}

/** Every machine imports this OCI archive, the running ones within seconds. */
export async function addImage(dir: string, archive: string): Promise<void> {
  const path = join(await userImagesIn(dir), `${basename(archive, '.tar')}.tar`);
  await copyFile(archive, `${path}.new`);
  await chmod(`${path}.new`, 0o644);
  await rename(`${path}.new`, path);
}

/** Whatever connects to `address` from the cluster's network reaches this port on the host's loopback. */
export async function exposeToCluster(dir: string, hostPort: number): Promise<{ address: string; close(): void }> {
  // A socket stays in the namespace where it was made.
  const listen = `const server = net.createServer().listen(0, '${HUB_ADDRESS}', () => process.send('', server, process.exit))`;
  const child = spawn('nsenter', [...Hub.all(dir)[0].enterCommand(), process.execPath, '-e', listen], {
    env: HOST_ENV,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const [, server] = (await once(child, 'message')) as [unknown, Server];
  server.on('connection', (client) => splice(client, connect(hostPort, '127.0.0.1'))).unref();
  return { address: `${HUB_ADDRESS}:${(server.address() as AddressInfo).port}`, close: () => void server.close() };
}

/** Runs a command as the machine's root, and resolves with what it printed. */
export async function onMachine(dir: string, hostName: string, ...command: string[]): Promise<string> {
  const { pid } = processesOf(boxOf(dir, hostName)).find(({ program }) => program === 'containerd');
  const namespaces = ['--user', '--mount', '--net', '--pid', '--uts', '--ipc'];
  const path = 'PATH=/quorate/real-kubelet/bin:/quorate/tools:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
  return (await onHost('nsenter', [`--target=${pid}`, ...namespaces, '/usr/bin/env', path, ...command])).stdout;
}
