import { expect, test } from 'vitest';
import { backupPolicyOf } from '../../../src/api/backup.js';
import { policyStatusOf } from '../../../src/backup/policy-status.js';
import { attemptedFor, nextBackup, refusalOf } from '../../../src/backup/schedule.js';
import { standingOf } from '../../../src/backup/standing.js';
import { ago, conditions, DAY, find, MINUTE, set, site } from '../../support/snapshot.js';

const NOW = Date.parse(ago(0));
const HOUR_MS = 3_600_000;

function subject(edits: object = {}, name = 'site') {
  const plane = set(find(site(), 'KubeadmControlPlane'), 'status.version', 'v1.33.4');
  const spec = { selector: {}, schedule: { every: '1h' }, store: { secretName: 's', bucket: 'b' }, keySecretName: 'k' };
  const policy = {
    metadata: { namespace: 'default', name: 'hourly', generation: 1, creationTimestamp: ago(DAY) },
    spec,
  };
  const versions = { reason: 'BeforeUpgrade', specVersion: 'v1.33.4' };
  const last = { id: 'last', takenAt: ago(0), verifiedAt: ago(0), ...versions, destination: 'here' };
  const status = { metadata: { namespace: 'default', name, creationTimestamp: ago(DAY) }, status: { last } };
  const whole = { plane, policy, status, destination: 'here' };
  for (const [path, value] of Object.entries(edits)) set(whole, path, value);
  return whole;
}

function due(edits: object) {
  const { reason, at } = nextBackup(subject(edits), NOW);
  return at <= NOW ? reason : 'later';
}

const REQUEST = { 'plane.metadata.annotations': { 'quorate.dev/backup': 'one' } };
const WAITING = { 'plane.status.conditions': conditions({ Waiting: 'True Backup' }) };
const UPGRADE = {
  'plane.spec.version': 'v1.34.3',
  'status.status.last.specVersion': 'v1.34.3',
  'status.status.last.upgrading': true,
};
const ROLLED_OUT = {
  'plane.status.observedGeneration': 2,
  'plane.status.replicas': 3,
  'plane.status.upToDateReplicas': 3,
};
const CONTINUOUS = { 'policy.spec.continuous': true, 'status.status.chain.id': 'new' };

test.each([
  ['nothing has changed', {}, 'later'],
  ['there is none yet', { 'status.status': {} }, 'Scheduled'],
  ['a period has passed', { 'status.status.last.takenAt': ago(60 * MINUTE) }, 'Scheduled'],
  ['the last was stamped by a clock far ahead', { 'status.status.last.takenAt': ago(-DAY) }, 'Scheduled'],
  ['the store or the key is another', { destination: 'there' }, 'Scheduled'],
  ['its Secrets cannot be read', { destination: undefined }, 'Scheduled'],
  ['it is requested', REQUEST, 'Requested'],
  ['that request was served', { ...REQUEST, 'status.status.last.request': 'one' }, 'later'],
  ['the version changes', { 'plane.spec.version': 'v1.34.3' }, 'BeforeUpgrade'],
  ['the upgrade has a fresh one', { ...UPGRADE, ...WAITING }, 'later'],
  [
    'the upgrade was held for long',
    { ...UPGRADE, ...WAITING, 'status.status.last.verifiedAt': ago(11 * MINUTE) },
    'BeforeUpgrade',
  ],
  [
    'the upgrade has only a scheduled one',
    { ...UPGRADE, ...WAITING, 'status.status.last.reason': 'Scheduled' },
    'BeforeUpgrade',
  ],
  ['a Machine is still outdated', { ...UPGRADE, ...ROLLED_OUT, 'plane.status.upToDateReplicas': 2 }, 'later'],
  ['the last Machine is replaced, whatever its kubelet reports', { ...UPGRADE, ...ROLLED_OUT }, 'AfterUpgrade'],
  [
    'a whole upgrade went by unseen',
    { 'plane.spec.version': 'v1.34.3', 'plane.status.version': 'v1.34.3' },
    'AfterUpgrade',
  ],
  ['the version has no v', { 'plane.spec.version': '1.33.4' }, 'later'],
  ['a new chain has begun', { ...CONTINUOUS, 'status.status.last.verifiedAt': ago(MINUTE) }, 'Gap'],
  [
    'the last one could not use its chain',
    { ...CONTINUOUS, 'status.status.last.verifiedAt': ago(MINUTE), 'status.status.last.knownChain': 'new' },
    'later',
  ],
  ['a new chain has begun, just after a backup', CONTINUOUS, 'later'],
  [
    'the first chain is about to begin',
    { 'policy.spec.continuous': true, 'status.status': {}, 'status.metadata.creationTimestamp': ago(1) },
    'later',
  ],
])('when %s, a backup is due: %j -> %s', (_, edits, expected) => expect(due(edits)).toBe(expected));

test("a fleet's backups are spread over the period, and each keeps its moment", () => {
  const minutes = Array.from({ length: 600 }, (_, index) => {
    const { at } = nextBackup(subject({}, `cluster-${index}`), NOW);
    const late = subject({ 'status.status.last.takenAt': new Date(at + 5_000).toISOString() }, `cluster-${index}`);
    expect(nextBackup(late, at + 5_000).at).toBe(at + HOUR_MS);
    return Math.floor((at - NOW) / 600_000);
  });
  const counts = [0, 1, 2, 3, 4, 5].map((tenth) => minutes.filter((one) => one === tenth).length);
  expect(counts.reduce((sum, count) => sum + count)).toBe(600);
  expect(Math.max(...counts)).toBeLessThan(130);
});

test('failures back off, but not past five minutes, and not once a person has changed something', () => {
  const failing = (count: number, edits = {}) => {
    const failure = { at: ago(0), count, attempted: attemptedFor(subject()) };
    return nextBackup(subject({ 'status.status': { failure }, ...edits }), NOW).at - NOW;
  };
  expect([1, 2, 3, 2_000].map((count) => failing(count))).toEqual([5_000, 10_000, 20_000, 300_000]);
  expect([failing(9, REQUEST), failing(9, { 'policy.metadata.generation': 2 })]).toEqual([0, 0]);
  expect(failing(1, { 'status.status.failure.at': ago(-DAY) })).toBe(0);
});

test('of two policies the older applies and the newer says so; one of another namespace never does', () => {
  const { plane, policy, status } = subject();
  const like = (metadata: object) => ({ ...policy, metadata: { ...policy.metadata, ...metadata } });
  const [newer, foreign] = [
    like({ name: 'a', creationTimestamp: ago(0) }),
    like({ namespace: 'other', creationTimestamp: ago(9 * DAY) }),
  ];
  expect(backupPolicyOf([newer, foreign, policy], plane)).toBe(policy);
  const covered = [{ plane, policy, record: status.status }];
  expect(policyStatusOf(policy, covered, NOW)).toMatchObject({
    controlPlanes: 1,
    backedUp: 1,
    conditions: [{ status: 'True' }],
  });
  expect(policyStatusOf(newer, covered, NOW)).toMatchObject({
    controlPlanes: 0,
    conditions: [{ reason: 'PolicyConflict', message: 'cp: the older BackupPolicy hourly backs it up instead.' }],
  });
});

test('a stream that no watcher runs is a problem, although nothing has failed', () => {
  const problemAfter = (seconds: number) => {
    const chain = { 'status.status.last.chain': 'new', 'status.status.chain.until': ago(seconds) };
    const { plane, policy, status } = subject({ ...CONTINUOUS, ...chain, 'status.status.last.takenAt': ago(DAY) });
    return standingOf({ plane, policy, record: status.status }, NOW).problem;
  };
  expect(problemAfter(2 * MINUTE)).toBeUndefined();
  expect(problemAfter(6 * MINUTE)).toContain('changes are not being stored');
});

test('a legacy RKE2 cluster is refused by name', () => {
  const plane = { ...subject().plane, kind: 'RKE2ControlPlane' };
  expect(refusalOf(plane)).toBeUndefined();
  const metadata = { ...plane.metadata, annotations: { 'controlplane.cluster.x-k8s.io/legacy': '' } };
  expect(refusalOf({ ...plane, metadata })).toContain('legacy RKE2');
});
