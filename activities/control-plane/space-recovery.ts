import type { LongTask } from '../../src/api/records.js';
import type { EtcdClient } from '../../src/clients/etcd/client.js';
import type { Housekeeping } from '../../src/control-plane/model/model.js';
import { servingVoters } from '../../src/control-plane/model/no-space.js';
import { assertFresh, type StepContext, workloadOf } from './context.js';
import { defragment } from './defragment.js';
import { applyEffects } from './effects.js';

export function makeRoom(context: StepContext, task: LongTask, signal?: AbortSignal): Promise<void> {
  return (task.memberId ? defragment : compact)(context, task, signal);
}

/** Each member compacts at its own pace, and one that is defragmented before it has finished keeps the rest. */
async function compact(context: StepContext, { timeoutMs }: LongTask, signal?: AbortSignal): Promise<void> {
  const { etcd } = context.plan.state;
  const revision = etcd?.known && etcd.value.revision;
  if (!revision) throw new Error("etcd's revision is unknown");
  await Promise.all(votersIn(context).map((voter) => voter.compact(revision, timeoutMs, signal)));
}

/** The alarms are listed again, since the report does not have the IDs of removed members. */
export async function disarmNoSpace(context: StepContext, { effects = [] }: Housekeeping): Promise<void> {
  const [voter] = votersIn(context);
  if (!voter) throw new Error('no etcd member is reachable');
  const alarms = await voter.alarms();
  if (alarms.some(({ alarm }) => alarm !== 'NOSPACE')) throw new Error('etcd has raised another alarm');
  for (const { memberId } of alarms) {
    assertFresh(context);
    await voter.disarmNoSpace(memberId);
  }
  await applyEffects(context, effects);
}

function votersIn(context: StepContext): EtcdClient[] {
  return servingVoters(context.plan.state).flatMap(({ node }) =>
    node ? workloadOf(context).etcd(node.metadata.name) : [],
  );
}
