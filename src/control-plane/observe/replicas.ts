// Machines, Nodes and etcd members are three sets, and any of the three may be missing, late or left over.

import { type Node, Nodes, Pods } from '../../api/core.js';
import type { Member } from '../../api/etcd.js';
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation, JOINED, Label } from '../../api/names.js';
import { hasAnnotation, isDeleting, refersTo } from '../../api/objects.js';
import { isA } from '../../api/resource.js';
import { conditionOf, isFalse, isTrue } from '../../objects/conditions.js';
import { updateOf } from '../model/in-place.js';
import type { Distro, Observation, Replica } from '../model/model.js';
import { matchMembers } from './members.js';
import { isLinked, matchNodes } from './nodes.js';

/** For so long a Machine may be booting, whatever Node core has linked it to. */
const MAX_JOIN_MS = 60 * 60_000;

/** For so long a Node may stay ready after its host has gone. With external etcd there is no other sign of whose it is. */
const STALE_READY_MS = 60_000;

interface Sets {
  now: number;
  distro: Distro;
  machines: Machine[];
  management: KubeObject[];
  /** Undefined while the workload cluster cannot be read. */
  workload?: KubeObject[];
  members: Member[] | 'unknown' | 'external';
}

type Matched = Pick<Observation, 'replicas' | 'unmatchedNodes' | 'unmatchedMembers'>;

export function replicasOf(sets: Sets): Matched {
  const first = match(sets, new Map());
  if (!sets.workload || sets.members === 'unknown') return first;
  const suspect = first.replicas.filter((replica) => hasEarlierNode(sets, replica));
  // Its own Node may be there by now, under another name.
  return suspect.length > 0 ? match(sets, new Map(suspect.map(({ machine, node }) => [machine, node]))) : first;
}

/** On a reused host, core links the new Machine to the old Node. Only a vote shows that the Node has become its own. */
function hasEarlierNode(
  { now, members }: Sets,
  { machine, node, olderNode, member, joined, createdAt }: Replica,
): boolean {
  if (joined || (member && !member.isLearner)) return false;
  const hostedAt = Date.parse(conditionOf(machine, 'InfrastructureReady')?.lastTransitionTime ?? '') || 0;
  const reports = isTrue(node, 'Ready') && now >= Math.max(createdAt, hostedAt) + STALE_READY_MS;
  if (node) return olderNode && !(members === 'external' && reports);
  // The old Node may have been deleted since.
  return machine.status?.nodeRef !== undefined && (isFalse(machine, JOINED) || now < createdAt + MAX_JOIN_MS);
}

function match(sets: Sets, earlier: Map<Machine, Node | undefined>): Matched {
  const { distro, machines, management, workload = [], members } = sets;
  const nodes = workload.filter((object) => isA(Nodes, object)).filter((node) => ![...earlier.values()].includes(node));
  const pods = new Map(workload.filter((object) => isA(Pods, object)).map((pod) => [pod.metadata.name, pod]));
  const hostOf = ({ spec }: Machine): KubeObject | undefined =>
    management.find((object) => refersTo(spec.infrastructureRef, object));
  // A Machine can outlast its host, which then is the next Machine's.
  const vacated = machines.filter((machine) => isDeleting(machine) && !hostOf(machine));
  const trustsRef = (machine: Machine): boolean => !earlier.has(machine);
  const own = matchNodes(
    machines.filter((machine) => !vacated.includes(machine)),
    nodes,
    trustsRef,
  );
  const left = nodes.filter((node) => ![...own.values()].includes(node));
  for (const [machine, node] of matchNodes(vacated, left, trustsRef)) own.set(machine, node);
  const replicas = machines
    .map((machine): Replica => {
      const { metadata, spec, status } = machine;
      const [node, createdAt] = [own.get(machine), Date.parse(metadata.creationTimestamp ?? '') || 0];
      const config = management.find((object) => refersTo(spec.bootstrap.configRef, object));
      return {
        name: metadata.name,
        machine,
        createdAt,
        deleting: isDeleting(machine),
        config,
        host: hostOf(machine),
        gone: vacated.includes(machine) && !hasAnnotation(machine, distro.hook),
        node,
        nodeRef: earlier.has(machine) ? undefined : status?.nodeRef?.name,
        oldNode: earlier.get(machine),
        unlinked: node !== undefined && !isLinked(machine, node),
        olderNode: Date.parse(node?.metadata.creationTimestamp ?? '') < createdAt,
        joined: isTrue(machine, JOINED) || hasAnnotation(machine, Annotation.joined),
        stopping: Boolean(node && distro.memberRemoval?.isStopping(node)),
        update: distro.updatedSpec && updateOf(machine, config),
        pods: Object.fromEntries(
          distro.staticPods.map(({ component }) => [component, node && pods.get(`${component}-${node.metadata.name}`)]),
        ),
      };
    })
    .sort((a, b) => a.createdAt - b.createdAt || a.name.localeCompare(b.name));
  const unmatchedNodes = nodes.filter(
    (node) =>
      node.metadata.labels?.[Label.controlPlaneNode] !== undefined && !replicas.some((one) => one.node === node),
  );
  const unmatchedMembers = Array.isArray(members)
    ? matchMembers(members, replicas, unmatchedNodes, distro.nodeOfMember)
    : [];
  return { replicas, unmatchedNodes, unmatchedMembers };
}
