import type { InjectedSinks } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Notice, Ports } from '../../activities/ports.js';
import { causeOf } from '../../src/api/cause.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { OperationNote, OperationSinks } from './operation-interceptor.js';

/** Puts the start and the end of each operation in the log, and in an Event on its control plane. */
export function operationSinks(ports: Ports, log: Logger, served?: string): InjectedSinks<OperationSinks> {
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
