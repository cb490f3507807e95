import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { controlPlaneGuard } from '../../api/deletion-guard.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { SNAPSHOT } from '../../api/snapshot.js';
import type { Kube } from '../../clients/kube/kube.js';
import { deleteGuard } from '../../clients/kube/owners.js';
import { distroOf } from '../../control-plane/distros/distros.js';
import { droppedWarning } from '../../control-plane/explain/dropped.js';
import { droppedByRollout } from '../../control-plane/handover/dropped.js';
import type { Move } from '../../control-plane/handover/handover.js';
import {
  hasOurMetadata,
  leavesQuorate,
  refusalAmidUpdate,
  refusalToRelease,
  releaseMove,
  releaseNotes,
  upstreamHasResumed,
} from '../../control-plane/handover/release.js';
import { checkedTakeoverMove, quorateHasBegun, takeoverMove } from '../../control-plane/handover/takeover.js';
import { restsOnWorkload, waitingChange } from '../../control-plane/handover/waiting-change.js';
import { extensionsUnread } from '../../control-plane/machines/in-place/answer.js';
import { assess } from '../../control-plane/model/assess.js';
import { lostCaChange } from '../../control-plane/model/ca.js';
import type { Distro } from '../../control-plane/model/model.js';
import { isHandedOver } from '../../control-plane/model/pause.js';
import { observe } from '../../control-plane/observe/observation.js';
import { readManagement } from '../../control-plane/read/management.js';
import { hasHold } from '../../objects/hold.js';
import { findPlane, freshPlan, listPlanes, reportOn } from '../fleet.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import type { OutputOptions } from '../output.js';
import { checkReason, type ReasonOptions, record, sign } from '../signature.js';
import { transferFields } from './managed-fields.js';
import { carryOut, type Outcome, type Procedure } from './procedure.js';

interface Options extends KubeOptions, OutputOptions, ReasonOptions {
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
  dryRun?: boolean;
  /** Release also what waits for a hold or a policy. */
  allowRollout?: boolean;
  /** In milliseconds, for each control plane. */
  timeout: number;
}

const HEADLINES = {
  takeover: { done: 'taken over', ready: 'would be taken over', unchanged: "already Quorate's" },
  release: { done: 'released', ready: 'would be released', unchanged: "already upstream's" },
};

type Verb = keyof typeof HEADLINES;

export async function handoverCommand(verb: Verb, name: string | undefined, options: Options): Promise<void> {
  const { selector, all, allNamespaces } = options;
  // An unset shell variable must not select everything.
  if ([name, selector, all].filter((given) => given !== undefined).length !== 1 || (name ?? selector)?.trim() === '')
    throw new InputError(`${verb} takes one of a name, --selector and --all`);
  if (name && allNamespaces) throw new InputError('a name cannot be used with --all-namespaces');
  if (options.namespace === '') throw new InputError('--namespace is empty');
  checkReason(options);

  await withManagementToChange(options, async ({ kube, namespace }) => {
    const signature = options.dryRun ? {} : await sign(kube, options);
    const planes = name
      ? [await findPlane(kube, namespace, name)]
      : await listPlanes(kube, allNamespaces ? undefined : namespace, selector);
    const work = (plane: ControlPlane): Promise<Outcome> => {
      const distro = distroOf(plane) as Distro;
      const procedure = verb === 'takeover' ? takeover(kube) : release(kube, distro, options);
      const onDone = (latest: ControlPlane): Promise<void> =>
        record(kube, distro.controlPlanes, latest, { action: verb, ...signature });
      return carryOut(kube, distro.controlPlanes, plane, procedure, { ...options, onDone });
    };
    const headlines = { ...HEADLINES[verb], refused: 'refused', failed: 'failed' };
    const outcomes = await reportOn(
      verb === 'release' && !name ? planes.filter(hasOurMetadata) : planes,
      options.output,
      work,
      ({ outcome, reasons, notes, droppedByRollout: dropped }) => [
        headlines[outcome],
        ...reasons,
        ...notes.map((note) => `Note: ${note}`),
        ...droppedWarning(dropped),
      ],
    );
    if (outcomes.some(({ outcome }) => outcome === 'refused' || outcome === 'failed')) process.exitCode = 1;
  });
}

function takeover(kube: Kube): Procedure {
  let pausedAt: number | undefined;
  return {
    async decide(plane) {
      pausedAt = isHandedOver(plane) ? (pausedAt ?? Date.now()) : undefined;
      const plain = takeoverMove(plane, pausedAt && Date.now() - pausedAt);
      if (plain) return { move: plain };
      const planned = await freshPlan(kube, plane);
      const unread = !planned.state.distro.updatedSpec && extensionsUnread(planned.state);
      const notes = unread ? [`Check that no extension updates its Machines in place: ${unread}`] : [];
      const move = checkedTakeoverMove(planned);
      if (move.action === 'write')
        notes.push(...planned.housekeeping.map(({ summary }) => `Housekeeping is due: ${summary}`));
      return { move, notes, droppedByRollout: droppedByRollout(planned.state) };
    },
    successor: {
      hasBegun: quorateHasBegun,
      silent: 'Quorate has not reported on it yet. Check that quorate run is up: until then nothing repairs it.',
    },
  };
}

/** It needs neither Temporal nor the workload cluster, so it works while they are down. */
function release(kube: Kube, distro: Distro, { dryRun, allowRollout }: Options): Procedure {
  async function preview(plane: ControlPlane): Promise<{ notes: string[]; waiting: string[]; refusal?: Move }> {
    try {
      const { objects: management, unread } = await readManagement(kube, distro, plane);
      const s = assess(observe({ ...SNAPSHOT, takenAt: new Date().toISOString(), management, unread }));
      const waiting = allowRollout ? [] : waitingChange(s);
      const lost = lostCaChange(s);
      const uncertain = waiting.length > 0 && restsOnWorkload(s);
      return {
        notes: releaseNotes(s),
        refusal: lost ? { action: 'refuse', reasons: [lost] } : refusalAmidUpdate(s),
        waiting: uncertain ? waitingChange((await freshPlan(kube, plane)).state) : waiting,
      };
    } catch (error) {
      const failure = `Its Machines could not be compared: ${causeOf(error)}`;
      const unseen = plane.status?.observedGeneration !== plane.metadata.generation;
      const mayWait = unseen || hasHold(plane) || hasAnnotation(plane, Annotation.progress);
      return mayWait && !allowRollout
        ? { notes: [], waiting: [failure, 'A change may be waiting.'] }
        : { notes: [failure], waiting: [] };
    }
  }
  let notes: string[] | undefined;
  let checked: string | undefined;
  return {
    async decide(plane) {
      const move = releaseMove(plane, Date.now());
      const { resourceVersion } = plane.metadata;
      // The write is conditional on this version, so no hold and no change can come between the check and the release.
      if (move.action !== 'refuse' && (isHandedOver(plane) || leavesQuorate(plane)) && checked !== resourceVersion) {
        const found = await preview(plane);
        if (found.refusal && leavesQuorate(plane)) return { move: found.refusal, notes: [] };
        if (found.waiting.length > 0 && leavesQuorate(plane))
          return { move: refusalToRelease(plane, found.waiting), notes: [] };
        [notes, checked] = [found.notes, resourceVersion];
      }
      if (!dryRun && move.action === 'done') {
        const kept = await deleteGuard(kube, controlPlaneGuard(plane.metadata), 'keep').catch(causeOf);
        if (kept) {
          const note = `Its deletion guard is left, and would keep its Secrets from being deleted with it: ${kept}`;
          notes = [...(notes ?? []), note];
        }
      }
      if (dryRun || move.action !== 'write' || !isHandedOver(plane)) return { move, notes };
      const failure = await transferFields(kube, distro, plane).catch(causeOf);
      if (failure)
        notes = [...new Set(notes).add(`Upstream cannot take off labels and timeouts that Quorate put on: ${failure}`)];
      return { move, notes };
    },
    successor: {
      hasBegun: upstreamHasResumed,
      silent: "Upstream's controller still reports Paused. Check that it is running: until then nothing repairs it.",
    },
  };
}
