import { domainForNewMachine } from './placement.js';
import type { Situation } from './situation.js';
import { blocked, type Next, wait } from './step.js';
import { invalidSpec } from './validity.js';

/** The one place that asks for a Machine. The caller has seen to it that etcd can take a member. */
export function addMachine(s: Situation, why: string): Next {
  const { blueprint, cluster } = s;
  const invalid = invalidSpec(s);
  if (invalid) return invalid;

  if (s.replicas.length >= blueprint.replicas + blueprint.maxSurge)
    return blocked(
      'NoRoom',
      `A Machine is needed, but ${s.replicas.length} exist, which is all that spec.replicas and maxSurge allow. Raise one of them.`,
    );

  const missing = missingTemplate(s);
  if (missing) return missing;

  // A voter can answer for itself while another member has no connection to it.
  const cutOff = s.replicas.find(({ member }) => member?.connected === false && !member.isLearner);
  if (cutOff)
    return wait(
      'VoterDisconnected',
      `etcd adds no member while it has no connection to that of ${cutOff.name}. Check the network between the hosts.`,
      { poll: true },
    );

  // The bootstrap provider goes by the Cluster's status, and would render `init` a second time.
  if (s.replicas.length > 0 && !cluster?.status?.initialization?.controlPlaneInitialized)
    return wait(
      'ClusterStatus',
      `Waiting for Cluster ${cluster?.metadata.name} to report its control plane initialised.`,
    );

  const failureDomain = domainForNewMachine(s);
  const where = failureDomain ? ` in ${failureDomain}` : '';
  return { action: 'createMachine', failureDomain, reason: `Create a ${blueprint.version} Machine${where}: ${why}.` };
}

export function missingTemplate({ plane, template, unread }: Situation): Next | undefined {
  const { kind, name } = plane.spec.machineTemplate.spec.infrastructureRef;
  const failure = unread.find((one) => one.kind === kind);
  if (failure) return wait('TemplateUnread', `${kind} ${name} could not be read: ${failure.error}.`, { poll: true });
  if (!template)
    return blocked('TemplateMissing', `${kind} ${name} does not exist. Create it, or refer to another.`, {
      poll: true,
    });
  return undefined;
}
