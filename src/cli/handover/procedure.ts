import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import type { Resource } from '../../api/resource.js';
import { ignoring, type Kube } from '../../clients/kube/kube.js';
import { conditionsCleared, type Edit, type Move } from '../../control-plane/handover/handover.js';
import { isHandedOver } from '../../control-plane/model/pause.js';

const POLL_MS = 250;
const SUCCESSOR_WAIT_MS = 10_000;
/** The time of this manager's last write stands for that of the pause, so no other command may share it. */
const FIELD_MANAGER = 'quorate-handover';

/** One direction of a handover. */
export interface Procedure {
  /** Its write is made on the control plane that is passed in, which was read before all that the move depends on. */
  decide(plane: ControlPlane): Promise<{ move: Move; notes?: string[] } & Pick<Outcome, 'droppedByRollout'>>;
  /** The controller that is to go on, and what to say when it shows no sign of that. */
  successor: { hasBegun(plane: ControlPlane): boolean; silent: string };
}

export interface Outcome {
  /** `ready` is what a dry run finds in place of `done`. */
  outcome: 'done' | 'ready' | 'unchanged' | 'refused' | 'failed';
  reasons: string[];
  notes: string[];
  /** Paths in kubeadm-config. Only a takeover that has read the cluster has it. */
  droppedByRollout?: string[];
}

/** Makes a procedure's moves on one control plane until it ends. */
export async function carryOut(
  kube: Kube,
  resource: Resource<ControlPlane>,
  { metadata }: ControlPlane,
  { decide, successor }: Procedure,
  {
    dryRun,
    timeout: timeoutMs,
    onDone,
  }: { dryRun?: boolean; timeout: number; onDone(plane: ControlPlane): Promise<void> },
): Promise<Outcome> {
  const deadline = Date.now() + timeoutMs;
  let latest: ControlPlane | undefined;
  let changed = false;
  let notes: string[] = [];
  let droppedByRollout: string[] | undefined;
  const end = (outcome: Outcome['outcome'], reasons: string[] = []): Outcome => ({
    outcome,
    reasons,
    notes,
    droppedByRollout,
  });

  async function read(): Promise<ControlPlane> {
    latest = await kube.get(resource, metadata);
    if (!latest || latest.metadata.uid !== metadata.uid) throw new Error('it no longer exists');
    return latest;
  }

  /** False when the control plane has changed since it was read. */
  async function write(plane: ControlPlane, edit: Edit): Promise<boolean> {
    const options = { fieldManager: FIELD_MANAGER, subresource: 'status' in edit ? ('status' as const) : undefined };
    const written = await kube.patch(resource, plane.metadata, edit, options).catch(ignoring('Conflict'));
    latest = written ?? latest;
    return written !== undefined;
  }

  /** Quorate may have said what it was waiting for meanwhile, and that goes too. */
  async function undo(plane: ControlPlane, edit: Edit): Promise<boolean> {
    if (!(await write(plane, edit))) return false;
    for (;;) {
      const current = await read();
      const clearing = conditionsCleared(current);
      if (!clearing || (await write(current, clearing))) return true;
    }
  }

  async function finish(plane: ControlPlane): Promise<Outcome> {
    if (!changed) return end('unchanged');
    await onDone(plane);
    const until = Math.min(deadline, Date.now() + SUCCESSOR_WAIT_MS);
    let seen: ControlPlane | undefined = plane;
    // One that was being deleted may be gone by now.
    while (seen && !successor.hasBegun(seen) && Date.now() < until) {
      await sleep(POLL_MS);
      // The handover is made, whatever becomes of this read.
      seen = await kube.get(resource, metadata).catch(() => plane);
    }
    if (seen && !successor.hasBegun(seen)) notes.push(successor.silent);
    return end('done');
  }

  /** Undefined when there is more to do. */
  async function make(plane: ControlPlane, move: Move): Promise<Outcome | undefined> {
    if (move.action === 'done') return finish(plane);
    if (dryRun) return move.action === 'refuse' ? end('refused', move.reasons) : end('ready');
    const late = Date.now() >= deadline;
    if (move.action === 'write') {
      if (await write(plane, move.edit)) changed = true;
      else if (late) throw new Error('it kept changing until the time was up');
      return undefined;
    }
    if (move.action === 'wait' && !late) return sleep(POLL_MS, undefined);
    if (move.undo && !(await undo(plane, move.undo))) return undefined;
    return end(move.action === 'wait' ? 'failed' : 'refused', move.reasons);
  }

  try {
    for (;;) {
      const plane = await read();
      const decision = await decide(plane);
      notes = decision.notes ?? notes;
      droppedByRollout = decision.droppedByRollout ?? droppedByRollout;
      const outcome = await make(plane, decision.move);
      if (outcome) return outcome;
    }
  } catch (error) {
    if (latest && isHandedOver(latest) && hasAnnotation(latest, Annotation.handover))
      notes.push('The handover is half done, and no controller acts until you run takeover or release again.');
    return end('failed', [causeOf(error)]);
  }
}
