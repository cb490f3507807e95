import { causeOf } from '../../src/api/cause.js';
import { LocalClusters, type LocalReport } from '../../src/api/local.js';
import { isDeleting } from '../../src/api/objects.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { KubeError } from '../../src/clients/kube/kube.js';
import { pluggedInto } from '../../src/local/fleet.js';
import { Hub, RELAY_HOST } from '../../src/local/hub.js';
import type { Ports } from '../ports.js';
import { folderName, LocalObject } from './object.js';

export async function reconcileLocalCluster(ports: Ports, dir: string, ref: EntityRef): Promise<LocalReport> {
  const hub = new Hub(dir, folderName(ref));
  const local = await LocalObject.read(ports, LocalClusters, ref);
  if (!local || isDeleting(local.object)) {
    const boxes = pluggedInto(dir, hub);
    if (local && boxes.length)
      return local.report('Deleting', "Waiting for the cluster's Machines to be deleted. Delete the Cluster.");
    for (const box of boxes) await box.remove();
    await hub.remove();
    return { summary: 'Deleted', gone: !local || (await local.release()) };
  }

  const { controlPlaneEndpoint: wanted, failureDomains = [], virtualIP = false, forwardTo } = local.object.spec ?? {};
  await local.hold();
  try {
    // Machines that outlived their hub hang on a bridge that is gone. Their own workflows start them again.
    if (!hub.daemon.pid()) for (const box of pluggedInto(dir, hub)) await box.daemon.stop();
    const port = await hub.start(wanted?.port);
    hub.useVirtualIp(virtualIP);
    hub.forwardTo(forwardTo);
    await local.setSpec({ controlPlaneEndpoint: { host: RELAY_HOST, port } });
  } catch (error) {
    if (!(error instanceof KubeError))
      await local.report('StartFailed', `The network did not start: ${causeOf(error)}`);
    throw error;
  }
  const hosts = pluggedInto(dir, hub).flatMap((box) => box.identity() ?? []);
  const virtualIPHost = hosts.find(({ address }) => address === hub.virtualIpHolder())?.name;
  return local.report('Ready', '', { initialization: { provisioned: true }, failureDomains, virtualIPHost });
}
