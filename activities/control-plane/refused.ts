import { causeOf } from '../../src/api/cause.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { Settings } from '../../src/control-plane/model/model.js';
import { isInScope } from '../../src/control-plane/model/pause.js';
import { SETTLED } from '../../src/control-plane/model/settled.js';
import { same } from '../../src/objects/compare.js';
import { newCondition, withConditions } from '../../src/objects/conditions.js';
import type { Ports } from '../ports.js';

/** An observation that the API server refuses has no plan to report, so this says on the object that its status is stale. */
export async function reportRefusal(ports: Ports, { scope }: Settings, ref: EntityRef, error: unknown): Promise<void> {
  const message = `Quorate cannot observe this control plane, so it changes nothing and the status is stale: ${causeOf(error)}. Check its permissions and the CRDs.`;
  for (const { controlPlanes, fieldManager } of DISTROS) {
    const plane = await ports.management.get(controlPlanes, ref);
    if (plane?.metadata.uid !== ref.uid || !isInScope(plane, scope)) continue;
    const desiredConditions = [
      newCondition('Blocked', true, 'ObservationRefused', message),
      newCondition('Waiting', false, 'NotWaiting'),
      newCondition(SETTLED, undefined, 'ObservationRefused', message),
    ];
    const conditions = withConditions(plane, desiredConditions, ports.now(), ['Blocked']);
    if (same(conditions, plane.status?.conditions)) continue;
    const options = { subresource: 'status', fieldManager } as const;
    await ports.management.patch(controlPlanes, plane.metadata, { status: { conditions } }, options);
  }
}
