// On bare metal a replacement wipes the host, which is what an extension that updates Machines in place is there to prevent.

import {
  canUpdateHandlers,
  type ExtensionConfig,
  ExtensionConfigs,
  isUndiscovered,
} from '../../../api/extension-config.js';
import type { KubeObject } from '../../../api/meta.js';
import { Annotation } from '../../../api/names.js';
import { hasAnnotation } from '../../../api/objects.js';
import { InPlaceAnswer, recordOf } from '../../../api/records.js';
import { isA } from '../../../api/resource.js';
import type { Saga } from '../../../api/temporal/standing.js';
import { listed } from '../../../api/text.js';
import { blocked, isChange, type Next, wait } from '../../../objects/step.js';
import { lostCaChange } from '../../model/ca.js';
import { UPDATE_HOOK } from '../../model/in-place.js';
import { isHostUnread } from '../../model/join.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../../model/model.js';
import { isSeed } from '../../model/restore.js';

export function inPlaceUpdaters({ management }: ControlPlaneState): ExtensionConfig[] {
  return management.filter((object) => isA(ExtensionConfigs, object));
}

export function extensionsUnread({ unread }: ControlPlaneState): string | undefined {
  return unread.find(({ kind }) => kind === ExtensionConfigs.kind)?.error;
}

/** An answer holds for this spec, and for these ExtensionConfigs as they are now. */
export function questionOf(s: ControlPlaneState): Pick<InPlaceAnswer, 'stamp' | 'asked'> {
  const asked = inPlaceUpdaters(s).map(({ metadata }) => `${metadata.uid}/${metadata.generation}`);
  return { stamp: s.stamp, asked: asked.sort().join() };
}

/** The last answer about this spec. The Machines may have changed since. */
export function lastAnswer(s: ControlPlaneState): InPlaceAnswer | undefined {
  const answer = recordOf(s.plane, Annotation.inPlaceAnswer, InPlaceAnswer);
  const { stamp, asked } = questionOf(s);
  return answer?.stamp === stamp && answer.asked === asked ? answer : undefined;
}

/** The extension is asked again after each Machine, so that one failed call under `Ignore` does not replace them all. */
function answerOf(s: ControlPlaneState): InPlaceAnswer | undefined {
  const answer = lastAnswer(s);
  if (!answer || !s.distro.updatedSpec) return answer;
  if (Date.parse(answer.expiresAt ?? '') <= s.now) return undefined;
  const [asked, names] = [Object.keys(answer.machines ?? {}), candidates(s).map(({ name }) => name)];
  return asked.sort().join() === names.sort().join() ? answer : undefined;
}

/** The extension has said that it can make this Machine's whole change. */
export function isOffered(s: ControlPlaneState, replica: Replica): boolean {
  return lastAnswer(s)?.machines?.[replica.name] === true && candidates(s).includes(replica);
}

/** The Machines that an extension has offered to update, or has yet to be asked about. */
export function mayBeUpdated(s: ControlPlaneState): Replica[] {
  if (!s.distro.updatedSpec || s.standalone || inPlaceUpdaters(s).length === 0) return [];
  const machines = lastAnswer(s)?.machines;
  return candidates(s).filter(({ name }) => machines?.[name] !== false);
}

/** Made from another spec, and with all the objects that an extension is shown. */
function changedMachines(s: ControlPlaneState): Replica[] {
  return s.outdated.filter(
    (replica) =>
      s.upToDate.get(replica)?.changed.length && replica.config && (replica.host || isHostUnread(s, replica)),
  );
}

/** Upstream, too, replaces a Machine for its age, for its certificates or on request, whatever else has changed. */
function isEligible(s: ControlPlaneState, replica: Replica): boolean {
  const { outdated = [], changed = [] } = s.upToDate.get(replica) ?? {};
  const marks = [Annotation.deleteMachine, Annotation.remediateMachine];
  return (
    !lostCaChange(s) &&
    outdated.length === changed.length &&
    !marks.some((mark) => hasAnnotation(replica.machine, mark))
  );
}

function candidates(s: ControlPlaneState): Replica[] {
  const eligible = changedMachines(s).filter((replica) => isEligible(s, replica));
  if (!s.distro.updatedSpec) return eligible;
  // An only Machine would take the cluster down with it, and leave nothing to repair from. Upstream replaces it too.
  if (s.desired.replicas < 2) return [];
  const { apiGroup, kind } = s.plane.spec.machineTemplate.spec.infrastructureRef;
  return eligible.filter((replica) => {
    const { spec, status } = replica.machine;
    const fits = spec.infrastructureRef.apiGroup === apiGroup && `${spec.infrastructureRef.kind}Template` === kind;
    // Core calls no extension for a Machine that has no Node. Its status may be yet to come back from a move.
    return fits && !isSeed(replica) && Boolean(status?.nodeRef || replica.node) && !s.joining.includes(replica);
  });
}

function hasEligible(s: ControlPlaneState): boolean {
  // Without its template no Machine is replaced either, and the rollout says so.
  return candidates(s).length > 0 && (s.template !== undefined || !s.distro.updatedSpec);
}

function handlerCount(s: ControlPlaneState): number {
  return s.distro.updatedSpec ? inPlaceUpdaters(s).flatMap(canUpdateHandlers).length : 1;
}

function namesOf(extensions: KubeObject[]): string {
  return listed(extensions.map(({ metadata }) => metadata.name));
}

export function askTasks(s: ControlPlaneState, saga: Saga | undefined, next: Next): Housekeeping[] {
  // Housekeeping runs first, and the extension may have been on the very host that has died.
  if (isChange(next) || (saga === 'remediation' && next.code !== 'ExtensionAnswer')) return [];
  const extensions = inPlaceUpdaters(s);
  if (extensions.length === 0 || extensions.some(isUndiscovered) || !hasEligible(s) || answerOf(s)) return [];
  if (handlerCount(s) > 1 || s.active.some(({ update }) => update)) return [];
  const summary = `Ask ExtensionConfig ${namesOf(extensions)} whether it would update the Machines in place`;
  return [
    {
      name: 'askExtensions',
      summary,
      prerequisite: false,
      machines: s.distro.updatedSpec ? candidates(s) : changedMachines(s),
    },
  ];
}

/** That an extension has the hook says little: it may decline every change. Only its answer lets a rollout go on. */
export function expectsInPlace(s: ControlPlaneState): Next | undefined {
  if (!hasEligible(s)) return undefined;
  const [extensions, error] = [inPlaceUpdaters(s), extensionsUnread(s)];
  if (error)
    return wait('ExtensionsUnread', `ExtensionConfigs could not be read: ${error}. Check Quorate's roles.`, {
      poll: true,
    });
  if (extensions.length === 0) return undefined;
  const undiscovered = extensions.filter(isUndiscovered);
  const restart = 'have them replaced with quorate restart';
  if (undiscovered.length > 0 && s.standalone)
    return blocked(
      'Unsupported',
      `ExtensionConfig ${namesOf(undiscovered)} may update these Machines in place, but in standalone mode nothing discovers its hooks or calls ${UPDATE_HOOK}. Delete it, or ${restart}.`,
      { poll: true },
    );
  if (undiscovered.length > 0)
    return wait(
      'ExtensionAnswer',
      `Waiting for Cluster API to discover the hooks of ExtensionConfig ${namesOf(undiscovered)}, which may update Machines in place. See its Discovered condition, or ${restart}.`,
      { poll: true },
    );
  if (handlerCount(s) > 1)
    return blocked(
      'Unsupported',
      `There are ${handlerCount(s)} CanUpdateMachine hooks for this namespace, in ExtensionConfig ${namesOf(extensions)}, and Cluster API allows one. Narrow a namespaceSelector, or ${restart}.`,
      { poll: true },
    );
  const answer = answerOf(s);
  if (!answer)
    return wait(
      'ExtensionAnswer',
      `Waiting for ExtensionConfig ${namesOf(extensions)} to say whether it would update these Machines in place. Check that Quorate can reach it, or ${restart}.`,
      { poll: true },
    );
  if (answer.offeredBy.length === 0 || (s.distro.updatedSpec && !s.standalone)) return undefined;
  const obstacle = s.distro.updatedSpec
    ? `but in standalone mode nothing calls the hook ${UPDATE_HOOK}. Delete it`
    : `which Quorate does not support for ${s.plane.kind}. Hand the control plane to upstream's controller`;
  return blocked(
    'Unsupported',
    `ExtensionConfig ${listed(answer.offeredBy)} would update these Machines in place, ${obstacle}, or ${restart}.`,
    { poll: true },
  );
}
