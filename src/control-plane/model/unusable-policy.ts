import { listed } from '../../api/text.js';
import { blocked, type Next } from '../../objects/step.js';
import { faultOf } from '../../rollout-policy/rules.js';
import type { ControlPlaneState } from './model.js';

export function unusablePolicy({ policies }: Pick<ControlPlaneState, 'policies'>): Next | undefined {
  const names = listed(policies.map(({ metadata }) => metadata.name).sort());
  if (policies.length > 1)
    return blocked(
      'PolicyConflict',
      `RolloutPolicies ${names} select this control plane, so no rollout goes on. Leave it to one of them.`,
    );
  const fault = policies[0] && faultOf(policies[0]);
  return fault
    ? blocked('PolicyInvalid', `No rollout goes on until RolloutPolicy ${names} is fixed: ${fault}.`)
    : undefined;
}
