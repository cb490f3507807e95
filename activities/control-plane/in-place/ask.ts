import { causeOf } from '../../../src/api/cause.js';
import { canUpdateHandlers, type ExtensionConfig, type Handler } from '../../../src/api/extension-config.js';
import { Annotation } from '../../../src/api/names.js';
import { refOf } from '../../../src/api/objects.js';
import type { InPlaceAnswer } from '../../../src/api/records.js';
import { callExtension, ExtensionUnreachable } from '../../../src/clients/kube/extension.js';
import { inPlaceUpdaters, questionOf } from '../../../src/control-plane/machines/in-place/answer.js';
import type { Housekeeping, Replica } from '../../../src/control-plane/model/model.js';
import { same } from '../../../src/objects/compare.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { type StepContext, unredacted } from '../context.js';
import { coversAll, touchesSpec } from './offer.js';
import { admittedChange, statedChange } from './request.js';

const FAILURE_STANDS_MS = 60_000;

/** Records on the control plane what the extensions would make of the change. */
export async function askExtensions(context: StepContext, { machines = [] }: Housekeeping): Promise<void> {
  const s = context.plan.state;
  const { controlPlanes, fieldManager, updatedSpec } = s.distro;
  const answer: InPlaceAnswer = { ...questionOf(s), offeredBy: [] };
  for (const seen of inPlaceUpdaters(s)) {
    const extension = unredacted<ExtensionConfig>(context, seen) ?? seen;
    const { name } = extension.metadata;
    for (const handler of canUpdateHandlers(extension)) {
      const ask = updatedSpec ? offersAll : offersAny;
      const offers = await Promise.all(machines.map((one) => ask(context, extension, handler, one))).catch(
        (error: unknown) => {
          throw new Error(`ExtensionConfig ${name} gave no answer: ${causeOf(error)}`);
        },
      );
      if (offers.includes(true) && !answer.offeredBy.includes(name)) answer.offeredBy.push(name);
      if (offers.includes(undefined)) answer.expiresAt = timestamp(s.now + FAILURE_STANDS_MS);
      // The planner asks only while there is one handler.
      if (updatedSpec) answer.machines = Object.fromEntries(machines.map((one, i) => [one.name, offers[i] === true]));
    }
  }
  const patch = { metadata: { annotations: { [Annotation.inPlaceAnswer]: JSON.stringify(answer) } } };
  await context.ports.management.patch(controlPlanes, refOf(context.plane), patch, { fieldManager });
}

/** Undefined where the extension itself has not answered. */
async function offersAll(
  context: StepContext,
  extension: ExtensionConfig,
  handler: Handler,
  replica: Replica,
): Promise<boolean | undefined> {
  const change = await admittedChange(context, replica);
  if (!change) return undefined;
  const response = await (context.ports.callExtension ?? callExtension)(extension, handler, change).catch(
    (error: unknown) => {
      if (error instanceof ExtensionUnreachable && handler.failurePolicy === 'Ignore') return undefined;
      throw error;
    },
  );
  return response === undefined ? undefined : coversAll(change, response);
}

/** Where Quorate updates nothing in place, any offer stops the rollout, and so does any failure. */
async function offersAny(
  context: StepContext,
  extension: ExtensionConfig,
  handler: Handler,
  replica: Replica,
): Promise<boolean> {
  const change = statedChange(context, replica);
  // As when a template is only renamed. Upstream needs no patch to keep the host then.
  return same(change.current, change.desired) || touchesSpec(await callExtension(extension, handler, change));
}
