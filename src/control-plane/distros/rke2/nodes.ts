// What Quorate reads from and writes on an RKE2 server's Node.

import type { Node } from '../../../api/core.js';
import type { KubeObject } from '../../../api/meta.js';
import { annotationOf, hasAnnotation, isDeleting } from '../../../api/objects.js';
import type { RKE2Config } from '../../../api/rke2-config.js';
import { listed } from '../../../api/text.js';
import { conditionOf, type DesiredCondition, isFalse, newCondition, timestamp } from '../../../objects/conditions.js';
import { annotate, type Write } from '../../../objects/write.js';
import { servesApi } from '../../model/health.js';
import type { ControlPlaneState, Housekeeping, MemberRemoval, Replica } from '../../model/model.js';
import { manifestsOf, serverConfigOf } from './compare.js';
import { Rke2Annotation, Rke2Hook } from './names.js';

export const AGENT_HEALTHY = 'AgentHealthy';
export const NODE_METADATA = 'NodeMetadataUpToDate';

const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';

/** Upstream has one condition for a server, so the static pods are reported in it. */
export function agentHealth(
  { machine, node }: Replica,
  pods: [component: string, DesiredCondition][],
): DesiredCondition[] {
  // By the Machine's own record: while a rollout turns the scheduler on, the old servers have none.
  const unscheduled = serverConfigOf(machine)?.disableComponents?.kubernetesComponents?.includes('scheduler');
  const [, failing] =
    pods.find(([component, { status }]) => status !== 'True' && !(unscheduled && component === 'kube-scheduler')) ?? [];
  if (failing) return [failing];
  if (isFalse(node, 'Ready')) return [newCondition(AGENT_HEALTHY, false, 'Failed', 'The Node is not ready')];
  return [newCondition(AGENT_HEALTHY, true, 'Healthy')];
}

function missingAnnotations(node: Node, config: KubeObject | undefined): [name: string, value: string][] {
  const wanted = (config as RKE2Config | undefined)?.spec?.agentConfig?.nodeAnnotations ?? {};
  return Object.entries(wanted).filter(([name, value]) => annotationOf(node, name) !== value);
}

/** Never False, as upstream has it: a missing annotation takes nothing from a server's readiness. */
export function nodeMetadata(node: Node, config: KubeObject | undefined): DesiredCondition {
  const missing = missingAnnotations(node, config).map(([name]) => name);
  return missing.length === 0
    ? newCondition(NODE_METADATA, true, 'UpToDate')
    : newCondition(NODE_METADATA, undefined, 'NodePatchFailed', `The Node lacks the annotation ${listed(missing)}`);
}

export const memberRemoval: MemberRemoval = {
  ask: (node, now) =>
    annotate(node, { [Rke2Annotation.remove]: 'true', [Rke2Annotation.removalAskedAt]: timestamp(now) }),
  isStopping: (node) => isDeleting(node) || annotationOf(node, Rke2Annotation.remove) === 'true',
  request(node) {
    if (annotationOf(node, Rke2Annotation.remove)?.toLowerCase() !== 'true') return undefined;
    // A request of upstream's has no time, and counts as old.
    const askedAt = Date.parse(annotationOf(node, Rke2Annotation.removalAskedAt) ?? '') || 0;
    return { askedAt, answered: hasAnnotation(node, Rke2Annotation.removed) };
  },
};

export function excludesFromLoadBalancer(plane: KubeObject): boolean {
  return annotationOf(plane, Rke2Annotation.loadBalancerExclusion) === 'true' && !isDeleting(plane);
}

export function housekeeping(s: ControlPlaneState): Housekeeping[] {
  const names = (writes: Write[]): string => listed(writes.map(({ object }) => object.metadata.name));
  const annotations = s.active.flatMap(({ node, config }) => {
    const missing = node ? missingAnnotations(node, config) : [];
    return node && missing.length > 0 ? [{ ...annotate(node, Object.fromEntries(missing)), inWorkload: true }] : [];
  });
  const records = s.replicas.flatMap((replica) => recordChanges(s, replica));
  const all: Housekeeping[] = [
    {
      name: 'annotateMachines',
      summary: `Bring the annotations up to date on ${names(records)}`,
      prerequisite: false,
      effects: records,
    },
    {
      name: 'annotateNodes',
      summary: `Put agentConfig.nodeAnnotations on ${names(annotations)}`,
      prerequisite: false,
      effects: annotations,
    },
    ...leaveLoadBalancer(s),
  ];
  return all.filter(({ effects }) => effects?.length);
}

function recordChanges({ plane }: ControlPlaneState, { machine, deleting }: Replica): Write[] {
  const [hooked, wanted] = [hasAnnotation(machine, Rke2Hook.loadBalancer), excludesFromLoadBalancer(plane)];
  const changes = {
    ...(hooked && !wanted && { [Rke2Hook.loadBalancer]: null }),
    ...(wanted && !hooked && !deleting && { [Rke2Hook.loadBalancer]: '' }),
    // Without a record, a later change of the reference would pass unnoticed.
    ...(!deleting &&
      !hasAnnotation(machine, Rke2Annotation.manifests) && { [Rke2Annotation.manifests]: manifestsOf(plane.spec) }),
  };
  return Object.keys(changes).length > 0 ? [annotate(machine, changes)] : [];
}

/** Before its drain, a server's Node is marked for load balancers to drop, unless they would have no server left. */
function leaveLoadBalancer(s: ControlPlaneState): Housekeeping[] {
  const departing = s.replicas.find(
    ({ machine }) =>
      hasAnnotation(machine, Rke2Hook.loadBalancer) &&
      conditionOf(machine, 'Deleting')?.reason === 'WaitingForPreDrainHook',
  );
  if (!departing || !excludesFromLoadBalancer(s.plane)) return [];
  const { name, node, machine } = departing;
  if (machine.status?.nodeRef && s.active.length > 0 && !s.workload.known) return [];
  const labels = { [EXCLUDED]: 'true' };
  const marked = node && s.active.some((other) => servesApi(s, other));
  const marking: Write[] = marked
    ? [{ verb: 'patch', object: node, patch: { metadata: { labels } }, inWorkload: true }]
    : [];
  const effects = [...marking, annotate(machine, { [Rke2Hook.loadBalancer]: null })];
  const summary = marked ? `Take ${name} out of its load balancers` : `Let ${name} drain, with its Node as it is`;
  return [{ name: 'leaveLoadBalancer', summary, prerequisite: false, effects }];
}
