import { describe, expect, test } from 'vitest';
import { Annotation, Label } from '../../../src/api/names.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { claimFor } from '../../../src/standalone/pool/intent.js';
import { planPool } from '../../../src/standalone/pool/plan.js';
import { targetOf } from '../../../src/standalone/pool/sets.js';
import { limitsOf } from '../../../src/standalone/pool/spec.js';
import { movesOf, now, saidOf, viewOf } from '../../support/pool.js';
import { poolOf } from '../../support/standalone.js';

const rolling = (maxSurge, maxUnavailable) => ({
  rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge, maxUnavailable } } },
});
const labelled = (labels) => ({ template: { ...poolOf('web').spec.template, metadata: { labels } } });
const onDelete = { rollout: { strategy: { type: 'OnDelete' } } };

describe('a pool', () => {
  test.each([
    ['surges first', 'o1 o2 o3', {}, '+1'],
    ['waits for the new Machine', 'o1 o2 o3 n1:booting', {}, ''],
    ['then takes an old one', 'o1 o2 o3 n1', {}, '-o1'],
    ['counts a Machine that is leaving against the surge', 'o1:deleting o2 o3 n1', {}, ''],
    ['believes a Node over a Machine’s status', 'o1 o2 o3 n1:stale', {}, ''],
    ['takes first an old Machine whose Node has just failed', 'o1 o2:stale o3 n1', {}, '-o2'],
    ['deletes first without surge', 'o1 o2 o3', rolling(0, 1), '-o1'],
    ['uses both allowances', 'o1 o2 o3', rolling(2, 2), '-o1 -o2 +2'],
    ['fixes forward past a Machine that never came up', 'o1 o2 o3 o4:booting', {}, '-o4'],
    ['keeps old Machines that are down until a new one works', 'o1:down o2:down o3:down n1:booting', {}, ''],
    ['and then takes them one for one', 'o1:down o2:down o3:down n1', {}, '-o1'],
    ['shrinks by old Machines in a rollout', 'o1 o2 o3 n1', { replicas: 1 }, '-o1 -o2 -o3'],
    ['lets the autoscaler’s choice go in a rollout', 'o1 o2 n1:chosen n2', { replicas: 3 }, '-n1'],
    ['keeps its surge while paused', 'o1 o2 o3 n1', { paused: true }, ''],
    ['but not a Machine that the autoscaler gave back', 'o1 o2 n1:chosen n2', { paused: true }, '-n1'],
    ['unless it is still needed', 'o1:chosen o2 o3 n1:booting', { paused: true }, ''],
    ['scales while paused', 'o1 o2 o3 n1', { paused: true, replicas: 5 }, '+1'],
    ['replaces nothing with OnDelete', 'o1 o2 o3', onDelete, ''],
    ['fills the gap with OnDelete', 'o1 o2', onDelete, '+1'],
    ['deletes nothing for the annotation alone', 'n1 n2:chosen n3', {}, ''],
    ['shrinks by choice, then by health', 'n1 n2:down n3:chosen', { replicas: 1 }, '-n3 -n2'],
    ['shrinks by the oldest', 'n3 n1 n2', { replicas: 2, deletion: { order: 'Oldest' } }, '-n3'],
    ['shrinks by the newest', 'n3 n1 n2', { replicas: 2, deletion: { order: 'Newest' } }, '-n2'],
    ['leaves a Machine that is down but not marked', 'n1 n2:down n3', {}, ''],
    ['repairs the newest first', 'n1:marked n2:marked n3', {}, '-n2 -n1'],
    [
      'repairs only so many at once',
      'n1:marked n2:marked:deleting n3:marked',
      { remediation: { maxInFlight: '50%' } },
      '-n3',
    ],
  ])('%s', (_, workers, spec, expected) => {
    expect(movesOf(viewOf(workers, { spec }))).toBe(expected);
  });

  test.each([
    [10, '25%', '25%', { surge: 3, floor: 8 }],
    [3, 0, '10%', { surge: 0, floor: 2 }],
    [3, 1, 7, { surge: 1, floor: 0 }],
    [0, 1, 0, { surge: 0, floor: 0 }],
  ])('of %i with %s and %s has its bounds', (replicas, surge, unavailable, expected) => {
    expect(limitsOf(viewOf('', { spec: { replicas, ...rolling(surge, unavailable) } }).pool, [])).toMatchObject(
      expected,
    );
  });

  test('keeps its size, within the autoscaler’s range, when the manifest drops it', () => {
    const sets = [{ metadata: { annotations: { [Annotation.desiredReplicas]: '7' } } }];
    const size = (annotations, some) =>
      limitsOf(viewOf('', { annotations, spec: { replicas: undefined } }).pool, some).replicas;
    const range = { [Annotation.autoscalerMinSize]: '2', [Annotation.autoscalerMaxSize]: '5' };
    expect([size({}, []), size({}, sets), size(range, []), size(range, sets)]).toEqual([1, 7, 2, 5]);
  });

  test('deletes nothing while the cluster cannot be read, unless it is to be empty', () => {
    const nodes = { known: false, cause: 'refused', since: now };
    expect(movesOf(viewOf('o1 o2:marked o3 n1 n2', { nodes }))).toBe('');
    expect(movesOf(viewOf('n1 n2', { nodes, spec: { replicas: 0 } }))).toBe('-n1 -n2');
    expect(planPool(viewOf('n1 n2 n3', { nodes })).desiredConditions).toEqual(
      planPool(viewOf('n1 n2 n3')).desiredConditions,
    );
  });

  test('leaves alone the Machines of another set, whatever their labels', () => {
    const view = viewOf('o1 n1 n2 n3');
    view.machines[0].metadata.labels[Label.deploymentName] = 'web';
    const [own, other] = view.sets;
    expect(movesOf({ ...view, sets: [own] })).toBe('-o1');
    expect(movesOf({ ...view, sets: [own], otherSets: [other] })).toBe('');
  });

  test('writes its sets before it deletes a Machine that needs replacing, but shrinks at once', () => {
    expect(planPool(viewOf('n1:marked n2 n3')).step.name).toBe('UpdateSets');
    expect(planPool(viewOf('n1 n2 n3 n4')).step.name).toBe('DeleteMachines');
  });

  test('starts one new set when rollout.after passes, whatever the API server’s clock says', () => {
    const { pool, sets } = viewOf('');
    pool.spec.rollout = { after: timestamp(now + 1_000) };
    expect(targetOf(pool, sets, now)).toBe(sets[0]);
    expect(targetOf(pool, sets, now + 1_000)).toBeUndefined();
    const { step } = planPool({ ...viewOf(''), pool, now: now + 1_000 });
    const made = step.effects[0].object;
    made.metadata.creationTimestamp = timestamp(now - 60_000);
    expect(targetOf(pool, [made, ...sets], now + 2_000)).toBe(made);
  });
});

describe('new Machines are held back', () => {
  test.each([
    ['ControlPlaneIsStable', 'Waiting', { plane: { running: ['v1.33.4', 'v1.34.3'] } }],
    ['KubernetesVersionSkew', 'Blocked', { plane: { wanted: 'v1.33.4' } }],
    ['KubernetesVersionSkew', 'Blocked', { plane: { wanted: 'v1.38.0' } }],
    ['KubeadmVersionSkew', 'Blocked', { plane: { wanted: 'v1.35.0' } }],
  ])('by %s, unless it is skipped', (reason, type, given) => {
    const view = viewOf('o1 o2:marked', { ...given, spec: rolling(0, 2) });
    expect(movesOf(view)).toBe('');
    expect(saidOf(view, type)).toMatchObject({ status: 'True', reason });
    expect(saidOf(viewOf('n1 n2 n3', given), type).status).toBe('False');
    expect(movesOf(viewOf('n1 n2 n3 n4', given))).toBe('-n1');
    const annotations = { [Annotation.skipPreflightChecks]: `${reason}, KubeadmVersionSkew` };
    expect(movesOf(viewOf('n1', { ...given, annotations }))).toBe('+2');
  });

  test.each([
    [{ spec: rolling(0, '0%') }, 'cannot both be 0'],
    [{ spec: rolling('many', 0) }, 'maxSurge must be a count'],
    [{ spec: rolling(1, -1) }, 'maxUnavailable must be a count'],
    [{ spec: { selector: { matchLabels: { tier: 'web' } } } }, 'spec.selector must match'],
    [{ spec: { machineNaming: { template: 'fixed' } } }, 'must contain {{ .random }}'],
    [{ spec: labelled({ team: 'data science' }) }, 'has an invalid value'],
    [{ spec: labelled({ 'a/b/c': '' }) }, 'is not a valid key'],
    [{ template: { clusterName: 'other' } }, 'must equal spec.clusterName'],
    [{ template: { version: 'latest' } }, 'must be a version'],
    [{ template: { infrastructureRef: { apiGroup: 'a', kind: 'Host', name: 'b' } } }, 'must name a template'],
  ])('by %j', (given, cause) => {
    const view = viewOf('o1 o2', given);
    expect(movesOf(view)).toBe('');
    expect(saidOf(view, 'Blocked')).toMatchObject({ reason: 'InvalidSpec', message: expect.stringContaining(cause) });
  });
});

describe('an interrupted step', () => {
  const after = (workers, intent, leftMs = 10_000) => {
    const annotations = { [Annotation.intent]: JSON.stringify({ ...intent, expiresAt: timestamp(now + leftMs) }) };
    return viewOf(workers, { annotations });
  };

  test('is finished under the same names', () => {
    const intent = { action: 'createMachines', set: 'set', machines: ['n1', 'n2'] };
    const wish = { ...intent, machines: ['x', 'y', 'z'] };
    expect(claimFor(after('n1', intent), wish).machines).toEqual(['n2']);
    expect(claimFor(after('n1 n2', intent), wish).machines).toEqual(['x', 'y', 'z']);
    expect(claimFor(after('n1', intent, 0), wish).machines).toEqual(['x', 'y', 'z']);
  });

  test('keeps another Machine from going in its place, until it expires', () => {
    const intent = { action: 'deleteMachines', machines: ['o3'] };
    expect(saidOf(after('o1 o2 o3 n1', intent), 'Waiting')).toMatchObject({ reason: 'EarlierStep' });
    const wish = { ...intent, machines: ['o1'] };
    expect(claimFor(after('o1 o2 o3 n1', intent), wish)).toBeUndefined();
    expect(claimFor(after('o1 o2 o3 n1', intent, 0), wish).machines).toEqual(['o1']);
  });
});
