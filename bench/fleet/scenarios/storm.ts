import { setTimeout as sleep } from 'node:timers/promises';
import { rounded } from '../../meter.js';
import type { PlaneKey } from '../planes.js';
import type { Site } from '../site.js';

const CHANGES = 5_000;
const WITHIN_MS = 30_000;

/** Changes a label in one control plane's template over and over. Quorate has to hand the last value on. */
export async function storm(site: Site, key: PlaneKey): Promise<object> {
  const label = (storm: string): Promise<number> =>
    site.edit(key, { machineTemplate: { metadata: { labels: { storm } } } });
  const began = Date.now();
  // One at a time, since patches that conflict inside the API server are slower still.
  for (let index = 0; index < CHANGES - 1; index++) {
    await sleep(Math.max(0, began + (index * WITHIN_MS) / CHANGES - Date.now()));
    await label(String(index));
  }
  const generation = await label('last');
  const ended = Date.now();
  await site.until('the Machines have the last label', () =>
    site.machinesOf(key).every(({ metadata }) => metadata.labels?.storm === 'last'),
  );
  const lastActedOnMs = Date.now() - ended;
  await site.settled(key, generation);
  const signals = (await signalTimes(site, key)).filter((at) => at >= began && at <= ended).length;
  const seconds = (ended - began) / 1000;
  return { changes: CHANGES, seconds, signals, signalsPerSecond: rounded(signals / seconds, 2), lastActedOnMs };
}

async function signalTimes({ temporal }: Site, { namespace, name }: PlaneKey): Promise<number[]> {
  const times: number[] = [];
  const query = `WorkflowId STARTS_WITH "controlPlane/${namespace}/${name}/"`;
  for await (const { workflowId, runId } of temporal.workflow.list({ query })) {
    const { events } = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    for (const { eventTime, workflowExecutionSignaledEventAttributes: signal } of events ?? [])
      if (signal) times.push(Number(eventTime?.seconds) * 1000 + Number(eventTime?.nanos) / 1e6);
  }
  return times;
}
