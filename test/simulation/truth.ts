// Holds what status says against the world's true state.
import { parse } from 'yaml';
import { ConfigMaps, DaemonSets, Deployments, Pods } from '../../src/api/core.js';
import { isDeleting } from '../../src/api/objects.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import { SECOND } from './clock.js';
import type { Attempt } from './quorate/attempt.js';
import { configOf } from './world/flavour.js';
import { flagOf, revisionOf } from './world/manifests.js';
import type { World } from './world/world.js';

export const PROBE_MS = 10 * SECOND;

export const minor = (version: string): number => Number(version.split('.')[1]);

export function storedConfiguration(configMap) {
  return parse(configMap?.data?.ClusterConfiguration ?? '{}');
}

/** Why the cluster must not be called settled. */
export function flawOf(world: World): string | undefined {
  const { plane, machines, hosts, etcd, setup, workload } = world;
  // Quorate does not ask an external etcd for its alarms.
  if (!world.linked || !(setup.externalEtcd ? world.apiIsUp : world.takesWrites)) return 'the cluster takes no writes';
  if (machines.length !== plane.spec.replicas) return `there are ${machines.length} Machines`;
  for (const machine of machines) {
    const { name } = machine.metadata;
    const host = hosts.get(name);
    // With external etcd, only its Node's timeout tells of a host's death.
    if (isDeleting(machine) || !host || !(host.servesApi || setup.externalEtcd) || !isTrue(host.node, 'Ready'))
      return `${name} does not serve`;
    if (/init/i.test(host.defect ?? '') && !host.joined) return `the init of ${name} has failed`;
    if (!setup.externalEtcd && !etcd.voters.includes(host.member)) return `${name} has no vote`;
    if (world.madeFrom.get(name) !== revisionOf(plane)) return `${name} is outdated`;
    if (minor(host.kubeletVersion) < minor(plane.spec.version)) return `${name} runs an old kubelet`;
    if (workload.list(Pods).some((pod) => pod.spec.nodeName === host.nodeName && !isTrue(pod, 'Ready')))
      return `a static pod of ${name} is down`;
  }
  return undefined;
}

/** What a settled kubeadm cluster has to have beside its Machines. */
export function wrongAddOn({ plane, workload, servers }: World): string | undefined {
  if (servers) return undefined;
  const wanted = configOf(plane).clusterConfiguration;
  const tagOf = (resource, name) => workload.get(resource, name).spec.template.spec.containers[0].image.split(':')[1];
  const stored = storedConfiguration(workload.get(ConfigMaps, 'kubeadm-config'));
  if (stored.kubernetesVersion !== plane.spec.version || flagOf(stored) !== flagOf(wanted))
    return 'kubeadm-config is that of another spec';
  if (tagOf(DaemonSets, 'kube-proxy') !== plane.spec.version) return 'kube-proxy has another version';
  return tagOf(Deployments, 'coredns') === (wanted?.dns?.imageTag ?? 'v1.12.0')
    ? undefined
    : 'CoreDNS has another version';
}

/** A condition that has just been written, on reads since which nothing has broken, and that is not so. */
export function untruth(world: World, plane, attempt: Attempt): string | undefined {
  const { etcd, setup } = world;
  const { unlucky, soundVoters, onCaches, askedEtcd } = attempt;
  if (conditionOf(plane, 'Paused')?.status === 'True' && !isTrue(plane, 'Settled')) return undefined;
  const flaw = isTrue(plane, 'Settled') && flawOf(world);
  if (flaw) return `it is called settled, but ${flaw}`;
  // Otherwise the last known status stands.
  if (unlucky || !world.linked || !world.apiIsUp || !etcd.leader || setup.externalEtcd || !setup.metrics)
    return undefined;
  if (world.tunnelsForbidden || world.deafKubelets.size > 0 || isDeleting(plane)) return undefined;
  if (Object.keys(plane.metadata.annotations ?? {}).some((name) => name.endsWith('unreachable-since')))
    return undefined;
  // Those reads serve until the next probe.
  const lostAt = Math.max(world.lastBlowAt, world.lastMemberDestroyedAt);
  if (onCaches && !askedEtcd && world.clock.now <= lostAt + PROBE_MS) return undefined;
  const sound = Math.max(soundVoters, etcd.voters.filter(etcd.isSound).length);
  const claimed = Number(conditionOf(plane, 'FaultTolerant')?.message?.match(/^\d+/)?.[0]);
  if (claimed > sound) return `${claimed} voters are called alive, but ${sound} are`;
  return etcd.hasAlarm && isTrue(plane, 'EtcdClusterHealthy') ? 'etcd is called healthy, but has an alarm' : undefined;
}
