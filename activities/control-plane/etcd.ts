import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import type { Housekeeping } from '../../src/control-plane/model/model.js';
import { assertFresh, type StepContext, workloadOf } from './context.js';
import { applyWrites } from './writes.js';

export async function removeMember(context: StepContext): Promise<void> {
  const { state, next } = context.plan;
  const { replicas, unmatchedMembers, distro } = state;
  const departing = replicas.find(({ name }) => name === next.machine);
  // Once the member is gone, nothing else may show that this Machine's join has run its course, and nothing may answer.
  async function record(confirmed?: true): Promise<void> {
    if (!departing || !next.removal) return;
    const { namespace, name, uid } = departing.machine.metadata;
    const annotations = {
      [Annotation.joined]: 'true',
      [Annotation.memberRemoval]: JSON.stringify({ ...next.removal, confirmed }),
    };
    const options = { fieldManager: distro.fieldManager };
    await context.ports.management
      .patch(Machines, { namespace, name, uid }, { metadata: { annotations } }, options)
      .catch(ignoring('NotFound'));
  }
  await record();
  assertFresh(context);
  if (next.request) return applyWrites(workloadOf(context).kube, distro, [next.request]);

  // A member that is asked to remove itself stops before it answers.
  const via = [...replicas, ...unmatchedMembers].find(
    ({ node, member }) => node && member?.health === 'healthy' && !member.isLearner && member.id !== next.memberId,
  )?.node;
  if (!via || !next.memberId) throw new Error('no other etcd member can be asked to remove it');
  await workloadOf(context).etcd(via.metadata.name).removeMember(next.memberId);
  await record(true);
}

export async function moveLeader(context: StepContext, { machines, transferee }: Housekeeping): Promise<void> {
  const leader = machines?.[0]?.node;
  if (!leader || !transferee?.member) throw new Error('the leader or its heir is not known');
  assertFresh(context);
  await workloadOf(context).etcd(leader.metadata.name).moveLeader(transferee.member.id);
}
