import coerce from 'semver/functions/coerce.js';
import { MachinePools } from '../../../api/machine.js';
import { Label } from '../../../api/names.js';
import { isA } from '../../../api/resource.js';
import { byVersion } from '../../../objects/versions.js';
import type { ControlPlaneState } from '../../model/model.js';
import { versionOf } from '../../model/worker-skew.js';

/** How many workers are behind a MachinePool's version. Cluster API calls every one of those up to date. */
export function behindMachinePools({ workers, cluster }: ControlPlaneState): number {
  // A kubelet's version may name its vendor.
  const bare = (version: string): string => coerce(version)?.version ?? '';
  const wanted = workers.filter((worker) => isA(MachinePools, worker)).map((pool) => bare(versionOf(pool)));
  const others = workers
    .filter(({ metadata }) => !metadata.labels?.[Label.poolName])
    .map((one) => bare(versionOf(one)));
  return (cluster?.status?.workers?.versions ?? [])
    .filter(({ version }) => ![...wanted, ...others].includes(bare(version)))
    .filter(({ version }) => wanted.some((one) => one && byVersion(bare(version), one) < 0))
    .reduce((sum, { replicas = 1 }) => sum + replicas, 0);
}
