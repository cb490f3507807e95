import { Machines } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import type { Chore } from '../../src/control-plane/model/model.js';
import { assertFresh, type Pass, workloadOf } from './reconcile.js';
import { applyWrites } from './writes.js';

export async function removeMember(pass: Pass): Promise<void> {
  const { situation, next } = pass.plan;
  const { replicas, strayMembers, distro } = situation;
  const leaver = replicas.find(({ name }) => name === next.machine);
  // Once the member is gone, nothing else may show that this Machine's join has run its course, and nothing may answer.
  async function record(confirmed?: true): Promise<void> {
    if (!leaver || !next.removal) return;
    const { namespace, name, uid } = leaver.machine.metadata;
    const annotations = {
      [Annotation.joined]: 'true',
      [Annotation.memberRemoval]: JSON.stringify({ ...next.removal, confirmed }),
    };
    const options = { fieldManager: distro.fieldManager };
    await pass.ports.management
      .patch(Machines, { namespace, name, uid }, { metadata: { annotations } }, options)
      .catch(ignoring('NotFound'));
  }
  await record();
  assertFresh(pass);
  if (next.request) return applyWrites(workloadOf(pass).kube, distro, [next.request]);

  // A member that is asked to remove itself stops before it answers.
  const via = [...replicas, ...strayMembers].find(
    ({ node, member }) => node && member?.health === 'healthy' && !member.isLearner && member.id !== next.memberId,
  )?.node;
  if (!via || !next.memberId) throw new Error('no other etcd member can be asked to remove it');
  await workloadOf(pass).etcd(via.metadata.name).removeMember(next.memberId);
  await record(true);
}

export async function moveLeader(pass: Pass, { machines, heir }: Chore): Promise<void> {
  const leader = machines?.[0]?.node;
  if (!leader || !heir?.member) throw new Error('the leader or its heir is not known');
  assertFresh(pass);
  await workloadOf(pass).etcd(leader.metadata.name).moveLeader(heir.member.id);
}
