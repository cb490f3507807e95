// What a person asks for, by a command or through Temporal.
import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Annotation } from '../../src/api/names.js';
import { clusterNameOf, hasAnnotation } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import { RolloutPolicies, type RolloutPolicy } from '../../src/api/rollout-policy.js';
import type { Approval } from '../../src/api/temporal/pacing-messages.js';
import type { Signature } from '../../src/api/temporal/standing.js';
import { amend } from '../../src/clients/kube/amend.js';
import { listIfInstalled } from '../../src/clients/kube/installed.js';
import { ignoring, type Kube } from '../../src/clients/kube/kube.js';
import { DISTROS, distroOf } from '../../src/control-plane/distros/distros.js';
import { auditing } from '../../src/objects/audit.js';
import { deciding, type Proposal, propose, type Question } from '../../src/rollout-policy/decisions.js';
import { membersOf, type PolicyMember } from '../../src/rollout-policy/members.js';
import {
  keyOf,
  lostWave,
  policiesOf,
  type Subject,
  subjectsIn,
  usesClusterLabels,
} from '../../src/rollout-policy/rules.js';
import { progressOf } from '../../src/rollout-policy/turn.js';
import { Refusal } from '../failure.js';

export function resourceOf(plane: ControlPlane): Resource<ControlPlane> {
  const resource = distroOf(plane)?.controlPlanes;
  if (!resource) throw new Refusal(`${plane.kind} is no kind of control plane`);
  return resource;
}

/** With the policies that select it. Its Cluster is read only where one of them may go by that. */
export async function underPolicies(
  kube: Kube,
  plane: ControlPlane,
): Promise<Subject<ControlPlane> & { policies: RolloutPolicy[] }> {
  const [all, name] = [await listIfInstalled(kube, RolloutPolicies), clusterNameOf(plane)];
  const { namespace } = plane.metadata;
  const cluster = name && all.some(usesClusterLabels) ? await kube.get(Clusters, { namespace, name }) : undefined;
  return { plane, cluster, policies: policiesOf(all, { plane, cluster }) };
}

/** Drops the record that keeps a rollout waiting for a policy or a wave that has gone. False when there is none. */
export async function resumeWithoutPolicy(
  kube: Kube,
  first: ControlPlane,
  { by, reason }: Signature,
  now: number,
): Promise<boolean> {
  const { annotations } = await amend(kube, resourceOf(first), first, async (plane) => {
    const subject = await underPolicies(kube, plane);
    const [policy] = subject.policies;
    if (policy && !lostWave(policy, subject, progressOf(plane)))
      throw new Refusal(`RolloutPolicy ${policy.metadata.name} selects ${keyOf(plane)}, and so paces its rollouts`);
    if (!hasAnnotation(plane, Annotation.progress)) return {};
    const entry = auditing(
      plane,
      [{ action: 'override', subject: 'a rollout that has lost its policy or wave', by, reason }],
      now,
    );
    return { annotations: { [Annotation.progress]: null, ...entry } };
  });
  return annotations !== undefined;
}

/**
 * Its members, and perhaps more. No kind may be left out, since the canaries may be of that one. A person needs no right
 * to list Clusters unless the policy selects by them: only the policy's own plan rests on their status.
 */
export async function subjectsUnder(
  kube: Kube,
  policy: RolloutPolicy,
  reader: 'policy' | 'person',
): Promise<Subject<ControlPlane>[]> {
  const { selector, clusterSelector } = policy.spec;
  const listing = kube.list(Clusters, { labels: clusterSelector?.matchLabels });
  const [clusters = [], ...planes] = await Promise.all([
    reader === 'policy' || usesClusterLabels(policy) ? listing : listing.catch(ignoring('Forbidden')),
    ...DISTROS.map(({ controlPlanes }) => listIfInstalled(kube, controlPlanes, { labels: selector?.matchLabels })),
  ]);
  return planes.flat().map(subjectsIn(clusters));
}

const VERBS = { approve: 'approve', revoke: 'revoke', openGate: 'open the gate', failGate: 'fail the gate' };

/** What a decision is about now, and all the policy's members. */
export async function proposalFor(
  kube: Kube,
  policy: RolloutPolicy,
  question: Question,
  now: number,
): Promise<Proposal & { all: PolicyMember[] }> {
  const all = membersOf(policy, await subjectsUnder(kube, policy, 'person'));
  const proposal = propose(policy, all, question, now);
  if ('refusal' in proposal)
    throw new Refusal(
      `cannot ${VERBS[question.action]} under RolloutPolicy ${policy.metadata.name}: ${proposal.refusal}`,
    );
  return { ...proposal, all };
}

/** It reads the members after each version of the policy, or it could drop a ticket that somebody has just approved. */
export async function decide(
  kube: Kube,
  first: RolloutPolicy,
  decision: Parameters<typeof deciding>[2],
  now: number,
  isSpent?: (policy: RolloutPolicy) => boolean,
): Promise<RolloutPolicy> {
  const { object } = await amend(kube, RolloutPolicies, first, async (policy) => {
    if (isSpent?.(policy)) return {};
    const members = membersOf(policy, await subjectsUnder(kube, policy, 'person'));
    return { annotations: deciding(policy, members, decision, now) };
  });
  return object;
}

export function approvalOf(wave: string, { change = '', members }: Proposal): Approval {
  const controlPlanes = members.map(({ key, plane }) => ({ controlPlane: key, version: plane.spec.version }));
  return { wave, change, controlPlanes };
}
