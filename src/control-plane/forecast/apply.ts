// What `kubectl apply` would make of a manifest.
import { z } from 'zod';
import type { ControlPlane } from '../../api/control-plane.js';
import type { KubeObject } from '../../api/meta.js';
import { recordOf } from '../../api/records.js';
import { SNAPSHOT } from '../../api/snapshot.js';
import { differences, type FieldChange, isRecord } from '../../objects/compare.js';
import { STAMPED_DIGEST } from '../distros/kubeadm/resolved-spec.js';
import { valueAt } from '../model/fields.js';
import type { Distro } from '../model/model.js';
import { withoutSecrets } from '../observe/export.js';
import { merged } from './edits.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Any other value may be secret. */
const SHOWN = ['spec.version', 'spec.replicas', 'spec.machineTemplate.spec.infrastructureRef.name'];

const ManagedFields = z.array(
  z.object({ manager: z.string().optional(), operation: z.string(), apiVersion: z.string(), fieldsV1: z.unknown() }),
);

export interface Applied {
  plane: ControlPlane;
  changes: FieldChange[];
  /** Fields that the manifest lacks and that stay, because no earlier manifest set them. */
  kept: string[];
}

/** A manifest as the API server would serve it now. */
export function inCurrentVersion(distro: Distro, manifest: object, stored?: ControlPlane): ControlPlane {
  const plane = structuredClone(manifest) as ControlPlane;
  distro.olderVersions[String(plane.apiVersion).replace(/.*\//, '')]?.(plane, { stored });
  return { ...plane, apiVersion: distro.controlPlanes.apiVersion };
}

export function apply(distro: Distro, stored: ControlPlane, manifest: ControlPlane): Applied {
  const wanted = structuredClone(manifest);
  distro.respell?.(wanted, stored);
  const plane = merged(merged(stored, removals(appliedBefore(distro, stored), wanted)), declared(wanted));
  const [before, after, alone] = [stored, plane, wanted].map((one) => meaningOf(distro, one));
  const changes = differences(before, after, '').map((path): FieldChange => {
    const field = path.slice(1);
    return SHOWN.includes(field) ? { field, from: valueAt(before, field), to: valueAt(after, field) } : { field };
  });
  return { plane, changes, kept: differences(after?.spec, alone?.spec, 'spec') };
}

/**
 * The same for a kind that has no distribution. `respelt` brings the last applied manifest to the form of the other
 * two. Without a record of what was applied before, nothing is removed.
 */
export function reapplied<T extends KubeObject>(
  stored: T,
  wanted: object,
  respelt = (last: object): object => last,
): T {
  const last = recordOf(stored, LAST_APPLIED, z.looseObject({}));
  // Cluster API's own controllers apply too, and a manifest removes none of their fields.
  const appliers = appliersOf(stored)?.filter(
    ({ apiVersion, manager }) => apiVersion === stored.apiVersion && !manager?.startsWith('capi-'),
  );
  const before = declared(last ? respelt(last) : fieldsOf(appliers ?? []));
  return merged(merged(stored, removals(before, wanted as KubeObject)), declared(wanted));
}

/** What a manifest can set. */
export function declared(object: unknown): { metadata: object; spec: unknown } {
  const [labels, annotations] = ['labels', 'annotations'].map((key) => valueAt(object, `metadata.${key}`));
  return {
    // A manifest that was exported from a cluster has a copy of an earlier one.
    metadata: { labels, annotations: merged(annotations, { [LAST_APPLIED]: null, [STAMPED_DIGEST]: null }) },
    spec: valueAt(object, 'spec'),
  };
}

/** Through digests, since a snapshot has only those. */
function meaningOf(distro: Distro, plane: ControlPlane): { metadata: object; spec: unknown } {
  const [hidden] = withoutSecrets({ ...SNAPSHOT, takenAt: '', management: [plane] }).management;
  return { ...declared(hidden), spec: distro.meaning(hidden as ControlPlane) };
}

/** The fields that go if a manifest leaves them out. */
function appliedBefore(distro: Distro, stored: ControlPlane): unknown {
  const last = recordOf(stored, LAST_APPLIED, z.looseObject({}));
  if (last) return declared(inCurrentVersion(distro, last));
  const appliers = appliersOf(stored);
  // A snapshot has neither record, and one of an older API version names other fields.
  if (!appliers || appliers.some(({ apiVersion }) => apiVersion !== stored.apiVersion)) return { spec: stored.spec };
  return declared(fieldsOf(appliers));
}

function appliersOf(stored: KubeObject): z.infer<typeof ManagedFields> | undefined {
  const managers = ManagedFields.safeParse(valueAt(stored, 'metadata.managedFields')).data;
  return managers?.filter(({ operation }) => operation === 'Apply');
}

function fieldsOf(appliers: z.infer<typeof ManagedFields>): object {
  return appliers.reduce((all, { fieldsV1 }) => merged(all, fieldTree(fieldsV1)), {});
}

/** Server-side apply's record has `f:` before each key. Of lists, only a topology's variables are told apart. */
function fieldTree(fields: unknown, parent = ''): unknown {
  const pattern = parent === 'variables' ? /^k:\{.*"name":"([^"]*)"/ : /^f:(.*)/;
  const entries = Object.entries(isRecord(fields) ? fields : {}).flatMap(([key, item]) => {
    const name = key.match(pattern)?.[1];
    return name === undefined ? [] : [[name, fieldTree(item, name)]];
  });
  return entries.length === 0 || Object.fromEntries(entries);
}

/** The patch that takes away what was applied before and is not wanted now. */
function removals(before: unknown, wanted: KubeObject | Record<string, unknown>, path = ''): object {
  const patch = Object.entries(isRecord(before) ? before : {}).flatMap(([key, item]): [string, unknown][] => {
    const now = (wanted as Record<string, unknown>)[key];
    if (item === undefined) return [];
    // Others' labels and annotations outlive the last of the manifest's own.
    if (now === undefined && path !== '.metadata') return [[key, null]];
    return isRecord(item) ? [[key, removals(item, isRecord(now) ? now : {}, `${path}.${key}`)]] : [];
  });
  return Object.fromEntries(patch);
}
