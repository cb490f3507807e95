import type { Cluster } from '../../api/cluster.js';
import type { Node, Pod, PodController } from '../../api/core.js';
import type { MachineDrainRule } from '../../api/drain-rule.js';
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import type { PersistentVolume, VolumeAttachment } from '../../api/storage.js';
import type { Reading } from '../../objects/last-known.js';
import type { Cascade } from '../cascade.js';
import type { Part } from '../part.js';
import type { Timing } from '../plan.js';

/** What is on a Node that is to be drained. */
export interface DrainTargets {
  pods: Pod[];
  daemonSets: PodController[];
  namespaces: KubeObject[];
  attachments: VolumeAttachment[];
  volumes: PersistentVolume[];
}

export interface MachineView extends Timing, Cascade {
  machine: Machine;
  cluster?: Cluster;
  config?: Part;
  host: Part;
  /** The Nodes that may be the Machine's. Absent while it can have none, and when its cluster is going too. */
  workload?: Reading<{ nodes: Node[]; drainTargets?: DrainTargets }>;
  /** Only for a Machine that is being deleted. */
  departure?: { clusterStays: boolean; rules: MachineDrainRule[]; refusals: string[] };
}

/** A name may be reused by another host's Node, so the provider ID decides. */
export function nodesOf({ spec, status }: Machine, nodes: Node[]): Node[] {
  const name = status?.nodeRef?.name;
  return nodes.filter(({ metadata, spec: { providerID } = {} }) =>
    name
      ? metadata.name === name && (!providerID || providerID === spec.providerID)
      : providerID !== undefined && providerID === spec.providerID,
  );
}

export function nodeOf({ workload }: Pick<MachineView, 'workload'>): Node | undefined {
  return workload?.known && workload.value.nodes.length === 1 ? workload.value.nodes[0] : undefined;
}
