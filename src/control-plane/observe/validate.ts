import type { z } from 'zod';
import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { Clusters } from '../../api/cluster.js';
import { ConfigMaps, DaemonSets, Deployments, Nodes, Pods, Secrets } from '../../api/core.js';
import { EtcdReport } from '../../api/etcd.js';
import { MachineHealthChecks } from '../../api/health-check.js';
import { Machines } from '../../api/machine.js';
import { KubeObject } from '../../api/meta.js';
import { isA, type Resource } from '../../api/resource.js';
import { ClusterRestores } from '../../api/restore.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import { Snapshot } from '../../api/snapshot.js';
import { isRecord } from '../../objects/compare.js';
import { DISTROS, distroOf } from '../distros/distros.js';

const READ: Resource[] = [
  ...[Clusters, Machines, MachineHealthChecks, Secrets, Nodes, Pods, ConfigMaps, Deployments, DaemonSets],
  ...[RolloutPolicies, BackupPolicies, BackupStatuses, ClusterRestores],
  ...DISTROS.flatMap(({ controlPlanes, bootstrapConfigs }) => [controlPlanes, bootstrapConfigs]),
];

/** Why a value is not a snapshot that can be planned on, each fault naming the object and the field. */
export function snapshotFaults(value: unknown): string[] {
  if (!isRecord(value) || value.kind !== Snapshot.shape.kind.value) {
    const found = isRecord(value) && typeof value.kind === 'string' ? `, but kind ${value.kind}` : '';
    return [`it does not have kind Snapshot${found}. Write one with: quorate snapshot NAME`];
  }
  const { management, workload } = value;
  const reached = isRecord(workload) && !('error' in workload) ? workload : undefined;
  const etcd = isRecord(reached?.etcd) && !('error' in reached.etcd) ? reached.etcd : undefined;
  // The parts come first: a fault inside one of two alternatives is reported only as matching neither.
  const parts = [
    ...bothOutcomes(workload, 'workload', 'objects'),
    ...bothOutcomes(reached?.etcd, 'workload.etcd', 'members'),
    ...objectFaults(management, 'management'),
    ...(reached ? objectFaults(reached.objects, 'workload.objects') : []),
    ...(etcd ? faults(EtcdReport, etcd, ['workload', 'etcd']) : []),
  ];
  if (parts.length > 0) return parts;
  const whole = faults(Snapshot, value);
  return whole.length > 0 ? whole : contentFaults(value as Snapshot);
}

function bothOutcomes(reading: unknown, path: string, result: string): string[] {
  const both = isRecord(reading) && 'error' in reading && result in reading;
  return both ? [`${path}: expected either error or ${result}, found both`] : [];
}

function objectFaults(objects: unknown, path: string): string[] {
  if (!Array.isArray(objects)) return [`${path}: expected a list of objects`];
  return objects.flatMap((item, index) => {
    const header = faults(KubeObject, item);
    const object = item as KubeObject;
    const named = isRecord(item) && typeof object.kind === 'string' && typeof object.metadata?.name === 'string';
    const label = named ? `${object.kind} ${object.metadata.name}` : `${path}[${index}]`;
    return (header.length > 0 ? header : kindFaults(object)).map((fault) => `${label}: ${fault}`);
  });
}

function kindFaults(object: KubeObject): string[] {
  const resource = READ.find((candidate) => isA(candidate, object));
  if (!resource) return [];
  if (object.apiVersion !== resource.apiVersion) return [`apiVersion: expected ${resource.apiVersion}`];
  return faults(resource.schema, object);
}

function contentFaults({ management, workload }: Snapshot): string[] {
  const planes = management.filter(distroOf);
  const kinds = DISTROS.map(({ controlPlanes }) => controlPlanes.kind).join(' or ');
  if (planes.length !== 1) return [`management: expected one ${kinds}, found ${planes.length}`];
  const reached = workload && 'objects' in workload ? workload : undefined;
  const members = reached?.etcd && 'members' in reached.etcd ? reached.etcd.members : [];
  const names = [
    ...[management, reached?.objects ?? []].map((objects) => objects.map((o) => `${o.kind} ${o.metadata.name}`)),
    members.map(({ id }) => `etcd member ${id}`),
  ];
  // Counted twice, a Machine or a member would be a vote too many.
  const repeated = names.flatMap((list) => list.toSorted().filter((name, index, all) => all[index - 1] === name));
  return [
    ...(planes[0]?.metadata.uid ? [] : [`${planes[0]?.kind} ${planes[0]?.metadata.name}: metadata.uid is missing`]),
    ...repeated.map((name) => `${name} is listed twice`),
  ];
}

function faults(schema: z.ZodType, value: unknown, within: string[] = []): string[] {
  return (schema.safeParse(value).error?.issues ?? []).map(({ path, message }) => {
    const field = [...within, ...path].map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`));
    return [field.join('').replace(/^\./, ''), message.replace(/^Invalid input: /, '')].filter(Boolean).join(': ');
  });
}
