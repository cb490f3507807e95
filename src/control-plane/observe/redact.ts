import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { Clusters, topologyOf } from '../../api/cluster.js';
import { ConfigMaps, DaemonSets, Deployments, Nodes, Pods, Secrets } from '../../api/core.js';
import { ExtensionConfigs } from '../../api/extension-config.js';
import { MachineHealthChecks } from '../../api/health-check.js';
import { MachinePools, Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { isA, type Resource } from '../../api/resource.js';
import { ClusterRestores } from '../../api/restore.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import type { Snapshot } from '../../api/snapshot.js';
import { memoize } from '../../objects/compare.js';
import { DISTROS } from '../distros/distros.js';

/** These hold a copy of the object's spec. */
const COPIES = ['kubectl.kubernetes.io/last-applied-configuration', 'cluster.x-k8s.io/conversion-data'];

const WHOLE: Resource[] = [
  Machines,
  MachineHealthChecks,
  ConfigMaps,
  RolloutPolicies,
  BackupPolicies,
  BackupStatuses,
  ClusterRestores,
  ...DISTROS.flatMap(({ controlPlanes, bootstrapConfigs }) => [controlPlanes, bootstrapConfigs]),
];

/** A pod's arguments, a topology's variables and any field of a provider's may be secret, and the planner reads none. */
function contentOf(object: KubeObject): object {
  if (WHOLE.some((resource) => isA(resource, object))) return object;
  if (isA(Clusters, object)) return { spec: { ...object.spec, topology: topologyOf(object) }, status: object.status };
  if (isA(MachinePools, object))
    return { spec: { template: { spec: { version: object.spec?.template?.spec?.version } } } };
  if (isA(ExtensionConfigs, object))
    return { status: { handlers: object.status?.handlers?.map(({ requestHook }) => ({ requestHook })) } };
  if (isA(Secrets, object))
    return { type: object.type, data: Object.fromEntries(Object.keys(object.data ?? {}).map((key) => [key, ''])) };
  if (isA(Nodes, object)) return { spec: object.spec, status: { ...object.status, images: undefined } };
  if (isA(Pods, object)) {
    const { phase, conditions } = object.status ?? {};
    // The state of a container that has ended may quote its log.
    const containerStatuses = object.status?.containerStatuses?.map(({ state }) => ({
      state: { running: state?.running },
    }));
    return { spec: { nodeName: object.spec?.nodeName }, status: { phase, conditions, containerStatuses } };
  }
  if (isA(Deployments, object) || isA(DaemonSets, object)) {
    const { spec } = object.spec.template;
    const containers = spec.containers?.map(({ name, image }) => ({ name, image }));
    const volumes = spec.volumes?.flatMap(({ name, configMap }) => (configMap ? { name, configMap } : []));
    return { spec: { template: { spec: { containers, volumes } } } };
  }
  return {};
}

const redactObject = memoize((object: KubeObject): KubeObject => {
  const { managedFields: _, ...metadata } = object.metadata as KubeObject['metadata'] & { managedFields?: unknown };
  if (metadata.annotations)
    metadata.annotations = Object.fromEntries(
      Object.entries(metadata.annotations).filter(([name]) => !COPIES.includes(name)),
    );
  const header = { apiVersion: object.apiVersion, kind: object.kind, metadata };
  return DISTROS.reduce((redacted, distro) => distro.redact(redacted), { ...header, ...contentOf(object), metadata });
});

/** The snapshot without anything that may be secret. The planner gives the same answer for both. */
export function redact(snapshot: Snapshot): Snapshot {
  const { management, workload } = snapshot;
  return {
    ...snapshot,
    management: management.map(redactObject),
    workload:
      workload && 'objects' in workload ? { ...workload, objects: workload.objects.map(redactObject) } : workload,
  };
}
