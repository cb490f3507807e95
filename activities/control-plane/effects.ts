import { ClusterRoleBindings, ConfigMaps, DaemonSets, Deployments, Nodes, Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { annotationOf, isDeleting, referenceTo, refOf } from '../../src/api/objects.js';
import { isA, type Resource } from '../../src/api/resource.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { assertOwnersStay, ownersAddedBy } from '../../src/clients/kube/owners.js';
import type { Effect, Write } from '../../src/objects/write.js';
import { Refusal } from '../failure.js';
import { assertFresh, type StepContext, workloadOf } from './context.js';

const KNOWN: Resource[] = [Machines, Secrets, Nodes, ConfigMaps, Deployments, DaemonSets, ClusterRoleBindings];

/** Applies what the planner has spelled out, in order. A claim has shown that the control plane is as it was read. */
export async function applyEffects(context: StepContext, effects: Effect[], claimed = false): Promise<void> {
  for (const effect of effects) {
    if ('object' in effect) await applyWrite(context, effect, claimed);
    else {
      assertFresh(context);
      if (!effect.via) throw new Error('no other etcd member is reachable');
      await workloadOf(context).etcd(effect.via)[effect.verb](effect.memberId);
    }
  }
}

async function applyWrite(context: StepContext, write: Write, claimed: boolean): Promise<void> {
  const { object } = write;
  const { metadata } = object;
  const { controlPlanes, bootstrapConfigs, fieldManager } = context.plan.state.distro;
  const kube = write.inWorkload ? workloadOf(context).kube : context.ports.management;
  const known = [...KNOWN, controlPlanes, bootstrapConfigs].find((resource) => isA(resource, object));
  const resource = known ?? (await kube.resolve(referenceTo(object)));
  if (!resource) throw new Error(`${object.kind} is not installed`);

  if (write.verb === 'create') await assertOwnersStay(kube, metadata.namespace, metadata.ownerReferences ?? []);
  if (write.verb === 'patch' && !claimed)
    await assertOwnersStay(kube, metadata.namespace, ownersAddedBy(write.patch, object));
  if (write.needsFreshReads) assertFresh(context);

  if (write.verb === 'patch') {
    const options = { fieldManager, strategic: write.strategic };
    if (write.unconditional)
      await kube.patch(resource, refOf(object), write.patch, options).catch(ignoring('NotFound'));
    else await kube.patch(resource, metadata, write.patch, options);
  } else if (write.verb === 'delete') await kube.delete(resource, metadata);
  else if (!(await kube.create(resource, object, { fieldManager }).catch(ignoring('AlreadyExists')))) {
    // An earlier attempt's object will do, if it was made from the same spec.
    const stamp = annotationOf(object, Annotation.stamp);
    const earlier = stamp && (await kube.get(resource, metadata));
    if (stamp && (!earlier || isDeleting(earlier) || annotationOf(earlier, Annotation.stamp) !== stamp))
      throw new Refusal(`another ${object.kind} has the name ${metadata.name}`);
  }
}
