import { Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, Label } from '../../src/api/names.js';
import { annotationOf, asController, isDeleting, refersTo } from '../../src/api/objects.js';
import type { ProviderObject } from '../../src/api/provider.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { assertOwnersStay } from '../../src/clients/kube/owners.js';
import { newMachine } from '../../src/control-plane/machines/create.js';
import { specFor } from '../../src/control-plane/model/allowed-spec.js';
import type { Replica } from '../../src/control-plane/model/model.js';
import { withOwner } from '../../src/objects/metadata.js';
import { Refusal } from '../failure.js';
import { assertFresh, type StepContext, unredacted, unredactedSpec } from './context.js';
import { resourceOf } from './writes.js';

export async function createMachine(context: StepContext, name: string): Promise<void> {
  const { management } = context.ports;
  const { state, next } = context.plan;
  const { distro } = state;
  const spec = specFor(state, next);
  const template = unredacted<ProviderObject>(context, spec.template);
  if (!template) throw new Error('the infrastructure template is missing');
  const order = {
    name,
    failureDomain: next.failureDomain,
    stamp: spec.stamp,
    template,
    desired: unredactedSpec(context),
  };

  for (const object of newMachine(state, order)) {
    const resource = await resourceOf(management, distro, object);
    await assertOwnersStay(management, object.metadata.namespace, object.metadata.ownerReferences ?? []);
    assertFresh(context);
    const options = { fieldManager: distro.fieldManager };
    if (await management.create(resource, object, options).catch(ignoring('AlreadyExists'))) continue;
    const earlier = await management.get(resource, object.metadata);
    if (!earlier || isDeleting(earlier) || annotationOf(earlier, Annotation.stamp) !== spec.stamp)
      throw new Refusal(`another ${object.kind} has the name ${name}`);
  }
}

export async function deleteMachine(context: StepContext): Promise<void> {
  await context.ports.management.delete(Machines, subjectOf(context).machine.metadata);
}

export async function releaseMachine(context: StepContext): Promise<void> {
  const { hook, onRelease, fieldManager } = context.plan.state.distro;
  const patch = { metadata: { annotations: { ...onRelease, [hook]: null } } };
  await context.ports.management.patch(Machines, subjectOf(context).machine.metadata, patch, { fieldManager });
}

/** The Secrets go first: once a Machine is adopted, nothing plans this step for it again. */
export async function adoptMachines(context: StepContext): Promise<void> {
  const { management } = context.ports;
  const { plane, cluster, distro, unowned, management: objects } = context.plan.state;
  const { fieldManager } = distro;
  const labels = { [Label.clusterName]: cluster?.metadata.name ?? '' };
  const configs = objects.filter((object) => unowned.some(({ spec }) => refersTo(spec.bootstrap.configRef, object)));

  for (const secret of await management.list(Secrets, { namespace: plane.metadata.namespace, labels })) {
    const { name, ownerReferences = [] } = secret.metadata;
    const config = configs.find((one) =>
      ownerReferences.some((o) => o.kind === one.kind && o.name === one.metadata.name),
    );
    const isBootData = name === config?.metadata.name || unowned.some((m) => m.spec.bootstrap.dataSecretName === name);
    if (!config || isBootData) continue;
    const metadata = { ownerReferences: withOwner(secret, asController(plane)) };
    await management.patch(Secrets, secret.metadata, { metadata }, { fieldManager });
  }
  for (const machine of unowned) {
    // With the hook, since a Machine of ours that is deleted without it would lose its host before its member has left.
    const annotations = isDeleting(machine) ? undefined : { [distro.hook]: '' };
    const metadata = { ownerReferences: withOwner(machine, asController(plane)), annotations };
    assertFresh(context);
    await management.patch(Machines, machine.metadata, { metadata }, { fieldManager });
  }
}

function subjectOf({ plan: { state, next } }: StepContext): Replica {
  const replica = state.replicas.find(({ name }) => name === next.machine);
  if (!replica) throw new Error(`Machine ${next.machine} is not the control plane's`);
  return replica;
}
