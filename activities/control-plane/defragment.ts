import type { LongTask } from '../../src/api/records.js';
import { type StepContext, workloadOf } from './context.js';

export async function defragment(
  context: StepContext,
  { memberId, timeoutMs }: LongTask,
  signal?: AbortSignal,
): Promise<void> {
  const node = context.plan.state.replicas.find(({ member }) => member && member.id === memberId)?.node;
  if (!node) throw new Error('the member has no Node');
  await workloadOf(context).etcd(node.metadata.name).defragment(timeoutMs, signal);
}
