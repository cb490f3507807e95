import { summaryOf } from '../../../src/control-plane/explain/summary.js';
import { rounded } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';
import { reactions } from './reaction.js';

/** Long enough for every cluster to be found out, and for the quickest of the polls that follow. */
const OUTAGE_MS = 120_000;
const USUAL_SAMPLES = 30;

/** Two clusters in five stop answering, with their connections left open. */
export async function unreachable(site: Site): Promise<object> {
  const lost = site.keys.filter((_, index) => index % 5 < 2);
  const others = site.keys.filter((key) => !lost.includes(key));
  const usualMs = await reactions(site, others, (done) => done < USUAL_SAMPLES);
  const machines = (): string[] => lost.flatMap((key) => site.machinesOf(key)).map(({ metadata }) => metadata.name);
  const before = machines();
  const saysSo = (key: PlaneKey): boolean => {
    const plane = site.controlPlanes.get(key);
    return plane !== undefined && summaryOf(plane, []).reason === 'Unreachable';
  };

  const cutAt = performance.now();
  const since = (then: number): number => rounded((performance.now() - then) / 1000);
  for (const { name } of lost) site.network.cluster(name).cutOff = true;
  const [reactionMs, allShownSeconds] = await Promise.all([
    reactions(site, others, () => performance.now() < cutAt + OUTAGE_MS),
    site.until('they show as unreachable', () => lost.every(saysSo), 500).then(() => since(cutAt)),
  ]);

  const backAt = performance.now();
  for (const { name } of lost) site.network.cluster(name).reconnect();
  await site.until('they have recovered', () => lost.every((key) => site.isSettled(key)), 500);
  const after = new Set(machines());
  const machinesLost = before.filter((name) => !after.has(name)).length;
  return { clusters: lost.length, usualMs, reactionMs, allShownSeconds, recoverySeconds: since(backAt), machinesLost };
}
