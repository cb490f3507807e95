import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { taskQueueOf } from '../../../src/sdk/address.js';
import { workflowId } from '../../../src/sdk/workflow-id.js';
import * as workflows from '../../../workflows/index.js';

const uid = randomUUID();

test('an ID of 255 characters stays as it is, and a longer one loses only the end of its name', () => {
  const whole = (name: string) => `controlPlane/edge/${name}/${uid}@queue`;
  const idOf = (name: string) => workflowId('queue', 'controlPlane', { namespace: 'edge', name, uid });
  const fits = 'a'.repeat(255 - whole('').length);
  expect(idOf(fits)).toBe(whole(fits));
  // Running workflows have this ID, so it never changes.
  expect(idOf('a'.repeat(200))).toBe(whole(`${'a'.repeat(28)}~c2a908d98f5d`));
  expect(idOf(`${fits}a`)).not.toBe(idOf(`${fits}b`));
  expect(idOf(`${fits}a`).length).toBeLessThan(255);
});

// A task's ID has no name in it.
const named = Object.keys(workflows).filter((type) => type !== 'controlPlaneTask');

test.each(named)('the ID of a %s fits with the longest names', (type) => {
  const namespace = 'n'.repeat(63);
  const taskQueue = taskQueueOf(uid, { standalone: true, namespace });
  expect(workflowId(taskQueue, type, { namespace, name: 'p'.repeat(253), uid }).length).toBeLessThanOrEqual(255);
});
