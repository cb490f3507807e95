import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { poolRestartRequest } from '../../../src/control-plane/forecast/pool-restart.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { outdatedIn } from '../../../src/standalone/pool/sets.js';
import { now, viewOf } from '../../support/pool.js';

const requestOf = ({ pool, cluster, machines }, at = now) => poolRestartRequest(pool, cluster, machines, at);
const after = (seconds) => ({ spec: { rollout: { after: timestamp(now + seconds * 1000) } } });

test.for([0, -3_600_000])("the pool's planner replaces its newest set, with a clock that is %d ms off", (skew) => {
  const view = viewOf('a b');
  const [set] = view.sets;
  set.metadata.creationTimestamp = view.machines[0].metadata.creationTimestamp;
  const { rollout } = requestOf(view, now + skew).write.patch.spec;
  expect(outdatedIn({ ...view.pool, spec: { ...view.pool.spec, rollout } }, set, now)).toEqual(['spec.rollout.after']);
});

test('a held pool takes the request, and says what it waits for', () => {
  const request = requestOf(viewOf('a', { annotations: { [Annotation.hold]: 'sale' } }));
  expect(request).toMatchObject({ write: { verb: 'patch' }, message: expect.stringContaining('quorate resume') });
});

test('a restart that has ended does not stand in the way of the next', () => {
  expect(requestOf(viewOf('a b', after(-600))).write).toBeDefined();
});

test.for([
  ['a b', after(-59), 'still replacing a'],
  ['a', after(600), 'asks for a rollout at'],
  ['a:deleting', {}, 'no Machine'],
  ['a', { spec: { paused: true } }, 'spec.paused'],
  ['a', { annotations: { [Annotation.paused]: '' } }, Annotation.paused],
  ['a', { cluster: { metadata: { name: 'edge' }, spec: { paused: true } } }, 'Cluster edge is paused'],
  ['a', { spec: { rollout: { strategy: { type: 'OnDelete' } } } }, 'OnDelete'],
])('with %s and %j it is refused: %s', ([workers, options, refusal]) => {
  expect(requestOf(viewOf(workers, options))).toEqual({ refusal: expect.stringContaining(refusal) });
});
