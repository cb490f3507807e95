import type { Cluster } from '../../api/cluster.js';
import type { Node } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { MachineDeployment, MachineSet } from '../../api/pool.js';
import type { ProviderObject } from '../../api/provider.js';
import type { ProviderResource } from '../../clients/kube/kube.js';
import type { Reading } from '../../objects/last-known.js';
import type { Part } from '../part.js';
import type { Timing } from '../plan.js';

export interface PoolView extends Timing {
  pool: MachineDeployment;
  cluster?: Cluster;
  plane?: Part;
  /** Those that are the pool's, or that it may adopt. */
  sets: MachineSet[];
  /** The rest in the namespace. Their Machines are not the pool's, whatever labels they have. */
  otherSets: MachineSet[];
  /** All of the cluster's. They are read before the Nodes, or one that has just joined would look deleted. */
  machines: Machine[];
  /** What new Machines are made from. */
  templates: { host: Part; config?: Part };
  /** The cluster's objects of each kind that a Machine of the pool refers to. */
  parts: { resource: ProviderResource; objects: ProviderObject[] }[];
  nodes: Reading<Node[]>;
  /** Random text for the names of new Machines, and so the most that one step makes. */
  suffixes: string[];
}
