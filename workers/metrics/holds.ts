import type { KubeObject } from '../../src/api/meta.js';
import { holdsOf } from '../../src/objects/hold.js';
import { type Sample, secondsOf } from './gauges.js';

/** By name, since a reason is free text. A hold that kubectl has placed is new until the audit trail has it. */
export function heldSince(object: KubeObject, now: number): Sample[] {
  return holdsOf(object).map(({ name = '', at }) => [secondsOf(at) || Math.floor(now / 1000), { hold: name }]);
}
