import type { ContractReference, KubeObject } from '../api/meta.js';
import type { ProviderObject } from '../api/provider.js';
import type { ProviderResource } from '../clients/kube/kube.js';
import { conditionOf, type DesiredCondition, newCondition } from '../objects/conditions.js';
import { type Belonging, claim, remove } from './ownership.js';
import type { Effect } from './plan.js';

/** A provider's object that a Cluster or a Machine refers to. */
export type Part = { title: string } & (
  | { resource: ProviderResource; object: ProviderObject }
  | { object?: undefined; absence: string }
);

export function partOf(
  holder: KubeObject | undefined,
  { apiGroup, kind, name }: ContractReference,
  resource: ProviderResource | undefined,
  object: ProviderObject | undefined,
): Part {
  const title = `${kind} ${name}`;
  if (!resource) return { title, absence: `The kind ${kind}.${apiGroup} is not installed. Install its provider.` };
  if (!object) return { title, absence: `${title} does not exist.` };
  // A manifest that was copied with its reference must not take, and later destroy, the original's host.
  const owners = object.metadata.ownerReferences?.filter((owner) => owner.kind === holder?.kind) ?? [];
  const [rival] = owners;
  if (rival && !owners.some((owner) => owner.name === holder?.metadata.name))
    return { title, absence: `${title} belongs to ${rival.kind} ${rival.name}. Refer to another one.` };
  return { title, resource, object };
}

/** The v1beta1 contract has one flag, `status.ready`, where v1beta2 has one for each kind of provider. */
export function isDone(part: Part | undefined, flag: 'provisioned' | 'dataSecretCreated'): boolean {
  if (!part?.object) return false;
  const { status } = part.object;
  return (part.resource.contract === 'v1beta1' ? status?.ready : status?.initialization?.[flag]) === true;
}

/** Repeats the part's own condition, and goes by `done` where it has none. */
export function mirror(type: string, part: Part, done: boolean, source = 'Ready'): DesiredCondition {
  if (!part.object) return newCondition(type, false, done ? 'Deleted' : 'DoesNotExist', part.absence);
  const own = conditionOf(part.object, source);
  const good = own ? own.status === 'True' : done;
  const reason = own?.reason || (good ? source : `Not${source}`);
  const message = own?.message || (good ? '' : `Waiting for ${part.title}. If it is stuck, check its provider.`);
  return { type, status: own?.status ?? (done ? 'True' : 'False'), reason, message };
}

export function claimPart(part: Part | undefined, belonging: Belonging): Effect | undefined {
  return part?.object && claim(part.resource, part.object, belonging);
}

export function removePart(part: Part | undefined): Effect | undefined {
  return part?.object && remove(part.resource, part.object);
}
