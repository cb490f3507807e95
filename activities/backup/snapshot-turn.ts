// A member cannot finish a defragmentation while a snapshot of it is being read, so the two take turns.

import type { ControlPlane } from '../../src/api/control-plane.js';
import { refOf } from '../../src/api/objects.js';
import { distroOf } from '../../src/control-plane/distros/distros.js';
import { liveTask } from '../../src/control-plane/model/task.js';
import type { Ports } from '../ports.js';
import type { Claim } from './claim.js';
import { readSubject } from './subject.js';

/** False when a long task has come first, or the backup is no longer wanted. */
export async function beginSnapshot(ports: Ports, plane: ControlPlane, claim: Claim): Promise<boolean> {
  // A defragmentation is claimed before it reads this record, so at least one of the two sees the other.
  const present = (await claim.enter('Snapshot')) && (await readSubject(ports.management, refOf(plane)));
  if (!present || liveTask({ plane: present.plane, now: ports.now() })) return false;
  void claim.yieldTo(() => defragmentationIn(ports, plane));
  return true;
}

/** Under NOSPACE one begins without waiting for a slow snapshot. One that is only claimed may still be withdrawn. */
async function defragmentationIn({ management, now }: Ports, earlier: ControlPlane): Promise<string | undefined> {
  const resource = distroOf(earlier)?.controlPlanes;
  const plane = resource && (await management.get(resource, refOf(earlier)));
  const task = plane && liveTask({ plane, now: now() });
  if (task?.phase !== 'running' || !task.memberId) return undefined;
  return `its snapshot gave way to the defragmentation of ${task.machine}`;
}
