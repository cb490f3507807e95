import type { Cluster } from '../../api/cluster.js';
import type { Machine } from '../../api/machine.js';
import type { MachineDeployment } from '../../api/pool.js';
import type { Reading } from '../../objects/last-known.js';
import type { Cascade } from '../cascade.js';
import type { Part } from '../part.js';
import type { Timing } from '../plan.js';

export interface ClusterView extends Timing, Cascade {
  cluster: Cluster;
  infrastructure?: Part;
  plane?: Part;
  machines: Machine[];
  pools: MachineDeployment[];
  /** Absent while there is no API server to ask. */
  connection?: Reading<unknown>;
}
