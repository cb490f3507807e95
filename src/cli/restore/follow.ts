import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../api/cause.js';
import { type ClusterRestore, ClusterRestores } from '../../api/restore.js';
import type { Kube } from '../../clients/kube/kube.js';
import { isTrue, timestamp } from '../../objects/conditions.js';
import { printWarning } from '../output.js';

const POLL_MS = 500;
/** A wait's advice is shown once the wait has lasted this long. */
const ADVICE_AFTER_MS = 60_000;

/** Prints each phase on standard error, and resolves once the restore is done. An outage of the management cluster is waited out. */
export async function followRestore(kube: Kube, asked: ClusterRestore, deadline: number): Promise<ClusterRestore> {
  const { name, uid } = asked.metadata;
  printWarning(`ClusterRestore ${name} has the record. It goes on if this command ends.`);
  let [shown, last] = ['', { message: '', at: 0 }];
  for (; Date.now() < deadline; await sleep(POLL_MS)) {
    const restore = await kube.get(ClusterRestores, asked.metadata).catch((error: unknown) => causeOf(error));
    let line = `The management cluster does not answer: ${restore}`;
    if (typeof restore !== 'string') {
      if (!restore || restore.metadata.uid !== uid) throw new Error(`ClusterRestore ${name} has been deleted`);
      const { phase, message = 'Waiting for a worker. Check that Quorate and Temporal run.' } = restore.status ?? {};
      if (phase === 'Done') return restore;
      if (phase === 'Failed') throw new Error(`the restore failed. ${message}`);
      if (message !== last.message) last = { message, at: Date.now() };
      const isWhole = isTrue(restore, 'Blocked') || Date.now() > last.at + ADVICE_AFTER_MS;
      line = `${(phase ?? 'Pending').padEnd(11)}  ${isWhole ? message : message.replace(/(?<=\.) (If|Its host needs|Check that) .*/s, '')}`;
    }
    if (line !== shown) printWarning(`${timestamp(Date.now())}  ${line}`);
    shown = line;
  }
  throw new Error(`ClusterRestore ${name} has not ended in time, and goes on`);
}
