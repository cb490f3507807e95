import type { Reader } from '../../clients/kube/kube.js';
import type { Group } from '../../control-plane/explain/summary.js';
import { type Item, itemsIn, warningsOn } from './items.js';
import { type Query, select } from './query.js';
import { readFleet, readMachines, type Warn } from './read.js';

/** By UID. */
export type Items = Map<string | undefined, Item>;

export interface Report {
  items: Items;
  /** Those of the last report that still exist, and that the query no longer selects. */
  departed: Items;
  missing: string[];
}

export async function reportOf(kube: Reader, query: Query, warn: Warn, last: Items = new Map()): Promise<Report> {
  const { namespace, names, matches, states } = query;
  const fleet = await readFleet(kube, namespace, matches !== undefined || names.length > 0, warn);
  const { groups, missing } = select(fleet, query);
  const known = [...fleet.planes, ...(fleet.pools ?? [])].filter(({ metadata }) => last.has(metadata.uid));
  const itemOf = itemsIn(fleet, await readMachines(kube, namespace, [...groups, ...known], warn), Date.now());
  const withItem = (group: Group): [Group, Item] => [group, itemOf(group)];
  const byUid = (pairs: [Group, Item][]): Items => new Map(pairs.map(([{ metadata }, item]) => [metadata.uid, item]));

  const shown = groups.map(withItem).filter(([, { state }]) => states?.includes(state) ?? true);
  for (const warning of warningsOn(fleet, shown)) warn(warning);
  const items = byUid(shown);
  return { items, departed: byUid(known.filter(({ metadata }) => !items.has(metadata.uid)).map(withItem)), missing };
}
