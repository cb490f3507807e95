import { listed } from '../../api/text.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import { addMachine } from '../machines/add.js';
import { askTasks, isOffered } from '../machines/in-place/answer.js';
import { updateMachine, updateTasks } from '../machines/in-place/update.js';
import { nextToLeave } from '../machines/placement.js';
import { awaitRemainingHealth, rolloutRefusal, whyItLeaves } from '../machines/preflight.js';
import { deleteMachine } from '../machines/remove.js';
import { alarm } from '../model/alarms.js';
import { presentSpec } from '../model/allowed-spec.js';
import { CA_FIELD, caProgressOf } from '../model/ca.js';
import { machineProgress, needsRollout, outdatedMachines } from '../model/due.js';
import { UPDATE_FIELD } from '../model/in-place.js';
import type { ControlPlaneState } from '../model/model.js';
import type { Operation } from '../model/operation.js';
import { CERTIFICATE_FIELD, REQUEST_FIELD, renewalAt } from '../model/up-to-date.js';
import { workerSkew } from '../model/worker-skew.js';

export const rollout: Operation = {
  name: 'rollout',
  condition: 'RollingOut',
  due: needsRollout,
  cause({ upToDate, desired, plane }) {
    const reasons: Record<string, string> = {
      'spec.version': `spec.version is now ${desired.version}`,
      'spec.rollout.after': 'spec.rollout.after has passed',
      [CERTIFICATE_FIELD]: 'certificates are due for renewal',
      [REQUEST_FIELD]: 'a replacement was asked for',
      [UPDATE_FIELD]: 'a Machine is being updated in place',
      [CA_FIELD]: `the CAs have changed, in the phase ${caProgressOf(plane)?.phase}`,
    };
    const fields = new Set([...upToDate.values()].flatMap(({ outdated }) => outdated));
    return listed([...fields].map((field) => reasons[field] ?? `${field} changed`)) || undefined;
  },
  // A Machine is replaced once it has gone and its successor has joined, in either order.
  progress(s) {
    const outdated = outdatedMachines(s);
    const joined = s.active.filter((replica) => !outdated.includes(replica) && !s.joining.includes(replica));
    return machineProgress(s, Math.min(s.desired.replicas - outdated.length, joined.length));
  },
  next: (s) => unreadHosts(s) ?? rollOut(s),
  housekeeping: (s, next, saga) => [...updateTasks(s), ...askTasks(s, saga, next)],
  advice: (s) => [drift(s)],
  recheckAt: (s) => [s.desired.rolloutAfter, ...s.replicas.map((replica) => renewalAt(s, replica))],
};

/** Adds while the surge allows, and removes otherwise. The control plane is at its size or above. */
function rollOut(s: ControlPlaneState): Next | undefined {
  const departing = nextToLeave(s);
  if (s.outdated.length === 0 || !departing) return undefined;
  const refusal = rolloutRefusal(s) ?? alarm(s) ?? awaitRemainingHealth(s, departing);
  if (refusal) return refusal;

  const { replicas, maxSurge } = s.desired;
  // Taking a surplus away brings in nothing new.
  const skew = s.active.length <= replicas ? workerSkew(s) : undefined;
  if (skew) return skew;
  // No surge: with one voter down, an even number tolerates no more failures than the odd one below it.
  if (s.active.length === replicas && isOffered(s, departing)) return updateMachine(s, departing);
  const enoughCurrent = s.active.length - s.outdated.length >= replicas;
  if (s.active.length < replicas + maxSurge && !enoughCurrent)
    return addMachine(s, `${s.outdated.length} of ${s.active.length} are outdated`, presentSpec(s));
  if (s.active.length === 1)
    return blocked(
      'OnlyMachine',
      `${departing.name} is outdated, but maxSurge 0 never removes the only Machine. Set maxSurge to 1.`,
    );
  return deleteMachine(s, departing, whyItLeaves(s, departing), presentSpec(s));
}

/** Which Machine goes next depends on which are outdated. */
function unreadHosts({ unsure, unread }: ControlPlaneState): Next | undefined {
  if (unsure.length === 0) return undefined;
  const causes = unread.map(({ kind, error }) => `${kind} could not be read: ${error}`).join('; ');
  return wait('HostsUnread', `${causes}. Check the provider, and Quorate's permission to read its kinds.`, {
    poll: true,
  });
}

function drift(s: ControlPlaneState): string | undefined {
  const drifted = s.active.filter((replica) => s.upToDate.get(replica)?.drift.length);
  if (drifted.length === 0) return undefined;
  const fields = new Set(drifted.flatMap((replica) => s.upToDate.get(replica)?.drift ?? []));
  return `${listed(drifted.map(({ name }) => name))} was made from this spec, but something has altered it in ${listed([...fields])}. A replacement would be altered too, so none is made.`;
}
