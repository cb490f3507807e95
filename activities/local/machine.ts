import { causeOf } from '../../src/api/cause.js';
import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { LocalClusters, type LocalMachine, LocalMachines, type LocalReport, POWERED_OFF } from '../../src/api/local.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import { Label } from '../../src/api/names.js';
import { isDeleting, refersTo, refOf } from '../../src/api/objects.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { Box } from '../../src/local/box.js';
import { freeHost } from '../../src/local/fleet.js';
import { Hub } from '../../src/local/hub.js';
import { addressesOf } from '../../src/local/kubelet/node.js';
import { UnavailableVersion } from '../../src/local/tools.js';
import type { Ports } from '../ports.js';
import { Downloads } from './downloads.js';
import { folderName, LocalObject } from './object.js';

/** Longer than this, a start is downloading Kubernetes, which can outlast an activity. */
const DOWNLOAD_WAIT_MS = 10_000;
const SECRET_AGAIN_MS = 5_000;

const downloads = new Downloads(DOWNLOAD_WAIT_MS);

type Wait = { reason: string; message: string; againInMs?: number };

export async function reconcileLocalMachine(ports: Ports, dir: string, ref: EntityRef): Promise<LocalReport> {
  const box = new Box(dir, folderName(ref));
  const local = await LocalObject.read(ports, LocalMachines, ref);
  if (!local || isDeleting(local.object)) {
    await box.remove();
    return { summary: 'Deleted', gone: !local || (await local.release()) };
  }

  await local.hold();
  const machines = await ports.management.list(Machines, { namespace: ref.namespace });
  const machine = machines.find(({ spec }) => refersTo(spec.infrastructureRef, local.object));
  const wait = await bringUp(ports.management, dir, box, local.object, machine).catch(async (error): Promise<Wait> => {
    const failure = { reason: 'StartFailed', message: `The machine did not start: ${causeOf(error)}` };
    if (error instanceof UnavailableVersion) return failure;
    await local.report(failure.reason, failure.message);
    throw error;
  });
  if (wait) return { ...(await local.report(wait.reason, wait.message)), againInMs: wait.againInMs };

  const host = box.made();
  await local.setSpec({ providerID: host.providerId });
  const { reason, message } = describe(box);
  return local.report(reason, message, {
    initialization: { provisioned: true },
    failureDomain: machine?.spec.failureDomain ?? local.object.status?.failureDomain,
    addresses: addressesOf(host),
  });
}

async function bringUp(
  management: Kube,
  dir: string,
  box: Box,
  local: LocalMachine,
  machine: Machine | undefined,
): Promise<Wait | undefined> {
  if (box.state() === 'absent') {
    // A second run of its bootstrap data would join, or even initialise, once more.
    if (local.spec?.providerID) return { reason: 'DiskLost', message: 'Its folder is gone. Delete the Machine.' };
    if (!machine) return { reason: 'WaitingForMachine', message: 'Waiting for a Machine that refers to it.' };
    const wait = await create(management, dir, box, local, machine);
    if (wait) return wait;
  }
  // Its etcd member leaves long before its host goes, and from then on its API server cannot answer.
  if (machine?.metadata.labels?.[Label.controlPlane] !== undefined)
    box.assign(isDeleting(machine) ? 'leaving' : 'serving');

  if (box.state() !== 'stopped') return undefined;
  const { hub, version, kubelet } = box.made();
  if (!hub.daemon.pid()) return WAITING_FOR_HUB;
  if (!(await downloads.finish(`${version} ${kubelet}`, () => box.software())))
    return { reason: 'Downloading', message: `Downloading Kubernetes ${version}.`, againInMs: 1 };
  await box.start();
  return undefined;
}

const WAITING_FOR_HUB: Wait = { reason: 'WaitingForLocalCluster', message: "Waiting for the cluster's LocalCluster." };

async function create(
  management: Kube,
  dir: string,
  box: Box,
  local: LocalMachine,
  machine: Machine,
): Promise<Wait | undefined> {
  const { namespace, name, uid } = refOf(machine);
  const { clusterName, version, bootstrap } = machine.spec;
  if (isDeleting(machine)) return { reason: 'Deleting', message: 'Its Machine is being deleted.' };
  if (!version) return { reason: 'NoVersion', message: `Set spec.version of Machine ${name}.` };

  const reference = (await management.get(Clusters, { namespace, name: clusterName }))?.spec.infrastructureRef;
  const network = reference && (await management.get(LocalClusters, { namespace, name: reference.name }));
  if (!network || !refersTo(reference, network) || isDeleting(network)) return WAITING_FOR_HUB;
  const hub = new Hub(dir, folderName(refOf(network)));
  if (!hub.daemon.pid()) return WAITING_FOR_HUB;

  const reason = 'WaitingForBootstrapData';
  if (!bootstrap.dataSecretName) return { reason, message: `Waiting for the bootstrap data of Machine ${name}.` };
  const userData = secretText(await management.get(Secrets, { namespace, name: bootstrap.dataSecretName }), 'value');
  if (userData === undefined) {
    const message = `Waiting for Secret ${bootstrap.dataSecretName} to have the key "value".`;
    return { reason, message, againInMs: SECRET_AGAIN_MS };
  }

  const limit = network.spec?.hosts;
  const cluster = network.metadata.name;
  // A real host is cleaned for minutes, by when its last Machine has deleted its Node. kubeadm refuses to join over one
  // that is still Ready.
  const claimed = (await management.list(Machines, { namespace })).flatMap(({ spec }) => spec.providerID ?? []);
  const host =
    limit === undefined
      ? { name, providerId: `local://${name}/${uid}` }
      : freeHost(dir, hub, { cluster, limit, claimed });
  if (!host) {
    const message = `No host is free. Delete a Machine, or raise spec.hosts of LocalCluster ${cluster}, which is ${limit}.`;
    return { reason: 'WaitingForHost', message };
  }
  const { nodeProviderID, kubelet } = local.spec ?? {};
  box.create(hub, { ...host, version, userData, nodeProviderID, kubelet });
  return undefined;
}

function describe(box: Box): Wait {
  switch (box.state()) {
    case 'running':
      return { reason: 'Ready', message: '' };
    case 'bootstrapping':
      return { reason: 'Bootstrapping', message: `Running its bootstrap data. The output is in ${box.bootstrapLog}.` };
    case 'bootstrapFailed':
      return { reason: 'BootstrapFailed', message: `Read ${box.bootstrapLog}, then delete the Machine.` };
    default:
      return { reason: POWERED_OFF, message: `Host ${box.made().name} is powered off.` };
  }
}
