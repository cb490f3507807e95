import { Clusters } from '../../src/api/cluster.js';
import { Secrets } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation, Finalizer, HookPrefix } from '../../src/api/names.js';
import { timestamp } from '../../src/plan/conditions.js';
import { DAY, MINUTE, SECOND } from './clock.js';
import type { Mishap } from './quorate/attempt.js';
import type { Quorate } from './quorate/quorate.js';
import type { Host, JoinStage } from './world/host.js';
import { CLUSTER, configNamed, type Defect, ENDPOINT, healthCheck, ModelMachines, PLANE } from './world/manifests.js';
import { addSecret } from './world/running-cluster.js';
import type { World } from './world/world.js';

export interface Stage {
  world: World;
  quorate: Quorate;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: 60 * MINUTE, d: DAY };
const OTHER_HOOK = `${HookPrefix.preTerminate}backup`;

export function duration(text: string): number {
  const [, count, unit] = text.match(/^(\d+)(ms|s|m|h|d)$/) ?? [];
  if (!unit) throw new Error(`${text} is not a duration`);
  return Number(count) * UNIT_MS[unit];
}

function edit({ world }: Stage, spec: object): void {
  world.management.update(KubeadmControlPlanes, PLANE, { spec });
}

function annotate({ world }: Stage, name: string, annotation: string, value: string | null = ''): void {
  world.management.update(Machines, name, { metadata: { annotations: { [annotation]: value } } });
}

/** Marks something that no earlier read could have shown. */
function blow({ world }: Stage): void {
  world.lastBlowAt = world.clock.now;
  world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
  world.changed();
}

function toHosts(stage: Stage, names: string, harm: (host: Host) => void): void {
  for (const name of names.split(' ')) {
    const host = stage.world.hosts.get(name);
    if (!host) throw new Error(`there is no host ${name}`);
    stage.world.invariants.harmed.add(name);
    harm(host);
  }
  blow(stage);
}

/** New UIDs, no status and no owners, one object after another. */
function restore(
  stage: Stage,
  order: (objects: KubeObject[]) => KubeObject[],
  gapMs: (object: KubeObject) => number,
): void {
  const { world } = stage;
  const objects = order(world.management.everything());
  world.management.wipe();
  world.restoring = true;
  stage.quorate.erase(0);
  let at = 0;
  for (const object of objects) {
    at += gapMs(object);
    const metadata = { ...object.metadata, ownerReferences: undefined };
    world.clock.after(at, () => {
      blow(stage);
      // A backup tool leaves an object that is already there.
      if (
        !world.management
          .everything()
          .some((other) => other.kind === object.kind && other.metadata.name === metadata.name)
      )
        world.management.create({ ...object, metadata, status: undefined });
    });
  }
  world.clock.after(at, () => {
    world.restoring = false;
  });
}

/** All that can happen in a story, in the words that scenarios and transcripts use. */
const EVENTS: [RegExp, (stage: Stage, ...words: string[]) => void][] = [
  [/^set version (\S+)$/, (stage, version) => edit(stage, { version })],
  [/^set replicas (\d+)$/, (stage, count) => edit(stage, { replicas: Number(count) })],
  [
    /^set maxSurge (\d)$/,
    (stage, count) => edit(stage, { rollout: { strategy: { rollingUpdate: { maxSurge: Number(count) } } } }),
  ],
  [
    /^set template (\S+)$/,
    (stage, name) => edit(stage, { machineTemplate: { spec: { infrastructureRef: { name } } } }),
  ],
  [/^set config (\S+)$/, (stage, name) => edit(stage, configNamed(name === 'original' ? undefined : name))],
  [
    /^set rollout after (\S+)$/,
    (stage, time) => edit(stage, { rollout: { after: timestamp(stage.world.clock.now + duration(time)) } }),
  ],
  [/^set spec (\{.*\})$/, (stage, patch) => edit(stage, JSON.parse(patch))],
  [
    /^set the endpoint$/,
    ({ world }) => world.management.update(Clusters, CLUSTER, { spec: { controlPlaneEndpoint: ENDPOINT } }),
  ],
  [
    /^(pause|resume) the cluster$/,
    ({ world }, verb) => world.management.update(Clusters, CLUSTER, { spec: { paused: verb === 'pause' } }),
  ],
  [/^add a health check$/, ({ world }) => world.management.create(healthCheck())],
  [
    /^delete the cluster$/,
    (stage) => {
      stage.world.management.update(Clusters, CLUSTER, { metadata: { finalizers: [Finalizer.cluster] } });
      stage.world.management.delete(Clusters, { name: CLUSTER });
      blow(stage);
    },
  ],
  [
    /^delete machine (.+)$/,
    (stage, names) => {
      for (const name of names.split(' ')) stage.world.management.delete(Machines, { name });
      blow(stage);
    },
  ],
  [/^delete node (.+)$/, (stage, names) => toHosts(stage, names, (host) => host.deleteNode())],
  [
    /^delete the host of (.+)$/,
    (stage, names) =>
      toHosts(stage, names, (host) => {
        host.set({ destroyed: true });
        stage.world.management.delete(ModelMachines, { name: host.name });
      }),
  ],
  [
    /^delete secret (\S+)$/,
    ({ world }, purpose) => world.management.delete(Secrets, { name: `${CLUSTER}-${purpose}` }),
  ],
  [/^restore secret (ca|kubeconfig)$/, ({ world }, purpose) => addSecret(world, purpose as 'ca')],
  [/^choose (\S+) to leave$/, (stage, name) => annotate(stage, name, Annotation.deleteMachine)],
  [/^ask to remediate (\S+)$/, (stage, name) => annotate(stage, name, Annotation.remediateMachine)],
  [
    /^(add|remove) another party's hook on (\S+)$/,
    (stage, verb, name) => annotate(stage, name, OTHER_HOOK, verb === 'add' ? '' : null),
  ],
  [
    /^(reject|accept) every (\w+)$/,
    ({ world }, verb, kind) => (verb === 'reject' ? world.rejectedKinds.add(kind) : world.rejectedKinds.delete(kind)),
  ],

  [/^power (off|on) (.+)$/, (stage, state, names) => toHosts(stage, names, (host) => host.set({ on: state === 'on' }))],
  [
    /^(cut off|reconnect) (m.+)$/,
    (stage, verb, names) => toHosts(stage, names, (host) => host.set({ cutOff: verb === 'cut off' })),
  ],
  [
    /^(stop|start) the kubelet's port on (.+)$/,
    (stage, verb, names) =>
      toHosts(stage, names, ({ name }) => stage.world.deafKubelets[verb === 'stop' ? 'add' : 'delete'](name)),
  ],
  [
    /^(raise|disarm) an alarm on (\S+)$/,
    (stage, verb, name) =>
      toHosts(
        stage,
        name,
        ({ member }) => member && stage.world.etcd.set(member, { alarms: verb === 'raise' ? ['NOSPACE'] : [] }),
      ),
  ],
  [
    /^remove the member of (\S+) by hand$/,
    (stage, name) =>
      toHosts(stage, name, ({ member }) => {
        const { etcd } = stage.world;
        etcd.members = etcd.members.filter((other) => other !== member);
        if (member) etcd.set(member, {});
      }),
  ],
  [
    /^(cut off|reconnect) the cluster$/,
    (stage, verb) => {
      stage.world.linked = verb === 'reconnect';
      blow(stage);
    },
  ],
  [
    /^make etcd elect a leader$/,
    (stage) => {
      stage.world.etcd.elect();
      blow(stage);
    },
  ],
  [
    /^make (\S+) the leader$/,
    ({ world }, name) => {
      world.etcd.leader = world.hosts.get(name)?.member;
    },
  ],
  [
    /^break the (network|kubelet|apiServer) of the next host$/,
    ({ world }, defect) => world.nextDefects.push(defect as Defect),
  ],
  [/^hold the join of (\S+) before (\w+)$/, ({ world }, name, stage) => world.heldJoins.set(name, stage as JoinStage)],
  [/^let the join of (\S+) go on$/, ({ world }, name) => world.heldJoins.delete(name)],

  [
    /^break the watches for (\S+)$/,
    ({ world, quorate }, time) => {
      quorate.deafUntil = world.clock.now + duration(time);
    },
  ],
  [/^erase Temporal for (\S+)$/, ({ quorate }, time) => quorate.erase(duration(time))],
  [
    /^rewind Temporal by (\d+) steps$/,
    ({ quorate }, steps) => quorate.erase(SECOND, quorate.calls.at(-Math.min(Number(steps), quorate.calls.length))),
  ],
  [
    /^run a second workflow for (\S+)$/,
    ({ world, quorate }, time) => {
      const first = quorate.engine;
      quorate.start();
      world.clock.after(duration(time), () => first?.stop());
    },
  ],
  [
    /^(refused|lostReply|slow|crash|freeze) at the next (.+)$/,
    ({ quorate }, mishap, wanted) => {
      const earlier = quorate.gremlin;
      let armed = true;
      quorate.gremlin = (call, writes) => {
        if (!armed || call !== wanted) return earlier(call, writes);
        armed = false;
        return mishap as Mishap;
      };
    },
  ],
  [
    /^restore the management cluster in (any order|order, with Machines late)$/,
    (stage, how) => {
      const { random } = stage.world;
      if (how === 'any order' && random)
        return restore(
          stage,
          (objects) => random.shuffled(objects),
          () => random.pick([0, 0, 0, 100, 2 * SECOND]),
        );
      const late = (object: KubeObject): number => Number(object.kind === Machines.kind);
      restore(
        stage,
        (objects) => objects.sort((a, b) => late(a) - late(b)),
        (object) => late(object) * MINUTE,
      );
    },
  ],
];

export function happen(stage: Stage, event: string): void {
  for (const [pattern, apply] of EVENTS) {
    const match = event.match(pattern);
    if (!match) continue;
    stage.world.note('>', event);
    apply(stage, ...match.slice(1));
    return;
  }
  throw new Error(`unknown event: ${event}`);
}
