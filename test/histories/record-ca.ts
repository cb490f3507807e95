// A renewal of the CAs that waits for a hold to end.
import { expect, onTestFinished, test } from 'vitest';
import { conditionOf } from '../../src/objects/conditions.js';
import { keep, recording } from '../support/site/histories.js';
import { startSite } from '../support/site.js';
import { until } from '../support/workload.js';

test('records the history of a change of the CAs', async () => {
  const site = await startSite();
  onTestFinished(() => site.stop());
  const edge = await site.cluster('edge');
  await edge.apply();
  await edge.settled();
  await site.quorate(['hold', 'edge', '-n', 'edge']);
  const renewing = site.quorate(['ca', 'renew', 'edge', '-n', 'edge', '--yes']);
  await until(async () => expect(conditionOf(await edge.plane(), 'Waiting')?.reason).toBe('RolloutHeld'));
  await site.quorate(['resume', 'edge', '-n', 'edge']);
  expect(await renewing).toMatchObject({ exitCode: 0 });

  const runs = await site.workflows('ExecutionStatus != "Running"');
  const { workflowId, runId } = runs.findLast(({ memo }) => memo?.operation?.saga === 'caRotation');
  const history = await site.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
  await keep('controlPlane.caRotation', recording(history), site.dir);
});
