import { MachineDeployments } from '../../src/api/pool.js';
import { isA } from '../../src/api/resource.js';
import { byVersion, withPrefix } from '../../src/objects/versions.js';
import { waveOf } from '../../src/rollout-policy/rules.js';
import { troubleOf } from '../../src/rollout-policy/turn.js';
import { scheduleAt } from '../../src/rollout-policy/windows.js';
import type { Definition, Sample } from './gauges.js';
import { heldSince } from './holds.js';
import type { Scraped } from './scraped.js';

export const ROLLOUT_GAUGES: Definition<Scraped>[] = [
  {
    name: 'quorate_version_info',
    help: 'Always 1, with the oldest version of Kubernetes that its Machines run, and the one that its spec asks for',
    labels: ['running', 'wanted'],
    read: (one) => [[1, { running: labelOf(runningVersion(one)), wanted: labelOf(one.summary.version) }]],
  },
  {
    name: 'quorate_held_since_timestamp_seconds',
    help: "When each of its own holds was placed. Its policy's are not repeated here",
    labels: ['hold'],
    read: ({ group, now }) => heldSince(group, now),
  },
  {
    name: 'quorate_policy_member_info',
    help: 'Always 1, with the RolloutPolicy that selects it and its wave',
    labels: ['policy', 'wave'],
    read: (one) => memberships(one, one.policies),
  },
  {
    name: 'quorate_halts_policy',
    help: '1 while it has halted its RolloutPolicy, by a missed deadline or by the failed gate of its wave',
    labels: ['policy', 'wave'],
    read: (one) =>
      memberships(
        one,
        one.policies.filter((policy) => troubleOf(policy, one.subject).haltsPolicy),
      ),
  },
  {
    name: 'quorate_next_window_timestamp_seconds',
    help: 'When the next maintenance window of its RolloutPolicy opens',
    read({ policies: [policy], now }) {
      const { opensAt } = scheduleAt(policy?.spec.windows, now);
      return [[opensAt && opensAt / 1000]];
    },
  },
];

function memberships({ subject }: Scraped, policies: Scraped['policies']): Sample[] {
  return policies.map((policy) => [1, { policy: policy.metadata.name, wave: waveOf(policy, subject).name }]);
}

function runningVersion({ group, machines }: Scraped): string | undefined {
  if (!isA(MachineDeployments, group)) return group.status?.version;
  const versions = machines.flatMap(({ spec, status }) => status?.nodeInfo?.kubeletVersion || spec.version || []);
  return [...new Set(versions)].sort(byVersion)[0];
}

function labelOf(version: string | undefined): string {
  return version ? withPrefix(version) : '';
}
