import type { Logger } from 'pino';
import { guardActivities } from '../../activities/join-guard/guard.js';
import { Secrets } from '../../src/api/core.js';
import {
  BOOT_NAMESPACE,
  KubeOneAnnotation,
  type KubeOneDeployment,
  KubeOneDeployments,
  KubeOneMachines,
  KubeOneSets,
  OsConfigs,
  OsProfiles,
  osmNames,
  SYSTEM_NAMESPACE,
} from '../../src/api/kubeone.js';
import type { KubeObject } from '../../src/api/meta.js';
import { annotationOf, isDeleting, isOwnedBy } from '../../src/api/objects.js';
import type { Policy } from '../../src/join-guard/healing.js';
import { TOKEN_TYPE } from '../../src/join-guard/token.js';
import type { Role, Watching } from '../role.js';

const WORKFLOW = 'joinGuard';

/** Heals the join tokens of a KubeOne cluster's pools. */
export function joinGuardRole(policy: Policy, log: Logger): Role {
  return { activities: (ports) => guardActivities(ports, policy, log), watch };
}

function watch({ informer, wake, retire }: Watching): void {
  const pools = informer(KubeOneDeployments);
  const sets = informer(KubeOneSets);
  function wakePools(concerned: (pool: KubeOneDeployment) => boolean): void {
    for (const pool of pools.all()) if (concerned(pool)) wake(WORKFLOW, pool);
  }
  const wakeOwnerOf = (set: KubeObject): void => wakePools((pool) => isOwnedBy(set, pool));
  const wakeByName = ({ object }: { object: KubeObject }): void =>
    wakePools((pool) => Object.values(osmNames(pool.metadata)).includes(object.metadata.name));

  // Neither status nor the guard's own labels change an answer.
  const fieldsOf = (pool: KubeOneDeployment): string =>
    JSON.stringify([pool.spec, pool.metadata.annotations, isDeleting(pool)]);
  pools.onChange(({ object, before, after }) => {
    if (!after) retire(WORKFLOW, object);
    else if (!before || fieldsOf(before) !== fieldsOf(after)) wake(WORKFLOW, after);
  });
  sets.onRelevantChange(({ metadata }) => metadata.ownerReferences, wakeOwnerOf);
  informer(KubeOneMachines).onRelevantChange(
    (machine) => [machine.status?.nodeRef, isDeleting(machine), machine.metadata.ownerReferences],
    (machine) => {
      for (const set of sets.all()) if (isOwnedBy(machine, set)) wakeOwnerOf(set);
    },
  );

  informer(Secrets, { namespace: BOOT_NAMESPACE }).onChange(wakeByName);
  informer(OsConfigs, { namespace: SYSTEM_NAMESPACE }).onChange(wakeByName);
  informer(OsProfiles, { namespace: undefined }).onChange(({ object }) =>
    wakePools((pool) => annotationOf(pool, KubeOneAnnotation.profile) === object.metadata.name),
  );
  // A pool's nodes may present a token that does not have the pool's label.
  informer(Secrets, { namespace: SYSTEM_NAMESPACE, fields: { type: TOKEN_TYPE } }).onChange(() =>
    wakePools(() => true),
  );
}
