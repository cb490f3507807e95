// Which of the policies in some files select which of the control planes in them.
import { BackupPolicies } from '../../api/backup.js';
import { type Cluster, Clusters } from '../../api/cluster.js';
import { type KubeObject, Strings } from '../../api/meta.js';
import { Label } from '../../api/names.js';
import { selects } from '../../api/objects.js';
import { groupOf, type Resource } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { listed } from '../../api/text.js';
import { matches, type Subject } from '../../rollout-policy/rules.js';
import { error, type Remark, valueAt, warning } from '../model/fields.js';
import { distroFor, isTemplate } from './control-plane.js';
import { labelOf, type Manifest, textAt } from './objects.js';
import { objectOf } from './own-kinds.js';

/** A control plane, or the Cluster whose topology makes one. */
export interface Candidate extends Subject {
  manifest: Manifest;
}

/** As with kubectl, the last of two manifests of one object counts. */
export function lastOfEach<T extends KubeObject>(resource: Resource<T>, manifests: Manifest[]): [Manifest, T][] {
  const found = new Map<string, [Manifest, T]>();
  for (const manifest of manifests) {
    const object = objectOf(resource, manifest);
    if (object) found.set(`${resource.namespaced && manifest.namespace}/${manifest.name}`, [manifest, object]);
  }
  return [...found.values()];
}

export function byNamespace<T>(all: T[], manifestOf: (one: T) => Manifest): Map<string | undefined, T[]> {
  const groups = new Map<string | undefined, T[]>();
  for (const one of all) {
    const { namespace } = manifestOf(one);
    if (!groups.get(namespace)?.push(one)) groups.set(namespace, [one]);
  }
  return groups;
}

export function candidatesIn(manifests: Manifest[]): Candidate[] {
  const keyOf = (...parts: (string | undefined)[]): string => parts.join('\0');
  const clusters = manifests.filter((one) => one.kind === Clusters.kind && groupOf(one) === groupOf(Clusters));
  const owners = new Map<string, Manifest>();
  for (const one of clusters)
    for (const file of [one.file, ''])
      owners.set(keyOf(file, one.namespace, textAt(one.body, 'spec.controlPlaneRef.name')), one);
  const labelled = ({ apiVersion, kind, name = '', body }: Manifest, at: string, more = {}): KubeObject => ({
    apiVersion,
    kind,
    metadata: { name, labels: { ...more, ...Strings.safeParse(valueAt(body, `${at}.labels`)).data } },
  });
  const candidate = (manifest: Manifest, metadata: string, owner: Manifest | undefined): Candidate => ({
    manifest,
    // Cluster API adds this label.
    plane: labelled(manifest, metadata, owner && { [Label.clusterName]: owner.name }),
    cluster: owner && (labelled(owner, 'metadata') as Cluster),
  });
  return [
    ...manifests
      .filter(({ kind }) => distroFor(kind) && !isTemplate(kind))
      .map((one) => {
        const [owner] = [one.file, ''].flatMap((file) => owners.get(keyOf(file, one.namespace, one.name)) ?? []);
        return candidate(one, 'metadata', owner);
      }),
    ...clusters
      .filter(({ body }) => valueAt(body, 'spec.topology') && !valueAt(body, 'spec.controlPlaneRef'))
      .map((one) => candidate(one, 'spec.topology.controlPlane.metadata', one)),
  ];
}

/** For each policy that shares a control plane with an earlier one. */
export function overlapsIn(manifests: Manifest[]): Map<Manifest, Remark[]> {
  const [rollout, backup] = [lastOfEach(RolloutPolicies, manifests), lastOfEach(BackupPolicies, manifests)];
  const shared = new Map<Manifest, Map<Manifest, string[]>>();
  const backupIn = byNamespace(backup, ([manifest]) => manifest);
  for (const one of rollout.length > 1 || backup.length > 1 ? candidatesIn(manifests) : [])
    for (const [first, ...rivals] of [
      rollout.filter(([, { spec }]) => (spec.selector ?? spec.clusterSelector) && matches(spec, one)),
      (backupIn.get(one.manifest.namespace) ?? []).filter(([, { spec }]) => selects(spec.selector, one.plane)),
    ].map((selecting) => selecting.map(([manifest]) => manifest)))
      for (const rival of rivals) {
        const [byPolicy, other] = [shared.get(rival) ?? new Map<Manifest, string[]>(), first as Manifest];
        const names = byPolicy.get(other) ?? [];
        names.push(labelOf(one.manifest));
        shared.set(rival, byPolicy.set(other, names));
      }
  const remarkOn = (policy: Manifest, other: Manifest, names: string[]): Remark => {
    const field = valueAt(policy.body, 'spec.selector') ? 'spec.selector' : 'spec.clusterSelector';
    const both = `selects ${listed(names)}, and so does ${labelOf(other)} in ${other.file}`;
    return policy.kind === RolloutPolicies.kind
      ? error(field, `${both}. No rollout goes on under two policies`)
      : warning(field, `${both}. Only the older policy takes backups`);
  };
  return new Map(
    [...shared].map(([policy, others]) => [
      policy,
      [...others].map(([other, names]) => remarkOn(policy, other, names)),
    ]),
  );
}
