import { endpointOf } from '../../api/cluster.js';
import { hasAnnotation } from '../../api/objects.js';
import { blocked, kubectlDelete, type Next, wait } from '../../objects/step.js';
import { addMachine } from '../machines/add.js';
import { joinAdvice } from '../machines/await-join.js';
import { awaitHostDeletion, beforeOurHook } from '../machines/drain.js';
import { whyItLeaves } from '../machines/preflight.js';
import { withinRetries } from '../machines/retries.js';
import { isOurOwn } from '../model/assess.js';
import { missingCredentials } from '../model/credentials.js';
import { knownJoiners, machineProgress, needsRepair, needsRollout } from '../model/due.js';
import { needsRemediation } from '../model/health.js';
import { joinStage } from '../model/join.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import type { Operation } from '../model/operation.js';
import { invalidSpec, misnamed, unsupported } from '../model/validity.js';

export const initialize: Operation = {
  name: 'initialize',
  due: (s) => !s.initialized || awaitsFirstNode(s),
  cause: ({ desired }) => `a new cluster of ${desired.version}`,
  progress: (s) => machineProgress(s, 0),
  next(s) {
    const [first, second] = s.replicas;
    if (!first) return missingCredentials(s) ?? withoutMachines(s);
    // A sole Machine that has had a Node holds data, and is under every rule of a running cluster.
    const restored = !s.workload.known && s.holdsData && !(s.answers && isOurOwn(first));
    if (s.initialized || second || restored) return undefined;
    return (first.deleting ? undefined : missingCredentials(s)) ?? firstMachine(s, first);
  },
};

/** The first Machine serves a moment before its Node shows. */
function awaitsFirstNode(s: ControlPlaneState): boolean {
  const [first, second] = s.replicas;
  if (!first || second || first.deleting || s.desired.replicas < 1) return false;
  return knownJoiners(s).includes(first) && !needsRepair(s, first) && !needsRollout(s);
}

export function awaitCluster(s: ControlPlaneState): Next | undefined {
  if (s.cluster) return misnamed(s);
  return wait('Cluster', 'Waiting for a Cluster to own this control plane. Check its spec.controlPlaneRef.');
}

export function awaitInfrastructure({ cluster }: ControlPlaneState): Next | undefined {
  if (!cluster) return undefined;
  const { name } = cluster.metadata;
  const provider = cluster.spec.infrastructureRef;
  const advice = provider ? `See ${provider.kind} ${provider.name}.` : 'Set it in the spec.';
  if (!endpointOf(cluster))
    return wait('Endpoint', `Waiting for Cluster ${name} to have a control plane endpoint. ${advice}`);
  if (provider && !cluster.status?.initialization?.infrastructureProvisioned)
    return wait('Infrastructure', `Waiting for the infrastructure of Cluster ${name}. ${advice}`);
  return undefined;
}

/** A cluster that has held data is never initialised again. */
function withoutMachines(s: ControlPlaneState): Next {
  if (s.initialized)
    return blocked(
      'NoMachines',
      `The cluster was initialised, but has no Machines, and another init would replace its data. Bring back the Machine objects, ${s.distro.seedSpec ? 'run quorate restore, ' : ''}or delete the Cluster and create it again.`,
    );
  if (s.holdsData)
    return wait(
      'EndpointInUse',
      'A Kubernetes API already answers at the endpoint, so no cluster is initialised there. Restore its Machines, or use another endpoint.',
      { poll: true },
    );
  return invalidSpec(s) ?? unsupported(s) ?? addMachine(s, 'it initialises the cluster');
}

/** The only Machine, before it has set the cluster up. There is no quorum to keep yet. */
function firstMachine(s: ControlPlaneState, replica: Replica): Next {
  const { name, machine } = replica;
  if (replica.deleting) {
    if (!hasAnnotation(machine, s.distro.hook)) return awaitHostDeletion(replica);
    const release: Next = {
      action: 'releaseMachine',
      machine: name,
      reason: `Release ${name}: it never initialised the cluster.`,
    };
    return beforeOurHook(s, replica) ?? release;
  }

  const deletion = (why: string): Next => ({
    action: 'deleteMachine',
    machine: name,
    reason: `Delete ${name}: ${why}.`,
  });
  if (!s.holdsData && needsRemediation(replica)) return withinRetries(s, replica, deletion('its health check failed'));
  if (!s.holdsData && isOurOwn(replica) && s.outdated.length > 0)
    return invalidSpec(s) ?? unsupported(s) ?? deletion(whyItLeaves(s, replica));

  const stage = s.answers ? 'its API server answers, but the setup has not finished' : joinStage(s, replica);
  if (needsRemediation(replica))
    return blocked(
      'FirstMachine',
      `${name} has failed its health check before it initialised the cluster: ${stage}. It may hold data, so it is not replaced. Read its boot log, then run: ${kubectlDelete(machine)}`,
      { poll: true },
    );
  return wait('FirstMachine', `Waiting for ${name} to initialise the cluster: ${stage}. ${joinAdvice(s, replica)}`, {
    since: replica.createdAt,
    poll: true,
  });
}
