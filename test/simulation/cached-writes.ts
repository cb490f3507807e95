import type { ControlPlane } from '../../src/api/control-plane.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { differences, same } from '../../src/objects/compare.js';
import { isTrue } from '../../src/objects/conditions.js';
import type { Attempt } from './quorate/attempt.js';

const ALLOWED = ['.status', '.metadata.resourceVersion', `.metadata.annotations.${Annotation.controlPlaneChanged}`];

/** What is wrong with a write that was planned on the watcher's caches. */
export function beyondCaches(pass: Attempt, before?: KubeObject, after?: KubeObject): [string, string] | undefined {
  const { world, connected } = pass;
  const { kind, metadata } = after ?? before;
  const breach = (what: string): [string, string] => ['9 (cached reads)', `${kind} ${metadata.name} ${what}`];
  const path = differences(before, after, '').find((one) => !ALLOWED.some((allowed) => one.startsWith(allowed)));
  if (path !== undefined) return breach(`has ${path} written`);
  if (kind === 'Machine' && !connected) return breach('has its conditions written from an earlier read of its cluster');
  if (kind !== world.flavour.planes.kind) return undefined;
  const [was, is] = [before, after] as ControlPlane[];
  const raised = ['Settled', 'Blocked'].find((type) => isTrue(is, type) && !isTrue(was, type));
  if (raised) return breach(`is called ${raised}`);
  if (isTrue(was, 'RollingOut') && !isTrue(is, 'RollingOut')) return breach('has its rollout ended');
  const moved = ['observedGeneration', 'replicas', 'upToDateReplicas', 'version', 'availableServerIPs'].find(
    (field) => !same(was.status?.[field], is.status?.[field]),
  );
  return moved && breach(`has its ${moved} changed`);
}
