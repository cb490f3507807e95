import { Clusters } from '../../src/api/cluster.js';
import { Annotation } from '../../src/api/names.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { isHandedOver } from '../../src/control-plane/model/pause.js';
import type { StepContext } from './context.js';

/** Long enough for core's cache to have seen the control plane go. */
const CACHE_LAG_MS = 1_000;

/** It only wakes core, so it needs no resource version. */
export async function notifyCluster({ ports, plan: { state } }: StepContext, notice: string): Promise<void> {
  if (!state.cluster) return;
  const { namespace, name, uid } = state.cluster.metadata;
  const patch = { metadata: { annotations: { [Annotation.controlPlaneChanged]: notice } } };
  await ports.management.patch(Clusters, { namespace, name, uid }, patch).catch(ignoring('NotFound'));
}

/** No later pass can repeat this one. Without it, core finds out at its next resync. */
export async function announceEnd(context: StepContext): Promise<void> {
  if (!isHandedOver(context.plane)) return;
  await notifyCluster(context, 'gone/1');
  await context.ports.sleep(CACHE_LAG_MS);
  await notifyCluster(context, 'gone/2');
}
