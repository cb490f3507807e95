import { expect, test } from 'vitest';
import { plane, quorate } from '../support/check.js';
import { OBEYED, STEERING } from '../support/hostile-text.js';
import { find, site } from '../support/snapshot.js';

const snapshot = site();
find(snapshot, 'KubeadmControlPlane').spec.version = STEERING;
test.each([
  [['check', '-'], plane({ 'metadata.name': STEERING, [`spec.${STEERING}`]: 1 })],
  [['plan', '--snapshot', '-'], snapshot],
  [['plan', '--snapshot', '-'], { kind: STEERING }],
])('text from a file steers no terminal through %j (%#)', (args, input) => {
  const { stdout, stderr } = quorate(args, { input: JSON.stringify(input) });
  expect(stdout + stderr).toContain('[2J');
  expect(stdout + stderr).not.toMatch(OBEYED);
});
