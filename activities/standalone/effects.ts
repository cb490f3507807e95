import { causeOf } from '../../src/api/cause.js';
import { refOf } from '../../src/api/objects.js';
import { type Kube, KubeError } from '../../src/clients/kube/kube.js';
import type { Effect } from '../../src/standalone/plan.js';

const REFUSALS_KEPT = 3;

/** Makes the writes in order, each on condition that its object is the one that was read. Returns refused evictions. */
export async function apply(
  effects: Effect[],
  management: Kube,
  workload?: Kube,
  isStale?: () => boolean,
): Promise<string[]> {
  const kubeFor = ({ inWorkload }: Effect): Kube => {
    if (!inWorkload) return management;
    if (!workload) throw new Error('a write to the workload cluster was planned without reading it');
    return workload;
  };
  for (const effect of effects) {
    if (isStale?.()) throw new Error('the reads that this step was planned on have grown too old');
    const kube = kubeFor(effect);
    const { object } = effect;
    if (effect.verb === 'create') await kube.create(effect.resource, object);
    if (effect.verb === 'delete') await kube.delete(effect.resource, refOf(object));
    if (effect.verb === 'patch')
      await kube.patch(effect.resource, object.metadata, effect.patch, { subresource: effect.subresource });
  }
  const evictions = effects.filter((effect) => effect.verb === 'evict');
  const refusals = await Promise.all(evictions.map((eviction) => evict(kubeFor(eviction), eviction)));
  return refusals.flat().slice(0, REFUSALS_KEPT);
}

/** One pod's refusal must not keep the others on the Node. */
async function evict(kube: Kube, { object, gracePeriodSeconds }: Effect & { verb: 'evict' }): Promise<string[]> {
  const pod = refOf(object);
  try {
    await kube.evict(pod, gracePeriodSeconds);
    return [];
  } catch (error) {
    if (error instanceof KubeError) return [`${pod.namespace}/${pod.name}: ${causeOf(error)}`];
    throw error;
  }
}
