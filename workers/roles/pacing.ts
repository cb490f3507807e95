import { type PacingSettings, pacingActivities } from '../../activities/pacing/pacing.js';
import { Clusters } from '../../src/api/cluster.js';
import type { KubeObject } from '../../src/api/meta.js';
import { RolloutApprovals } from '../../src/api/rollout-approval.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import { Relevant } from '../../src/control-plane/read/watched.js';
import { policiesOf, usesClusterLabels } from '../../src/rollout-policy/rules.js';
import { restsOnWorkers, workerFields } from '../../src/rollout-policy/workers.js';
import type { Role, Watching } from '../role.js';
import { subjectIn } from '../watcher/fleet.js';

const WORKFLOW = 'rolloutPolicy';

/** Holds, and one workflow for each RolloutPolicy. An instance that sees one namespace cannot pace a fleet. */
export function pacingRole(settings: PacingSettings & { namespace?: string }): Role {
  return {
    activities: (ports) => pacingActivities(ports, settings),
    watch: (watching) => (settings.namespace ? undefined : watch(watching)),
    audited: ({ informer }) =>
      settings.namespace
        ? []
        : [
            {
              objects: informer<KubeObject>(RolloutPolicies, { namespace: undefined }, 'optional'),
              serves: () => true,
            },
          ],
  };
}

function watch({ informer, wake, retire }: Watching): void {
  const policies = informer(RolloutPolicies, { namespace: undefined }, 'optional');
  policies.onChange(({ object, after }) => after || retire(WORKFLOW, object));
  policies.onRelevantChange(Relevant.policy, (policy) => policies.get(policy.metadata) && wake(WORKFLOW, policy));
  informer(RolloutApprovals, { namespace: undefined }, 'optional').onChange(({ after }) => {
    const policy = after && policies.get({ name: after.spec.policy });
    if (policy) wake(WORKFLOW, policy);
  });

  const clusters = informer(Clusters);
  // Each reconcile lists all members, so their changes are best batched.
  const wakeAll = (some: RolloutPolicy[]): void => {
    for (const policy of some) wake(WORKFLOW, policy, 'debounced');
  };
  for (const { controlPlanes } of DISTROS)
    informer(controlPlanes).onRelevantChange(Relevant.member, (plane) =>
      wakeAll(policiesOf(policies.all(), subjectIn(clusters, plane))),
    );
  clusters.onRelevantChange(
    ({ metadata }) => metadata.labels,
    () => wakeAll(policies.all().filter(usesClusterLabels)),
  );
  clusters.onRelevantChange(workerFields, () => wakeAll(policies.all().filter(restsOnWorkers)));
}
