import { isTrue } from '../../objects/conditions.js';
import { byVersion, minorOf } from '../../objects/versions.js';
import type { Replica } from './model.js';

/** The version that the Machine runs. Until an in-place update has ended, some of it may still run the earlier one. */
export function runningVersion(replica: Replica): string | undefined {
  const [reported, earlier] = [kubeletVersion(replica), replica.update?.record?.fromVersion];
  return reported && earlier && byVersion(earlier, reported) < 0 ? earlier : reported;
}

/** As far as its own kubelet has said. */
export function kubeletVersion({ machine, node, nodeRef, olderNode }: Replica): string | undefined {
  // Until the kubelet has taken it over, a reused host's Node has the version of the last one.
  const its = node ? !olderNode || isTrue(node, 'Ready') : nodeRef || !machine.status?.nodeRef;
  const reported = node?.status?.nodeInfo?.kubeletVersion || machine.status?.nodeInfo?.kubeletVersion;
  return (its && reported) || machine.spec.version;
}

/** The host's image decides which kubelet runs, so a replacement would run the same. */
export function hasOldKubelet(replica: Replica): boolean {
  return minorOf(runningVersion(replica) ?? '') < minorOf(replica.machine.spec.version ?? '');
}

export function lowestVersion(replicas: Replica[]): string | undefined {
  return replicas.flatMap((replica) => runningVersion(replica) ?? []).sort(byVersion)[0];
}
