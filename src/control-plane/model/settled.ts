import { listed } from '../../api/text.js';
import { conditionOf, isFalse, isTrue } from '../../objects/conditions.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { alarm } from './alarms.js';
import { addressAdvice } from './cloud-controller.js';
import { componentProblem, unhealthyReason } from './health.js';
import { hasOldKubelet, lowestVersion } from './kubelets.js';
import type { ControlPlaneState, Replica } from './model.js';

export const SETTLED = 'Settled';

/** Why a cluster in which no Machine is due to come or go is still not settled. */
export function unsettled(s: ControlPlaneState): Next | undefined {
  const full = alarm(s);
  if (full) return full;
  for (const replica of s.active) {
    const problem = unhealthyReason(s, replica) ?? unready(s, replica);
    if (problem) return { ...awaitHealth(s, replica, problem), idle: true };
  }
  // Core follows a moment after Quorate's own conditions, and a readiness gate may be anybody's.
  const late = s.active.find(({ machine }) => !isTrue(machine, 'Ready'));
  if (late)
    return {
      ...wait('MachineHealth', `Waiting for ${late.name} to be ready. Its condition Ready says why it is not.`),
      idle: true,
    };
  const old = oldKubelets(s);
  const reason = `${old} Refer to a template whose image has the kubelet of ${s.desired.version}.`;
  return old ? { ...blocked('KubeletVersion', reason), idle: true } : undefined;
}

function unready({ distro }: ControlPlaneState, { node, config }: Replica): string | undefined {
  if (!node || !isTrue(node, 'Ready')) return 'its Node is not ready';
  const setup = distro.nodeSetup.judge(node, config);
  return setup.status === 'False' ? setup.message.replace(/^The /, 'the ') : undefined;
}

/** A kubelet has other reasons than a missing CNI: its runtime is down, or it has only just registered. */
function nodeAdvice({ node }: Replica): string {
  if (!isFalse(node, 'Ready')) return '';
  return /\bcni\b|NetworkPluginNotReady/i.test(conditionOf(node, 'Ready')?.message ?? '')
    ? 'A Node needs a CNI to be ready. '
    : "Its Node's condition Ready has the kubelet's reason. ";
}

export function awaitHealth(s: ControlPlaneState, replica: Replica, problem: string): Next {
  const { name, machine, node, member } = replica;
  const unlinked = replica.unlinked && !componentProblem(s, replica);
  const replace = `correct the spec, or run: ${kubectlDelete(machine)}`;
  const fix = member && conditionOf(node, 'Ready')?.status !== 'Unknown' ? addressAdvice([replica]) : undefined;
  const advice =
    unlinked && (machine.status?.nodeRef?.name ?? node?.metadata.name) === node?.metadata.name
      ? `Check the cloud controller, and the kubelet's provider ID. If only this host is wrong, run: ${kubectlDelete(machine)}`
      : `${nodeAdvice(replica)}If it stays so, ${replace}`;
  // A change of its Node, its pods or its conditions is watched.
  return wait('MachineHealth', `Waiting for ${name} to be healthy: ${problem}. ${fix ?? advice}`, {
    poll: member?.health !== 'healthy',
  });
}

/** Of the Machines that no rollout is going to replace. */
export function oldKubelets(s: ControlPlaneState): string | undefined {
  const old = s.active.filter((replica) => hasOldKubelet(replica) && !s.outdated.includes(replica));
  if (old.length === 0) return undefined;
  return `The kubelet of ${listed(old.map(({ name }) => name))} is ${lowestVersion(old)}, not ${s.desired.version}. A replacement would have the same, so none is made.`;
}
