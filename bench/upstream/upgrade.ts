import { inc } from 'semver';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { kubeadm } from '../../src/control-plane/distros/kubeadm/kubeadm.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { rounded } from '../meter.js';
import { isSettled, REPLICAS, type View } from './planes.js';
import type { Site } from './site.js';

/** The waits in which the next move is the control plane controller's, each named after that move. */
export const OWN_WAITS = ['firstCreate', 'delete', 'release', 'nextCreate', 'finalStatus'] as const;
/** Those in which it is core's, the bootstrap controller's or the provider's. */
export const OTHER_WAITS = ['provision', 'drain', 'teardown'] as const;
export type Wait = (typeof OWN_WAITS)[number] | (typeof OTHER_WAITS)[number];

export interface Upgrade {
  seconds: number;
  waits: { wait: Wait; seconds: number }[];
}

/** Takes a control plane to the next patch version. `onWait` hears of each wait as it begins. */
export async function upgrade(
  { planes, management }: Site,
  name: string,
  onWait?: (wait: Wait) => void,
): Promise<Upgrade> {
  const version = `v${inc(planes.view(name).plane.spec.version, 'patch')}`;
  const began = performance.now();
  const waits: Upgrade['waits'] = [];
  let present: { wait: Wait; since: number } = { wait: 'firstCreate', since: began };
  let seconds = NaN;

  const upgraded = planes.until(name, `upgraded to ${version}`, (view) => {
    const [now, wait] = [performance.now(), waitIn(view, version)];
    const done = view.plane.spec.version === version && isSettled(view);
    if (wait === present.wait && !done) return false;
    waits.push({ wait: present.wait, seconds: rounded((now - present.since) / 1000, 3) });
    present = { wait, since: now };
    seconds = rounded((now - began) / 1000, 2);
    if (!done) onWait?.(wait);
    return done;
  });
  await management.client.patch(KubeadmControlPlanes, { namespace: name, name }, { spec: { version } });
  await upgraded;
  return { seconds, waits };
}

function waitIn({ machines }: View, version: string): Wait {
  const leaving = machines.find(isDeleting);
  if (leaving) {
    if (!hasAnnotation(leaving, kubeadm.hook)) return 'teardown';
    return conditionOf(leaving, 'Deleting')?.reason === 'WaitingForPreTerminateHook' ? 'release' : 'drain';
  }
  if (machines.length > REPLICAS) return machines.every(({ status }) => status?.nodeRef) ? 'delete' : 'provision';
  const old = machines.filter(({ spec }) => spec.version !== version).length;
  return old === REPLICAS ? 'firstCreate' : old ? 'nextCreate' : 'finalStatus';
}
