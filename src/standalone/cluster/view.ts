import type { Cluster } from '../../api/cluster.js';
import type { Machine } from '../../api/machine.js';
import type { MachineDeployment } from '../../api/pool.js';
import type { Reading } from '../../plan/last-known.js';
import type { Cascade } from '../cascade.js';
import type { Moment } from '../course.js';
import type { Part } from '../part.js';

export interface ClusterView extends Moment, Cascade {
  cluster: Cluster;
  infrastructure?: Part;
  plane?: Part;
  machines: Machine[];
  pools: MachineDeployment[];
  /** Absent while there is no API server to ask. */
  connection?: Reading<unknown>;
}
