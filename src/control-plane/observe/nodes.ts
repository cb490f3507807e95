import type { Node } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import { addressesOf, pairs, sameHost } from './members.js';

/** Providers and cloud controllers differ over the zone, the slashes and the letter case, but not over the last part. */
function instanceOf(providerID: string | undefined): string | undefined {
  return providerID?.split('/').at(-1)?.toLowerCase() || undefined;
}

function sameProviderID({ spec }: Machine, node: Node): boolean {
  return spec.providerID !== undefined && spec.providerID === node.spec?.providerID;
}

export function sameInstance({ spec }: Machine, node: Node): boolean {
  return Boolean(spec.providerID) && instanceOf(spec.providerID) === instanceOf(node.spec?.providerID);
}

function sameName(machine: Machine, node: Node): boolean {
  return sameHost(machine.metadata.name, node.metadata.name);
}

/** From the surest sign to the weakest. Core itself goes by the first alone. */
const SIGNS: ((machine: Machine, node: Node) => boolean)[] = [
  sameProviderID,
  sameInstance,
  sameName,
  (machine, node) =>
    addressesOf({ machine }).some((one) => addressesOf({ node }).includes(one) || one === node.metadata.name),
];

function createdAt({ metadata }: Node): number {
  return Date.parse(metadata.creationTimestamp ?? '') || 0;
}

/** The Node of each Machine that has one. A Node may lack its provider ID for minutes, or forever. */
export function matchNodes(
  machines: Machine[],
  nodes: Node[],
  trustsRef: (machine: Machine) => boolean,
): Map<Machine, Node> {
  const found = new Map<Machine, Node>();
  const refOf = (machine: Machine): string | undefined =>
    trustsRef(machine) ? machine.status?.nodeRef?.name : undefined;
  const isNamed = ({ metadata }: Node): boolean => machines.some((machine) => refOf(machine) === metadata.name);
  for (const machine of machines) {
    const ref = refOf(machine);
    if (!ref) continue;
    // Core sets the reference once. A reused host may have registered under another name since.
    const [node] = nodes
      .filter(
        (one) =>
          one.metadata.name === ref || ((sameProviderID(machine, one) || sameName(machine, one)) && !isNamed(one)),
      )
      .sort((a, b) => createdAt(b) - createdAt(a));
    if (node) found.set(machine, node);
  }
  for (const sign of SIGNS) {
    const unmatched = machines.filter((machine) => !refOf(machine) && !found.has(machine));
    if (unmatched.length === 0) break;
    const free = nodes.filter((node) => ![...found.values()].includes(node));
    for (const [machine, node] of pairs(unmatched, free, sign)) found.set(machine, node);
  }
  return found;
}

/** Core has linked the two, or is about to. */
export function isLinked(machine: Machine, node: Node): boolean {
  const ref = machine.status?.nodeRef;
  if (!ref) return sameProviderID(machine, node);
  return ref.name === node.metadata.name && (!machine.spec.providerID || sameProviderID(machine, node));
}

export function mayBeSameHost(machine: Machine, node: Node): boolean {
  return !machine.spec.providerID || !node.spec?.providerID || sameInstance(machine, node);
}
