import { Clusters } from '../../api/cluster.js';
import { groupOf } from '../../api/resource.js';
import { count } from '../../documents/limits.js';
import { memoize } from '../../objects/compare.js';
import { clusterNameFault } from '../../objects/naming.js';
import { error, type Remark, valueAt, warning } from '../model/fields.js';
import { checkPlane, distroFor, isTemplate, notServed, pausesMachines } from './control-plane.js';
import { overlapsIn } from './coverage.js';
import { about, type Finding, isError, labelOf, type Manifest, textAt } from './objects.js';
import { checkOwnKind, isOwnKind } from './own-kinds.js';

const CONTROL_PLANE_GROUP = 'controlplane.cluster.x-k8s.io';
const TOPOLOGY = { version: 'spec.topology.version', replicas: 'spec.topology.controlPlane.replicas' };
const MAX_FINDINGS = 200_000;
const MAX_ERRORS = 10_000;

export interface Checked {
  controlPlanes: { file: string; object: string; apiVersion: string; manageable: boolean }[];
  /** Those of Quorate's own kinds. */
  objects: { file: string; object: string; apiVersion: string; valid: boolean }[];
  findings: Finding[];
}

type Find = (from: Manifest, kind: string, name: string | undefined, namespace?: string) => Manifest | undefined;

/**
 * Checks every control plane and template among some objects, what Clusters and ClusterClasses ask of them, and
 * Quorate's own kinds. `refusals` are those of controllers that this folder may not import.
 */
export function check(manifests: Manifest[], refusals = new Map<Manifest, Remark[]>()): Checked {
  const find = finder(manifests);
  const [controlPlanes, findings]: [Checked['controlPlanes'], Finding[]] = [[], []];
  const objects: Checked['objects'] = [];
  const overlaps = overlapsIn(manifests);
  let errors = 0;
  for (const manifest of manifests) {
    const { file, apiVersion, malformed } = manifest;
    const isOwn = isOwnKind(manifest);
    const isPlane = !isOwn && isControlPlane(manifest);
    const remarks = [
      ...(isOwn ? checkOwnKind(manifest) : isPlane ? checkPlane(manifest) : checkReferrer(manifest, find)),
      ...(overlaps.get(manifest) ?? []),
      ...(refusals.get(manifest) ?? []),
    ];
    const manageable = !malformed && !remarks.some(isError);
    if (isPlane) controlPlanes.push({ file, object: labelOf(manifest), apiVersion, manageable });
    if (isOwn) objects.push({ file, object: labelOf(manifest), apiVersion, valid: manageable });
    for (const finding of about(manifest, remarks)) findings.push(finding);
    errors += remarks.filter(isError).length;
    if (errors <= MAX_ERRORS && findings.length <= MAX_FINDINGS) continue;
    const limit = errors > MAX_ERRORS ? `${count(MAX_ERRORS)} errors` : `${count(MAX_FINDINGS)} findings`;
    const message = `the check stopped at ${labelOf(manifest)}, past the limit of ${limit}`;
    findings.push({ file, ...error(undefined, message) });
    break;
  }
  return { controlPlanes, objects, findings };
}

/** By group or by kind, so that a typo in one of them does not hide the object. */
function isControlPlane(manifest: Manifest): boolean {
  const group = groupOf(manifest);
  const isProviders = group.endsWith('.cluster.x-k8s.io') && /ControlPlane(Template)?$/.test(manifest.kind);
  return group === CONTROL_PLANE_GROUP || isProviders || distroFor(manifest.kind) !== undefined;
}

/** An object without a namespace gets one when it is applied, so it matches any. The same file is searched first. */
function finder(manifests: Manifest[]): Find {
  // A fleet has one name in thousands of namespaces, so no candidates are gone through.
  const first = new Map<string, Manifest>();
  const keyOf = (...parts: (string | undefined)[]): string => parts.join('\0');
  for (const manifest of manifests.filter((one) => one.kind === 'ClusterClass' || isControlPlane(one)).reverse())
    for (const file of [manifest.file, ''])
      for (const namespace of [manifest.namespace, '*'])
        first.set(keyOf(file, namespace, manifest.kind, manifest.name), manifest);
  return (from, kind, name, namespace = from.namespace) => {
    const namespaces = namespace ? [namespace, undefined] : ['*'];
    const keys = [from.file, ''].flatMap((file) => namespaces.map((each) => keyOf(file, each, kind, name)));
    return keys.map((key) => first.get(key)).find(Boolean);
  };
}

function checkReferrer(manifest: Manifest, find: Find): Remark[] {
  if (groupOf(manifest) !== groupOf(Clusters)) return [];
  if (manifest.kind === 'ClusterClass') return checkClass(manifest, find);
  if (manifest.kind !== Clusters.kind) return [];
  const fault = clusterNameFault(manifest.name ?? '');
  return [
    ...(fault ? [error('metadata.name', fault)] : []),
    ...(valueAt(manifest.body, 'spec.topology')
      ? checkTopology(manifest, find)
      : follow(manifest, 'spec.controlPlaneRef', find).remarks),
  ];
}

/** A target that is among the files is checked on its own. */
function follow(from: Manifest, field: string, find: Find): { target?: Manifest; remarks: Remark[] } {
  const [kind, name, namespace] = ['kind', 'name', 'namespace'].map((key) => textAt(from.body, `${field}.${key}`));
  if (!kind) return { remarks: [warning(field, 'names no control plane, so Quorate has nothing to manage here')] };
  const target = find(from, kind, name, namespace);
  if (target) return { target, remarks: [] };
  return { remarks: [distroFor(kind) ? absent(field, kind, name) : notServed(`${field}.kind`, kind)] };
}

function absent(field: string, kind: string, name = '(no name)'): Remark {
  return warning(field, `${kind} ${name} is not in these files, so it was not checked`);
}

function templateOf(clusterClass: Manifest, find: Find): ReturnType<typeof follow> {
  const key = clusterClass.apiVersion.endsWith('/v1beta1') ? 'ref' : 'templateRef';
  return follow(clusterClass, `spec.controlPlane.${key}`, find);
}

function checkClass(clusterClass: Manifest, find: Find): Remark[] {
  const listAt = (value: unknown, path: string): unknown[] => [valueAt(value, path) ?? []].flat();
  const patchesPlane = (definition: unknown): boolean => {
    const kind = textAt(definition, 'selector.kind') ?? '';
    return isTemplate(kind) && distroFor(kind) !== undefined;
  };
  return [
    ...templateOf(clusterClass, find).remarks,
    ...pausesMachines(clusterClass.body, 'spec.controlPlane.metadata'),
    ...listAt(clusterClass.body, 'spec.patches').flatMap((patch, index) =>
      valueAt(patch, 'external') || listAt(patch, 'definitions').some(patchesPlane)
        ? [warning(`spec.patches[${index}]`, 'may change the control plane, which was checked without it')]
        : [],
    ),
  ];
}

/** What a Cluster's version and replicas add to a template's own faults. A fleet has few of either. */
const faultsAdded = memoize((template: Manifest) => {
  const own = new Set(checkPlane(template).map((remark) => JSON.stringify(remark)));
  const known = new Map<string, Remark[]>();
  return (topology: { version: unknown; replicas: unknown }): Remark[] => {
    const key = JSON.stringify(topology);
    const added = known.get(key) ?? checkPlane(template, topology).filter((remark) => !own.has(JSON.stringify(remark)));
    known.set(key, added);
    return added;
  };
});

function checkTopology(cluster: Manifest, find: Find): Remark[] {
  const { body } = cluster;
  const [nameField, namespaceField] = cluster.apiVersion.endsWith('/v1beta1')
    ? ['spec.topology.class', 'spec.topology.classNamespace']
    : ['spec.topology.classRef.name', 'spec.topology.classRef.namespace'];
  const name = textAt(body, nameField);
  const clusterClass = find(cluster, 'ClusterClass', name, textAt(body, namespaceField));
  const paused = pausesMachines(body, 'spec.topology.controlPlane.metadata');
  if (!clusterClass) return [...paused, absent(nameField, 'ClusterClass', name)];
  const { target } = templateOf(clusterClass, find);
  if (!target) return paused;

  const version = valueAt(body, TOPOLOGY.version);
  const replicas = valueAt(body, TOPOLOGY.replicas) ?? 1;
  return [
    ...paused,
    ...(version === undefined ? [error(TOPOLOGY.version, 'is missing')] : []),
    ...faultsAdded(target)({ version, replicas }).map((remark) => {
      if (remark.field === 'spec.template.spec.version') return { ...remark, field: TOPOLOGY.version };
      const cause = remark.field === 'spec.template.spec.replicas' ? '' : `${remark.field} of ${labelOf(target)} `;
      return { ...remark, field: TOPOLOGY.replicas, message: cause + remark.message };
    }),
  ];
}
