import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { OpenStore } from '../../../activities/restore/context.js';
import { restoreActivities } from '../../../activities/restore/restore.js';
import { ClusterRestores, hasEnded, type RestoreSpec } from '../../../src/api/restore.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { Store } from '../../simulation/world/store.js';

let requests = 0;

/**
 * The real activities of a restore, on a management API in memory that holds `objects`. The workload cluster does not
 * answer.
 */
export function restoreAmong(
  objects,
  spec: Partial<RestoreSpec>,
  name = `bad-day-${++requests}`,
  openStore?: OpenStore,
) {
  const store = new Store({ now: Date.now() });
  const add = (object) => {
    store.create(object);
    store.update(object, object.metadata.name, { metadata: { uid: object.metadata.uid } });
  };
  const ref = { namespace: 'default', name, uid: `uid-${name}` };
  const { apiVersion, kind } = ClusterRestores;
  const consent = {
    controlPlane: { name: 'cp', uid: 'uid-cp' },
    destroyMachines: ['m1', 'm2', 'm3'],
    policy: 'hourly',
  };
  for (const object of [...objects, { apiVersion, kind, metadata: ref, spec: { ...consent, ...spec } }]) add(object);

  const changed = new Set<string>();
  store.onChange((object) => object.kind === kind || changed.add(`${object.kind} ${object.metadata.name}`));
  const ports = {
    management: {
      get: async (resource, { name }) => store.get(resource, name),
      list: async (resource, selection) => store.list(resource, selection),
      create: async (_, object) => store.create(object),
      patch: async (resource, target, patch, options) => store.patch(resource, target, patch, options?.subresource),
      delete: async (resource, target) => store.delete(resource, target),
      resolve: async ({ apiGroup, kind }) => ({ apiVersion: `${apiGroup}/v1beta2`, kind, contract: 'v1beta2' }),
    },
    workloads: { connect: () => Promise.reject(new Error('connect ECONNREFUSED')), answers: async () => false },
    now: Date.now,
    sleep,
    randomText: (_, length) => randomBytes(length).toString('hex').slice(0, length),
  };
  const activities = restoreActivities(ports, { grace: DEFAULT_GRACE, scope: 'all' }, openStore);
  const restore = () => store.get(ClusterRestores, ref.name);
  return {
    store,
    ports,
    restore,
    advance: () => activities.advanceRestore(ref),
    /** Every other object that has been written. */
    changed,
    /** Takes it through the check and the build, or to its end. */
    async untilBuilt() {
      for (let step = 0; step < 10; step++) {
        const progress = await activities.advanceRestore(ref);
        if (progress?.next === 'build') await activities.buildRestore(ref);
        if (hasEnded(restore()) ? !progress : restore().status.recoveryPoint) return restore().status;
      }
      throw new Error(`it stands still: ${restore().status.message}`);
    },
  };
}
