import { meter, rounded } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';
import { reactions, shrink } from './reaction.js';

/** Shorter than the grace period, after which every object is told. */
const OUTAGE_MS = 20_000;
const SAMPLES = 10;
const WINDOW_SECONDS = 10;

export function restart(site: Site): Promise<object> {
  return comeback(site, async (meanwhile) => {
    await site.stopQuorate();
    await meanwhile();
    await site.startQuorate();
  });
}

export function outage(site: Site): Promise<object> {
  return comeback(site, async (meanwhile) => {
    await Promise.all([site.withoutTemporal(OUTAGE_MS), meanwhile(OUTAGE_MS / 2)]);
  });
}

/** How Quorate catches up after an absence, in which the control plane that is listed last was scaled. */
async function comeback(
  site: Site,
  absence: (meanwhile: (afterMs?: number) => Promise<void>) => Promise<void>,
): Promise<object> {
  const missed = site.keys.at(-1) as PlaneKey;
  const sampled = site.keys.slice(0, -1).slice(-SAMPLES);
  await shrink(site, [missed, ...sampled]);
  await absence(async (afterMs = 0) => {
    await new Promise((resolve) => setTimeout(resolve, afterMs));
    await site.edit(missed, { replicas: 5 });
  });

  const began = performance.now();
  const elapsed = (): number => rounded((performance.now() - began) / 1000, 1);
  const used = meter(site.pids());
  const totals = [site.looks];
  const bystanders = site.keys.slice(0, -1 - SAMPLES);
  const alarmed = new Set<string>();
  const sampling = setInterval(() => {
    totals.push(site.looks);
    for (const key of bystanders) if (!site.isSettled(key)) alarmed.add(key.name);
  }, 1_000);
  try {
    const caughtUp = site.rested(began, 0).then(elapsed);
    await site.until('the missed change is acted on', () => site.machinesOf(missed).length > 3);
    const missedChangeSeconds = elapsed();
    const reactionMs = await reactions(site, sampled, (done) => done < sampled.length);
    const caughtUpSeconds = await caughtUp;
    const rates = totals.map((total, at) => (total - (totals[Math.max(0, at - WINDOW_SECONDS)] ?? 0)) / WINDOW_SECONDS);
    return {
      missedChangeSeconds,
      reactionMs,
      caughtUpSeconds,
      looks: site.looks - (totals[0] ?? 0),
      peakLooksPerSecond: Math.max(...rates),
      falseAlarms: alarmed.size,
      cpuSeconds: used(),
    };
  } finally {
    clearInterval(sampling);
  }
}
