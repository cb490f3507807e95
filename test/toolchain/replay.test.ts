import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { WORKFLOW_BUNDLE } from '../../workers/worker/worker.js';
import { SAGAS } from '../../workflows/control-plane/sagas/index.js';
import * as workflows from '../../workflows/index.js';

const dir = join(PACKAGE_ROOT, 'test', 'histories');
const files = readdirSync(dir).filter((file) => file.endsWith('.json'));
const bundle = readFileSync(WORKFLOW_BUNDLE, 'utf8');

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
});

/** The error of each history that does not replay, by its file. */
async function replay(code: string, some: string[]) {
  const histories = some.map((file) => ({
    workflowId: file,
    history: JSON.parse(readFileSync(join(dir, file), 'utf8')),
  }));
  const results = [];
  for await (const result of Worker.runReplayHistories({ workflowBundle: { code } }, histories)) results.push(result);
  expect(results).toHaveLength(some.length);
  return Object.fromEntries(results.flatMap(({ workflowId, error }) => (error ? [[workflowId, String(error)]] : [])));
}

test('every workflow type and every saga has a recorded history', () => {
  const wanted = [...Object.keys(workflows), ...Object.keys(SAGAS).map((saga) => `controlPlane.${saga}`)];
  expect(wanted.filter((name) => !files.some((file) => file.startsWith(`${name}.`)))).toEqual([]);
});

test('the recorded histories replay on the present workflows', async () => {
  expect(await replay(bundle, files)).toEqual({});
});

test('a saga that leaves out a step no longer replays', async () => {
  const changed = bundle.replace(/await steps\.take\('removeMember', .*;/, '');
  expect(changed.length).toBeLessThan(bundle.length);
  const scaleDown = files.filter((file) => file.startsWith('controlPlane.scaleDown.'));
  const adoption = files.filter((file) => file.startsWith('controlPlane.adoption.'));
  expect(await replay(changed, [...scaleDown, ...adoption])).toEqual(
    Object.fromEntries(scaleDown.map((file) => [file, expect.stringContaining('DeterminismViolationError')])),
  );
});
