// What owners hand down to their objects, and the patches that bring an existing object up to date.

import { type Machine, Machines } from '../api/machine.js';
import type { KubeObject, Metadata, OwnerReference, TemplateMetadata } from '../api/meta.js';
import { Annotation } from '../api/names.js';
import type { ProviderObject } from '../api/provider.js';
import { Propagated, recordOf } from '../api/records.js';
import { groupOf, isA } from '../api/resource.js';
import { canonical, same } from './compare.js';
import type { Write } from './write.js';

type Texts = Record<string, string>;

type Patch = Write & { verb: 'patch' };

export interface InheritedMetadata {
  labels: Texts;
  annotations: Texts;
}

export type InPlaceSpec = Pick<Machine['spec'], 'readinessGates' | 'deletion' | 'taints' | 'minReadySeconds'>;

/** A template's metadata with its owner's own labels, and a record of the keys that came from the template. */
export function handedDown({ labels = {}, annotations = {} }: TemplateMetadata = {}, own: Texts): InheritedMetadata {
  const keys = { labels: Object.keys(labels).sort(), annotations: Object.keys(annotations).sort() };
  const any = keys.labels.length + keys.annotations.length > 0;
  return {
    labels: { ...labels, ...own },
    annotations: any ? { ...annotations, [Annotation.propagated]: JSON.stringify(keys) } : {},
  };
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
export function changesTo(
  object: KubeObject,
  inherited?: InheritedMetadata,
  spec?: InPlaceSpec,
): Patch['patch'] | undefined {
  const metadata = inherited ? metadataChanges(object, inherited.labels, inherited.annotations) : {};
  return patch(object, metadata, spec && isA(Machines, object) ? specChanges(object, spec) : {})?.patch;
}

export function metadataChanges(object: KubeObject, labels: Texts, annotations: Texts): object {
  const earlier = recordOf(object, Annotation.propagated, Propagated);
  const earlierAnnotations = [...(earlier?.annotations ?? []), Annotation.propagated];
  return {
    labels: textChanges(object.metadata.labels, labels, earlier?.labels),
    annotations: textChanges(object.metadata.annotations, annotations, earlierAnnotations),
  };
}

/** The patch that sets some labels or annotations, and takes back those that were set earlier and are not wanted now. */
export function textChanges(present: Texts = {}, wanted: Texts, earlierKeys: string[] = []): object | undefined {
  const dropped = earlierKeys.filter((key) => key in present && !(key in wanted)).map((key) => [key, null]);
  const entries = [...dropped, ...Object.entries(wanted).filter(([key, value]) => present[key] !== value)];
  return entries.length ? Object.fromEntries(entries) : undefined;
}

export function specChanges({ spec }: Machine, wanted: InPlaceSpec): object {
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

export function patch(object: KubeObject, metadata: object, spec: object = {}): Patch | undefined {
  const says = (part: object): boolean => Object.values(part).some((value) => value !== undefined);
  if (!says(metadata) && !says(spec)) return undefined;
  return { verb: 'patch', object, patch: says(spec) ? { metadata, spec } : { metadata } };
}

/** The object that a provider's template describes. */
export function cloneOf(template: ProviderObject, metadata: Metadata): ProviderObject {
  const pattern = template.spec?.template;
  return {
    apiVersion: template.apiVersion,
    kind: template.kind.replace(/Template$/, ''),
    metadata: {
      ...metadata,
      labels: { ...pattern?.metadata?.labels, ...metadata.labels },
      annotations: {
        ...pattern?.metadata?.annotations,
        [Annotation.clonedFromName]: template.metadata.name,
        [Annotation.clonedFromGroupKind]: `${template.kind}.${groupOf(template)}`,
        ...metadata.annotations,
      },
    },
    spec: pattern?.spec ?? {},
  };
}
