// Which control planes and pools a person has asked `status` for.
import { clusterNameOf } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import type { Group, Summary } from '../../control-plane/explain/summary.js';
import { matches as isMember, subjectsIn } from '../../rollout-policy/rules.js';
import { clusterIndex, labelsOf } from '../fleet.js';
import { isPolicyName, isPoolName, objectName } from '../names.js';
import type { Labels } from '../selector.js';
import type { Fleet } from './read.js';

export interface Query {
  /** Absent for all. */
  namespace?: string;
  /** Where names other than a policy's are looked up. Absent for all. */
  namesIn?: string;
  names: string[];
  matches?: (labels: Labels) => boolean;
  states?: Summary['state'][];
}

/** In the order of the lists. `missing` has a sentence for each name that stands for nothing. */
export function select(fleet: Fleet, query: Query): { groups: Group[]; missing: string[] } {
  const { names, matches } = query;
  const clusterOf = clusterIndex(fleet.clusters ?? []);
  const find = finderIn(fleet, query.namesIn, (group) => clusterOf(group)?.metadata.name);
  const found = [...new Set(names)].map(find);
  const named = new Set(found.flatMap((groups) => (typeof groups === 'string' ? [] : groups)));
  return {
    groups: [...fleet.planes, ...(fleet.pools ?? [])].filter(
      (group) => (names.length === 0 || named.has(group)) && (matches?.(labelsOf(group, clusterOf(group))) ?? true),
    ),
    missing: found.filter((groups) => typeof groups === 'string'),
  };
}

function finderIn(
  { planes, pools, clusters, policies }: Fleet,
  namespace: string | undefined,
  referrerOf: (group: Group) => string | undefined,
): (given: string) => Group[] | string {
  const index = new Map<string, Group[]>();
  for (const group of [...planes, ...(pools ?? [])]) {
    const { metadata } = group;
    if (namespace !== undefined && metadata.namespace !== namespace) continue;
    const keys = isA(MachineDeployments, group)
      ? [`pool/${metadata.name}`, group.spec.clusterName]
      : [metadata.name, clusterNameOf(group) ?? referrerOf(group) ?? metadata.name];
    for (const key of keys) if (!index.get(key)?.push(group)) index.set(key, [group]);
  }
  const lacking = namespace === undefined ? 'no namespace has a' : `namespace ${namespace} has no`;

  return (given) => {
    const name = objectName(given);
    if (isPoolName(given))
      return index.get(given) ?? (pools ? `${lacking} pool ${name}` : `${given} could not be read`);
    if (!isPolicyName(given))
      return index.get(name) ?? index.get(`pool/${name}`) ?? `${lacking} control plane, Cluster or pool ${name}`;
    const policy = policies?.find(({ metadata }) => metadata.name === name);
    if (!policy) return policies ? `there is no RolloutPolicy ${name}` : `${given} could not be read`;
    if (policy.spec.clusterSelector && !clusters) return `${given} selects by Clusters, which could not be read`;
    const subjectOf = subjectsIn(clusters ?? []);
    return planes.filter((plane) => isMember(policy.spec, subjectOf(plane)));
  };
}
