import { Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { type ClusterRestore, ClusterRestores } from '../../../src/api/restore.js';
import { objectOf } from '../world/manifests.js';
import { SEED_DEFECTS, type SeedDefect } from '../world/seed-host.js';
import type { World } from '../world/world.js';
import { blow, duration, type Event, type Stage } from './stage.js';

/** As `quorate restore` does, from the newest backup. */
function ask({ world }: Stage, flags: string): void {
  const { management, plane, machines, backups, requests } = world;
  const spec = {
    controlPlane: { name: plane.metadata.name, uid: plane.metadata.uid },
    destroyMachines: machines.map(({ metadata }) => metadata.name),
    policy: 'hourly',
    backup: backups.taken.at(-1).id,
    evenWithQuorum: flags.includes('--even-with-quorum') || undefined,
    fenceFirst: flags.includes('--fence-first') || undefined,
  };
  requests.push(objectOf(ClusterRestores, { name: `r${requests.length + 1}` }, { spec }));
  management.create(requests.at(-1));
}

function requestNamed({ requests }: World, name: string): ClusterRestore {
  return requests.find(({ metadata }) => metadata.name === name);
}

/** A person's part in a restore, and what goes wrong with one. */
export const RESTORE: Event[] = [
  [/^back up$/, ({ world }) => world.backups.take()],
  [/^quorate restore((?: --even-with-quorum| --fence-first)*)$/, ask],
  [/^cancel (r\d+)$/, ({ world }, name) => world.management.delete(ClusterRestores, { name })],
  [
    /^edit (r\d+)$/,
    ({ world }, name) => world.management.update(ClusterRestores, name, { spec: { withoutWebhooks: ['policy'] } }),
  ],
  [
    // As GitOps does, once the object has gone.
    /^apply (r\d+) again$/,
    ({ world }, name) => {
      const { management, clock } = world;
      const apply = (): unknown =>
        management.get(ClusterRestores, name)
          ? clock.after(5_000, apply)
          : management.create(requestNamed(world, name));
      management.delete(ClusterRestores, { name });
      apply();
    },
  ],
  [
    new RegExp(`^break the (${SEED_DEFECTS.join('|')}) of the next seed$`),
    ({ world }, defect) => world.backups.nextDefects.push(defect as SeedDefect),
  ],
  [
    /^give the next member (no|other) data$/,
    ({ world }, which) => world.backups.nextFlaws.push(which === 'no' ? 'hollow' : 'altered'),
  ],
  [/^a raft snapshot takes (\S+)$/, ({ world }, time) => Object.assign(world.backups, { snapshotMs: duration(time) })],
  [
    /^(stop|start) the store$/,
    (stage, verb) => {
      stage.world.backups.bucket.isUp = verb === 'start';
      blow(stage);
    },
  ],
  [
    /^(keep|let) the provider (?:from deleting|delete) (\S+)$/,
    ({ world }, verb, name) => {
      world.undeletable[verb === 'keep' ? 'add' : 'delete'](name);
      world.changed();
    },
  ],
  [
    /^switch (\S+) off for good, and say so$/,
    (stage, name) => {
      const { hosts, offForGood, management } = stage.world;
      offForGood.add(name);
      hosts.get(name).set({ on: false });
      management.update(Machines, name, { metadata: { annotations: { [Annotation.hostIsOff]: 'true' } } });
      blow(stage);
    },
  ],
];
