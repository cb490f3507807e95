// What a seed picks: the cluster, and the events that befall it.
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { SECOND } from './clock.js';
import { shortfall } from './ending.js';
import type { Stage } from './events/stage.js';
import type { Random } from './random.js';
import type { DistroName } from './world/flavour.js';
import { OLD_IMAGE, type Setup } from './world/manifests.js';

export function randomSetup(random: Random, distro: DistroName): Setup {
  const replicas = random.pick(distro === 'rke2' ? [1, 1, 1, 2, 3, 3, 3, 3, 4, 5] : [1, 1, 1, 1, 3, 3, 3, 3, 3, 5]);
  const setup = {
    distro,
    machines: random.chance(0.1) ? 0 : replicas,
    replicas,
    maxSurge: replicas > 1 && random.chance(0.3) ? 0 : 1,
    healthCheck: random.chance(0.7),
    externalEtcd: random.chance(0.08),
    domains: random.chance(0.3) ? ['a', 'b', 'c'] : [],
    addRule: random.pick(['everyVoter', 'grownQuorum']),
    nodeFirst: random.chance(0.4),
    longNodeNames: random.chance(0.2),
    addresses: random.chance(0.8),
    webhook: random.chance(0.15),
    endpoint: true,
    spiteful: random.chance(0.5),
    providerIds: random.pick(['atOnce', 'atOnce', 'late', 'afterNode']),
    hostLimit: random.chance(0.25) ? replicas + random.pick([0, 1, 1, 2]) : undefined,
    renamesHosts: random.chance(0.3),
    leavesNodes: random.chance(0.25),
    virtualIp: random.chance(0.2),
    metrics: random.chance(0.85),
    skewMs: {
      quorate: random.pick([0, 0, 0, 0, 45 * SECOND, -45 * SECOND]),
      workload: random.pick([0, 0, 0, 0, 3 * SECOND, -90 * SECOND]),
    },
  };
  if (distro !== 'rke2') return setup;
  const registration = random.pick(['control-plane-endpoint', 'address', 'internal-first', 'internal-only-ips']);
  const addresses = setup.addresses || registration.startsWith('internal');
  return { ...setup, registration, addresses, exclusion: random.chance(0.3) };
}

/** An event, and the one that ends it. */
export function randomEvent({ world }: Stage, random: Random): [string, string?] {
  const alive = [...world.hosts.values()].filter((host) => !host.destroyed);
  // The newest host is the one most likely to be in the middle of something.
  const name = (random.chance(0.4) ? alive.at(-1) : alive.length > 0 ? random.pick(alive) : undefined)?.name;
  const time = random.pick(['2s', '20s', '2m']);
  const edits: [string, string?][] = [
    ['set version v1.34.3', random.chance(0.5) ? 'set version v1.33.4' : undefined],
    ['set template b', random.chance(0.6) ? 'set template a' : undefined],
    [
      `set config ${random.pick(['network', 'kubelet', 'apiServer'])}`,
      `set config ${random.pick(['original', 'original', 'mended'])}`,
    ],
    [`set replicas ${random.pick([1, 3, 3, 3, 5])}`],
    [`set replicas ${random.pick([1, 3])}`],
  ];
  if (!world.servers) edits.push(['set flag audit', random.chance(0.5) ? 'set flag original' : undefined]);
  const faults: [string, string?][] = [
    ['cut off the cluster', 'reconnect the cluster'],
    ['make etcd elect a leader'],
    [`break the ${random.pick(['network', 'kubelet', 'providerID', 'spelling'])} of the next host`],
    [`break the watches for ${time}`],
    [`erase Temporal for ${time}`],
    [`rewind Temporal by ${random.between(1, 6)} steps`],
    [`run a second workflow for ${time}`],
    random.pick<[string, string?]>([
      ['pause the cluster', 'resume the cluster'],
      [world.servers ? 'set version v1.33.4+rke2r2' : 'set rollout after 5s'],
      ['delete the cluster'],
      ['reject every ModelMachine', 'accept every ModelMachine'],
      ['reject every Machine', 'accept every Machine'],
    ]),
  ];
  const harms: [string, string?][] = [
    [`power off ${name}`],
    [`power off ${name}`, `power on ${name}`],
    [`cut off ${name}`, `reconnect ${name}`],
    [`delete machine ${name}`],
    random.pick<[string, string?]>([
      [`stop the kubelet's port on ${name}`, `start the kubelet's port on ${name}`],
      [`add another party's hook on ${name}`, `remove another party's hook on ${name}`],
      [
        random.pick([
          `raise NOSPACE on ${name}`,
          `raise CORRUPT on ${name}`,
          `raise CORRUPT on ${name}`,
          'raise CORRUPT without a member',
        ]),
        // An external etcd has its own operator.
        random.chance(0.5) || world.setup.externalEtcd ? 'disarm the alarms' : undefined,
      ],
      [`choose ${name} to leave`],
    ]),
    random.pick<[string, string?]>([
      [
        `delete machine ${
          alive
            .filter(() => random.chance(0.8))
            .map((host) => host.name)
            .join(' ') || name
        }`,
      ],
      [`ask to remediate ${name}`],
      [`crash ${random.pick(['kube-controller-manager', 'kube-scheduler'])} on ${name}`],
      // A person who does this has checked that the others are well.
      !world.restoring && !shortfall(world) && alive.length > 2
        ? [`remove the member of ${name} by hand`]
        : [`ask to remediate ${name}`],
    ]),
  ];
  if (world.servers) {
    edits.push(
      ['set cni cilium', random.chance(0.5) ? 'set cni original' : undefined],
      [`set replicas ${random.pick([2, 4])}`],
    );
    if (world.hosts.get(name)?.joined && world.etcd.voters.length > 1) harms.push([`delete node ${name}`]);
  }
  const settled = !world.restoring && !shortfall(world) && world.plane;
  if (settled && random.chance(0.06))
    return [
      `restore the management cluster in ${random.pick(['any order', 'any order', 'order, with Machines late'])}`,
    ];
  if (settled && random.chance(0.03))
    return [
      'point the endpoint at another cluster',
      random.chance(0.5) ? 'point the endpoint at this cluster' : undefined,
    ];
  if (world.restoring) return ['make etcd elect a leader'];
  return random.pick(
    random.pick([edits, faults, name ? harms : edits, settled ? (name && random.chance(0.5) ? harms : edits) : faults]),
  );
}

/** What else goes on in an RKE2 cluster while the events befall it. */
export function randomAside({ world }: Stage, random: Random): string | undefined {
  if (!world.servers || world.restoring || !world.plane) return undefined;
  if (random.chance(0.15)) return `make RKE2 answer ${random.pick(['late', 'late', 'wrongly', 'at once'])}`;
  const wanted = world.setup.registration?.startsWith('internal') && random.chance(0.5);
  return wanted ? `start worker w${world.nextNumber()} with a boot of ${random.pick(['20s', '2m', '8m'])}` : undefined;
}

/** Something that is already wrong, or set, when an event comes. Most of it stays until Quorate asks a person to mend it. */
export function randomCircumstance({ world }: Stage, random: Random): [string, string?] | undefined {
  if (world.restoring || !world.plane || isDeleting(world.plane)) return undefined;
  if (world.hosts.size === 0)
    return random.chance(0.3)
      ? [`break the ${random.pick(['earlyInit', 'init', 'lateInit'])} of the next host`]
      : undefined;
  if (!hasAnnotation(world.plane, Annotation.initialized) || !random.chance(0.3)) return undefined;
  const { name } = random.pick([...world.hosts.values()]);
  const authority = world.servers ? 'peer-etcd' : random.pick(['proxy', 'sa']);
  const ahead = random.pick(['an intent', 'unreachable-since', "a repair's record"]);
  return random.pick<[string, string?]>([
    ['hold rollouts', 'resume rollouts'],
    ['hold rollouts', 'resume rollouts'],
    [`delete template ${random.pick(['a', 'a', 'b'])}`],
    [
      `make the key of ${authority} ${random.pick(['cut short', 'mismatched', ...(authority === 'sa' ? ['empty'] : [])])}`,
    ],
    [`delete secret ${authority}`],
    [`block the drain of ${name}`],
    [`leave ${ahead} from a clock that is 400d ahead`],
    [`run a pool of ${random.pick(['v1.30.4', 'v1.31.2'])}`],
    [`set template ${OLD_IMAGE}`],
    ["take the cluster's UID off the record"],
    world.servers ? [`block the drain of ${name}`] : ['edit kubeadm-config by hand'],
    world.servers ? ['hold rollouts', 'resume rollouts'] : ['set dns v1.12.1'],
  ]);
}

/** What is wrong with the watcher meanwhile. */
export function randomStaleness({ quorate }: Stage, random: Random): string | undefined {
  if (!random.chance(0.4)) return undefined;
  if (random.chance(0.15)) return 'let another replica take over';
  if (random.chance(0.2)) return `stall the workload cluster's watches for ${random.pick(['2s', '20s', '2m'])}`;
  const kind = random.chance(0.5) ? 'Machine' : random.pick([...quorate.watcher.caches.keys()]);
  const fault = random.chance(0.4) ? 'lag' : `go back by ${random.between(0, 10)} writes`;
  return `let the cache of ${kind} ${fault} for ${random.pick(['2s', '20s', '2m'])}`;
}
