import { expect, test } from 'vitest';
import { CLOUD_TAINT } from '../../../src/api/names.js';
import { explanationOf } from '../../../src/control-plane/explain/explanation.js';
import { asText } from '../../../src/control-plane/explain/render.js';
import { dead, find, planOf, site } from '../../support/snapshot.js';

const CURE = 'run the cloud controller, or give the kubelet --node-ip';
const unasked = { member: { health: 'unknown', connected: true } };
const hostname = { type: 'Hostname', address: 'm3' };

function explained(traits, addresses, tainted = true) {
  const snapshot = site({ machines: [{}, {}, traits] });
  const node = find(snapshot, 'Node', 'm3');
  node.status.addresses = addresses;
  if (tainted) node.spec.taints.push({ key: CLOUD_TAINT, value: 'true', effect: 'NoSchedule' });
  return asText(explanationOf(planOf(snapshot)), '1m').join('\n');
}

test.each([
  ['only a host name', [hostname], true],
  ['only a host name, and somebody has taken its taint off', [hostname], false],
  ['no address at all', undefined, true],
])('explain gives the cure for a Node with %s', (_, addresses, tainted) => {
  const text = explained(unasked, addresses, tainted);
  expect(text).toContain(CURE);
  expect(text).toMatch(/^m3 .* its Node has no IP address$/m);
});

test.each([
  ['its host name resolves', {}, [hostname]],
  ['its kubelet has --node-ip', unasked, [{ type: 'InternalIP', address: '192.0.2.3' }, hostname]],
  ['its host is dead', dead, [hostname]],
])('the cloud controller is not blamed when %s', (_, traits, addresses) => {
  expect(explained(traits, addresses)).not.toContain(CURE);
});
