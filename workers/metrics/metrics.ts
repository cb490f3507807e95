import { Gauge, Histogram, Registry } from 'prom-client';
import type { DatabaseSize } from '../../src/api/etcd.js';
import type { Machine } from '../../src/api/machine.js';
import { isDeleting } from '../../src/api/objects.js';
import { type Group, machinesBy, type Summary, summaryOf } from '../../src/control-plane/explain/summary.js';
import { isFalse, isTrue } from '../../src/objects/conditions.js';
import { VERSION } from '../../src/package-root.js';
import { policiesOf } from '../../src/rollout-policy/rules.js';
import { scheduleAt } from '../../src/rollout-policy/windows.js';
import { type Fleet, servedIn, subjectIn } from '../watcher/fleet.js';
import { lostIn } from '../watcher/lost-handovers.js';
import { TEMPORAL_UNAVAILABLE } from '../watcher/outage.js';
import { expiriesOf } from './certificates.js';
import { alarmsOf, isEtcdHealthy } from './etcd.js';
import { isResting, stalledSince } from './progress.js';

export type StepOutcome = 'done' | 'superseded' | 'failed';

const STATES: Summary['state'][] = ['Settled', 'Working', 'Waiting', 'Blocked', 'Paused', 'Pending'];

/** A control plane or a pool at one scrape. */
interface Subject {
  fleet: Fleet;
  group: Group;
  machines: Machine[];
  summary: Summary;
  /** As it would be if Temporal answered. An outage neither hides a block nor stalls a cluster that has nothing to do. */
  own: Summary;
  stalledMs: number;
  now: number;
}

type Sample = [value: number | undefined, labels?: Record<string, string>];

function ofMembers(field: keyof DatabaseSize): (subject: Subject) => Sample[] {
  return ({ fleet, group }) =>
    (fleet.databaseSizes?.(group) ?? []).map(([node, size]) => [size[field], { member: node }]);
}

const OF_EACH: { name: string; help: string; labels?: string[]; read(subject: Subject): Sample[] }[] = [
  {
    name: 'quorate_state',
    help: '1 for the state that quorate status shows, and 0 for the others',
    labels: ['state'],
    read: ({ summary }) => STATES.map((state) => [Number(state === summary.state), { state }]),
  },
  {
    name: 'quorate_blocked',
    help: '1 while a person is needed, with the reason',
    labels: ['reason'],
    read: ({ own }) => (own.state === 'Blocked' ? [[1, { reason: own.reason ?? '' }]] : []),
  },
  {
    name: 'quorate_available',
    help: 'Whether it serves; absent before it is initialised, during its deletion and while that is unknown',
    read: ({ group, summary: { available } }) =>
      available === 'Unknown' || isDeleting(group) || isFalse(group, 'Initialized')
        ? []
        : [[Number(available === 'True')]],
  },
  {
    name: 'quorate_fault_tolerance',
    help: 'How many more etcd voters may fail before quorum is lost',
    read: ({ summary }) => [[summary.etcd?.canLose]],
  },
  { name: 'quorate_etcd_voters', help: 'Voting members of etcd', read: ({ summary }) => [[summary.etcd?.voters]] },
  {
    name: 'quorate_etcd_voters_alive',
    help: 'Voting members of etcd that are alive',
    read: ({ summary }) => [[summary.etcd?.alive]],
  },
  {
    name: 'quorate_etcd_healthy',
    help: 'Whether every Machine has a healthy etcd member and every member a Machine; absent while that is unknown',
    read({ group }) {
      const healthy = isEtcdHealthy(group);
      return healthy === undefined ? [] : [[Number(healthy)]];
    },
  },
  {
    name: 'quorate_etcd_alarm',
    help: '1 while an etcd member has this alarm',
    labels: ['alarm'],
    read: ({ group }) => alarmsOf(group).map((alarm) => [1, { alarm }]),
  },
  {
    name: 'quorate_etcd_db_size_bytes',
    help: "The size of an etcd member's database, which its quota limits",
    labels: ['member'],
    read: ofMembers('dbSize'),
  },
  {
    name: 'quorate_etcd_db_size_in_use_bytes',
    help: 'How much of that a defragmentation would leave',
    labels: ['member'],
    read: ofMembers('dbSizeInUse'),
  },
  {
    name: 'quorate_etcd_db_quota_bytes',
    help: 'The size at which an etcd member raises NOSPACE',
    labels: ['member'],
    read: ofMembers('dbSizeQuota'),
  },
  {
    name: 'quorate_time_without_progress_seconds',
    help: 'How long there has been work to do with no Machine joining or leaving; 0 when settled, paused or paced',
    read: ({ stalledMs }) => [[Math.floor(stalledMs / 1000)]],
  },
  {
    name: 'quorate_unknown_replicas',
    help: 'Machines whose last-known status has run out',
    read: ({ summary }) => [[summary.replicas.unknown]],
  },
  {
    name: 'quorate_unknown_replicas_last_seen_timestamp_seconds',
    help: 'When the Machines that are unknown were last seen',
    read: ({ summary: { lastSeen } }) => (lastSeen ? [[Date.parse(lastSeen) / 1000]] : []),
  },
  {
    name: 'quorate_certificate_expiry_timestamp_seconds',
    help: 'When the certificate of a Machine, or in a Secret, expires',
    labels: ['certificate', 'object'],
    read: ({ group, machines, fleet }) =>
      expiriesOf(group, machines, fleet).map(({ notAfter, ...labels }) => [notAfter / 1000, labels]),
  },
  {
    name: 'quorate_next_window_timestamp_seconds',
    help: 'When the next maintenance window of its RolloutPolicy opens',
    read({ fleet, group, now }) {
      const [policy] = policiesOf(fleet.policies?.all() ?? [], subjectIn(fleet.clusters, group));
      const { opensAt } = scheduleAt(policy?.spec.windows, now);
      return [[opensAt && opensAt / 1000]];
    },
  },
];

/** Prometheus metrics. Those of objects are read from the watcher's caches at each scrape, so none outlives its object. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly steps = new Histogram({
    name: 'quorate_step_duration_seconds',
    help: 'How long one attempt at a step took',
    labelNames: ['step', 'outcome'],
    // A step's attempts total 30 s at most.
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30],
    registers: [this.registry],
  });
  private readonly gauges = OF_EACH.map(({ name, help, labels = [], read }) => ({
    read,
    gauge: new Gauge({ name, help, labelNames: ['kind', 'namespace', 'name', ...labels], registers: [this.registry] }),
  }));
  private readonly halted = new Gauge({
    name: 'quorate_policy_halted',
    help: 'Whether a RolloutPolicy has halted later waves',
    labelNames: ['policy'],
    registers: [this.registry],
  });
  private readonly lost = new Gauge({
    name: 'quorate_handover_lost',
    help: '1 for a control plane that has left Quorate without a release',
    labelNames: ['kind', 'namespace', 'name'],
    registers: [this.registry],
  });
  private readonly fleets: Fleet[] = [];
  private readonly stalled = new Map<string | undefined, number | undefined>();
  readonly contentType = this.registry.contentType;

  constructor(private readonly now = Date.now) {
    new Gauge({
      name: 'quorate_build_info',
      help: 'Always 1, with the versions of Quorate and of Node.js',
      labelNames: ['version', 'node_version'],
      registers: [this.registry],
    }).set({ version: VERSION, node_version: process.versions.node }, 1);
  }

  timeStep(step: string, outcome: StepOutcome, seconds: number): void {
    this.steps.observe({ step, outcome }, seconds);
  }

  /** Adds a gauge about the process itself, which is 1 or 0. */
  flag(name: string, help: string, holds: () => boolean): void {
    const gauge: Gauge = new Gauge({
      name,
      help,
      registers: [this.registry],
      collect: () => gauge.set(Number(holds())),
    });
  }

  add(gauge: Gauge): void {
    this.registry.registerMetric(gauge);
  }

  follow(fleet: Fleet): void {
    this.fleets.push(fleet);
    // It may settle and get new work between two scrapes.
    fleet.groups.onChange(({ object, after }) => {
      const own = summaryOf(withoutOutage(object), []);
      if (!after || !fleet.serves(after) || own.state === 'Settled') this.stalled.delete(object.metadata.uid);
      else if (isResting(own)) this.stalled.set(object.metadata.uid, this.now());
    });
  }

  async scrape(): Promise<string> {
    const subjects = this.fleets.flatMap((fleet) => this.subjectsIn(fleet));
    for (const { gauge, read } of this.gauges) {
      gauge.reset();
      for (const subject of subjects) {
        const { kind, namespace, name } = subject.summary;
        for (const [value, labels] of read(subject))
          if (value !== undefined) gauge.set({ kind, namespace, name, ...labels }, value);
      }
    }
    this.lost.reset();
    for (const { kind, metadata } of this.fleets.flatMap(lostIn))
      this.lost.set({ kind, namespace: metadata.namespace, name: metadata.name }, 1);
    this.halted.reset();
    for (const policy of this.fleets.flatMap(({ policies }) => policies?.all() ?? []))
      this.halted.set({ policy: policy.metadata.name }, Number(isTrue(policy, 'Halted')));
    return this.registry.metrics();
  }

  private subjectsIn(fleet: Fleet): Subject[] {
    const machinesOf = machinesBy(fleet.machines.all());
    const now = this.now();
    return servedIn(fleet).map((group) => {
      const machines = machinesOf(group);
      const own = summaryOf(withoutOutage(group), machines);
      const since = stalledSince(group, own, machines, this.stalled.get(group.metadata.uid), now);
      this.stalled.set(group.metadata.uid, since);
      const stalledMs = Math.max(0, now - (since ?? now));
      return { fleet, group, machines, summary: summaryOf(group, machines), own, stalledMs, now };
    });
  }
}

function withoutOutage<G extends Group>(group: G): G {
  const conditions = group.status?.conditions?.filter(({ type }) => type !== TEMPORAL_UNAVAILABLE);
  return { ...group, status: { ...group.status, conditions } };
}
