import { type Machine, Machines } from '../api/machine.js';
import type { KubeObject, OwnerReference, TemplateMetadata } from '../api/meta.js';
import { Annotation, Label } from '../api/names.js';
import { asController, asOwner, isDeleting } from '../api/objects.js';
import { Propagated, recordOf } from '../api/records.js';
import { isA } from '../api/resource.js';
import type { Write } from '../distros/distro.js';
import type { Replica } from '../observe/observation.js';
import { canonical, same } from './compare.js';
import { isGenerated } from './credentials.js';
import { healthTypes } from './health.js';
import { asLabelValue } from './naming.js';
import type { Situation } from './situation.js';

// What reaches existing objects without a rollout. New objects are made from the same functions.

type Texts = Record<string, string>;
type Patch = Write & { verb: 'patch' };

interface Heritage {
  labels: Texts;
  annotations: Texts;
}
type InPlaceSpec = Pick<Machine['spec'], 'readinessGates' | 'deletion' | 'taints' | 'minReadySeconds'>;

/** A template's metadata with its owner's own labels, and a record of the keys that came from the template. */
export function handedDown({ labels = {}, annotations = {} }: TemplateMetadata = {}, own: Texts): Heritage {
  const keys = { labels: Object.keys(labels).sort(), annotations: Object.keys(annotations).sort() };
  const any = keys.labels.length + keys.annotations.length > 0;
  return {
    labels: { ...labels, ...own },
    annotations: any ? { ...annotations, [Annotation.propagated]: JSON.stringify(keys) } : {},
  };
}

export function inheritedMetadata({ plane, cluster }: Situation): Heritage {
  return handedDown(plane.spec.machineTemplate.metadata, {
    [Label.clusterName]: cluster?.metadata.name ?? '',
    [Label.controlPlane]: '',
    [Label.controlPlaneName]: asLabelValue(plane.metadata.name),
  });
}

export function inheritedSpec(s: Situation): InPlaceSpec {
  const { readinessGates = [], deletion, taints } = s.plane.spec.machineTemplate.spec;
  const timeouts = { ...s.distro.deletionDefaults, ...deletion };
  if (!s.distro.gatesReadiness) return { deletion: timeouts };
  const own = healthTypes(s);
  return {
    readinessGates: [
      ...own.map((conditionType) => ({ conditionType })),
      ...readinessGates.filter(({ conditionType }) => !own.includes(conditionType)),
    ],
    deletion: timeouts,
    taints,
  };
}

export function propagationWrites(s: Situation): Write[] {
  const { labels, annotations } = inheritedMetadata(s);
  const spec = inheritedSpec(s);
  const { readinessGates: _, ...whileDeleting } = spec;
  const ofReplica = ({ machine, config, host, deleting }: Replica): (Write | undefined)[] => {
    // A Machine that is being deleted still takes new timeouts, which is how a stuck drain is ended.
    if (deleting) return [patch(machine, {}, specChanges(machine, whileDeleting))];
    return [
      patch(
        machine,
        {
          ...metadataChanges(machine, labels, { ...annotations, [s.distro.hook]: '' }),
          ownerReferences: isDeleting(s.plane) ? undefined : ownersWith(machine, asController(s.plane)),
        },
        specChanges(machine, spec),
      ),
      ...[config, host].map((object) => object && patch(object, metadataChanges(object, labels, annotations))),
    ];
  };
  return [...s.replicas.flatMap(ofReplica), ...ownership(s)].filter((write) => write !== undefined);
}

/** A CA that belonged to a Machine's config would be collected with that Machine. */
function ownership(s: Situation): (Write | undefined)[] {
  const { plane, cluster, template } = s;
  // An orphaning deletion has taken these owners off on purpose.
  if (isDeleting(plane) || (cluster && isDeleting(cluster))) return [];
  const secrets = [...s.blueprint.secrets.map(({ purpose }) => purpose), 'kubeconfig' as const].map(s.secret);
  const taken = secrets.map((secret) => {
    if (!secret || !isGenerated(s, secret)) return undefined;
    return patch(secret, { ownerReferences: ownersWith(secret, asController(plane)) });
  });
  if (!cluster || !template || isDeleting(template)) return taken;
  return [...taken, patch(template, { ownerReferences: ownersWith(template, asOwner(cluster)) })];
}

/** Undefined when it has that owner already. The garbage collector cannot follow an API version that is no longer served. */
export function ownersWith(object: KubeObject, owner: OwnerReference): OwnerReference[] | undefined {
  const present = object.metadata.ownerReferences?.find(
    ({ uid, controller }) => uid === owner.uid && (controller || !owner.controller),
  );
  if (present?.apiVersion === owner.apiVersion) return undefined;
  return withOwner(object, present ? { ...present, apiVersion: owner.apiVersion } : owner);
}

/** Replaces a reference to an earlier object of the same name, and for a controller, any other controller. */
export function withOwner({ metadata }: KubeObject, owner: OwnerReference): OwnerReference[] {
  const stays = (other: OwnerReference): boolean =>
    !(other.kind === owner.kind && other.name === owner.name) && !(other.controller && owner.controller);
  return [...(metadata.ownerReferences ?? []).filter(stays), owner];
}

/** The patch that gives an object this metadata and, if it is a Machine, this spec. Undefined when it has them. */
export function changesTo(object: KubeObject, heritage?: Heritage, spec?: InPlaceSpec): Patch['patch'] | undefined {
  const metadata = heritage ? metadataChanges(object, heritage.labels, heritage.annotations) : {};
  return patch(object, metadata, spec && isA(Machines, object) ? specChanges(object, spec) : {})?.patch;
}

function metadataChanges(object: KubeObject, labels: Texts, annotations: Texts): object {
  const earlier = recordOf(object, Annotation.propagated, Propagated);
  const changes = (present: Texts = {}, wanted: Texts, earlierKeys: string[]): object | undefined => {
    const dropped = earlierKeys.filter((key) => key in present && !(key in wanted)).map((key) => [key, null]);
    const entries = [...dropped, ...Object.entries(wanted).filter(([key, value]) => present[key] !== value)];
    return entries.length ? Object.fromEntries(entries) : undefined;
  };
  return {
    labels: changes(object.metadata.labels, labels, earlier?.labels ?? []),
    annotations: changes(object.metadata.annotations, annotations, [
      ...(earlier?.annotations ?? []),
      Annotation.propagated,
    ]),
  };
}

function specChanges({ spec }: Machine, wanted: InPlaceSpec): object {
  // Both lists are keyed, so their order means nothing, and upstream has its own.
  const meaning = (value: unknown): unknown =>
    canonical(Array.isArray(value) ? value.toSorted((a, b) => keyOf(a).localeCompare(keyOf(b))) : value);
  const changed = (Object.keys(wanted) as (keyof typeof wanted)[]).filter(
    (key) => !same(spec[key], wanted[key]) && !same(meaning(spec[key]), meaning(wanted[key])),
  );
  if (changed.length === 0) return {};
  const cleared = Object.fromEntries(Object.keys(spec.deletion ?? {}).map((key) => [key, null]));
  return Object.fromEntries(
    changed.map((key) => [key, key === 'deletion' ? { ...cleared, ...wanted.deletion } : (wanted[key] ?? null)]),
  );
}

function keyOf({ conditionType, key, effect }: Record<string, string>): string {
  return conditionType ?? `${key}:${effect}`;
}

function patch(object: KubeObject, metadata: object, spec: object = {}): Patch | undefined {
  const says = (part: object): boolean => Object.values(part).some((value) => value !== undefined);
  if (!says(metadata) && !says(spec)) return undefined;
  return { verb: 'patch', object, patch: says(spec) ? { metadata, spec } : { metadata } };
}
