// A person on call, who acts only when Quorate is blocked and does only what its message says.
import { Machines } from '../../src/api/machine.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { conditionOf, isFalse, isTrue } from '../../src/objects/conditions.js';
import { OTHER_HOOK } from './events/edits.js';
import { adviceOnRestore } from './restore-advice.js';
import { minor } from './truth.js';
import { configOf, maxSurgeOf } from './world/flavour.js';
import type { Host } from './world/host.js';
import { defectOf, ModelMachines, ModelMachineTemplates, OLD_IMAGE, revisionOf } from './world/manifests.js';
import type { World } from './world/world.js';

/** The event that follows the advice. Undefined where the world does not bear the message out, which fails the story. */
type Response = (world: World, message: string, named: string[]) => string | false | undefined;

const present = (world: World): Host[] => [...world.hosts.values()].filter((host) => !host.destroyed);

/** Only a Machine that really is broken: advice must not cover up a stall of Quorate's own. */
const deleteBroken: Response = (world, message) => {
  const name = message.match(/kubectl delete machine -n \S+ (\S+?)\.?(?:\s|$)/)?.[1];
  const [host, machine] = [world.hosts.get(name), world.management.get(Machines, name)];
  if (!machine || isDeleting(machine) || host?.isMakingProgress) return undefined;
  const crashed = world.workload
    .everything()
    .some((pod) => pod.kind === 'Pod' && pod.spec.nodeName === host?.nodeName && !isTrue(pod, 'Ready'));
  const linkable = host?.node && host.defect !== 'providerID' && host.defect !== 'spelling';
  const linked = host?.node?.spec?.providerID === host?.providerID;
  const misled = (machine.status?.nodeRef?.name ?? host?.nodeName) !== host?.nodeName;
  const whole = host?.joined && host.servesApi && (linked || linkable) && !misled && !crashed;
  // One that never came up, and that the spec no longer wants, is Quorate's to delete.
  const unborn = !machine.status?.nodeRef && !host?.node && (host?.member?.isLearner ?? true) && world.apiIsUp;
  const unwanted =
    unborn && world.madeFrom.get(name) !== revisionOf(world.plane) && !isTrue(world.plane, 'NeedsAttention');
  return !whole && !unwanted && !defectOf(configOf(world.plane)) && `delete machine ${name}`;
};

const deleteNode: Response = (world, message) => {
  const host = world.hostOf(message.match(/kubectl delete node (\S+?)\.?(?:\s|$)/)?.[1]);
  return host?.destroyed && `delete node ${host.name}`;
};

/** The provider ID can be set on a Node that has none. */
const linkNode: Response = (world, message, named) => {
  const host = named.map((name) => world.hosts.get(name)).find((one) => one?.node && !one.node.spec?.providerID);
  if (!host || !message.includes('provider ID')) return undefined;
  return `patch Node ${host.nodeName} ${JSON.stringify({ spec: { providerID: host.providerID } })}`;
};

const removeMember: Response = (world, message) => {
  const owned = (host: Host): boolean => {
    const machine = world.management.get(Machines, host.name);
    return machine !== undefined && !isDeleting(machine);
  };
  const stray = [...world.hosts.values()].find(
    (host) =>
      world.etcd.members.includes(host.member) && !owned(host) && message.includes(host.member.name || host.member.id),
  );
  return message.includes('etcdctl') && stray && `remove the member of ${stray.name} by hand`;
};

const addHost: Response = (world, message) => /add a host/i.test(message) && world.freeSlot === 0 && 'add a host';

const bringBack: Response = (world, message) => {
  const { etcd, setup } = world;
  if (world.apiIsUp) return undefined;
  const holder = world.virtualIpHolder;
  if (
    holder &&
    !holder.servesApi &&
    (setup.externalEtcd || etcd.hasQuorum()) &&
    present(world).some((host) => host.servesApi)
  )
    return /virtual IP/.test(message) && `power off ${holder.name}`;
  const off = present(world).filter(
    (host) =>
      !host.on &&
      (setup.externalEtcd ? host.registeredAt < Infinity : etcd.voters.includes(host.member) && !host.retired),
  );
  if (off.length > 0) return /bring back/i.test(message) && `power on ${off.map(({ name }) => name).join(' ')}`;
  // The hosts or their members are gone for good.
  const survivor = present(world).find(
    (host) => host.joined && host.defect !== 'apiServer' && world.management.get(Machines, host.name),
  );
  if (!survivor || setup.externalEtcd || !/restore etcd/.test(message)) return undefined;
  return survivor.on ? `restore etcd on ${survivor.name} alone` : `power on ${survivor.name}`;
};

/** The message is about other Machines than the one that it names. */
const mendOthers: Response = (world, message, [held]) => {
  const off = present(world).find((host) => !host.on && host.name !== held && world.etcd.voters.includes(host.member));
  return /repair/i.test(message) && off && `power on ${off.name}`;
};

const replaceOthers: Response = ({ machines, hosts }, message, [held]) => {
  const broken = machines.find((machine) => {
    const host = hosts.get(machine.metadata.name);
    return host && host.name !== held && !isDeleting(machine) && !host.servesApi && !host.isMakingProgress;
  });
  return /or replace/.test(message) && broken && `delete machine ${broken.metadata.name}`;
};

const allowChange: Response = (_, message) => {
  const annotation = message.match(/quorate\.dev\/allow-repair=\w+/)?.[0];
  return annotation && `annotate the control plane with ${annotation}`;
};

const makeRoom: Response = ({ etcd, hosts, deafKubelets, setup }, message) => {
  const { database } = etcd;
  const named = [...hosts.values()].filter(({ name, member }) =>
    [name, member?.name].some((word) => word && message.split(/NOSPACE on .*?\. /)[1]?.includes(word)),
  );
  if (!etcd.hasAlarm) return undefined;
  if (message.includes('etcdctl alarm disarm')) return (etcd.isCorrupt || !setup.metrics) && 'disarm the alarms';
  if (message.includes('Delete objects'))
    return database.live >= 0.9 * database.quota && 'delete the objects that fill etcd';
  if (message.includes('Stop what writes')) return database.isFlooded && 'stop flooding etcd';
  const deaf = named.find(({ name }) => deafKubelets.has(name));
  if (message.includes('Repair its kubelet')) return deaf && `start the kubelet's port on ${deaf.name}`;
  const full = named.find(({ member }) => member && database.sizeOf(member).dbSize >= 0.9 * database.quota);
  if (full && database.live >= 0.9 * database.quota) return 'delete the objects that fill etcd';
  return message.includes('etcdctl defrag') && full && `defragment ${full.name} by hand`;
};

const either =
  (...responses: Response[]): Response =>
  (...args) =>
    responses.map((response) => response(...args)).find(Boolean);

const RESPONSES: Record<string, Response> = {
  Unreachable: bringBack,
  NoQuorum: bringBack,
  RemovalUnconfirmed: bringBack,
  WrongCluster: ({ impostor }) => impostor && 'point the endpoint at this cluster',
  DeadVoter: deleteBroken,
  InPlaceUpdate: deleteBroken,
  MachineHealth: either(linkNode, deleteBroken),
  FirstMachine: either(addHost, deleteBroken),
  Join: either(addHost, deleteNode, linkNode, allowChange, deleteBroken),
  UnknownMember: either(deleteNode, linkNode, removeMember),
  UnknownNode: deleteNode,
  DeletionHeld: either(mendOthers, replaceOthers),
  RemovalUnsafe: either(mendOthers, replaceOthers, ({ machines }, message, [name]) => {
    const marked = machines.length === 1 && isFalse(machines[0], 'OwnerRemediated');
    return marked && message.includes('kubectl delete machine') && `delete machine ${name}`;
  }),
  EtcdAlarm: makeRoom,
  Drain: (world, _, [name]) => {
    // A repair of another Machine does not wait for it.
    const neglected = world.machines.find((machine) => {
      const { member } = world.hosts.get(machine.metadata.name) ?? {};
      const dead = world.etcd.voters.includes(member) && !world.etcd.isConnected(member);
      return dead && !isDeleting(machine) && isFalse(machine, 'OwnerRemediated');
    });
    return !neglected && world.stuckDrains.has(name) && `allow the drain of ${name}`;
  },
  // A restore may bring back a hook that its owner took off while the Machine was away.
  OtherHooks: ({ management }, _, [name]) =>
    hasAnnotation(management.get(Machines, name), OTHER_HOOK) && `remove another party's hook on ${name}`,
  JoinInFlight: ({ hosts, management }, _, [name]) =>
    !hosts.get(name)?.isMakingProgress && management.get(ModelMachines, name) && `delete the host of ${name}`,
  SecretMissing: ({ spoiledSecrets }, message) => {
    const purpose = [...spoiledSecrets].find((one) => message.includes(`edge-${one}`));
    return purpose && `restore secret ${purpose}`;
  },
  TemplateMissing: ({ management }, message) => {
    const name = message.match(/ModelMachineTemplate (\S+) does not exist/)?.[1];
    return name && !management.get(ModelMachineTemplates, name) && `restore template ${name}`;
  },
  ChangeNotAllowed: allowChange,
  WorkerVersionSkew: ({ management }, message) =>
    message.includes('pool') && minor(management.get(Machines, 'pool-1').spec.version) < 31 && 'run a pool of v1.33.4',
  KubeletVersion: ({ plane }) =>
    plane.spec.machineTemplate.spec.infrastructureRef.name === OLD_IMAGE && 'set template a',
  InvalidSpec: ({ plane, machines }) =>
    minor(plane.spec.version) === 33 &&
    machines.some(({ spec }) => minor(spec.version) === 34) &&
    'set version v1.34.3',
  OnlyMachine: ({ plane }) => maxSurgeOf(plane) === 0 && 'set maxSurge 1',
  NoRoom: ({ plane }) => (maxSurgeOf(plane) === 0 ? 'set maxSurge 1' : `set replicas ${plane.spec.replicas + 2}`),
};
RESPONSES.SecretUnusable = RESPONSES.SecretMissing;

export function followAdvice(world: World): string | undefined {
  const { plane } = world;
  const { status, reason, message } = conditionOf(plane, 'Blocked') ?? {};
  if (status !== 'True') return undefined;
  const onRestore = world.backups.taken.length > 0 && adviceOnRestore(world, reason, message);
  if (onRestore) return onRestore;
  const words = message.match(/[\w-]+/g);
  const named = words.filter((word) => world.management.get(Machines, word));
  // A spec that is refused may hold nothing up but its own revert.
  const refused = conditionOf(plane, 'NeedsAttention')?.message?.includes('minor downgrade');
  return (
    RESPONSES[reason]?.(world, message, named) || (refused && RESPONSES.InvalidSpec(world, message, named)) || undefined
  );
}
