import { Annotation } from '../../src/api/names.js';
import type { Intent } from '../../src/api/records.js';
import { ignoring } from '../../src/kube/kube.js';
import { timestamp } from '../../src/plan/conditions.js';
import { INTENT_LIFE_MS, liveIntent } from '../../src/plan/intent.js';
import { machineName, NAME_ALPHABET, RANDOM_LENGTH } from '../../src/plan/naming.js';
import type { Pass } from './pass.js';

/** A write that is sent has this long to land or be dropped, clock skew included, before its intent expires. */
const WRITE_MARGIN_MS = 10_000;

export interface Claim {
  /** The Machine that the change is about, or is to make. */
  machine: string;
  /** Call before each write. It throws once the reads are too old to act on. */
  check(): void;
}

/** Makes the planned change as the only one in flight. The claim fails if the control plane changed since it was read. */
export async function underClaim(pass: Pass, effect: (claim: Claim) => Promise<void>): Promise<void> {
  const { ports, plane } = pass;
  const { next, situation } = pass.plan;
  const { controlPlanes, fieldManager } = situation.distro;
  const creating = next.action === 'createMachine';
  const intent: Intent = {
    action: next.action,
    machine: next.machine ?? (creating ? unusedName(pass) : undefined),
    memberId: next.memberId,
    failureDomain: next.failureDomain,
    stamp: creating ? situation.stamp : undefined,
    shared: liveIntent(situation) ? true : undefined,
    expiresAt: timestamp(situation.now + INTENT_LIFE_MS),
  };
  const check = (): void => {
    if (ports.now() > Date.parse(intent.expiresAt) - WRITE_MARGIN_MS)
      throw new Error('the reads that this step was planned on have grown too old');
  };

  check();
  const annotations = { ...next.annotations, [Annotation.intent]: JSON.stringify(intent) };
  const { management } = ports;
  const claimed = await management.patch(
    controlPlanes,
    plane.metadata,
    { metadata: { annotations } },
    { fieldManager },
  );
  check();
  await effect({ machine: intent.machine ?? '', check });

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
