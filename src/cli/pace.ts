import { approve, resumeWithoutPolicy, setHold } from '../../activities/pacing/requests.js';
import { Annotation } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { holdReasonFault } from '../api/temporal/pacing-messages.js';
import { quorateHasBegun } from '../control-plane/handover/takeover.js';
import { readPolicies } from '../control-plane/read/policies.js';
import { resumeCommand } from '../rollout-policy/hold.js';
import { policiesOf } from '../rollout-policy/rules.js';
import { progressOf } from '../rollout-policy/turn.js';
import { findPlane } from './fleet.js';
import { InputError } from './input-error.js';
import { type KubeOptions, withManagementToChange } from './management.js';
import { type OutputOptions, printAs, printWarning } from './output.js';

type HoldOptions = KubeOptions & OutputOptions & { withoutPolicy?: boolean };
type ApproveOptions = KubeOptions & OutputOptions & { change?: string };

/** With null it resumes. */
export async function holdCommand(name: string, reason: string | null, options: HoldOptions): Promise<void> {
  const fault = reason === null ? undefined : holdReasonFault(reason);
  if (fault) throw new InputError(fault);
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const plane = await findPlane(kube, namespace, name);
    const title = `${plane.kind} ${namespace}/${plane.metadata.name}`;
    const unpaced = Boolean(options.withoutPolicy) && (await resumeWithoutPolicy(kube, plane));
    const changed = (annotationOf(plane, Annotation.hold) ?? null) !== reason;
    if (changed) await setHold(kube, plane, reason);
    if (reason === null && !unpaced && progressOf(plane)?.left) {
      const { policies, error } = await readPolicies(kube);
      if (!error && policiesOf(policies, plane).length === 0)
        printWarning(
          `quorate: its rollout still waits for a RolloutPolicy that has gone. To roll out at once, run: ${resumeCommand(plane)} --without-policy`,
        );
    }
    if (reason !== null && !quorateHasBegun(plane))
      printWarning(`quorate: Quorate does not run ${title} yet, and no other controller honours a hold.`);
    const written = changed || unpaced;
    const resumed = unpaced
      ? 'no longer waits for the policy or the wave that it has lost.'
      : changed
        ? 'is no longer held.'
        : 'was not held.';
    const held = 'is held. The current Machine is finished, and no rollout begins another, here or in later waves.';
    const answer = { kind: plane.kind, namespace, name: plane.metadata.name, hold: reason, written };
    printAs(options, answer, () => [`${title} ${reason === null ? resumed : held}`]);
  });
}

export async function approveCommand(name: string, wave: string, options: ApproveOptions): Promise<void> {
  await withManagementToChange(options, async ({ kube }) => {
    const policy = await kube.get(RolloutPolicies, { name });
    if (!policy) throw new Error(`there is no RolloutPolicy ${name}`);
    const approval = await approve(kube, policy, { wave, change: options.change });
    printAs(options, { policy: name, ...approval }, () => [
      `Change ${approval.change} is approved in wave ${wave}, for:`,
      ...approval.controlPlanes.map(({ controlPlane, version }) => `  ${controlPlane} at ${version}`),
    ]);
  });
}
