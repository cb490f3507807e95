// Finds a control plane and what belongs to it among manifests, and puts them into a snapshot.
import { Clusters } from '../../api/cluster.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Secrets } from '../../api/core.js';
import type { KubeObject } from '../../api/meta.js';
import { asController, refersTo } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { SNAPSHOT, type Snapshot } from '../../api/snapshot.js';
import { listed } from '../../api/text.js';
import { canonical, differences, type FieldChange, isRecord } from '../../objects/compare.js';
import { checkPlane, distroFor, isTemplate } from '../check/control-plane.js';
import { about, type Finding, type Manifest, textAt } from '../check/objects.js';
import { distroOf } from '../distros/distros.js';
import { type Remark, valueAt } from '../model/fields.js';
import type { Distro } from '../model/model.js';
import { apply, inCurrentVersion } from './apply.js';
import { creating, inManagement, merged } from './edits.js';
import { assumeUnchanged } from './incomparable.js';

export interface Proposal {
  snapshot: Snapshot;
  changes: FieldChange[];
  /** Fields of which a snapshot has only keyed digests. They are taken to be unchanged. */
  notComparable: string[];
  notes: string[];
  /** The cluster does not exist yet. */
  creates?: boolean;
}

/** As with kubectl, the last of two wins, and one without a namespace fits any. */
function find(
  manifests: Manifest[],
  namespace: string | undefined,
  is: (one: Manifest) => boolean,
): Manifest | undefined {
  return manifests.findLast((one) => is(one) && (!one.namespace || !namespace || one.namespace === namespace));
}

/** By its own name, or else by its Cluster's. */
export function planeAmong(
  manifests: Manifest[],
  name: string,
  namespace?: string,
  kind?: string,
): Manifest | undefined {
  const isPlane = (one: Manifest): boolean =>
    kind ? one.kind === kind : distroFor(one.kind) !== undefined && !isTemplate(one.kind);
  const cluster = kind
    ? undefined
    : find(manifests, namespace, (one) => one.kind === Clusters.kind && one.name === name);
  const named = (wanted?: string): Manifest | undefined =>
    find(manifests, namespace ?? cluster?.namespace, (one) => isPlane(one) && one.name === wanted);
  return named(name) ?? (cluster && named(textAt(cluster.body, 'spec.controlPlaneRef.name')));
}

export function planeIn({ management }: Snapshot): ControlPlane | undefined {
  return management.find(distroOf) as ControlPlane | undefined;
}

/** Why the manifest would be rejected. What the stored object already violates does not count. */
export function refusalsOf(manifest: Manifest, stored: ControlPlane | undefined): Finding[] {
  const sentence = ({ field, message }: Remark): string => `${field} ${message}`;
  const errors = checkPlane(manifest).filter(({ severity }) => severity === 'error');
  const known = stored ? checkPlane({ ...manifest, apiVersion: stored.apiVersion, body: stored }).map(sentence) : [];
  // These are the planner's own, and it says what they would hold up.
  const distro = distroFor(manifest.kind);
  const plane = distro?.controlPlanes.schema.safeParse(inCurrentVersion(distro, manifest.body)).data;
  const invalid = (plane && distro?.resolveSpec(plane).invalid) ?? [];
  const added = errors.filter((remark) => ![...known, ...invalid].includes(sentence(remark)));
  return about(manifest, added);
}

/** A cluster that exists only in the manifests. Undefined without a Cluster that refers to the control plane. */
export function beforeCreation(
  manifest: Manifest,
  manifests: Manifest[],
  namespace: string,
  now: number,
): Snapshot | undefined {
  const distro = distroFor(manifest.kind) as Distro;
  const owner = find(
    manifests,
    namespace,
    ({ kind, body }) => kind === Clusters.kind && textAt(body, 'spec.controlPlaneRef.name') === manifest.name,
  );
  if (!owner?.name) return undefined;
  const { apiVersion, kind } = Clusters;
  const cluster = { apiVersion, kind, metadata: { name: owner.name, namespace, uid: kind }, spec: owner.body.spec };
  const { status: _, ...plane } = merged(inCurrentVersion(distro, manifest.body), {
    metadata: { namespace, uid: manifest.kind, ownerReferences: [asController(cluster)] },
  });
  return { ...SNAPSHOT, takenAt: new Date(now).toISOString(), management: [cluster, plane] };
}

/** The manifest has passed `refusalsOf`. */
export function propose(present: Snapshot, manifest: Manifest, manifests: Manifest[]): Proposal {
  const stored = planeIn(present) as ControlPlane;
  const distro = distroOf(stored) as Distro;
  const written = inCurrentVersion(distro, manifest.body, stored);
  // First, so that what a webhook fills in is not taken for a hidden field that the manifest removes.
  distro.respell?.(written, stored);
  const wanted = assumeUnchanged(present, written);
  const { plane, changes, kept } = apply(distro, stored, wanted.plane);
  const { namespace } = plane.metadata;
  const objects = manifests
    .filter((one) => one.name && (!one.namespace || one.namespace === namespace))
    .map(({ body }) => body as KubeObject);

  const isWanted = (object: KubeObject): boolean => refersTo(plane.spec.machineTemplate.spec.infrastructureRef, object);
  const [template, existing] = [objects.findLast(isWanted), present.management.find(isWanted)];
  const secrets = objects.filter((object) => isA(Secrets, object)).map(withKeysOnly);
  const isNew = ({ kind, metadata }: KubeObject): boolean =>
    !present.management.some((other) => other.kind === kind && other.metadata.name === metadata.name);
  const added = [...(template ? [headerOf(template)] : []), ...secrets].filter(isNew);

  const edited = template && existing ? editedFields(existing, template) : [];
  return {
    snapshot: inManagement(present, [plane, ...added].map(creating)),
    changes,
    notComparable: wanted.fields,
    notes: [
      wanted.fields.length > 0 &&
        'The snapshot hides the fields that are not comparable, so this forecast takes them to be unchanged. To compare them, plan against the cluster.',
      kept.length > 0 && `The file lacks ${listed(kept)}, which kubectl apply keeps: no earlier manifest set it.`,
      template && edited.length > 0 && editedTemplateNote(template, edited),
    ].filter((note) => typeof note === 'string'),
  };
}

export function editedTemplateNote({ kind, metadata }: KubeObject, fields: string[]): string {
  return `${kind} ${metadata.name} changes in ${listed(fields)}, which replaces no Machine. To roll them, give the template a new name.`;
}

function headerOf({ apiVersion, kind, metadata: { name } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name } };
}

function withKeysOnly(secret: KubeObject): KubeObject {
  const keys = ['data', 'stringData']
    .map((key) => valueAt(secret, key))
    .filter(isRecord)
    .flatMap(Object.keys);
  return merged(headerOf(secret), { data: Object.fromEntries(keys.map((key) => [key, ''])) });
}

/** Only what the file says is compared, since a provider fills in defaults. A snapshot has no template's spec. */
function editedFields(existing: KubeObject, template: KubeObject): string[] {
  const spec = valueAt(existing, 'spec');
  if (spec === undefined || existing.apiVersion !== template.apiVersion) return [];
  return differences(canonical(spec), canonical(merged(spec, valueAt(template, 'spec') ?? {})), 'spec');
}
