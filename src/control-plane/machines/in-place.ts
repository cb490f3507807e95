// On bare metal a replacement wipes the host, which is what an extension that updates Machines in place is there to prevent.

import { type ExtensionConfig, ExtensionConfigs, isUndiscovered } from '../../api/extension-config.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { InPlaceAnswer, recordOf } from '../../api/records.js';
import { isA } from '../../api/resource.js';
import type { Saga } from '../../api/temporal/standing.js';
import { listed } from '../../api/text.js';
import { blocked, isChange, type Next, wait } from '../../objects/step.js';
import { isHostUnread } from '../model/join.js';
import type { ControlPlaneState, Housekeeping, Replica } from '../model/model.js';

export function inPlaceUpdaters({ management }: ControlPlaneState): ExtensionConfig[] {
  return management.filter((object) => isA(ExtensionConfigs, object));
}

export function extensionsUnread({ unread }: ControlPlaneState): string | undefined {
  return unread.find(({ kind }) => kind === ExtensionConfigs.kind)?.error;
}

/** An answer holds for this spec, and for these ExtensionConfigs as they are now. */
export function questionOf(s: ControlPlaneState): Omit<InPlaceAnswer, 'offeredBy'> {
  const asked = inPlaceUpdaters(s).map(({ metadata }) => `${metadata.uid}/${metadata.generation}`);
  return { stamp: s.stamp, asked: asked.sort().join() };
}

function answerOf(s: ControlPlaneState): InPlaceAnswer | undefined {
  const answer = recordOf(s.plane, Annotation.inPlaceAnswer, InPlaceAnswer);
  const { stamp, asked } = questionOf(s);
  return answer?.stamp === stamp && answer.asked === asked ? answer : undefined;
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
  return outdated.length === changed.length && !marks.some((mark) => hasAnnotation(replica.machine, mark));
}

function hasEligible(s: ControlPlaneState): boolean {
  return changedMachines(s).some((replica) => isEligible(s, replica));
}

function namesOf(extensions: KubeObject[]): string {
  return listed(extensions.map(({ metadata }) => metadata.name));
}

export function inPlaceTasks(s: ControlPlaneState, saga: Saga | undefined, next: Next): Housekeeping[] {
  // Housekeeping runs first, and the extension may have been on the very host that has died.
  if (isChange(next) || (saga === 'remediation' && next.code !== 'ExtensionAnswer')) return [];
  const extensions = inPlaceUpdaters(s);
  if (extensions.length === 0 || extensions.some(isUndiscovered) || !hasEligible(s) || answerOf(s)) return [];
  const summary = `Ask ExtensionConfig ${namesOf(extensions)} whether it would update the Machines in place`;
  return [{ name: 'askExtensions', summary, prerequisite: false, machines: changedMachines(s) }];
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
  if (undiscovered.length > 0)
    return wait(
      'ExtensionAnswer',
      `Waiting for Cluster API to discover the hooks of ExtensionConfig ${namesOf(undiscovered)}, which may update Machines in place. See its Discovered condition, or have them replaced with quorate restart.`,
      { poll: true },
    );
  const answer = answerOf(s);
  if (!answer)
    return wait(
      'ExtensionAnswer',
      `Waiting for ExtensionConfig ${namesOf(extensions)} to say whether it would update these Machines in place. Check that Quorate can reach it, or have them replaced with quorate restart.`,
      { poll: true },
    );
  if (answer.offeredBy.length === 0) return undefined;
  return blocked(
    'Unsupported',
    `ExtensionConfig ${listed(answer.offeredBy)} would update these Machines in place, which Quorate does not support. Hand the control plane to upstream's controller, or have them replaced with quorate restart.`,
    { poll: true },
  );
}
