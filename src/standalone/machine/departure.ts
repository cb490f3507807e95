import { Nodes } from '../../api/core.js';
import { type Machine, Machines } from '../../api/machine.js';
import { Annotation, Finalizer, HookPrefix } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue, timestamp } from '../../objects/conditions.js';
import { release, remove } from '../ownership.js';
import { type Part, removePart } from '../part.js';
import { type Effect, pollAt, type RoleStep, STEP_FAILED, step, timeOf } from '../plan.js';
import { attachedVolumes, isUnreachable, nameOf, nextBatch } from './drain.js';
import { type MachineView, nodeOf } from './view.js';

type StartTimes = NonNullable<NonNullable<Machine['status']>['deletion']>;

interface Hold {
  message: string;
  step?: RoleStep<'machine'>;
  deadlines?: number[];
}

interface Stage {
  /** The reason of the `Deleting` condition. */
  reason: string;
  startTime?: keyof StartTimes;
  applies(view: MachineView): boolean;
  /** What keeps the Machine in this stage, if anything does. */
  hold(view: MachineView, began: number): Hold | undefined;
}

const NODE_DELETION_TIMEOUT_SECONDS = 10;
const COMPLETED = 'DeletionCompleted';

const STAGES: Stage[] = [
  {
    reason: 'WaitingForPreDrainHook',
    startTime: 'waitForPreDrainHookStartTime',
    applies: (view) => hasNodeToLeave(view) && hooksOf(view, HookPrefix.preDrain).length > 0,
    hold: (view) => hooked(view, HookPrefix.preDrain),
  },
  {
    reason: 'DrainingNode',
    startTime: 'nodeDrainStartTime',
    applies: (view) => mayEmptyNode(view, Annotation.excludeDrain),
    hold: (view, began) => limited(view, began, 'nodeDrainTimeoutSeconds', drain(view)),
  },
  {
    reason: 'WaitingForVolumeDetach',
    startTime: 'waitForNodeVolumeDetachStartTime',
    applies: (view) => mayEmptyNode(view, Annotation.excludeVolumeWait),
    hold: (view, began) => limited(view, began, 'nodeVolumeDetachTimeoutSeconds', detach(view)),
  },
  {
    reason: 'WaitingForPreTerminateHook',
    startTime: 'waitForPreTerminateHookStartTime',
    applies: (view) => hooksOf(view, HookPrefix.preTerminate).length > 0,
    hold: (view) => hooked(view, HookPrefix.preTerminate),
  },
  { reason: 'WaitingForInfrastructureDeletion', applies: () => true, hold: ({ host }) => going('DeleteHost', host) },
  { reason: 'WaitingForBootstrapDeletion', applies: () => true, hold: ({ config }) => going('DeleteBootData', config) },
  { reason: 'DeletingNode', applies: hasNodeToLeave, hold: deleteNode },
];

/** The first stage of deletion that is not over, in upstream's order and under upstream's names. */
export function departureOf(view: MachineView): Hold & { reason: string; startTimes: StartTimes } {
  const { machine, now } = view;
  const startTimes = { ...machine.status?.deletion };
  const last = conditionOf(machine, 'Deleting');
  const reached = STAGES.findIndex(({ reason }) => reason === last?.reason);
  const isComplete = last?.reason === COMPLETED;

  for (const [index, { reason, startTime, applies, hold }] of STAGES.entries()) {
    // A finished drain stays finished. Later stages cut the Node off, and a failed read then must not hold the Machine.
    const finished = startTime && startTimes[startTime] && index < reached && !reason.endsWith('Hook');
    // Or a Node that was given up on would get its timeout anew, each time that the finalizer is about to go.
    if (finished || (isComplete && hold === deleteNode) || !applies(view)) continue;
    if (startTime) startTimes[startTime] ??= timestamp(now);
    const enteredAt = index === reached ? timeOf(last?.lastTransitionTime) : now;
    const began = startTime ? timeOf(startTimes[startTime]) : enteredAt;
    const held = hold(view, began);
    if (held) return { ...held, reason, startTimes };
  }
  return {
    reason: COMPLETED,
    message: 'Deletion is complete.',
    step: step('Release', 'Remove the finalizer', release(Machines, machine, Finalizer.machine)),
    startTimes,
  };
}

function hasNodeToLeave(view: MachineView): boolean {
  const hasNode = view.machine.status?.nodeRef !== undefined || nodeOf(view) !== undefined;
  return hasNode && view.departure?.clusterStays === true;
}

function mayEmptyNode(view: MachineView, exclusion: string): boolean {
  const { machine, host } = view;
  return hasNodeToLeave(view) && !hasAnnotation(machine, exclusion) && !!host.object && !isDeleting(host.object);
}

function hooksOf({ machine }: MachineView, prefix: string): string[] {
  return Object.keys(machine.metadata.annotations ?? {}).filter((name) => name.startsWith(prefix));
}

function hooked(view: MachineView, prefix: string): Hold {
  return { message: `Waiting for ${listed(hooksOf(view, prefix))}. Whoever set a hook has to remove it.` };
}

/** Pods and volumes are not watched, so these stages poll. A timeout of zero is none. */
function limited(
  { machine, now }: MachineView,
  began: number,
  field: 'nodeDrainTimeoutSeconds' | 'nodeVolumeDetachTimeoutSeconds',
  hold: Hold | undefined,
): Hold | undefined {
  const end = began + (machine.spec.deletion?.[field] || Infinity) * 1000;
  if (!hold || now >= end) return undefined;
  const limit = end === Infinity ? `Set spec.deletion.${field} to limit the wait.` : `It ends by ${timestamp(end)}.`;
  return { ...hold, message: `${hold.message} ${limit}`, deadlines: [end, pollAt(began, now)] };
}

function unread({ workload }: MachineView): Hold | undefined {
  return workload?.known === false ? { message: `Waiting for the cluster to answer: ${workload.cause}.` } : undefined;
}

function drain(view: MachineView): Hold | undefined {
  const { workload, departure } = view;
  const node = nodeOf(view);
  if (!node || !workload?.known || !workload.value.drainTargets) return unread(view);
  const { name } = node.metadata;
  if (!node.spec?.unschedulable) {
    const patch = { spec: { unschedulable: true } };
    const cordon: Effect = { verb: 'patch', inWorkload: true, resource: Nodes, object: node, patch };
    return { message: `Draining Node ${name}.`, step: step('CordonNode', `Cordon Node ${name}`, cordon) };
  }

  const { awaited, evict } = nextBatch(view, node, workload.value.drainTargets);
  if (awaited.length === 0) return undefined;
  const gracePeriodSeconds = isUnreachable(node) ? 1 : undefined;
  const refusals = (departure?.refusals ?? []).map((refusal) => ` Not evicted: ${refusal}`).join('');
  const evictions = evict.map((object): Effect => ({ verb: 'evict', inWorkload: true, object, gracePeriodSeconds }));
  return {
    message: `Waiting for Pod ${listed(awaited.map(nameOf))} to leave Node ${name}.${refusals}`,
    step: step('DrainNode', `Evict ${listed(evict.map(nameOf))}`, ...evictions),
  };
}

function detach(view: MachineView): Hold | undefined {
  const { workload } = view;
  const node = nodeOf(view);
  if (!node || !workload?.known || !workload.value.drainTargets) return unread(view);
  const volumes = isUnreachable(node) ? [] : attachedVolumes(view, node, workload.value.drainTargets);
  if (volumes.length === 0) return undefined;
  return { message: `Waiting for volume ${listed(volumes)} to detach from Node ${node.metadata.name}.` };
}

function going(name: 'DeleteHost' | 'DeleteBootData', part: Part | undefined): Hold | undefined {
  if (!part?.object) return undefined;
  return {
    message: `Waiting for ${part.title} to go. If it is stuck, check its provider.`,
    step: step(name, `Delete ${part.title}`, removePart(part)),
  };
}

/** The timeout runs from the start of this stage and needs a failure, so that a long drain leaves no Node behind. */
function deleteNode(view: MachineView, began: number): Hold | undefined {
  const { machine, now } = view;
  const node = nodeOf(view);
  const removal = node && remove(Nodes, node);
  const outage = unread(view);
  const end =
    began + ((machine.spec.deletion?.nodeDeletionTimeoutSeconds ?? NODE_DELETION_TIMEOUT_SECONDS) || Infinity) * 1000;
  if (now >= end && (outage || isTrue(machine, STEP_FAILED))) return undefined;
  if (!removal) return outage && { ...outage, deadlines: [end] };
  const summary = `Delete Node ${removal.object.metadata.name}`;
  return { message: `${summary}.`, step: step('DeleteNode', summary, { ...removal, inWorkload: true }) };
}
