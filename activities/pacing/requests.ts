// What a person asks for, by a command or through Temporal.
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation } from '../../src/api/objects.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { Approval, ApprovalRequest } from '../../src/api/temporal/pacing-messages.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import type { Kube } from '../../src/clients/kube/kube.js';
import { DISTROS, distroOf } from '../../src/control-plane/distros/distros.js';
import { approvalOf } from '../../src/rollout-policy/members.js';
import { keyOf, lostWave, policiesOf } from '../../src/rollout-policy/rules.js';
import { progressOf } from '../../src/rollout-policy/turn.js';
import { Refusal } from '../failure.js';

/** Every step's claim is conditional on the object, so none that was planned before this can follow it. */
export function setHold(kube: Kube, plane: ControlPlane, reason: string | null): Promise<void> {
  return annotate(kube, plane, { [Annotation.hold]: reason });
}

/** Drops the record that keeps a rollout waiting for a policy or a wave that has gone. False when there is none. */
export async function resumeWithoutPolicy(kube: Kube, plane: ControlPlane): Promise<boolean> {
  const [policy] = policiesOf(await listIfInstalled(kube, RolloutPolicies), plane);
  if (policy && !lostWave(policy, plane, progressOf(plane)))
    throw new Refusal(`RolloutPolicy ${policy.metadata.name} selects ${keyOf(plane)}, and so paces its rollouts`);
  if (!hasAnnotation(plane, Annotation.progress)) return false;
  await annotate(kube, plane, { [Annotation.progress]: null });
  return true;
}

async function annotate(kube: Kube, plane: ControlPlane, annotations: Record<string, string | null>): Promise<void> {
  const { namespace, name, uid } = plane.metadata;
  const resource = distroOf(plane)?.controlPlanes;
  if (!resource) throw new Refusal(`${plane.kind} is no kind of control plane`);
  await kube.patch(resource, { namespace, name, uid }, { metadata: { annotations } });
}

/** Its members, and perhaps more. No kind may be left out, since the canaries may be of that one. */
export async function planesUnder(kube: Kube, { spec }: RolloutPolicy): Promise<ControlPlane[]> {
  const selection = { labels: spec.selector.matchLabels };
  return (
    await Promise.all(DISTROS.map(({ controlPlanes }) => listIfInstalled(kube, controlPlanes, selection)))
  ).flat();
}

export async function approve(kube: Kube, policy: RolloutPolicy, request: ApprovalRequest): Promise<Approval> {
  const { name, uid } = policy.metadata;
  const result = approvalOf(policy, await planesUnder(kube, policy), request);
  if ('refusal' in result) throw new Refusal(`cannot approve under RolloutPolicy ${name}: ${result.refusal}`);
  await kube.patch(RolloutPolicies, { name, uid }, { metadata: { annotations: result.annotations } });
  return result.approval;
}
