import { Gauge, Registry } from 'prom-client';
import type { KubeObject } from '../../src/api/meta.js';
import type { Saga } from '../../src/api/temporal/standing.js';
import { VERSION } from '../../src/package-root.js';
import type { Fleet } from '../watcher/fleet.js';
import { lostIn } from '../watcher/lost-handovers.js';
import { CERTIFICATE_GAUGES } from './certificates.js';
import { type OperationOutcome, operationHistogram, type StepOutcome, stepHistogram } from './durations.js';
import { ETCD_GAUGES } from './etcd.js';
import { gaugesOf } from './gauges.js';
import { POLICY_GAUGES } from './policies.js';
import { ROLLOUT_GAUGES } from './rollouts.js';
import { followFleet, type Scraped } from './scraped.js';
import { STATE_GAUGES } from './state.js';

export type { StepOutcome };

const IDENTITY: Record<string, (one: { group: KubeObject }) => string | undefined> = {
  kind: ({ group }) => group.kind,
  namespace: ({ group }) => group.metadata.namespace,
  name: ({ group }) => group.metadata.name,
};

/** Prometheus metrics. Those of objects are read from the watcher's caches at each scrape, so none outlives its object. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly steps = stepHistogram(this.registry);
  private readonly operations = operationHistogram(this.registry);
  private readonly setServed = gaugesOf<Scraped>(this.registry, IDENTITY, [
    ...STATE_GAUGES,
    ...ETCD_GAUGES,
    ...CERTIFICATE_GAUGES,
    ...ROLLOUT_GAUGES,
  ]);
  private readonly setPolicies = gaugesOf(
    this.registry,
    { policy: ({ policy }) => policy.metadata.name },
    POLICY_GAUGES,
  );
  private readonly setLost = gaugesOf(this.registry, IDENTITY, [
    {
      name: 'quorate_handover_lost',
      help: '1 for a control plane that has left Quorate without a release',
      read: () => [[1]],
    },
  ]);
  private readonly fleets = new Map<Fleet, () => Scraped[]>();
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

  timeOperation(operation: Saga, outcome: OperationOutcome, seconds: number): void {
    this.operations.observe({ operation, outcome }, seconds);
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
    this.fleets.set(fleet, followFleet(fleet, this.now));
  }

  async scrape(): Promise<string> {
    const [fleets, now] = [[...this.fleets.keys()], this.now()];
    this.setServed([...this.fleets.values()].flatMap((read) => read()));
    this.setLost(fleets.flatMap(lostIn).map((group) => ({ group })));
    // The fleets of all kinds of control plane have the same ones.
    const policies = new Set(fleets.flatMap((fleet) => fleet.policies?.all() ?? []));
    this.setPolicies([...policies].map((policy) => ({ policy, now })));
    return this.registry.metrics();
  }
}
