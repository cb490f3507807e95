import { approve, setHold } from '../../activities/pacing/requests.js';
import { Annotation } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import { holdReasonFault } from '../api/pacing-messages.js';
import { RolloutPolicies } from '../api/rollout-policy.js';
import { quorateHasBegun } from '../plan/takeover.js';
import { findPlane } from './fleet.js';
import { InputError } from './input-error.js';
import { connectManagement, type KubeOptions } from './management.js';
import { print, printLines, printWarning } from './output.js';

interface Options extends KubeOptions {
  output: 'text' | 'json' | 'yaml';
}

/** With null it resumes. */
export async function holdCommand(name: string, reason: string | null, options: Options): Promise<void> {
  const fault = reason === null ? undefined : holdReasonFault(reason);
  if (fault) throw new InputError(fault);
  const { kube, namespace } = connectManagement(options);
  try {
    const plane = await findPlane(kube, namespace, name);
    const title = `${plane.kind} ${namespace}/${plane.metadata.name}`;
    const written = (annotationOf(plane, Annotation.hold) ?? null) !== reason;
    if (written) await setHold(kube, plane, reason);
    if (reason !== null && !quorateHasBegun(plane))
      printWarning(`quorate: Quorate does not run ${title} yet, and no other controller heeds a hold.`);
    const resumed = written ? 'is no longer held.' : 'was not held.';
    const held = 'is held. A Machine in hand is finished, and no rollout begins another.';
    if (options.output === 'text') printLines([`${title} ${reason === null ? resumed : held}`]);
    else print({ kind: plane.kind, namespace, name: plane.metadata.name, hold: reason, written }, options.output);
  } finally {
    kube.close();
  }
}

export async function approveCommand(
  name: string,
  wave: string,
  options: Options & { change?: string },
): Promise<void> {
  const { kube } = connectManagement(options);
  try {
    const policy = await kube.get(RolloutPolicies, { name });
    if (!policy) throw new Error(`there is no RolloutPolicy ${name}`);
    const approval = await approve(kube, policy, { wave, change: options.change });
    if (options.output !== 'text') print({ policy: name, ...approval }, options.output);
    else
      printLines([
        `Change ${approval.change} is approved in wave ${wave}, for:`,
        ...approval.controlPlanes.map(({ controlPlane, version }) => `  ${controlPlane} at ${version}`),
      ]);
  } finally {
    kube.close();
  }
}
