import { spreadOf } from '../meter.js';
import { startSide, withControllers } from './controllers.js';
import type { Options, Side } from './options.js';
import type { Site } from './site.js';

/** `save` takes all of the scenario's figures so far. */
export type Scenario = (site: Site, options: Options, save: (figures: object) => void) => Promise<void>;

export function progress(line: string): void {
  console.error(`${new Date().toISOString().slice(11, 19)} ${line}`);
}

/** Who goes first alternates too, so that a drift over the run favours neither side. */
export function turns({ rounds, sides }: Options): { round: number; side: Side }[] {
  return Array.from({ length: rounds }, (_, round) =>
    (round % 2 ? sides.toReversed() : sides).map((side) => ({ round, side })),
  ).flat();
}

/** Each side's rounds, with what `summarise` makes of them. */
export function bySide<Round extends { side: Side }>(rounds: Round[], summarise: (rounds: Round[]) => object): object {
  const sides = [...new Set(rounds.map(({ side }) => side))].map((side) => {
    const own = rounds.filter((round) => round.side === side);
    return [side, { ...summarise(own), rounds: own }];
  });
  return Object.fromEntries(sides);
}

export function median(values: number[]): number {
  return spreadOf(values, 2).p50;
}

/** The names of so many settled control planes. The side that goes first builds those that are missing. */
export async function planesFor(site: Site, { sides: [side = 'upstream'] }: Options, count: number): Promise<string[]> {
  const missing = count - site.planes.names.length;
  if (missing > 0) {
    progress(`${side} builds ${missing} more`);
    await withControllers(async (start) => {
      await startSide(site, side, start);
      await Promise.all(Array.from({ length: missing }, () => site.planes.create()));
    });
  }
  return site.planes.names.slice(0, count);
}
