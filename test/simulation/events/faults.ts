import { Pods } from '../../../src/api/core.js';
import { Machines } from '../../../src/api/machine.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { Annotation } from '../../../src/api/names.js';
import { hasAnnotation } from '../../../src/api/objects.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import type { Mishap } from '../quorate/caller.js';
import type { Host, JoinStage } from '../world/host.js';
import { type Defect, ModelMachines } from '../world/manifests.js';

import { blow, duration, type Event, type Stage } from './stage.js';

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
  stage.quorate.watcher.breakWatches(0);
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

/** What goes wrong with hosts, networks, etcd and Quorate itself. */
export const FAULTS: Event[] = [
  [
    /^name the member of (\S+) (\S+)$/,
    (stage, host, name) => toHosts(stage, host, ({ member }) => member && stage.world.etcd.set(member, { name })),
  ],
  [
    /^move the member of (\S+) to another address$/,
    (stage, host) =>
      toHosts(
        stage,
        host,
        ({ member }) => member && stage.world.etcd.set(member, { peerURL: 'https://192.0.2.99:2380' }),
      ),
  ],
  [/^delete node (.+)$/, (stage, names) => toHosts(stage, names, (host) => host.deleteNode())],
  [
    /^delete the host of (.+)$/,
    (stage, names) => {
      for (const name of names.split(' ')) {
        // Its boot data may never have been ready.
        if (stage.world.hosts.has(name)) toHosts(stage, name, (host) => host.set({ destroyed: true }));
        stage.world.management.delete(ModelMachines, { name });
      }
    },
  ],
  [
    /^(reject|accept) every (\w+)$/,
    ({ world }, verb, kind) => (verb === 'reject' ? world.rejectedKinds.add(kind) : world.rejectedKinds.delete(kind)),
  ],
  [
    /^crash (\S+) on (\S+)$/,
    (stage, component, name) =>
      toHosts(stage, name, ({ nodeName }) =>
        stage.world.workload.update(Pods, `${component}-${nodeName}`, {
          status: { conditions: [{ type: 'Ready', status: 'False' }] },
        }),
      ),
  ],
  [
    /^restore etcd on (\S+) alone$/,
    (stage, name) =>
      toHosts(stage, name, (host) => {
        const { etcd } = stage.world;
        for (const member of etcd.members.splice(0)) member.running = false;
        for (const other of stage.world.hosts.keys()) stage.world.invariants.harmed.add(other);
        host.restoreAlone();
      }),
  ],
  [
    /^(forbid|allow) listing (\w+)$/,
    ({ world }, verb, kind) => world.forbiddenKinds[verb === 'forbid' ? 'add' : 'delete'](kind),
  ],
  [/^power (off|on) (.+)$/, (stage, state, names) => toHosts(stage, names, (host) => host.set({ on: state === 'on' }))],
  [
    /^(cut off|reconnect) (?!the )(.+)$/,
    (stage, verb, names) => toHosts(stage, names, (host) => host.set({ cutOff: verb === 'cut off' })),
  ],
  [
    /^(stop|start) the kubelet's port on (.+)$/,
    (stage, verb, names) =>
      toHosts(stage, names, ({ name }) => stage.world.deafKubelets[verb === 'stop' ? 'add' : 'delete'](name)),
  ],
  [
    /^raise (NOSPACE|CORRUPT) on (\S+)$/,
    (stage, alarm, name) =>
      toHosts(stage, name, ({ member }) => member && stage.world.etcd.set(member, { alarms: [alarm] })),
  ],
  [
    /^raise CORRUPT without a member$/,
    (stage) => {
      stage.world.etcd.unidentifiedAlarm = true;
      blow(stage);
    },
  ],
  [/^disarm the alarms$/, ({ world }) => world.etcd.disarm()],
  [
    // As it is after an upgrade of Quorate, or a takeover.
    /^take the cluster's UID off the record$/,
    ({ world }) =>
      world.management.update(world.plane, world.plane.metadata.name, {
        metadata: { annotations: { [Annotation.clusterUid]: null } },
      }),
  ],
  [
    /^point the endpoint at (another|this) cluster$/,
    (stage, which) => {
      if (which === 'another') stage.world.summonImpostor();
      else stage.world.impostor = undefined;
      blow(stage);
      // The watches break, and list what they find there.
      stage.quorate.watcher.onChange('workload');
    },
  ],
  [
    /^leave (an intent|unreachable-since|a repair's record) from a clock that is (\S+) ahead$/,
    ({ world, quorate }, what, time) => {
      const at = timestamp(world.clock.now + duration(time));
      const machine = world.machines[0]?.metadata.name;
      const annotations = {
        'an intent': { [Annotation.intent]: JSON.stringify({ action: 'deleteMachine', machine, expiresAt: at }) },
        'unreachable-since': { [Annotation.unreachableSince]: at },
        "a repair's record": {
          [Annotation.remediationInProgress]: JSON.stringify({ machine: 'm0', timestamp: at, retryCount: 0 }),
        },
      }[what];
      // That worker would have claimed by resource version, like any other.
      if (world.plane && !hasAnnotation(world.plane, Annotation.intent))
        world.management.update(world.plane, world.flavour.planeName, { metadata: { annotations } });
      // The next worker goes on with its workflow.
      quorate.signal();
    },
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
    /^(forbid|allow) tunnels$/,
    (stage, verb) => {
      stage.world.tunnelsForbidden = verb === 'forbid';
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
    /^break the (network|kubelet|apiServer|providerID|spelling|earlyInit|init|lateInit) of the next host$/,
    ({ world }, defect) => world.nextDefects.push(defect as Defect),
  ],
  [
    /^make RKE2 answer (at once|late|wrongly)$/,
    ({ world }, how) => {
      world.servers.answer = how;
      world.changed();
    },
  ],
  [/^hold the join of (\S+) before (\w+)$/, ({ world }, name, stage) => world.heldJoins.set(name, stage as JoinStage)],
  [/^let the join of (\S+) go on$/, ({ world }, name) => world.heldJoins.delete(name)],
  [/^break the watches for (\S+)$/, ({ quorate }, time) => quorate.watcher.breakWatches(duration(time))],
  [
    /^stall the workload cluster's watches for (\S+)$/,
    ({ world, quorate }, time) => {
      quorate.watcher.stalledUntil = world.clock.now + duration(time);
    },
  ],
  [/^wake the workflow$/, ({ quorate }) => quorate.signal()],
  [
    /^let the cache of (\w+) lag for (\S+)$/,
    ({ quorate }, kind, time) => quorate.watcher.caches.get(kind).lag(duration(time)),
  ],
  [
    /^let the cache of (\w+) go back by (\d+) writes for (\S+)$/,
    ({ quorate }, kind, writes, time) => quorate.watcher.caches.get(kind).break(duration(time), Number(writes)),
  ],
  [
    /^stop Quorate for (\S+)$/,
    ({ quorate }, time) => {
      quorate.erase(duration(time));
      quorate.watcher.stopFor(duration(time));
    },
  ],
  [/^let another replica take over$/, ({ quorate }) => quorate.watcher.takeOver()],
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
      quorate.restores.double(duration(time));
      world.clock.after(duration(time), () => first?.stop());
    },
  ],
  [
    /^(refused|lostReply|slow|crash|freeze) at the next (.+)$/,
    ({ world, quorate }, mishap, wanted) => {
      world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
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
