// The gate at the end of a wave, which the operator's own job opens or fails.
import { Prefix } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import type { RolloutPolicy, Wave, WaveGate } from '../api/rollout-policy.js';
import { digest } from '../objects/compare.js';
import type { PolicyMember } from './members.js';

/** After the ticket, in the annotation. */
export const FAILED = ':failed';

/** It names the specs that the job has tested, so any edit in the wave shuts the gate again. */
export function gateTicketOf(members: PolicyMember[]): string {
  const specs = members.map(({ plane: { metadata } }) => `${metadata.uid} ${metadata.generation}`);
  return digest(specs.sort().join()).slice(7, 19);
}

/** `passed` is whether the wave's members have finished and soaked. A wave that has none has nothing to test. */
export function gateOf(
  policy: RolloutPolicy,
  { name, gate }: Wave,
  members: PolicyMember[],
  passed: boolean,
): WaveGate | undefined {
  if (!gate || members.length === 0) return undefined;
  const [ticket, written] = [gateTicketOf(members), annotationOf(policy, Prefix.gate + name)];
  if (written === ticket + FAILED) return { name: gate, state: 'failed', ticket };
  if (written === ticket) return { name: gate, state: 'open', ticket };
  return passed ? { name: gate, state: 'waiting', ticket } : { name: gate, state: 'notDue' };
}
