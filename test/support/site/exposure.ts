import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Secrets } from '../../../src/api/core.js';
import { unpacked } from '../bundle.js';
import type { Site } from '../site.js';
import type { TestCluster } from './cluster.js';

/** Bytes as text, so that a payload of any encoding can be searched. */
function readable(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, readable(item)]));
}

/** Every run's events, with their payloads, memos, summaries and failures, and what a running one shows as details. */
export async function histories({ temporal, workflows }: Site) {
  const texts = [];
  for (const { workflowId, runId, status } of await workflows()) {
    const run = temporal.workflow.getHandle(workflowId, runId);
    const details = status.name === 'RUNNING' && (await run.query('__temporal_workflow_metadata'));
    texts.push(JSON.stringify(readable([await run.fetchHistory(), (await run.describe()).raw, details])));
  }
  return texts.join('\n');
}

/** What the commands print of a control plane, by command, and each file of its support bundle. `edit` is a change to ask `plan` about. */
export async function outputs(site: Site, cluster: TestCluster, edit: object) {
  const named = [cluster.name, '-n', cluster.name];
  const printed: Record<string, string> = {};
  const run = async (args: string[], input?: string) => {
    const { exitCode, stdout, stderr } = await site.quorate(args, input);
    if (exitCode !== 0) throw new Error(`${args.join(' ')} failed: ${stderr}`);
    printed[args.join(' ')] = stdout + stderr;
    return stdout;
  };
  const { apiVersion, kind, spec } = await cluster.plane();
  const manifest = JSON.stringify({ apiVersion, kind, metadata: cluster.key, spec: { ...spec, ...edit } });
  const archive = join(site.dir, `${randomUUID()}.tar.gz`);
  const [snapshot] = await Promise.all([
    run(['snapshot', ...named, '-o', 'json']),
    run(['explain', ...named, '-o', 'json']),
    run(['shadow', '-o', 'json']),
    run(['history', ...named, '--steps']),
    run(['history', ...named, '--steps', '-o', 'json']),
    run(['history', '-A', '--steps', '-o', 'yaml']),
    run(['support-bundle', ...named, '--output-file', archive]),
    run(['plan', ...named, '-f', '-', '-o', 'json'], manifest),
  ]);
  await run(['plan', '--snapshot', '-', '-o', 'json'], snapshot);
  const bundle = await unpacked(archive);
  expect(bundle['missing.txt']).toBeUndefined();
  for (const [name, text] of Object.entries(bundle)) printed[`bundle ${name}`] = text;
  return printed;
}

/** A line from each private key that Quorate has made for the cluster, as PEM and as the Secret holds it. */
export async function keysOf({ management }: Site, { name: namespace }: TestCluster) {
  const secrets = await management.list(Secrets, { namespace });
  const stored = secrets.flatMap(({ data = {} }) => [
    ...[data['tls.key'] ?? []].flat(),
    ...(atob(data.value ?? '').match(/(?<=client-key-data: )\S+/) ?? []),
  ]);
  return stored.flatMap((key) => [key.slice(120, 160), atob(key).split('\n')[2].slice(0, 40)]);
}
