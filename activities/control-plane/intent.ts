import { Annotation } from '../../src/api/names.js';
import type { Intent } from '../../src/api/records.js';
import { INTENT_LIFE_MS } from '../../src/api/temporal/decision.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { specFor } from '../../src/control-plane/model/allowed-spec.js';
import { liveIntent } from '../../src/control-plane/model/intent.js';
import { timestamp } from '../../src/objects/conditions.js';
import { machineName, NAME_ALPHABET, RANDOM_LENGTH } from '../../src/objects/naming.js';
import { assertFresh, type Pass } from './reconcile.js';

/** Makes the planned change as the only one in flight. The claim fails if the control plane changed since it was read. */
export async function underClaim(pass: Pass, effect: (machine: string) => Promise<void>): Promise<void> {
  const { plane } = pass;
  const { next, situation } = pass.plan;
  const { controlPlanes, fieldManager } = situation.distro;
  const creating = next.action === 'createMachine';
  const intent: Intent = {
    action: next.action,
    machine: next.machine ?? (creating ? unusedName(pass) : undefined),
    memberId: next.memberId,
    failureDomain: next.failureDomain,
    stamp: creating ? specFor(situation, next).stamp : undefined,
    shared: liveIntent(situation) ? true : undefined,
    expiresAt: timestamp(situation.now + INTENT_LIFE_MS),
  };

  assertFresh(pass);
  const annotations = { ...next.annotations, [Annotation.intent]: JSON.stringify(intent) };
  const { management } = pass.ports;
  const claimed = await management.patch(
    controlPlanes,
    plane.metadata,
    { metadata: { annotations } },
    { fieldManager },
  );
  assertFresh(pass);
  await effect(intent.machine ?? '');

  // An earlier holder of a shared intent may still write. That one, and one whose object has moved on, are left to expire.
  if (intent.shared) return;
  const cleared = { metadata: { annotations: { [Annotation.intent]: null } } };
  await management.patch(controlPlanes, claimed.metadata, cleared, { fieldManager }).catch(ignoring('Conflict'));
}

function unusedName({ ports, plan: { situation } }: Pass): string {
  for (;;) {
    const name = machineName(situation, ports.randomText(NAME_ALPHABET, RANDOM_LENGTH));
    if (!situation.management.some(({ metadata }) => metadata.name === name)) return name;
  }
}
