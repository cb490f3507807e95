import { Annotation } from '../../src/api/names.js';
import type { Intent } from '../../src/api/records.js';
import { type Change, INTENT_LIFE_MS } from '../../src/api/temporal/decision.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { inheritedClaim } from '../../src/control-plane/machines/intent.js';
import { STEPS } from '../../src/control-plane/machines/steps.js';
import { specFor } from '../../src/control-plane/model/allowed-spec.js';
import { timestamp } from '../../src/objects/conditions.js';
import { machineName, NAME_ALPHABET, RANDOM_LENGTH } from '../../src/objects/naming.js';
import { assertFresh, type StepContext } from './context.js';

/** Makes the planned change as the only one in flight. The claim fails if the control plane changed since it was read. */
export async function underClaim(context: StepContext, effect: (machine: string) => Promise<void>): Promise<void> {
  const { plane } = context;
  const { next, state } = context.plan;
  const { controlPlanes, fieldManager } = state.distro;
  const creating = next.action === 'createMachine';
  const { shared, earlier } = inheritedClaim(state, next);
  const intent: Intent = {
    action: next.action,
    machine: next.machine ?? (creating ? unusedName(context) : undefined),
    memberId: next.memberId,
    failureDomain: next.failureDomain,
    stamp: creating ? specFor(state, next).stamp : undefined,
    shared,
    expiresAt: timestamp(state.now + INTENT_LIFE_MS),
    earlier,
  };

  assertFresh(context);
  const annotations = { ...next.annotations, [Annotation.intent]: JSON.stringify(intent) };
  const { management } = context.ports;
  const claimed = await management.patch(
    controlPlanes,
    plane.metadata,
    { metadata: { annotations } },
    { fieldManager },
  );
  assertFresh(context);
  await effect(intent.machine ?? '');

  // An earlier holder of a shared intent may still write. That one, and one whose object has moved on, are left to expire.
  if (shared) return;
  // The Machine's next step claims in its place, which saves a write.
  if (intent.machine && !next.request && STEPS[next.action as Change].isFollowed) return;
  const cleared = { metadata: { annotations: { [Annotation.intent]: earlier ? JSON.stringify(earlier) : null } } };
  await management.patch(controlPlanes, claimed.metadata, cleared, { fieldManager }).catch(ignoring('Conflict'));
}

function unusedName({ ports, plan: { state } }: StepContext): string {
  for (;;) {
    const name = machineName(state, ports.randomText(NAME_ALPHABET, RANDOM_LENGTH));
    if (!state.management.some(({ metadata }) => metadata.name === name)) return name;
  }
}
