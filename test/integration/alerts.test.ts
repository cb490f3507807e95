import { readFileSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { findPromtool } from '../support/promtool.js';
import { scratchDir } from '../support/stack.js';

const RULES = join(PACKAGE_ROOT, 'deploy', 'monitoring', 'alerts.yaml');
const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];
const DAY = 86_400;
const PLANE = 'kind="KubeadmControlPlane",namespace="edge",name="cp"';
const POOL = 'kind="MachineDeployment",namespace="edge",name="web"';

const steady = (value: number) => `${value}+0x780`;
const etcd = (voters: number, alive: number, canLose: number) => ({
  [`quorate_etcd_voters{${PLANE}}`]: steady(voters),
  [`quorate_etcd_voters_alive{${PLANE}}`]: steady(alive),
  [`quorate_fault_tolerance{${PLANE}}`]: steady(canLose),
});
const expiring = (certificate: string, days: number) => ({
  [`quorate_certificate_expiry_timestamp_seconds{${PLANE},certificate="${certificate}",object="a"}`]: steady(
    days * DAY,
  ),
});
const stalled = (seconds: number) => ({ [`quorate_time_without_progress_seconds{${PLANE}}`]: steady(seconds) });
const window = (days: number) => ({ [`quorate_next_window_timestamp_seconds{${PLANE}}`]: steady(days * DAY) });
const blocked = { [`quorate_blocked{${PLANE},reason="DeadVoter"}`]: steady(1) };

const etcdHealth = (values: string) => ({ [`quorate_etcd_healthy{${PLANE}}`]: values });
const alarm = { [`quorate_etcd_alarm{${PLANE},alarm="NOSPACE"}`]: steady(1) };
const times = (count: number, values: string) => `${values} `.repeat(count).trim();
const flapping = {
  [`quorate_blocked{${PLANE},reason="DeadVoter"}`]: times(6, '1 1 stale stale'),
  [`quorate_blocked{${PLANE},reason="NoQuorum"}`]: times(6, 'stale stale 1 1'),
};
const progress = (values: string) => ({ [`quorate_time_without_progress_seconds{${PLANE}}`]: values });
const filled = (values: string) => ({
  [`quorate_etcd_db_size_bytes{${PLANE},member="a"}`]: values,
  [`quorate_etcd_db_quota_bytes{${PLANE},member="a"}`]: steady(100),
});
const backups = (takenAt: string, failing: number) => ({
  [`quorate_backup_last_timestamp_seconds{${PLANE}}`]: takenAt,
  [`quorate_backup_period_seconds{${PLANE}}`]: steady(3_600),
  [`quorate_backup_failing{${PLANE}}`]: steady(failing),
});

/** The stories begin at the time 0. */
const since = (daysAgo: number) => steady(-daysAgo * DAY);
const approval = (values: string) => ({
  'quorate_wave_approval_pending_since_timestamp_seconds{policy="fleet",wave="production"}': values,
});
const gate = (values: string) => ({
  'quorate_wave_gate_rollouts_waiting{policy="fleet",wave="canary",gate="smoke"}': values,
});
const frozen = (hold: string, values: string) =>
  Object.fromEntries(
    [POOL, ...['a', 'b', 'c'].map((name) => PLANE.replace('"cp"', `"${name}"`))].map((labels) => [
      `quorate_held_since_timestamp_seconds{${labels},hold="${hold}"}`,
      values,
    ]),
  );
const paused = (hold: string, values: string) => ({
  [`quorate_policy_held_since_timestamp_seconds{policy="fleet",hold="${hold}"}`]: values,
});
const HOLD = 'QuorateHoldOverdue';

/** What two replicas report, and every alert that fires after 20 minutes, or after the time that is given. */
const STORIES: [string, Record<string, string>, string[], string?][] = [
  ['all is well', { ...etcd(3, 3, 1), ...stalled(0), [`quorate_available{${PLANE}}`]: steady(1) }, []],
  ['a control plane is down', { [`quorate_available{${PLANE}}`]: steady(0) }, ['QuorateControlPlaneUnavailable']],
  ['a pool is coming up', { [`quorate_available{${POOL}}`]: steady(0) }, []],
  ['one voter of three is down', etcd(3, 2, 0), ['QuorateNoFaultTolerance']],
  ['one voter of five is down', etcd(5, 4, 1), []],
  ['there is only one voter', etcd(1, 1, 0), []],
  ['a host is rebooting', { ...etcd(3, 2, 0), [`quorate_fault_tolerance{${PLANE}}`]: '1+0x14 0+0x5' }, []],
  ['etcd is healthy', etcdHealth(steady(1)), []],
  ['a Machine has no member', { ...etcd(2, 2, 0), ...etcdHealth(steady(0)) }, ['QuorateEtcdUnhealthy']],
  ['a learner is catching up', etcdHealth('1+0x14 0+0x5'), []],
  ['etcd has room', filled(steady(79)), []],
  ['etcd is nearly full', filled(steady(80)), ['QuorateEtcdNearlyFull']],
  ['a defragmentation has made room', filled('50+0x11 85+0x5 30+0x5'), []],
  ['etcd has filled up', { ...filled(steady(100)), ...alarm }, ['QuorateEtcdAlarm']],
  ['etcd is full', { ...etcdHealth(steady(0)), ...alarm }, ['QuorateEtcdAlarm']],
  ['a block keeps changing its reason', { ...flapping, ...stalled(7200) }, ['QuorateStalled']],
  ['Machines keep joining and failing', progress(times(40, '0+60x19')), ['QuorateNotSettled'], '13h'],
  ['a rollout rests between its Machines', progress(times(20, '0+60x19 0+0x19')), [], '13h'],
  ['a block has lasted all day', { ...blocked, ...stalled(7200) }, ['QuorateBlocked'], '13h'],
  ['a block has lasted', { ...blocked, ...stalled(7200) }, ['QuorateBlocked']],
  ['a wait has lasted', stalled(7200), ['QuorateStalled']],
  ['a Machine is on its way', stalled(1800), []],
  ['a pool is out of sight', { [`quorate_unknown_replicas{${POOL}}`]: steady(3) }, ['QuorateReplicasUnknown']],
  ["a Machine's certificates run out", expiring('machine', 13), ['QuorateCertificateExpiring']],
  ['a kubeconfig has a month left', expiring('kubeconfig', 30), []],
  ['a window comes too late', { ...expiring('machine', 15), ...window(16) }, ['QuorateCertificateBeforeWindow']],
  ['a window comes in time', { ...expiring('machine', 16), ...window(15) }, []],
  ['a policy has halted', { 'quorate_policy_halted{policy="fleet"}': steady(1) }, ['QuorateRolloutsHalted']],
  ['a policy goes on', { 'quorate_policy_halted{policy="fleet"}': steady(0) }, []],
  ['an approval has been due for a day', approval(since(1)), ['QuorateApprovalOverdue']],
  ['an approval was asked for last night', approval(since(0.5)), []],
  ['a late approval has been given', approval(`${-DAY}+0x10 stale`), []],
  ["a wave's gate keeps 500 rollouts waiting", gate(steady(500)), ['QuorateWaveGateShut'], '70m'],
  ["a gate's job is running", gate(steady(500)), [], '50m'],
  ["a shut gate is in nobody's way", gate(steady(0)), [], '13h'],
  [
    'a gate has failed late',
    { ...gate('500+0x69 0+0x30'), 'quorate_policy_halted{policy="fleet"}': '0+0x69 1+0x30' },
    ['QuorateRolloutsHalted'],
    '80m',
  ],
  ['a fleet is frozen over a weekend', frozen('INC-42', since(2.7)), []],
  ['a freeze is forgotten', frozen('INC-42', since(3)), [HOLD]],
  ['a paused policy is forgotten', paused('INC-42', since(3)), [HOLD]],
  ['one freeze has both', { ...frozen('INC-42', since(3)), ...paused('INC-42', since(4)) }, [HOLD]],
  ['two freezes are forgotten', { ...frozen('INC-42', since(3)), ...frozen('', since(9)) }, [HOLD, HOLD]],
  ['an old freeze has been lifted', frozen('INC-42', `${-9 * DAY}+0x10 stale`), []],
  ['a handover is lost', { [`quorate_handover_lost{${PLANE}}`]: steady(1) }, ['QuorateHandoverLost']],
  ['a lost handover was taken back', { [`quorate_handover_lost{${PLANE}}`]: '1+0x10 stale' }, []],
  ['a CA runs out', expiring('ca', 13), ['QuorateAuthorityExpiring']],
  ['a CA has a year left', expiring('ca', 365), []],
  [
    'a rotation is forgotten',
    { [`quorate_waiting{${PLANE},reason="CaApproval"}`]: '1+0x780' },
    ['QuorateCaChangeWaiting'],
    '13h',
  ],
  ['a rotation waits for tokens', { [`quorate_waiting{${PLANE},reason="CaTokens"}`]: '1+0x780' }, [], '13h'],
  ['backups come every hour', backups('0+60x780', 0), [], '13h'],
  ['backups have stopped', backups(steady(0), 0), ['QuorateBackupStale'], '3h'],
  ['one backup was missed', backups(steady(0), 0), [], '2h'],
  ['backups are failing', backups(steady(0), 1), ['QuorateBackupFailing']],
  ['a backup is damaged', { [`quorate_backup_warning{${PLANE}}`]: steady(1) }, ['QuorateBackupFailing']],
  ['Temporal is down', { 'quorate_temporal_up{}': steady(0) }, ['QuorateTemporalDown', 'QuorateTemporalDown']],
  ['Temporal is restarting', { 'quorate_temporal_up{}': '1+0x18 0 0' }, []],
  ['the watches are broken', { 'quorate_watcher_up{}': steady(0) }, ['QuorateNotWatching', 'QuorateNotWatching']],
  ['Quorate has gone', { 'quorate_watcher_up{}': '1 stale' }, ['QuorateNotWatching']],
];

const fromTwoReplicas = (reported: Record<string, string>) =>
  Object.entries(reported).flatMap(([series, values]) =>
    ['a', 'b'].map((pod) => ({ series: series.replace('{', `{instance="${pod}",`), values })),
  );

const dir = scratchDir();
let promtool: string;
beforeAll(async () => {
  promtool = await findPromtool();
});
afterAll(() => rm(dir, { recursive: true }));

test('promtool accepts the rules', async () => {
  expect((await execa(promtool, ['check', 'rules', RULES])).stdout).toContain(`${rules.length} rules found`);
});

test('every alert has a story in which it fires', () => {
  expect(new Set(STORIES.flatMap(([, , alerts]) => alerts))).toEqual(new Set(rules.map(({ alert }) => alert)));
});

test.each(STORIES)('when %s, the right alerts fire', async (_, reported, alerts, eval_time = '20m') => {
  const input_series = fromTwoReplicas({ 'quorate_watcher_up{}': steady(1), ...reported });
  const exp_samples = [...new Set(alerts)].map((name) => ({
    labels: `{alertname="${name}"}`,
    value: alerts.filter((other) => other === name).length,
  }));
  const firing = { expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time, exp_samples };
  const file = join(dir, 'story.json');
  const tests = [{ interval: '1m', input_series, promql_expr_test: [firing] }];
  await writeFile(file, JSON.stringify({ rule_files: [RULES], tests }));
  expect((await execa(promtool, ['test', 'rules', file])).stdout).toContain('SUCCESS');
});

test('the alert of a hold says its name, or that it has none, and counts each object once', async () => {
  const reported = { ...frozen('INC-42', since(3)), ...paused('INC-42', since(3)), ...paused('', since(3)) };
  const said = (hold: string | undefined, name: string, count: number) => ({
    exp_labels: { severity: 'warning', hold },
    exp_annotations: {
      summary: `Hold ${name} has stood for over three days, on ${count} of the control planes, pools and policies`,
      runbook_url: 'docs/runbook.md#quorateholdoverdue',
    },
  });
  const exp_alerts = [said('INC-42', 'INC-42', 5), said(undefined, 'without a name', 1)];
  const alert_rule_test = [{ eval_time: '20m', alertname: HOLD, exp_alerts }];
  const file = join(dir, 'holds.json');
  const tests = [{ interval: '1m', input_series: fromTwoReplicas(reported), alert_rule_test }];
  await writeFile(file, JSON.stringify({ rule_files: [RULES], tests }));
  expect((await execa(promtool, ['test', 'rules', file])).stdout).toContain('SUCCESS');
});

// At its worst: one Machine, or all at once, so nothing is available meanwhile, and the scrapes hit every restart.
test('no alert fires at any time while the kubelets restart, twice in a row and again every hour', async () => {
  const hourly = (usual: number, during: number) => times(13, `${usual}+0x19 ${during}+0x3 ${usual}+0x215`);
  const reported = {
    'quorate_watcher_up{}': hourly(1, 1),
    [`quorate_available{${PLANE}}`]: hourly(1, 0),
    // In a long rollout, a Quorate that has just started counts from the rollout's last Machine.
    [`quorate_time_without_progress_seconds{${PLANE}}`]: hourly(0, 7200),
  };
  const input_series = Object.entries(reported).map(([series, values]) => ({ series, values }));
  const ever = (state: string, exp_samples: object[]) => ({
    expr: `count by (alertname) (count_over_time(ALERTS{alertstate="${state}"}[13h]))`,
    eval_time: '13h',
    exp_samples,
  });
  const pending = ['QuorateControlPlaneUnavailable', 'QuorateStalled', 'QuorateNotSettled'].map((name) => ({
    labels: `{alertname="${name}"}`,
    value: 1,
  }));
  const file = join(dir, 'restarts.json');
  const tests = [{ interval: '15s', input_series, promql_expr_test: [ever('pending', pending), ever('firing', [])] }];
  await writeFile(file, JSON.stringify({ rule_files: [RULES], evaluation_interval: '15s', tests }));
  expect((await execa(promtool, ['test', 'rules', file])).stdout).toContain('SUCCESS');
});
