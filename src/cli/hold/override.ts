import { resourceOf, underPolicies } from '../../../activities/pacing/requests.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { amend } from '../../clients/kube/amend.js';
import { quorateHasBegun } from '../../control-plane/handover/takeover.js';
import { SETTLED } from '../../control-plane/model/settled.js';
import { requestedOf } from '../../control-plane/model/up-to-date.js';
import { auditing, signed } from '../../objects/audit.js';
import { isTrue } from '../../objects/conditions.js';
import { holdTitle } from '../../objects/hold.js';
import { holdsOn, isOverridden, newOverride } from '../../rollout-policy/override.js';
import { findPlane } from '../fleet.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { type OutputOptions, printAs } from '../output.js';
import { checkReason, sign } from '../signature.js';
import { titleOf } from './targets.js';

export async function overrideCommand(
  name: string,
  options: KubeOptions & OutputOptions & { reason: string },
): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const [signature, first] = await Promise.all([sign(kube, options), findPlane(kube, namespace, name)]);
    const { generation = 0 } = first.metadata;
    const { subject, annotations } = await amend(kube, resourceOf(first), first, async (plane) => {
      const refusal = plane.metadata.generation === generation ? refusalFor(plane) : 'its spec has just changed';
      if (refusal) throw new Error(`cannot override ${titleOf(plane)}: ${refusal}`);
      const subject = await underPolicies(kube, plane);
      if (isOverridden(subject)) return { subject };
      const entry = {
        action: 'override',
        subject: `generation ${generation} at ${plane.spec.version}`,
        ...signature,
      } as const;
      const override = { [Annotation.override]: JSON.stringify(newOverride(subject)) };
      return { subject, annotations: { ...override, ...auditing(plane, [entry], Date.now()) } };
    });
    const [holds, policies] = [holdsOn(subject), subject.policies.map(({ metadata }) => metadata.name)];
    const { kind, metadata, spec } = first;
    const answer = { kind, namespace, name: metadata.name, generation, version: spec.version, holds, policies };
    printAs(options, { ...answer, written: annotations !== undefined }, () => [
      `${titleOf(first)} rolls out generation ${generation}, at ${spec.version}, now.`,
      ...policies.map((policy) => `  It does not wait for RolloutPolicy ${policy}.`),
      ...holds.map((hold) => `  It does not wait for the ${holdTitle(hold)}${signed(hold)}.`),
      'A new hold, or any edit of its spec, ends the override.',
    ]);
  });
}

function refusalFor(plane: ControlPlane): string | undefined {
  if (!quorateHasBegun(plane)) return 'Quorate does not run it';
  const observed = plane.status?.observedGeneration === plane.metadata.generation && requestedOf(plane).length === 0;
  return observed && isTrue(plane, SETTLED) ? 'no change waits. Apply the change first' : undefined;
}
