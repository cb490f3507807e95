import { Nodes, type Taint } from '../../api/core.js';
import { type Machine, Machines } from '../../api/machine.js';
import type { ContractReference, Metadata } from '../../api/meta.js';
import { Finalizer, Label } from '../../api/names.js';
import { asController } from '../../api/objects.js';
import type { MachineSet } from '../../api/pool.js';
import { changesTo, cloneOf, handedDown } from '../../objects/metadata.js';
import { asLabelValue } from '../../objects/naming.js';
import { withPrefix } from '../../objects/versions.js';
import { edit } from '../ownership.js';
import type { Effect } from '../plan.js';
import type { PoolState, Worker } from './state.js';

// What a pool writes to its Machines, to their hosts and configs, and to their Nodes.

/** Keeps evicted pods off the Nodes that are next to go. */
const OUTDATED: Taint = { key: 'node.cluster.x-k8s.io/outdated-revision', effect: 'PreferNoSchedule' };

function inheritedMetadata({ metadata, spec }: MachineSet): ReturnType<typeof handedDown> {
  const own = { [Label.clusterName]: spec.clusterName, [Label.setName]: asLabelValue(metadata.name) };
  return handedDown(spec.template.metadata, own);
}

/** The Machine comes before its parts, which it owns from their creation, so an interrupted step leaves nothing loose. */
export function newMachine(set: MachineSet, name: string): Effect {
  const { version, bootstrap, infrastructureRef, ...rest } = set.spec.template.spec;
  const part = ({ apiGroup, kind }: ContractReference): ContractReference => ({
    apiGroup,
    kind: kind.replace(/Template$/, ''),
    name,
  });
  const object: Machine = {
    apiVersion: Machines.apiVersion,
    kind: Machines.kind,
    metadata: {
      namespace: set.metadata.namespace,
      name,
      ...inheritedMetadata(set),
      ownerReferences: [asController(set)],
      finalizers: [Finalizer.machine],
    },
    spec: {
      ...rest,
      version: version && withPrefix(version),
      bootstrap: bootstrap.configRef ? { configRef: part(bootstrap.configRef) } : bootstrap,
      infrastructureRef: part(infrastructureRef),
    },
  };
  return { verb: 'create', resource: Machines, object };
}

/** Cloned from the templates as they are now, however old the pool is. */
export function newParts({ templates, parts }: PoolState, { machine, set, lacks }: Worker): Effect[] {
  const references = { host: machine.spec.infrastructureRef, config: machine.spec.bootstrap.configRef };
  return lacks.flatMap((which): Effect[] => {
    const [template, reference] = [templates[which]?.object, references[which]];
    const resource = parts.find((kind) => kind.resource.kind === reference?.kind)?.resource;
    if (!template || !reference || !resource || !set) return [];
    const metadata: Metadata = {
      namespace: machine.metadata.namespace,
      name: reference.name,
      ...inheritedMetadata(set),
      ownerReferences: [asController(machine)],
    };
    return [{ verb: 'create', resource, object: cloneOf(template, metadata) }];
  });
}

/** What reaches a Machine without a rollout. One that is being deleted still takes new timeouts, to end a stuck drain. */
export function inPlaceChanges({ machine, set, parts, deleting }: Worker): Effect[] {
  if (!set) return [];
  const { deletion, readinessGates, taints, minReadySeconds } = set.spec.template.spec;
  const metadata = deleting ? undefined : inheritedMetadata(set);
  const spec = deleting ? { deletion } : { deletion, readinessGates, taints, minReadySeconds };
  return [{ resource: Machines, object: machine }, ...parts].flatMap(({ resource, object }): Effect[] => {
    const patch = changesTo(object, metadata, object === machine ? spec : undefined);
    return patch ? [edit(resource, object, patch)] : [];
  });
}

export function taintChange({ node, outdated }: Worker): Effect | undefined {
  const taints = node?.spec?.taints ?? [];
  const others = taints.filter(({ key }) => key !== OUTDATED.key);
  const wanted = outdated.length > 0 ? [...others, OUTDATED] : others;
  if (!node || wanted.length === taints.length) return undefined;
  return { verb: 'patch', inWorkload: true, resource: Nodes, object: node, patch: { spec: { taints: wanted } } };
}
