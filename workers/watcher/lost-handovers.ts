import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { refOf } from '../../src/api/objects.js';
import { type Kube, KubeError } from '../../src/clients/kube/kube.js';
import { HANDOVER_CONDITION } from '../../src/control-plane/model/pause.js';
import { conditionsAfterLoss, HANDOVER_LOST, lossSentence } from '../../src/control-plane/status/lost-handover.js';
import { conditionOf, isTrue } from '../../src/objects/conditions.js';
import type { EventWriter } from '../events.js';
import type { Fleet } from './fleet.js';

const AFTER_A_FAILURE_MS = 30_000;

interface Options {
  fleets: Fleet[];
  management: Pick<Kube, 'patch'>;
  events: Pick<EventWriter, 'announce'>;
  log: Logger;
  now?: () => number;
}

export function lostIn({ groups, hasLost }: Fleet): ControlPlane[] {
  return hasLost ? groups.all().filter(hasLost) : [];
}

/**
 * Reports control planes that have left Quorate without a release, since no workflow runs for them.
 * The condition is True until that has been reported, so a loss while no process ran is reported by the next one.
 */
export class LostHandovers {
  private retryAt = 0;
  private readonly now: () => number;

  constructor(private readonly options: Options) {
    this.now = options.now ?? Date.now;
    for (const { groups, hasLost } of options.fleets)
      groups.onChange(({ after }) => {
        if (after && hasLost?.(after) && isTrue(after, HANDOVER_CONDITION))
          options.events.announce(after, {
            type: 'Warning',
            reason: HANDOVER_LOST,
            message: lossSentence(after),
            identity: after.metadata.resourceVersion,
          });
      });
  }

  /** Goes over the fleet once, and never fails. */
  async sweep(signal: AbortSignal): Promise<void> {
    if (this.now() < this.retryAt) return;
    for (const fleet of this.options.fleets)
      for (const plane of lostIn(fleet))
        if (!signal.aborted && conditionOf(plane, HANDOVER_CONDITION)?.message !== lossSentence(plane))
          await this.record(fleet, plane);
  }

  private async record({ groups, fieldManager }: Fleet, plane: ControlPlane): Promise<void> {
    const { management, log } = this.options;
    const { namespace, name } = refOf(plane);
    const status = { conditions: conditionsAfterLoss(plane, this.now()) };
    try {
      await management.patch(groups.resource, plane.metadata, { status }, { subresource: 'status', fieldManager });
      log.warn({ namespace, name }, 'handover lost');
    } catch (error) {
      // The watch brings the newer object for the next sweep.
      if (error instanceof KubeError && [404, 409].includes(error.status)) return;
      this.retryAt = this.now() + AFTER_A_FAILURE_MS;
      log.warn({ namespace, name, cause: causeOf(error) }, `the condition ${HANDOVER_CONDITION} was not updated`);
    }
  }
}
