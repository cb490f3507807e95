import { type Machine, MachinePools, Machines } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Label } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { listed } from '../../api/text.js';
import { blocked, type Next, wait } from '../../objects/step.js';
import { minorOf } from '../../objects/versions.js';
import type { ControlPlaneState } from './model.js';

/** A kubelet may be this many minor versions older than the API server. */
const MAX_BEHIND = 3;

function poolOf({ kind, metadata: { name, labels } }: KubeObject): string {
  const pool = labels?.[Label.deploymentName] ?? labels?.[Label.poolName] ?? labels?.[Label.setName];
  return pool || kind === MachinePools.kind ? `pool ${pool ?? name}` : `Machine ${name}`;
}

export function versionOf(worker: KubeObject): string {
  if (isA(Machines, worker)) return worker.status?.nodeInfo?.kubeletVersion || (worker.spec.version ?? '');
  return (isA(MachinePools, worker) && worker.spec?.template?.spec?.version) || '';
}

/** All that the planner needs of a thousand running workers. */
export function oldestOfEachPool(workers: Machine[]): Machine[] {
  const known = workers.filter((worker) => !isDeleting(worker) && minorOf(versionOf(worker)));
  const newestFirst = known.sort((a, b) => minorOf(versionOf(b)) - minorOf(versionOf(a)));
  return [...new Map(newestFirst.map((worker) => [poolOf(worker), worker])).values()];
}

/** Why an upgrade must not begin another Machine. */
export function workerSkew({ desired: { version }, replicas, workers, unread }: ControlPlaneState): Next | undefined {
  if (!replicas.some(({ machine }) => minorOf(machine.spec.version ?? '') < minorOf(version))) return undefined;
  const behind = workers
    .filter((worker) => !isDeleting(worker) && minorOf(version) - minorOf(versionOf(worker)) > MAX_BEHIND)
    .map((worker) => `${poolOf(worker)} (${versionOf(worker)})`);
  if (behind.length > 0)
    return blocked(
      'WorkerVersionSkew',
      `The upgrade to ${version} would leave ${listed([...new Set(behind)])} more than ${MAX_BEHIND} minor versions behind. Upgrade those workers first.`,
      { poll: true },
    );
  const failure = unread.find(({ kind }) => kind === MachinePools.kind);
  return (
    failure &&
    wait(
      'WorkersUnread',
      `The upgrade waits for the versions of the MachinePools, which could not be read: ${failure.error}. Check Quorate's roles.`,
      { poll: true },
    )
  );
}
