import { ClusterRoleBindings, ConfigMaps, DaemonSets, Deployments, type Node, Nodes } from '../../../api/core.js';
import { type KubeadmConfig, KubeadmConfigs } from '../../../api/kubeadm-config.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../../api/kubeadm-control-plane.js';
import type { KubeObject } from '../../../api/meta.js';
import { ControlPlaneHook, Label } from '../../../api/names.js';
import { isA } from '../../../api/resource.js';
import { type DesiredCondition, newCondition } from '../../../objects/conditions.js';
import type { Distro } from '../../model/model.js';
import { admission } from './admission.js';
import { asMadeFor } from './as-made.js';
import { isInitConfig } from './bootstrap-spec.js';
import { bundleRefusal, joinWithBundle } from './ca-bundle.js';
import { kubeadmConfigMap } from './config-map.js';
import { meaning, respell } from './defaults.js';
import { shownToExtensions, updatedSpec } from './in-place.js';
import { redact } from './redact.js';
import { resolveSpec } from './resolved-spec.js';
import { seedSpec } from './seed.js';
import { fromV1beta1 } from './v1beta1.js';
import { ROLE_BINDINGS } from './workload-updates.js';

const NODE_SETUP = 'NodeKubeadmLabelsAndTaintsSet';

export const kubeadm: Distro = {
  controlPlanes: KubeadmControlPlanes,
  bootstrapConfigs: KubeadmConfigs,
  finalizers: ['kubeadm.controlplane.cluster.x-k8s.io'],
  hook: ControlPlaneHook.kubeadm,
  fieldManager: 'capi-kubeadmcontrolplane',
  clientAuthority: 'ca',
  gatesReadiness: true,
  deletionDefaults: { nodeDeletionTimeoutSeconds: 10 },
  staticPods: [
    { component: 'kube-apiserver', condition: 'APIServerPodHealthy' },
    { component: 'kube-controller-manager', condition: 'ControllerManagerPodHealthy' },
    { component: 'kube-scheduler', condition: 'SchedulerPodHealthy' },
    { component: 'etcd', condition: 'EtcdPodHealthy' },
  ],
  componentHealth: (_, pods) => pods.map(([, health]) => health),
  workloadObjects: [
    { resource: ConfigMaps, key: { namespace: 'kube-system', name: 'kubeadm-config' } },
    { resource: Deployments, key: { namespace: 'kube-system', name: 'coredns' } },
    { resource: DaemonSets, key: { namespace: 'kube-system', name: 'kube-proxy' } },
    ...ROLE_BINDINGS.map(({ metadata }) => ({ resource: ClusterRoleBindings, key: { name: metadata.name } })),
  ],
  redact,
  resolveSpec: (plane) => resolveSpec(plane as KubeadmControlPlane),
  asMadeFor: (plane, machine, config) => asMadeFor(plane as KubeadmControlPlane, machine, config),
  isInitConfig: ({ spec = {} }: KubeadmConfig) => isInitConfig(spec),
  seedSpec,
  caBundle: { joinSpec: joinWithBundle, refusal: bundleRefusal },
  shownToExtensions,
  updatedSpec,
  bootstrapFields: ['kubeadmConfigSpec'],
  versionSuffix: '',
  olderVersions: { v1beta1: fromV1beta1 },
  admission: (plane) => admission(plane as KubeadmControlPlane),
  meaning: (plane) => meaning(plane as KubeadmControlPlane),
  respell,
  isInitialized: (workload) => kubeadmConfigMap(workload) !== undefined && workload.some(isLateInInit),
  nodeOfMember: (name) => name,
  joinToken: ({ spec }: KubeadmConfig) => spec?.joinConfiguration?.discovery?.bootstrapToken?.token,
  joinLimitMs: ({ spec }: KubeadmConfig) => {
    const { etcdAPICallSeconds = 120, kubernetesAPICallSeconds = 60 } = spec?.joinConfiguration?.timeouts ?? {};
    // The phases check-etcd and etcd-join each list etcd's pods, and then call etcd twice.
    return 2 * (kubernetesAPICallSeconds + 2 * etcdAPICallSeconds) * 1_000;
  },
  apiServerPort: ({ spec }: KubeadmConfig) =>
    spec?.joinConfiguration?.controlPlane?.localAPIEndpoint?.bindPort ??
    spec?.initConfiguration?.localAPIEndpoint?.bindPort ??
    6443,
  nodeSetup: { condition: NODE_SETUP, judge: labelsAndTaints },
};

/** An init whose kubelet never registers fails just after it has written kubeadm-config. The mark and the add-ons come later. */
function isLateInInit(object: KubeObject): boolean {
  if (isA(Nodes, object)) return object.metadata.labels?.[Label.controlPlaneNode] !== undefined;
  return isA(DaemonSets, object) || isA(Deployments, object);
}

/** kubeadm marks its Node last, so a missing mark shows a join that stopped short. */
function labelsAndTaints(node: Node, config: KubeObject | undefined): DesiredCondition {
  const spec = (config as KubeadmConfig | undefined)?.spec;
  const taints = (spec && (isInitConfig(spec) ? spec.initConfiguration : spec.joinConfiguration))?.nodeRegistration
    ?.taints;
  const isMark = ({ key, effect }: { key: string; effect: string }): boolean =>
    key === Label.controlPlaneNode && effect === 'NoSchedule';
  const wantsTaint = spec !== undefined && (taints?.some(isMark) ?? true);
  const missing = [
    ...(node.metadata.labels?.[Label.controlPlaneNode] === undefined ? ['label'] : []),
    ...(wantsTaint && !node.spec?.taints?.some(isMark) ? ['taint'] : []),
  ];
  if (missing.length === 0) return newCondition(NODE_SETUP, true, 'Set');
  const message = `The Node lacks the ${missing.join(' and ')} ${Label.controlPlaneNode}`;
  return newCondition(NODE_SETUP, false, 'NotSet', message);
}
