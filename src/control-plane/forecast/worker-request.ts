import type { Cluster } from '../../api/cluster.js';
import type { Machine } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { hasAnnotation, isDeleting } from '../../api/objects.js';
import type { MachineDeployment, MachineSet } from '../../api/pool.js';
import { listed } from '../../api/text.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { deleting } from './edits.js';
import type { Request } from './request.js';

export interface WorkerContext {
  cluster?: Cluster;
  set?: MachineSet;
  /** Absent for a MachineSet that stands alone. */
  pool?: MachineDeployment;
  /** The pool's other Machines. */
  others: Machine[];
}

/**
 * A pool has no surge for one Machine, whoever runs it: the Machine is deleted, and the pool makes up for it.
 * So one that serves goes only while the pool can spare it.
 */
export function workerRequest(machine: Machine, { cluster, set, pool, others }: WorkerContext): Request {
  const { name } = machine.metadata;
  if (isDeleting(machine)) return { machines: [name], message: `${name} is being deleted already.` };
  if (!set || isDeleting(set))
    return { refusal: 'no control plane or MachineSet owns it, so nothing would replace it' };
  const owner = pool ?? set;
  const label = `${owner.kind} ${owner.metadata.name}`;
  const paused = [machine, set, owner].find((object) => hasAnnotation(object, Annotation.paused));
  const still = cluster?.spec.paused ? cluster : paused;
  if (still) return { refusal: `${still.kind} ${still.metadata.name} is paused, so nothing would replace it` };

  const serves = (one: Machine): boolean => !isDeleting(one) && isTrue(one, 'Available');
  const [serving, wanted] = [others.filter(serves).length, owner.spec.replicas ?? 1];
  if (serves(machine)) {
    if (isTrue(owner, 'Blocked'))
      return { refusal: `${label} could make no replacement: ${conditionOf(owner, 'Blocked')?.message}` };
    if (serving < wanted - 1) {
      const down = listed(others.filter((one) => !serves(one)).map(({ metadata }) => metadata.name));
      return {
        refusal: `only ${serving + 1} of the ${wanted} Machines of ${label} are available. Wait for ${down || 'the rest'}`,
      };
    }
    if (serving === 0)
      return {
        refusal: `it is all that serves of ${label}. Set the pool's spec.rollout.after, which adds a Machine first`,
      };
  }
  return {
    machines: [name],
    write: deleting(machine),
    message: `${name} is drained and deleted, and ${label} makes another. ${serving} of its ${wanted} Machines serve meanwhile.`,
  };
}
