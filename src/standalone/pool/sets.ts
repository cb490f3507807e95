import { Annotation, Label } from '../../api/names.js';
import { annotationOf, asController, controllerOf, isDeleting, selects } from '../../api/objects.js';
import { type MachineDeployment, type MachineSet, MachineSets, type PoolTemplate } from '../../api/pool.js';
import { byRank, canonical, differences, digest } from '../../objects/compare.js';
import { hasHold } from '../../objects/hold.js';
import { withPrefix } from '../../objects/versions.js';
import { timeOf } from '../plan.js';
import { type Limits, poolLabels, selectorOf } from './spec.js';

// A MachineSet records one revision of the pool's template. It has no workflow of its own.

const HASH_LENGTH = 8;

export function revisionOf(set: MachineSet | undefined): number {
  return Number(set && annotationOf(set, Annotation.revision)) || 0;
}

/** The newest first. An owner counts by its name, since a restore changes UIDs. */
export function setsOf(pool: MachineDeployment, candidates: MachineSet[]): MachineSet[] {
  const belongs = (set: MachineSet): boolean => {
    const owner = controllerOf(set);
    if (owner) return owner.kind === pool.kind && owner.name === pool.metadata.name;
    const named = set.metadata.labels?.[Label.deploymentName];
    const unclaimed = named === undefined || named === poolLabels(pool)[Label.deploymentName];
    return !isDeleting(pool) && unclaimed && selects(selectorOf(pool), set);
  };
  return candidates
    .filter(belongs)
    .sort((a, b) => revisionOf(b) - revisionOf(a) || a.metadata.name.localeCompare(b.metadata.name));
}

/** What only a new Machine can take on. */
function hashed({ spec: { version, bootstrap, infrastructureRef, failureDomain } }: PoolTemplate): unknown {
  return canonical({ version: version && withPrefix(version), bootstrap, infrastructureRef, failureDomain });
}

function restartedAt({ spec }: MachineDeployment, now: number): number | undefined {
  const after = timeOf(spec.rollout?.after);
  return after && after <= now ? after : undefined;
}

/** The same template always gives the same name, so no retry, webhook or wrong clock can make a second set. */
function identityOf(pool: MachineDeployment, now: number): { name: string; hash: string } {
  const { name } = pool.metadata;
  const hash = digest(JSON.stringify([name, hashed(pool.spec.template), restartedAt(pool, now)])).slice(-HASH_LENGTH);
  return { name: `${name.slice(0, 62 - HASH_LENGTH).replace(/\.$/, '')}-${hash}`, hash };
}

/** The pool's fields that call for the Machines of a set to be replaced. */
export function outdatedIn(pool: MachineDeployment, set: MachineSet, now: number): string[] {
  if (set.metadata.name === identityOf(pool, now).name) return [];
  const predates = timeOf(set.metadata.creationTimestamp) < (restartedAt(pool, now) ?? 0);
  return [
    ...differences(hashed(set.spec.template), hashed(pool.spec.template), 'spec.template.spec'),
    ...(predates ? ['spec.rollout.after'] : []),
  ];
}

/** The set that new Machines join. A paused pool makes none, and scales the newest that it has. */
export function targetOf(pool: MachineDeployment, sets: MachineSet[], now: number): MachineSet | undefined {
  const staying = sets.filter((set) => !isDeleting(set));
  if (hasHold(pool)) return oldestInUse(staying);
  return staying.find((set) => outdatedIn(pool, set, now).length === 0) ?? (pool.spec.paused ? staying[0] : undefined);
}

/** Under a hold, neither a repair nor growth spreads a template that is new. A revert raises a set's revision, but not its age. */
function oldestInUse(sets: MachineSet[]): MachineSet | undefined {
  const rank = (set: MachineSet): number[] => [
    Number(!set.spec.replicas),
    timeOf(set.metadata.creationTimestamp),
    revisionOf(set),
  ];
  return sets.toSorted((a, b) => byRank(rank(a), rank(b)))[0];
}

/** The set of the current template as it should be, whether or not it exists. */
export function currentSet(
  pool: MachineDeployment,
  sets: MachineSet[],
  existing: MachineSet | undefined,
  now: number,
): MachineSet {
  const { clusterName, template, machineNaming, deletion } = pool.spec;
  const { name, hash } = identityOf(pool, now);
  const own = { [Label.templateHash]: existing?.metadata.labels?.[Label.templateHash] ?? hash };
  const labels = { ...template.metadata?.labels, ...poolLabels(pool), ...own };
  const selector = selectorOf(pool);
  const others = sets.filter((set) => set !== existing);
  const revision = Math.max(revisionOf(existing), revisionOf(others[0]) + 1);
  return {
    apiVersion: MachineSets.apiVersion,
    kind: MachineSets.kind,
    metadata: {
      namespace: pool.metadata.namespace,
      name,
      labels,
      annotations: { [Annotation.revision]: String(revision) },
      ownerReferences: [asController(pool)],
    },
    spec: {
      clusterName,
      replicas: 0,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, ...own } },
      template: { metadata: { ...template.metadata, labels }, spec: template.spec },
      machineNaming,
      deletion,
    },
  };
}

export function sizeAnnotations({ replicas, surge }: Limits): Record<string, string> {
  return { [Annotation.desiredReplicas]: String(replicas), [Annotation.maxReplicas]: String(replicas + surge) };
}
