import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { type History, historyFromJSON, historyToJSON } from '@temporalio/common/proto-utils';
import { expect } from 'vitest';

/** A history as text, with its payloads decoded. */
export function readable(history: History) {
  const texts = (value: unknown): string[] => {
    if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
    return typeof value === 'object' && value !== null ? Object.values(value).flatMap(texts) : [String(value)];
  };
  return texts(history).join('\n');
}

/** What replay does not read. Some of it names the host that recorded the history. */
const UNREAD = new Set([
  ...['identity', 'stackTrace', 'taskId', 'requestId', 'taskQueue', 'header', 'userMetadata', 'retryPolicy'],
  ...['binaryChecksum', 'workerVersion', 'meteringMetadata', 'historySizeBytes', 'prevAutoResetPoints', 'priority'],
]);

/** A history in Temporal's JSON, with one event to a line. */
export function recording(history: History) {
  const { events }: { events: object[] } = JSON.parse(historyToJSON(history));
  const lines = events.map((event, index) =>
    JSON.stringify(event, (key, value) => {
      // Replay hangs unless the first event names a task queue.
      if (index === 0 && key === 'taskQueue') return { name: 'recorded' };
      return UNREAD.has(key) ? undefined : value;
    }),
  );
  return `{"events":[\n${lines.join(',\n')}\n]}\n`;
}

/** Adds a recording to `test/histories`. It may name nothing of this host, such as the folder of its servers. */
export async function keep(name: string, json: string, dir: string) {
  const text = readable(historyFromJSON(JSON.parse(json)));
  for (const local of [`@${hostname()}`, dir, process.cwd()]) expect(text).not.toContain(local);
  const digest = createHash('sha256').update(json).digest('hex').slice(0, 8);
  await writeFile(new URL(`../../histories/${name}.${digest}.json`, import.meta.url), json);
}
