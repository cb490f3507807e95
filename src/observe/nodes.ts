import type { Node } from '../api/core.js';
import type { Machine } from '../api/machine.js';
import { addressesOf, pairs, sameHost } from './members.js';

/** Providers and cloud controllers differ over the zone, the slashes and the letter case, but not over the last part. */
function instanceOf(providerID: string | undefined): string | undefined {
  return providerID?.split('/').at(-1)?.toLowerCase() || undefined;
}

/** From the surest sign to the weakest. Core itself goes by the first alone. */
const SIGNS: ((machine: Machine, node: Node) => boolean)[] = [
  ({ spec }, node) => spec.providerID !== undefined && spec.providerID === node.spec?.providerID,
  ({ spec }, node) => Boolean(spec.providerID) && instanceOf(spec.providerID) === instanceOf(node.spec?.providerID),
  (machine, { metadata }) => sameHost(machine.metadata.name, metadata.name),
  (machine, node) =>
    addressesOf({ machine }).some((one) => addressesOf({ node }).includes(one) || one === node.metadata.name),
];

/** The Node of each Machine that has one. A Node may lack its provider ID for minutes, or for good. */
export function matchNodes(
  machines: Machine[],
  nodes: Node[],
  trustsRef: (machine: Machine) => boolean,
): Map<Machine, Node> {
  const found = new Map<Machine, Node>();
  const refOf = (machine: Machine): string | undefined =>
    trustsRef(machine) ? machine.status?.nodeRef?.name : undefined;
  for (const machine of machines) {
    const node = nodes.find(({ metadata }) => metadata.name === refOf(machine));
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
