import { Clusters } from '../api/cluster.js';
import { groupOf } from '../api/resource.js';
import { error, type Remark, valueAt, warning } from '../distros/fields.js';
import { distroFor, isTemplate, judge, notServed, pausesMachines } from './control-plane.js';
import { about, type Finding, labelOf, type Manifest, textAt } from './objects.js';

const CONTROL_PLANE_GROUP = 'controlplane.cluster.x-k8s.io';
const TOPOLOGY = { version: 'spec.topology.version', replicas: 'spec.topology.controlPlane.replicas' };

export interface Checked {
  controlPlanes: { file: string; object: string; apiVersion: string; manageable: boolean }[];
  findings: Finding[];
}

type Find = (from: Manifest, kind: string, name: string | undefined, namespace?: string) => Manifest | undefined;

/** Judges every control plane and template among some objects, and what Clusters and ClusterClasses ask of them. */
export function check(manifests: Manifest[]): Checked {
  const find = finder(manifests);
  const judged = manifests.map((manifest) => {
    const isPlane = isControlPlane(manifest);
    return { manifest, isPlane, remarks: isPlane ? judge(manifest) : judgeReferrer(manifest, find) };
  });
  return {
    controlPlanes: judged
      .filter(({ isPlane }) => isPlane)
      .map(({ manifest, remarks }) => ({
        file: manifest.file,
        object: labelOf(manifest),
        apiVersion: manifest.apiVersion,
        manageable: remarks.every(({ severity }) => severity !== 'error'),
      })),
    findings: judged.flatMap(({ manifest, remarks }) => about(manifest, remarks)),
  };
}

/** By group or by kind, so that a slip in one of them does not hide the object. */
function isControlPlane(manifest: Manifest): boolean {
  const group = groupOf(manifest);
  const isProviders = group.endsWith('.cluster.x-k8s.io') && /ControlPlane(Template)?$/.test(manifest.kind);
  return group === CONTROL_PLANE_GROUP || isProviders || distroFor(manifest.kind) !== undefined;
}

/** An object without a namespace gets one when it is applied, so it matches any. The same file is searched first. */
function finder(manifests: Manifest[]): Find {
  const named = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const key = `${manifest.kind} ${manifest.name}`;
    named
      .set(key, named.get(key) ?? [])
      .get(key)
      ?.push(manifest);
  }
  return (from, kind, name, namespace = from.namespace) => {
    const fits = (other: Manifest): boolean => !other.namespace || !namespace || other.namespace === namespace;
    const candidates = named.get(`${kind} ${name}`);
    return candidates?.find((other) => fits(other) && other.file === from.file) ?? candidates?.find(fits);
  };
}

function judgeReferrer(manifest: Manifest, find: Find): Remark[] {
  if (groupOf(manifest) !== groupOf(Clusters)) return [];
  if (manifest.kind === 'ClusterClass') return judgeClass(manifest, find);
  if (manifest.kind !== Clusters.kind) return [];
  if (valueAt(manifest.body, 'spec.topology')) return judgeTopology(manifest, find);
  return follow(manifest, 'spec.controlPlaneRef', find).remarks;
}

/** A target that is among the files speaks for itself. */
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

function judgeClass(clusterClass: Manifest, find: Find): Remark[] {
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

function judgeTopology(cluster: Manifest, find: Find): Remark[] {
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
  const ofTemplate = new Set(judge(target).map((remark) => JSON.stringify(remark)));
  const ofCluster = judge(target, { version, replicas }).filter((remark) => !ofTemplate.has(JSON.stringify(remark)));
  return [
    ...paused,
    ...(version === undefined ? [error(TOPOLOGY.version, 'is missing')] : []),
    ...ofCluster.map((remark) => {
      if (remark.field === 'spec.template.spec.version') return { ...remark, field: TOPOLOGY.version };
      const cause = remark.field === 'spec.template.spec.replicas' ? '' : `${remark.field} of ${labelOf(target)} `;
      return { ...remark, field: TOPOLOGY.replicas, message: cause + remark.message };
    }),
  ];
}
