import { type ClusterRoleBinding, ClusterRoleBindings, DaemonSets } from '../../../api/core.js';
import type { ClusterConfiguration } from '../../../api/kubeadm-config.js';
import type { KubeObject } from '../../../api/meta.js';
import { Annotation } from '../../../api/names.js';
import { annotationOf, hasAnnotation } from '../../../api/objects.js';
import { isA } from '../../../api/resource.js';
import { isAtLeast } from '../../../objects/versions.js';
import type { ResolvedSpec, UpdateTrigger, WorkloadUpdate } from '../../model/model.js';
import { withSigner } from './ca-bundle.js';
import { forJoin, kubeadmConfigMap, rewrite, storedConfiguration } from './config-map.js';
import { coreDnsUpdate } from './coredns.js';
import { imageOf, printImage, setImage } from './image.js';

const RBAC = 'rbac.authorization.k8s.io';

function binding(name: string, role: string, subject: { kind: string; name: string }): ClusterRoleBinding {
  return {
    apiVersion: ClusterRoleBindings.apiVersion,
    kind: ClusterRoleBindings.kind,
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: [{ apiGroup: RBAC, ...subject }],
  };
}

/** Newer kubeadm releases rely on these, and only `kubeadm init` and `kubeadm upgrade` create them. */
export const ROLE_BINDINGS: readonly ClusterRoleBinding[] = [
  binding('kubeadm:cluster-admins', 'cluster-admin', { kind: 'Group', name: 'kubeadm:cluster-admins' }),
  binding('kubeadm:apiserver-kubelet-client', 'system:kubelet-api-admin', {
    kind: 'User',
    name: 'kube-apiserver-kubelet-client',
  }),
];

export function workloadUpdates(
  plane: KubeObject,
  spec: ClusterConfiguration,
  version: string,
  workload: KubeObject[],
  trigger: UpdateTrigger,
): ReturnType<ResolvedSpec['workloadUpdates']> {
  const { moment, oldKubelet } = trigger;
  const tasks = [configuration(spec, version, workload, trigger)];
  const advice: string[] = [];
  if (moment === 'beforeJoin') tasks.push(roles(version, workload));
  if (moment === 'settled' && !hasAnnotation(plane, Annotation.skipKubeProxy))
    tasks.push(kubeProxy(spec, oldKubelet ?? version, workload));
  if (moment === 'settled' && !hasAnnotation(plane, Annotation.skipCoreDns)) {
    const outcome = coreDnsUpdate(spec, workload);
    if (typeof outcome === 'string') advice.push(outcome);
    else tasks.push(outcome);
  }
  return { tasks: tasks.filter((task): task is WorkloadUpdate => Boolean(task?.writes.length)), advice };
}

/**
 * People edit kubeadm-config by hand, and a joining Machine needs those edits. So it is rewritten once for a change of
 * the spec, and carries that change's stamp until the rollout has ended: a revert leaves no other sign.
 */
function configuration(
  spec: ClusterConfiguration,
  version: string,
  workload: KubeObject[],
  { moment, stamp, changing, caBundle = false }: UpdateTrigger,
): WorkloadUpdate | undefined {
  const configMap = kubeadmConfigMap(workload);
  const stored = configMap && storedConfiguration(configMap);
  if (!stored || !isAtLeast(version, '1.31')) return undefined;
  const writtenFor = annotationOf(configMap, Annotation.writtenFor);
  const wanted = (writtenFor ? writtenFor !== stamp : changing)
    ? forJoin(stored, spec, version)
    : { ...stored, kubernetesVersion: stored.kubernetesVersion && version };
  const metadata = { annotations: { [Annotation.writtenFor]: moment === 'settled' ? null : stamp } };
  const writes = rewrite(configMap, withSigner(wanted, caBundle, stored), metadata);
  if (writes.length > 0 || !writtenFor || moment !== 'settled')
    return { name: 'updateKubeadmConfig', summary: `Write the configuration for ${version} to kubeadm-config`, writes };
  return {
    name: 'updateKubeadmConfig',
    summary: "Take the rollout's stamp off kubeadm-config",
    writes: [{ verb: 'patch', object: configMap, patch: { metadata } }],
  };
}

function roles(version: string, workload: KubeObject[]): WorkloadUpdate | undefined {
  if (isAtLeast(version, '1.38')) return undefined;
  const exists = ({ metadata }: KubeObject): boolean =>
    workload.some((object) => isA(ClusterRoleBindings, object) && object.metadata.name === metadata.name);
  return {
    name: 'grantKubeadmRoles',
    summary: 'Create the role bindings that kubeadm expects',
    writes: ROLE_BINDINGS.filter((object) => !exists(object)).map((object) => ({ verb: 'create', object })),
  };
}

function kubeProxy(spec: ClusterConfiguration, version: string, workload: KubeObject[]): WorkloadUpdate | undefined {
  const daemonSet = workload.find((object) => isA(DaemonSets, object));
  const image = daemonSet && imageOf(daemonSet, 'kube-proxy');
  if (!image) return undefined;
  const wanted = { ...image, repository: spec.imageRepository || image.repository, tag: version.replace('+', '_') };
  return {
    name: 'updateKubeProxy',
    summary: `Set kube-proxy's image to ${printImage(wanted)}`,
    writes: printImage(wanted) === printImage(image) ? [] : [setImage(daemonSet, 'kube-proxy', wanted)],
  };
}
