import { describe, expect, test } from 'vitest';
import { auditing, concerning, concerns, MAX_ENTRIES, trailOf } from '../../../src/objects/audit.js';
import { holdKeys, holdsOf, lifting, placing } from '../../../src/objects/hold.js';
import { annotated } from '../../support/policy.js';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const bare = { kind: 'KubeadmControlPlane', metadata: { namespace: 'a', name: 'cp', uid: 'u' } };
const hold = (object, request) => annotated(object, placing(object, request, NOW).annotations);
const resume = (object, request) =>
  annotated(object, lifting(object, { which: 'unnamed', ...request }, NOW).annotations);
const reasons = (object) => holdsOf(object).map(({ reason }) => reason);

describe('a hold without a name', () => {
  const alices = hold(bare, { by: 'alice', reason: 'a' });
  const both = hold(alices, { by: 'bob@example.org', reason: 'b' });

  test("is quorate.dev/hold, and stands beside a colleague's", () => {
    expect(both.metadata.annotations).toMatchObject({
      'quorate.dev/hold': 'a',
      'hold.quorate.dev/bob-example.org': 'b',
    });
    expect([alices, both].map((one) => holdKeys(holdsOf(one)).hold)).toEqual(['a', 'a; bob-example.org: b']);
  });

  test("takes a new reason from its own author, who is told of the old one, also once the colleague's has gone", () => {
    expect(placing(both, { by: 'alice', reason: 'c' }, NOW).replaced).toMatchObject({ reason: 'a' });
    expect(placing(both, { by: 'alice', reason: 'a' }, NOW).annotations).toBeUndefined();
    expect(reasons(hold(resume(both, { by: 'alice' }), { by: 'bob@example.org', reason: 'c' }))).toEqual(['c']);
  });

  test('is lifted by somebody else only on one object, and only if they have none of their own', () => {
    expect(reasons(resume(both, { by: 'bob@example.org' }))).toEqual(['a']);
    expect(reasons(resume(both, { by: 'carol', which: 'own' }))).toEqual(['a', 'b']);
    expect(reasons(resume(both, { by: 'carol' }))).toEqual(['b']);
    expect(reasons(resume(both, { by: 'carol', which: 'all' }))).toEqual([]);
  });

  test('stays when a colleague repeats their resume, or forgets the name of their own', () => {
    expect(reasons(resume(resume(both, { by: 'bob@example.org' }), { by: 'bob@example.org' }))).toEqual(['a']);
    expect(reasons(resume(hold(alices, { by: 'bob', name: 'INC-42', reason: 'b' }), { by: 'bob' }))).toEqual([
      'a',
      'b',
    ]);
  });

  test('is neither replaced nor lifted with many by somebody whose name is not known', () => {
    const byHand = annotated(bare, { 'quorate.dev/hold': 'k' });
    expect([alices, byHand].map((one) => reasons(hold(one, { reason: 'x' })))).toEqual([
      ['a', 'x'],
      ['k', 'x'],
    ]);
    expect(reasons(resume(hold(byHand, { reason: 'x' }), { which: 'own' }))).toEqual(['k']);
    expect(reasons(resume(byHand, { which: 'own' }))).toEqual(['k']);
    expect(reasons(resume(hold(hold(bare, { reason: 'x' }), { reason: 'x' }), {}))).toEqual([]);
  });

  test("is no longer its author's once somebody has edited it directly", () => {
    expect(holdsOf(annotated(alices, { 'quorate.dev/hold': 'other' }))).toEqual([{ reason: 'other' }]);
  });

  test.each(['::', `oidc:${'x'.repeat(90)}!`, 'Zoë Åberg'])('of %s gets a name that Kubernetes takes', (by) => {
    expect(placing(alices, { by, reason: 'b' }, NOW).name).toMatch(/^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i);
  });
});

describe('an audit trail', () => {
  test('drops its oldest entries, but not that of a hold which stands', () => {
    let object = hold(bare, { name: 'old', by: 'alice', reason: 'a' });
    for (let count = 0; count < MAX_ENTRIES; count++)
      object = resume(hold(object, { by: 'bob', reason: `${count}` }), { by: 'bob' });
    expect([trailOf(object).length, holdsOf(object)[0].by]).toEqual([MAX_ENTRIES, 'alice']);
    expect(new Set(trailOf(object).map(({ id }) => id)).size).toBe(MAX_ENTRIES);
  });

  test('stays far below the limit on annotations, with 3,000 control planes in each approval', () => {
    const planes = Array.from({ length: 3_000 }, () => ({
      metadata: { namespace: 'a', name: 'b', uid: crypto.randomUUID() },
    }));
    let policy = bare;
    for (let count = 0; count < 12; count++)
      policy = annotated(policy, auditing(policy, [{ action: 'approve', ...concerning(planes) }], NOW));
    expect(JSON.stringify(policy).length).toBeLessThan(70_000);
    expect([planes[2_999], bare].map((one) => concerns(trailOf(policy).at(-1), one))).toEqual([true, false]);
  });

  const withEntries = (object, entries) =>
    annotated(object, { 'quorate.dev/audit': JSON.stringify([...written(object), ...entries]) });
  const written = (object) => JSON.parse(object.metadata.annotations['quorate.dev/audit']);
  const later = { id: 'x', at: '2030-01-01T00:00:00Z', action: 'ofALaterVersion' };

  test.each([
    ['an action that this version does not know', later],
    ['a field that this version does not know', { ...later, action: 'restart', ticket: 'T-1' }],
    ['a damaged entry', { action: 'restart' }],
    ['something that is no entry', null],
  ])('loses nothing over %s', (_, entry) => {
    const object = withEntries(hold(bare, { name: 'old', by: 'alice', reason: 'a' }), [entry]);
    expect(holdsOf(object)[0].by).toBe('alice');
    const next = hold(object, { by: 'bob', reason: 'b' });
    expect(written(next)).toEqual([...written(object), expect.objectContaining({ by: 'bob' })]);
  });

  test('counts the entries that it cannot read toward its limit', () => {
    const full = withEntries(hold(bare, { name: 'old', by: 'alice', reason: 'a' }), Array(MAX_ENTRIES).fill(later));
    const next = hold(full, { by: 'bob', reason: 'b' });
    expect([written(next).length, trailOf(next).map(({ by }) => by)]).toEqual([MAX_ENTRIES, ['alice', 'bob']]);
  });

  test('that is garbled counts as empty, and its holds stand', () => {
    const garbled = annotated(hold(bare, { by: 'alice', reason: 'a' }), { 'quorate.dev/audit': '[{' });
    expect([trailOf(garbled), reasons(garbled)]).toEqual([[], ['a']]);
  });
});
