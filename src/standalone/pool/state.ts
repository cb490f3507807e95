import type { Node } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { ContractReference } from '../../api/meta.js';
import { Label } from '../../api/names.js';
import { controllerOf, isDeleting, refersTo, selects } from '../../api/objects.js';
import { type MachineDeployment, type MachineSet, MachineSets } from '../../api/pool.js';
import type { ProviderObject } from '../../api/provider.js';
import { listed } from '../../api/text.js';
import type { ProviderResource } from '../../clients/kube/kube.js';
import { conditionOf, isFalse, isTrue } from '../../objects/conditions.js';
import { TOKEN_GONE } from '../bootstrap/token.js';
import { nodesOf } from '../machine/view.js';
import { isControlPlaneMachine } from '../ownership.js';
import { timeOf } from '../plan.js';
import { outdatedIn, targetOf } from './sets.js';
import { type Limits, limitsOf, poolLabels, refusalsOf } from './spec.js';
import type { PoolView } from './view.js';

/** A host that used its token just before it went has this long to bring its Node. */
export const JOIN_GRACE_MS = 60_000;

export interface Worker {
  name: string;
  machine: Machine;
  /** Absent for a Machine that has outlived its set. */
  set?: MachineSet;
  node?: Node;
  parts: { resource: ProviderResource; object: ProviderObject }[];
  /** The parts that it has never had. */
  lacks: ('host' | 'config')[];
  /** The fields of the pool that call for a new Machine. */
  outdated: string[];
  deleting: boolean;
  /** It counts towards the floor: available by its status, and by a Node that has just been read. */
  serves: boolean;
  /** Why it has to be replaced, and from when. */
  fault?: { reason: string; at: number };
}

export interface PoolState extends PoolView {
  limits: Limits;
  refusals: string[];
  /** The set that new Machines join. */
  target?: MachineSet;
  workers: Worker[];
  /** Those that are not being deleted. */
  live: Worker[];
}

export function membersOf(
  pool: MachineDeployment,
  sets: MachineSet[],
  machines: Machine[],
  otherSets: MachineSet[] = [],
): Pick<Worker, 'machine' | 'set'>[] {
  return machines.flatMap((machine) => {
    const owner = controllerOf(machine);
    if (isControlPlaneMachine(machine) || (owner && owner.kind !== MachineSets.kind)) return [];
    if (otherSets.some(({ metadata }) => metadata.name === owner?.name)) return [];
    // A pool that is going takes with it only what it owns.
    if (!owner && isDeleting(pool)) return [];
    const set = sets.find(({ metadata, spec }) =>
      owner ? metadata.name === owner.name : !isEmpty(spec.selector) && selects(spec.selector, machine),
    );
    const labelled = machine.metadata.labels?.[Label.deploymentName] === poolLabels(pool)[Label.deploymentName];
    return set || (labelled && !isDeleting(pool)) ? [{ machine, set }] : [];
  });
}

function isEmpty({ matchLabels = {}, matchExpressions = [] }: MachineSet['spec']['selector']): boolean {
  return Object.keys(matchLabels).length + matchExpressions.length === 0;
}

export function poolStateOf(view: PoolView): PoolState {
  const { pool, sets, nodes, now } = view;
  const target = targetOf(pool, sets, now);
  const outdated = new Map(sets.map((set) => [set, outdatedIn(pool, set, now)]));
  const partOf = (reference: ContractReference | undefined): Worker['parts'] =>
    view.parts.flatMap(({ resource, objects }) =>
      objects.filter((object) => refersTo(reference, object)).map((object) => ({ resource, object })),
    );

  const workers = membersOf(pool, sets, view.machines, view.otherSets).map(({ machine, set }): Worker => {
    const { infrastructureRef, bootstrap, providerID } = machine.spec;
    const [host, config] = [partOf(infrastructureRef), partOf(bootstrap.configRef)];
    // After an outage a host may long have joined, while its Machine has yet to record which host it is.
    const spec = { ...machine.spec, providerID: providerID ?? host[0]?.object.spec?.providerID };
    const [node] = nodes.known ? nodesOf({ ...machine, spec }, nodes.value) : [];
    const lacks = [
      ...(host.length === 0 && !providerID ? (['host'] as const) : []),
      ...(config.length === 0 && bootstrap.configRef && !bootstrap.dataSecretName ? (['config'] as const) : []),
    ];
    const deleting = isDeleting(machine);
    const fault = faultOf(machine, node, lacks.length > 0 && set !== target);
    return {
      name: machine.metadata.name,
      machine,
      set,
      node,
      parts: [...host, ...config],
      lacks,
      outdated: (set && outdated.get(set)) ?? ['spec.template'],
      deleting,
      serves: !deleting && !fault && isTrue(machine, 'Available') && isTrue(node, 'Ready'),
      fault,
    };
  });
  const live = workers.filter(({ deleting }) => !deleting);
  return { ...view, limits: limitsOf(pool, sets), refusals: refusalsOf(pool, sets), target, workers, live };
}

function faultOf(machine: Machine, node: Node | undefined, abandoned: boolean): Worker['fault'] {
  if (isFalse(machine, 'HealthCheckSucceeded') && isFalse(machine, 'OwnerRemediated'))
    return { reason: 'its health check failed', at: 0 };
  if (node || machine.status?.nodeRef) return undefined;
  if (abandoned) return { reason: 'the template changed before it had a host', at: 0 };
  const data = conditionOf(machine, 'BootstrapConfigReady');
  if (data?.reason !== TOKEN_GONE) return undefined;
  return { reason: 'its join token has gone', at: timeOf(data.lastTransitionTime) + JOIN_GRACE_MS };
}

export function namesOf(workers: Worker[]): string {
  return listed(workers.map(({ name }) => name));
}
