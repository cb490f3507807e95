import { setTimeout as sleep } from 'node:timers/promises';
import { mapValues, meter, openFiles, rounded, rssMb } from '../../meter.js';
import { inLanes } from '../populate.js';
import type { Site } from '../site.js';

/** What a settled fleet costs. `cores` and `rssMb` are those of the process that is worker and watcher. */
export async function idle(site: Site, seconds: number): Promise<object> {
  const pids = site.pids();
  const [events, writes] = [await historyLengths(site), await site.writes()];
  const used = meter(pids);
  let peakMb = 0;
  const began = performance.now();
  while (performance.now() < began + seconds * 1000) {
    await sleep(1_000);
    peakMb = Math.max(peakMb, rssMb(pids.quorate));
  }
  const coresOf = mapValues(used(), (cpu) => rounded((cpu * 1000) / (performance.now() - began), 3));
  const rssMbOf = { ...mapValues(pids, rssMb), quorate: peakMb };
  const added = [...(await historyLengths(site))].map(([run, length]) => length - (events.get(run) ?? 0));
  return {
    rssMb: peakMb,
    idle: {
      seconds,
      writes: (await site.writes()) - writes,
      historyEvents: added.reduce((a, b) => a + b),
      cores: coresOf.quorate,
      openFiles: openFiles(pids.quorate),
      coresOf,
      rssMbOf,
    },
  };
}

/** By run, so that all events of a run that began meanwhile count as new. */
async function historyLengths({ temporal, keys }: Site): Promise<Map<string, number>> {
  const ids: string[] = [];
  for await (const { workflowId } of temporal.workflow.list({ query: 'ExecutionStatus = "Running"' }))
    ids.push(workflowId);
  if (ids.length !== keys.length) throw new Error(`${ids.length} workflows run for ${keys.length} control planes`);
  const lengths = new Map<string, number>();
  await inLanes(ids, 4, async (id) => {
    const { runId, historyLength } = await temporal.workflow.getHandle(id).describe();
    lengths.set(runId, historyLength);
  });
  return lengths;
}
