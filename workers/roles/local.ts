import { reconcileLocalCluster } from '../../activities/local/cluster.js';
import { reconcileLocalMachine } from '../../activities/local/machine.js';
import { folderName } from '../../activities/local/object.js';
import { causeOf } from '../../src/api/cause.js';
import { Clusters } from '../../src/api/cluster.js';
import { type LocalActivities, LocalClusters, LocalMachines } from '../../src/api/local.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { isDeleting, refersTo, refOf } from '../../src/api/objects.js';
import { Box } from '../../src/local/box.js';
import { pluggedInto } from '../../src/local/fleet.js';
import { Hub } from '../../src/local/hub.js';
import type { Role, Watching } from '../role.js';

const POLL_HOST_MS = 500;

/** The infrastructure provider for LocalClusters and LocalMachines. It keeps them under `dir`, on this host. */
export function localRole({ dir }: { dir: string }): Role {
  return {
    activities: (ports): LocalActivities => ({
      reconcileLocalCluster: (ref) => reconcileLocalCluster(ports, dir, ref),
      reconcileLocalMachine: (ref) => reconcileLocalMachine(ports, dir, ref),
    }),
    watch: (watching) => watch(watching, dir),
  };
}

function watch({ informer, wake, retire, log, signal }: Watching, dir: string): void {
  const networks = informer(LocalClusters);
  const hosts = informer(LocalMachines);
  const wakeHostsIn = ({ metadata: { namespace } }: KubeObject): void => {
    for (const host of hosts.all()) if (host.metadata.namespace === namespace) wake('localMachine', host);
  };

  for (const [workflowType, objects] of Object.entries({ localCluster: networks, localMachine: hosts }))
    objects.onChange(({ object, before, after }) => {
      // The generation moves with the spec, and when deletion begins.
      if (!after) retire(workflowType, object);
      else if (before?.metadata.generation !== after.metadata.generation) wake(workflowType, after);
    });
  informer(Clusters).onChange(({ object, before }) => {
    if (before?.spec.infrastructureRef?.name !== object.spec.infrastructureRef?.name) wakeHostsIn(object);
  });
  informer(Machines).onChange(({ object, before, after }) => {
    // Another Machine may be waiting for its host.
    if (!after) wakeHostsIn(object);
    const host = hosts.get({ namespace: object.metadata.namespace, name: object.spec.infrastructureRef.name });
    if (host && refersTo(object.spec.infrastructureRef, host) && (!before || fieldsOf(before) !== fieldsOf(object)))
      wake('localMachine', host);
  });

  // Processes and folders send no events.
  const lastSeen = new Map<string, string>();
  function pollHost(): void {
    const before = new Map(lastSeen);
    lastSeen.clear();
    const moved = (key: string, state: unknown): boolean => lastSeen.set(key, `${state}`).get(key) !== before.get(key);
    for (const network of networks.all()) {
      const hub = new Hub(dir, folderName(refOf(network)));
      const restarted = moved(hub.id, hub.daemon.pid());
      const limit = network.spec?.hosts;
      // By name, since one machine may go and another come between two polls.
      const taken = isDeleting(network) || limit !== undefined ? pluggedInto(dir, hub).map(({ id }) => id) : [];
      const hostsChanged = moved(`${hub.id}/hosts`, [limit, ...taken]);
      const failedOver = moved(`${hub.id}/virtual-ip`, hub.virtualIpHolder());
      if (restarted || hostsChanged || failedOver) wake('localCluster', network);
      if (restarted || hostsChanged) wakeHostsIn(network);
    }
    for (const host of hosts.all()) {
      const id = folderName(refOf(host));
      if (moved(id, new Box(dir, id).state())) wake('localMachine', host);
    }
  }
  const timer = setInterval(() => {
    try {
      pollHost();
    } catch (error) {
      log.warn({ dir, cause: causeOf(error) }, 'cannot read the state of local machines');
    }
  }, POLL_HOST_MS);
  signal.addEventListener('abort', () => clearInterval(timer));
}

function fieldsOf(machine: Machine): string {
  return JSON.stringify([isDeleting(machine), machine.spec.bootstrap.dataSecretName, machine.spec.version]);
}
