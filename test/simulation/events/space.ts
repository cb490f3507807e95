import { MEBIBYTE } from '../world/database.js';
import { blow, type Event } from './stage.js';

/** What fills etcd, and what people do about it. */
export const SPACE: Event[] = [
  [
    /^fill (?:(\d+)% of )?etcd with (objects|history|free pages)$/,
    (stage, percent = '100', what) => {
      stage.world.etcd.database.fill(Number(percent) / 100, what as 'objects');
      blow(stage);
    },
  ],
  [
    /^(start|stop) flooding etcd$/,
    ({ world: { etcd } }, verb) => {
      etcd.database.isFlooded = verb === 'start';
      etcd.database.awaitWrite();
    },
  ],
  [/^delete the objects that fill etcd$/, ({ world }) => world.etcd.database.deleteObjects()],
  [/^delete a few objects$/, ({ world }) => world.etcd.database.deleteObjects(MEBIBYTE)],
  [
    /^double etcd's quota$/,
    ({ world }) => {
      world.etcd.database.quota *= 2;
      world.changed();
    },
  ],
  [
    /^defragment (\S+) by hand$/,
    ({ world }, name) => {
      const [{ database }, { member }] = [world.etcd, world.hosts.get(name)];
      database.compact(member, database.revision);
      database.defragment(member);
    },
  ],
  [
    /^fill the disks$/,
    ({ world }) => {
      for (const name of world.hosts.keys()) world.defragmentation.fullDisks.add(name);
    },
  ],
  [/^free the disk of (\S+)$/, ({ world }, name) => world.defragmentation.fullDisks.delete(name)],
];
