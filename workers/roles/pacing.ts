import { type PacingSettings, pacingActivities } from '../../activities/pacing/pacing.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import { Relevant } from '../../src/control-plane/read/watched.js';
import { policiesOf } from '../../src/rollout-policy/rules.js';
import type { Role, Watching } from '../role.js';

const WORKFLOW = 'rolloutPolicy';

/** Holds, and one workflow for each RolloutPolicy. An instance that sees one namespace cannot pace a fleet. */
export function pacingRole(settings: PacingSettings & { namespace?: string }): Role {
  return {
    activities: (ports) => pacingActivities(ports, settings),
    watch: (watching) => (settings.namespace ? undefined : watch(watching)),
  };
}

function watch({ informer, wake, retire }: Watching): void {
  const policies = informer(RolloutPolicies, { namespace: undefined }, 'optional');
  policies.onChange(({ object, after }) => after || retire(WORKFLOW, object));
  policies.onRelevantChange(Relevant.policy, (policy) => policies.get(policy.metadata) && wake(WORKFLOW, policy));
  for (const { controlPlanes } of DISTROS)
    informer(controlPlanes).onRelevantChange(Relevant.member, (plane) => {
      // Each reconcile lists all members, so their changes are best batched.
      for (const policy of policiesOf(policies.all(), plane)) wake(WORKFLOW, policy, 'debounced');
    });
}
