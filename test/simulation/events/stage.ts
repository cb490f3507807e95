import { DAY, MINUTE, SECOND } from '../clock.js';
import type { Quorate } from '../quorate/quorate.js';
import type { World } from '../world/world.js';

export interface Stage {
  world: World;
  quorate: Quorate;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: 60 * MINUTE, d: DAY };

/** A pattern, and what happens with the words that it captures. */
export type Event = [RegExp, (stage: Stage, ...words: string[]) => void];

export function duration(text: string): number {
  const [, count, unit] = text.match(/^(\d+)(ms|s|m|h|d)$/) ?? [];
  if (!unit) throw new Error(`${text} is not a duration`);
  return Number(count) * UNIT_MS[unit];
}

/** Marks something that no earlier read could have shown. */
export function blow({ world }: Stage): void {
  world.lastBlowAt = world.clock.now;
  world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
  world.changed();
}
