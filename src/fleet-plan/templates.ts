// The templates that Machines are made from, in the manifests or in the cluster.
import type { ControlPlane } from '../api/control-plane.js';
import type { ContractReference, KubeObject } from '../api/meta.js';
import { refersTo } from '../api/objects.js';
import type { MachineDeployment } from '../api/pool.js';
import { MachineDeployments } from '../api/pool.js';
import { groupOf, isA } from '../api/resource.js';
import type { Snapshot } from '../api/snapshot.js';
import type { ProviderResource, Reader } from '../clients/kube/kube.js';
import { reapplied } from '../control-plane/forecast/apply.js';
import { creating, inManagement } from '../control-plane/forecast/edits.js';
import { editedTemplateNote, type Proposal, planeIn } from '../control-plane/forecast/proposal.js';
import { isWithin } from '../control-plane/model/fields.js';
import { changesBetween } from './changes.js';
import { checkIdentity, type Named, objectFrom } from './files.js';
import type { Sources } from './sources.js';

export interface TemplateEdit {
  resource: ProviderResource;
  before?: KubeObject;
  after: KubeObject;
  /** Of its spec. */
  fields: string[];
}

export function templatesOf(group: ControlPlane | MachineDeployment): ContractReference[] {
  if (!isA(MachineDeployments, group)) return [group.spec.machineTemplate.spec.infrastructureRef];
  const { infrastructureRef, bootstrap } = group.spec.template.spec;
  return [infrastructureRef, bootstrap.configRef ?? []].flat();
}

export async function templateEdit({ kube }: Sources, manifest: Named): Promise<TemplateEdit> {
  checkIdentity(manifest);
  const { apiVersion, kind, namespace, name } = manifest;
  const resource = await kube.resolve({ apiGroup: groupOf(manifest), kind });
  if (!resource) throw new Error(`the kind ${kind}.${groupOf(manifest)} is not installed`);
  const before = await kube.get({ ...resource, apiVersion }, { namespace, name });
  if (!before && (await kube.get(resource, { namespace, name })))
    throw new Error(`the management cluster does not serve ${apiVersion}`);
  const after = before ? reapplied(before, manifest.body) : objectFrom(manifest);
  const fields = before ? changesBetween(before, after).map(({ field }) => field) : [];
  return { resource, before, after, fields: fields.filter((field) => isWithin(field, 'spec')) };
}

/** Undefined where the manifests do not have it. */
export async function editOf(
  sources: Sources,
  namespace: string | undefined,
  reference: ContractReference,
): Promise<TemplateEdit | undefined> {
  const manifest = sources.files.get({ ...reference, namespace });
  return manifest && refersTo(reference, objectFrom(manifest)) ? templateEdit(sources, manifest) : undefined;
}

/** What the manifests do to the templates that a control plane or a pool names. */
export async function templateEdits(
  sources: Sources,
  group: ControlPlane | MachineDeployment,
): Promise<{ created: KubeObject[]; notes: string[] }> {
  const found = await Promise.all(templatesOf(group).map((one) => editOf(sources, group.metadata.namespace, one)));
  const edits = found.filter((edit) => edit !== undefined);
  return {
    created: edits.filter(({ before }) => !before).map(({ after }) => after),
    notes: edits
      .filter(({ fields }) => fields.length > 0)
      .map(({ after, fields }) => editedTemplateNote(after, fields)),
  };
}

/** The template that the new spec names may be in the cluster already, where the usual reads miss it. */
export async function withTemplate(
  kube: Reader,
  present: Snapshot,
  proposed: (present: Snapshot) => Proposal,
): Promise<Proposal> {
  const proposal = proposed(present);
  const { metadata, spec } = planeIn(proposal.snapshot) as ControlPlane;
  const reference = spec.machineTemplate.spec.infrastructureRef;
  if (present.unread?.some(({ kind }) => kind === reference.kind)) return proposal;
  const resource = await kube.resolve(reference);
  const template = resource && (await kube.get(resource, { namespace: metadata.namespace, name: reference.name }));
  return template ? proposed(inManagement(present, [creating(template)])) : proposal;
}
