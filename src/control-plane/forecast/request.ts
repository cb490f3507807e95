// What `restart` and `replace` would write, what would follow, and when they refuse.
import { Annotation } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import type { Snapshot } from '../../api/snapshot.js';
import { listed } from '../../api/text.js';
import { isChange } from '../../objects/step.js';
import type { Write } from '../../objects/write.js';
import { quorateHasBegun } from '../handover/takeover.js';
import { deleteMachine } from '../machines/remove.js';
import { assess } from '../model/assess.js';
import { hasDeadVoter } from '../model/health.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { isPausedByOthers } from '../model/pause.js';
import { hasQuorum, isStateUnknown } from '../model/quorum.js';
import { requestedOf } from '../model/up-to-date.js';
import { observe } from '../observe/observation.js';
import { deleting, inManagement, patching } from './edits.js';
import { afterChange } from './effects.js';
import { type Forecast, forecast } from './forecast.js';

export type Request =
  | { refusal: string }
  /** Without a write, all of it has been asked for already. */
  | { machines: string[]; write?: Write; message: string; forecast?: Forecast };

export function restartRequest(present: Snapshot): Request {
  const s = assess(observe(present));
  const refusal = notOurs(s) ?? (s.active.length === 0 ? 'it has no Machine to replace' : undefined);
  if (refusal) return { refusal };
  // Running it twice must not replace the replacements.
  const pending = s.active.map(({ name }) => name).filter((name) => requestedOf(s.plane).includes(name));
  if (pending.length > 0 && pending.length < s.active.length)
    return { refusal: `it is still replacing ${listed(pending)}. Run this again once it has settled` };
  return rolling(present, s, s.active);
}

/** For a Machine of the snapshot's control plane. */
export function replaceRequest(present: Snapshot, name: string): Request {
  const s = assess(observe(present));
  const replica = s.replicas.find((candidate) => candidate.name === name);
  const refusal = notOurs(s);
  if (refusal || !replica) return { refusal: refusal ?? `${s.plane.metadata.name} does not own it` };
  if (replica.deleting)
    return { machines: [name], message: `${name} is being deleted already.`, forecast: forecast(present) };
  // A member that is merely unreachable may well be voting.
  const isDown = hasDeadVoter(replica) && !(replica.member && isStateUnknown(replica.member));
  return isDown ? removingDead(present, s, replica) : rolling(present, s, [replica]);
}

function notOurs({ plane, cluster }: ControlPlaneState): string | undefined {
  const { name } = plane.metadata;
  if (isDeleting(plane)) return `${name} is being deleted`;
  if (isPausedByOthers(plane)) return `${name} is paused. Remove its annotation ${Annotation.paused} first`;
  if (cluster?.spec.paused) return `Cluster ${cluster.metadata.name} is paused. Set its spec.paused to false first`;
  if (quorateHasBegun(plane) && !hasAnnotation(plane, Annotation.handover)) return undefined;
  return `Quorate does not run ${name}, and no other controller would read the request. See quorate takeover`;
}

/** The planner takes the named Machines for outdated, so they get all the care of a rollout. */
function rolling(present: Snapshot, s: ControlPlaneState, replicas: Replica[]): Request {
  const machines = replicas.map(({ name }) => name);
  const earlier = requestedOf(s.plane);
  const all = s.replicas.map(({ name }) => name).filter((name) => earlier.includes(name) || machines.includes(name));
  const write = patching(s.plane, { metadata: { annotations: { [Annotation.replace]: all.join() } } });
  const predicted = forecast(inManagement(present, [write]));
  if (machines.every((name) => earlier.includes(name)))
    return { machines, message: `The replacement of ${listed(machines)} was asked for already.`, forecast: predicted };
  // A request that only waits for a person would go off long after it has been forgotten.
  const begins = predicted.steps.some(
    ({ action, machine = '' }) => action === 'deleteMachine' && machines.includes(machine),
  );
  if (predicted.end.state === 'blocked' && !begins) return { refusal: predicted.end.message };
  return { machines, write, message: `Quorate replaces ${listed(machines)}.`, forecast: predicted };
}

/** etcd adds nobody while a voter is down, so there is no surge, and a person's request replaces a failed health check. */
function removingDead(present: Snapshot, s: ControlPlaneState, replica: Replica): Request {
  const { name, machine } = replica;
  const step = deleteMachine(s, replica, 'its etcd member is down');
  if (s.etcd?.known && !hasQuorum(s.etcd.value)) return { refusal: forecast(present).end.message };
  if (!isChange(step)) return { refusal: step.reason };
  if (!hasAnnotation(machine, s.distro.hook))
    return { refusal: `${name} lacks the hook ${s.distro.hook}, so its host would go before its etcd member` };
  return {
    machines: [name],
    write: deleting(machine),
    message: `The etcd member of ${name} is down, so the Machine is deleted first, and then replaced.`,
    forecast: forecast(afterChange(present, s, step)),
  };
}
