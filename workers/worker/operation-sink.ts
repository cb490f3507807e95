import type { InjectedSinks } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { Notice, Ports } from '../../activities/ports.js';
import { causeOf } from '../../src/api/cause.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import type { OperationMemo } from '../../src/api/temporal/standing.js';
import { DISTROS } from '../../src/control-plane/distros/distros.js';
import type { OperationSinks } from './operation-interceptor.js';

const REMEMBER_MS = 60_000;

/** Puts the start and the end of each operation in the log, and in an Event on its control plane. */
export function operationSinks(ports: Ports, log: Logger, served?: string): InjectedSinks<OperationSinks> {
  /** By run. A wake-up that arrives as a run ends makes Temporal repeat its last task, and so its last note. */
  const noted = new Map<string, string>();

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
        fn({ workflowId, runId }, ref, operation) {
          const { namespace, name } = ref;
          if (served && namespace !== served) return;
          const notice = noticeOf(operation);
          if (noted.get(runId) === notice.message) return;
          noted.set(runId, notice.message);
          setTimeout(() => noted.delete(runId), REMEMBER_MS).unref();
          const about = { workflowId, runId, namespace, name };
          log.info({ ...about, ...operation }, operation.outcome ? 'operation ended' : 'operation started');
          announce(ref, notice).catch((error) =>
            log.debug({ ...about, cause: causeOf(error) }, 'an Event was not written'),
          );
        },
      },
    },
  };
}

function noticeOf({ saga, cause, generation, outcome }: Omit<OperationMemo, 'startedAt'>): Notice {
  const words: Record<string, string> = { done: 'ended', failed: 'failed', abandoned: 'was abandoned' };
  const what = outcome ? (words[outcome] ?? `ended, with ${outcome} due next`) : 'started';
  return {
    reason: outcome ? 'OperationEnded' : 'OperationStarted',
    message: `Operation ${saga} ${what}${cause ? `: ${cause}` : ''} (generation ${generation})`,
  };
}
