import { setTimeout as sleep } from 'node:timers/promises';
import { BackupPolicies } from '../../src/api/backup.js';
import { causeOf } from '../../src/api/cause.js';
import type { KubeObject } from '../../src/api/meta.js';
import { policyStatusOf } from '../../src/backup/policy-status.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { same } from '../../src/objects/compare.js';
import { Reminder } from '../reminder.js';
import type { Watching } from '../role.js';
import type { BackupFleet } from './fleet.js';

const SWEEP_MS = 1_000;
/** A stream that has fallen silent causes no event. */
const SWEEPS_FOR_ALL = 60;

/** Keeps each policy's status true to the caches, until aborted. Nothing rests on that status. */
export async function reportOnPolicies(
  { management, shard, log, signal }: Watching,
  fleet: BackupFleet,
): Promise<void> {
  const due = new Set<string | undefined>();
  const touch = ({ metadata }: KubeObject): void => void due.add(metadata.namespace);
  for (const informer of [fleet.policies, fleet.statuses, ...fleet.kinds])
    informer.onChange(({ object }) => touch(object));
  shard.onChange(() => fleet.policies.all().forEach(touch));
  const reminder = new Reminder(log, "a BackupPolicy's status cannot be written");

  async function report(namespace: string | undefined): Promise<void> {
    const policies = fleet.policies.all(namespace).filter(({ metadata }) => shard.owns(namespace, metadata.name));
    const covered = policies.length > 0 ? fleet.covered(namespace) : [];
    for (const policy of policies) {
      const status = policyStatusOf(policy, covered, Date.now());
      if (same(policy.status, status)) continue;
      // After a conflict the watch brings the newer version.
      await management
        .patch(BackupPolicies, policy.metadata, { status }, { subresource: 'status' })
        .catch(ignoring('Conflict'));
    }
  }

  for (let sweep = 1; await sleep(SWEEP_MS, true, { signal }).catch(() => false); sweep++) {
    if (sweep % SWEEPS_FOR_ALL === 0) fleet.policies.all().forEach(touch);
    if (fleet.policies.failure || fleet.statuses.failure) continue;
    await Promise.all(fleet.kinds.map(({ tried }) => tried));
    for (const namespace of [...due]) {
      due.delete(namespace);
      await report(namespace).catch((error: unknown) => {
        due.add(namespace);
        reminder.warn(causeOf(error));
      });
    }
  }
}
