import type { InjectedSinks } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Notice, Ports } from '../../activities/ports.js';
import { causeOf } from '../../src/api/cause.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { Metrics } from '../metrics/metrics.js';
import type { OperationNote, OperationSinks } from './operation-interceptor.js';

/** A workflow task is repeated within seconds, and no fleet ends more operations than this in that time. */
const REMEMBERED = 5_000;
const ENDINGS = ['done', 'failed', 'abandoned'] as const;

/** Puts the start and the end of each operation in the log and in an Event on its control plane, and times it. */
export function operationSinks(
  ports: Ports,
  log: Logger,
  metrics: Pick<Metrics, 'timeOperation'>,
  served?: string,
): InjectedSinks<OperationSinks> {
  const timed = new Set<string>();

  async function announce(ref: EntityRef, notice: Notice): Promise<void> {
    for (const { controlPlanes } of DISTROS) {
      const plane = await ports.management.get(controlPlanes, ref);
      if (plane?.metadata.uid === ref.uid) return ports.announce?.(plane, notice);
    }
  }

  return {
    operations: {
      note: {
        // It returns at once, since the workflow's next step waits for it.
        fn({ workflowId }, ref, runId, operation) {
          const { namespace, name } = ref;
          if (served && namespace !== served) return;
          const about = { workflowId, runId, namespace, name };
          log.info({ ...about, ...operation }, operation.outcome ? 'operation ended' : 'operation started');
          // A workflow task that is repeated calls the sink again.
          announce(ref, { ...noticeOf(operation), identity: `${runId} ${operation.saga}` }).catch((error) =>
            log.debug({ ...about, cause: causeOf(error) }, 'an Event was not written'),
          );
        },
      },
      time: {
        fn(_, { namespace, uid }, { saga, startedAt, end }) {
          const identity = `${uid} ${saga} ${startedAt}`;
          if ((served && namespace !== served) || !startedAt || !end || timed.has(identity)) return;
          timed.add(identity);
          const [oldest = ''] = timed;
          if (timed.size > REMEMBERED) timed.delete(oldest);
          const outcome = ENDINGS.find((ending) => ending === end.outcome) ?? 'superseded';
          metrics.timeOperation(saga, outcome, Math.max(0, end.at - Date.parse(startedAt)) / 1000);
        },
      },
    },
  };
}

function noticeOf({ saga, cause, generation, outcome }: OperationNote): Notice {
  const words: Record<string, string> = { done: 'ended', failed: 'failed', abandoned: 'was abandoned' };
  const what = outcome ? (words[outcome] ?? `ended, with ${outcome} due next`) : 'started';
  return {
    reason: outcome ? 'OperationEnded' : 'OperationStarted',
    message: `Operation ${saga} ${what}${cause ? `: ${cause}` : ''} (generation ${generation})`,
  };
}
