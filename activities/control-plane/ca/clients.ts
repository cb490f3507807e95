// What still depends on the CAs or the key of an earlier phase.

import type { CaProgress } from '../../../src/api/ca.js';
import { Nodes, Pods, Secrets } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { Annotation, Label } from '../../../src/api/names.js';
import { annotationOf, refOf } from '../../../src/api/objects.js';
import { MachineDeployments } from '../../../src/api/pool.js';
import { listed } from '../../../src/api/text.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { markOf, openCaProgress } from '../../../src/control-plane/model/ca.js';
import type { ControlPlaneState } from '../../../src/control-plane/model/model.js';
import { SKEW_MS } from '../../../src/objects/clock.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { asLabelValue } from '../../../src/objects/naming.js';
import { assertFresh, type StepContext, workloadOf } from '../context.js';
import { record } from './keys.js';

/** A kubelet renews a token within its life, and within a day however long that is. */
const TOKEN_SECONDS = { usual: 3_600, most: 86_400 };

const isOlder = (object: KubeObject | undefined, time = ''): boolean =>
  Date.parse(object?.metadata.creationTimestamp ?? '') < Date.parse(time);

function ofCluster({ plane, cluster }: ControlPlaneState): { namespace?: string; labels: Record<string, string> } {
  return { namespace: plane.metadata.namespace, labels: { [Label.clusterName]: cluster?.metadata.name ?? '' } };
}

/** A kubelet may register its Node again, so the Machine's age counts. A move makes that look new, but leaves an old Node. */
export async function olderWorkers(
  management: Kube,
  workload: Kube,
  s: ControlPlaneState,
  progress: Pick<CaProgress, 'id' | 'phase' | 'replacedAt'>,
): Promise<{ name: string; machine?: Machine }[]> {
  const [nodes, all] = await Promise.all([workload.list(Nodes), management.list(Machines, ofCluster(s))]);
  const own = new Set(s.replicas.flatMap(({ name, node }) => [name, node?.metadata.name]));
  const machines = all.filter(({ metadata }) => !own.has(metadata.name));
  const byNode = new Map(machines.map((machine) => [machine.status?.nodeRef?.name, machine]));
  // After a move, core has yet to write the status again.
  const byHost = new Map(machines.map((machine) => [machine.spec.providerID, machine]));
  const registered = nodes
    .filter(({ metadata }) => !own.has(metadata.name))
    .map((node) => ({
      node,
      machine: byNode.get(node.metadata.name) ?? (node.spec?.providerID ? byHost.get(node.spec.providerID) : undefined),
    }))
    // Any other control plane Node is left from a host that has gone, or else stops the planner.
    .filter(({ node, machine }) => machine || node.metadata.labels?.[Label.controlPlaneNode] === undefined);
  const joined = new Set(registered.map(({ machine }) => machine));
  const booting = machines.filter((machine) => !machine.status?.nodeRef && !joined.has(machine));
  const workers = [...registered, ...booting.map((machine) => ({ node: undefined, machine }))];
  const earlier = timestamp(Date.parse(progress.replacedAt ?? '') - SKEW_MS);
  return workers
    .filter(({ node }) => !node || annotationOf(node, Annotation.caPhase) !== markOf(progress))
    .filter(({ node, machine }) => isOlder(machine ?? node, progress.replacedAt) || (machine && isOlder(node, earlier)))
    .map(({ node, machine }) => ({ name: (machine ?? node)?.metadata.name ?? '', machine }));
}

/** A control plane Node's kubelet asks its own API server, which has signed with the new key from its start. */
export async function tokensUntil(
  workload: Kube,
  s: ControlPlaneState,
  { since, replacedAt = '' }: CaProgress,
): Promise<number> {
  const servers = new Set(s.replicas.map(({ node }) => node?.metadata.name));
  const lives = (await workload.list(Pods, { fields: { 'status.phase': 'Running' } }))
    .filter((pod) => isOlder(pod, servers.has(pod.spec?.nodeName) ? since : replacedAt))
    .flatMap(({ spec }) => spec?.volumes ?? [])
    .flatMap(({ projected }) => projected?.sources ?? [])
    .flatMap(({ serviceAccountToken: token }) => (token ? (token.expirationSeconds ?? TOKEN_SECONDS.usual) : []));
  const longest = lives.reduce((most, life) => Math.max(most, life), 0);
  return longest && Date.parse(replacedAt) + 1000 * Math.min(TOKEN_SECONDS.most, longest);
}

/** Nothing ever renews these. */
export async function olderTokenSecrets(workload: Kube, time: string | undefined): Promise<string[]> {
  const secrets = await workload.list(Secrets, { fields: { type: 'kubernetes.io/service-account-token' } });
  return secrets
    .filter((secret) => isOlder(secret, time))
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
}

export async function checkCaClients(context: StepContext): Promise<void> {
  const { ports, plane, plan } = context;
  const [open, { kube }, { now }] = [openCaProgress(plane), workloadOf(context), plan.state];
  if (!open) return;
  const workers = await olderWorkers(ports.management, kube, plan.state, open);
  const signs = open.phase === 'sign' || open.phase === 'signWithOld';
  const until = signs && !workers[0] ? await tokensUntil(kube, plan.state, open) : 0;
  const clients = {
    at: timestamp(now),
    workers: workers.length,
    names: listed(workers.map(({ name }) => name).sort()) || undefined,
    tokensUntil: until > now ? timestamp(until) : undefined,
  };
  await record(context, { ...open, clients });
}

/** Once in a phase, since a ClusterClass or GitOps may put its own value back. After a move only the present time rolls a pool. */
export async function rollWorkerPools(context: StepContext): Promise<void> {
  const [{ management }, { state }, open] = [context.ports, context.plan, openCaProgress(context.plane)];
  if (!open) return;
  const workers = await olderWorkers(management, workloadOf(context).kube, state, open);
  const names = new Set(workers.map(({ machine }) => machine?.metadata.labels?.[Label.deploymentName]));
  const pools = await management.list(MachineDeployments, { namespace: context.plane.metadata.namespace });
  for (const pool of pools.filter(({ metadata }) => names.has(asLabelValue(metadata.name)))) {
    const after = Date.parse(pool.spec.rollout?.after ?? '');
    if (Date.parse(open.replacedAt ?? '') <= after && after <= state.now) continue;
    assertFresh(context);
    await management.patch(MachineDeployments, refOf(pool), { spec: { rollout: { after: timestamp(state.now) } } });
  }
  await record(context, { ...open, poolsRolled: true });
}
