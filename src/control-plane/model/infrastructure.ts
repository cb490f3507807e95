import type { Member } from '../../api/etcd.js';
import { hasAnnotation } from '../../api/objects.js';
import { conditionOf } from '../../objects/conditions.js';
import type { Observation, Replica } from './model.js';
import { isRunning } from './quorum.js';

/** What the provider reports of a host that has run and no longer does. Its message is not passed on, since it may quote anything. */
export function hostOutage({ distro }: Observation, { machine, deleting }: Replica): string | undefined {
  // That of a Machine which has been released is meant to go.
  if (deleting && !hasAnnotation(machine, distro.hook)) return undefined;
  const { status, reason = 'NotReady' } = conditionOf(machine, 'InfrastructureReady') ?? {};
  const hasRun = machine.spec.providerID !== undefined || machine.status?.nodeRef !== undefined;
  return status === 'False' && hasRun ? reason : undefined;
}

/** Nothing shows that it has been given a host. Some providers say so late, so no rule takes this for proof. */
export function awaitsHost(o: Observation, replica: Replica): boolean {
  return showsNoHost(replica) && !signOfJoin(o);
}

export function showsNoHost({ machine, node, member }: Replica): boolean {
  return !node && !member && !machine.spec.providerID && !machine.status?.addresses?.length;
}

/** Until a joining Machine has an address or a Node, nothing may tie its member to it. */
export function signOfJoin({ unmatchedMembers }: Observation): Member | undefined {
  return unmatchedMembers.find(({ member, node }) => member.isLearner || (isRunning(member) && !node))?.member;
}

/** The reasons with which providers, and core for an object that has gone, say so for certain. */
const OFF =
  /^(Instance|Server|VM|VirtualMachine|Object)?(PoweredOff|Stopped|Terminated|Deleted|NotFound|DoesNotExist)$/;

/** A provider that cannot reach its cloud also calls a host not ready, and so would make a partition look like a loss. */
export function isHostOff(o: Observation, replica: Replica): boolean {
  return OFF.test(hostOutage(o, replica) ?? '');
}
