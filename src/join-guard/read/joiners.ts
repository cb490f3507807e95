import { z } from 'zod';
import { Clusters } from '../../api/cluster.js';
import { Nodes, Secrets } from '../../api/core.js';
import { KubeadmConfigs } from '../../api/kubeadm-config.js';
import { Machine, MachinePools } from '../../api/machine.js';
import { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { controllerOf, hasAnnotation, isDeleting, refOf } from '../../api/objects.js';
import { groupOf, namespaced } from '../../api/resource.js';
import type { Kube } from '../../clients/kube/kube.js';
import { secretText } from '../../clients/kube/secret-data.js';
import type { Workloads } from '../../clients/workload/workload.js';
import { kubeadmTokenIn } from '../boot-data.js';
import type { Joiner } from '../joiner.js';
import { parseToken, tokenKey } from '../token.js';

const TemplatedPool = KubeObject.extend({ spec: z.object({ template: z.object({ spec: Machine.shape.spec }) }) });
export const TemplatedPools = namespaced(MachinePools.apiVersion, MachinePools.kind, TemplatedPool);

/** A MachinePool's Machines boot from the pool's data, and are answered for by the pool. */
export function awaitsNode(machine: Machine): boolean {
  return !machine.status?.nodeRef && !isDeleting(machine) && controllerOf(machine)?.kind !== MachinePools.kind;
}

/** `spec` is a Machine's own, or a MachinePool's template. A sentence comes back when no token is involved. */
export async function readJoiner(
  management: Kube,
  workloads: Workloads,
  object: KubeObject,
  { bootstrap, clusterName, providerID }: Machine['spec'],
): Promise<Joiner | string> {
  const { namespace, name } = object.metadata;
  const { configRef } = bootstrap;
  if (isDeleting(object)) return 'It is being deleted.';
  if (configRef && (configRef.kind !== KubeadmConfigs.kind || configRef.apiGroup !== groupOf(KubeadmConfigs)))
    return `Its boot data comes from a ${configRef.kind}, and only kubeadm's tokens are checked.`;

  const config = configRef && (await management.get(KubeadmConfigs, { namespace, name: configRef.name }));
  if (configRef && !config) throw new Error(`KubeadmConfig ${configRef.name} is missing`);
  const dataName = bootstrap.dataSecretName || config?.status?.dataSecretName;
  if (!dataName) return 'It has no boot data yet, and gets its token with that.';
  const data = secretText(await management.get(Secrets, { namespace, name: dataName }), 'value');
  // The host gets the data, which a later edit of the config does not reach.
  const discovery = config?.spec?.joinConfiguration?.discovery;
  const token =
    kubeadmTokenIn(data ?? '') ?? parseToken(discovery?.bootstrapToken?.token ?? discovery?.tlsBootstrapToken);
  if (!token && data === undefined) throw new Error(`Secret ${dataName}, which holds its boot data, is missing`);
  if (!token) return 'Its boot data joins by no bootstrap token.';

  const cluster = await management.get(Clusters, { namespace, name: clusterName });
  if (!cluster) throw new Error(`Cluster ${clusterName} is missing`);
  const { kube } = await workloads.connect(refOf(cluster));
  const stored = await kube.get(Secrets, tokenKey(token));
  // A paused Cluster's Machine gets no nodeRef, though it may have joined before its token went.
  if (!stored && providerID && (await kube.list(Nodes)).some(({ spec }) => spec?.providerID === providerID))
    return 'Its Node has registered, so it needs its token no more.';
  const paused = cluster.spec.paused === true || (config !== undefined && hasAnnotation(config, Annotation.paused));
  return { kind: object.kind, name, token, stored, paused };
}
