import type { Cluster } from '../../../src/api/cluster.js';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import type { Decision } from '../../../src/api/temporal/decision.js';
import { distroOf } from '../../../src/control-plane/distros/distros.js';
import { Relevant } from '../../../src/control-plane/read/watched.js';
import { same } from '../../../src/objects/compare.js';
import { progressOf } from '../../../src/rollout-policy/turn.js';
import { workerFields } from '../../../src/rollout-policy/workers.js';
import { DatabaseSizes } from '../../../workers/watcher/database-sizes.js';
import { StatusReconciler } from '../../../workers/watcher/status-reconciler.js';
import { MINUTE, SECOND } from '../clock.js';
import { PROBE_MS } from '../truth.js';
import { ModelMachines, ModelMachineTemplates } from '../world/manifests.js';
import type { World } from '../world/world.js';
import { Attempt } from './attempt.js';
import { StaleCache } from './caches.js';
import type { Gremlin } from './caller.js';
import { SETTINGS } from './plane-engine.js';

const LEASE_MS = 6 * SECOND;
const DEBOUNCE_MS = 3 * SECOND;
const RELEVANT = {
  KubeadmControlPlane: Relevant.controlPlane,
  RKE2ControlPlane: Relevant.controlPlane,
  Cluster: Relevant.cluster,
  Machine: Relevant.machine,
  Secret: (secret: KubeObject) => secret.metadata.resourceVersion,
  Node: Relevant.node,
  Pod: Relevant.pod,
} as unknown as Record<string, (object: KubeObject) => unknown>;

function isRelevant(object: KubeObject, before?: KubeObject, after?: KubeObject): boolean {
  const relevant = RELEVANT[object.kind] ?? Relevant.declared;
  return !before || !after || !same(relevant(before), relevant(after));
}

/** The production filters and status reconciler, on caches that are stale and a model of the probe. */
export class Watcher {
  readonly caches = new Map<string, StaleCache>();
  /** Until then the watches on the workload cluster are broken. */
  private deafUntil = 0;
  /** Until then its Nodes' and pods' events are held up, and nothing else is. */
  stalledUntil = 0;
  private reconciler?: StatusReconciler;
  private servedUid?: string;
  private probing = false;
  private probed = '';
  private readonly sizes = new DatabaseSizes(() => this.world.clock.now);

  constructor(
    private readonly world: World,
    private readonly gremlin: Gremlin,
    private readonly wake: (expected?: Decision) => void,
  ) {
    const { planes, configs } = world.flavour;
    const kinds = [planes, configs, ModelMachines, ModelMachineTemplates].map(({ kind }) => kind);
    for (const kind of [...kinds, 'Cluster', 'Machine', 'MachineHealthCheck', 'Secret'])
      this.caches.set(kind, new StaleCache(world, kind, (...change) => this.hear(...change)));
    world.management.onChange(({ kind }) =>
      this.caches.has(kind) ? this.caches.get(kind).onWrite() : this.onChange(),
    );
    world.workload.onChange((object, before, after) => {
      if (world.linked && ['Node', 'Pod'].includes(object.kind) && isRelevant(object, before, after))
        this.onChange('workload', this.stalledUntil);
    });
    world.onWorkloadChange = () => this.probeSoon();
    this.takeOver();
  }

  breakWatches(ms: number): void {
    this.deafUntil = this.world.clock.now + ms;
    for (const cache of this.caches.values()) cache.break(ms);
  }

  onChange(where: 'management' | 'workload' = 'management', notBefore = 0): void {
    const { clock } = this.world;
    clock.after(Math.max(10, this.deafUntil - clock.now, notBefore - clock.now), () =>
      this.reconciler?.onChange(where),
    );
  }

  stopFor(ms: number): void {
    this.breakWatches(ms);
    this.reconciler?.stop();
    this.reconciler = undefined;
    this.world.clock.after(ms, () => this.takeOver());
  }

  /** As a process that has just started does, or another replica. */
  takeOver(): void {
    const { world } = this;
    const [plane] = this.caches.get(world.flavour.planes.kind).all() as ControlPlane[];
    this.reconciler?.stop();
    this.servedUid = plane?.metadata.uid;
    this.reconciler = plane && this.newReconciler(plane);
    if (plane) this.reconciler.onPlane(plane);
    this.wake();
  }

  private newReconciler(plane: ControlPlane): StatusReconciler {
    const { world } = this;
    const policies = { get: () => undefined, all: () => world.policies.list(RolloutPolicies) };
    const onSilence = () => world.clock.after(LEASE_MS, () => this.reconciler === reconciler && this.takeOver());
    const reconciler = new StatusReconciler(distroOf(plane), {
      settings: SETTINGS,
      ports: () => Object.assign(new Attempt(world, this.gremlin, onSilence), { onCaches: true }),
      cacheOf: ({ kind }) => (kind === 'RolloutPolicy' ? policies : this.caches.get(kind)),
      wake: () => this.wake(),
      send: (_, decision) => this.wake(decision),
      onError(_, error) {
        if (error instanceof TypeError || error instanceof RangeError) world.invariants.fail('crash', error.stack);
      },
      now: () => world.clock.now,
      after: (ms, run) => world.clock.after(Math.ceil(ms), run),
      reading: { event: new Set(), poll: new Set(), unreachable: new Set() },
    });
    return reconciler;
  }

  private hear(object: KubeObject, before?: KubeObject, after?: KubeObject): void {
    if (object.kind === this.world.flavour.planes.kind) {
      if (after?.metadata.uid !== this.servedUid) this.takeOver();
      else if (after) this.reconciler?.onPlane(after as ControlPlane);
    }
    if (object.kind === 'Machine') this.reconciler?.onOwnChange();
    if (isRelevant(object, before, after)) this.reconciler?.onChange('management');
    else if (object.kind === 'Cluster' && !same(workerFields(before as Cluster), workerFields(after as Cluster))) {
      const [plane] = this.caches.get(this.world.flavour.planes.kind).all();
      if (plane && progressOf(plane)?.left === 0) this.onChange('management', this.world.clock.now + DEBOUNCE_MS);
    }
  }

  /** Of the leader alone, whose metrics each probe reads. */
  private crossings(): string[] {
    const { etcd, setup } = this.world;
    const { leader, database } = etcd;
    if (!leader) return this.sizes.crossings();
    this.sizes.keepOnly([leader.name]);
    this.sizes.note(leader.name, {
      ...database.sizeOf(leader),
      dbSizeQuota: setup.metrics ? database.quota : undefined,
    });
    return this.sizes.crossings();
  }

  private probeSoon(): void {
    const { world } = this;
    if (this.probing) return;
    this.probing = true;
    world.clock.after(PROBE_MS - (world.clock.now % PROBE_MS), () => {
      this.probing = false;
      const { members, isConnected } = world.etcd;
      const states = members.map((member) => `${member.id}${member.isLearner}${isConnected(member)}${member.alarms}`);
      // While all is well it asks only the leader, and so does not find that another member cannot be reached.
      const deaf = [...world.deafKubelets].filter((name) => world.hosts.get(name)?.member === world.etcd.leader);
      const answer =
        world.linked && world.apiIsUp
          ? `${states}${world.etcd.hasAlarm}${deaf}${world.tunnelsForbidden}${this.crossings()}`
          : 'no answer';
      const troubled =
        !world.linked ||
        !world.apiIsUp ||
        deaf.length > 0 ||
        world.etcd.hasAlarm ||
        members.some((member) => !isConnected(member));
      const reminder = troubled ? Math.floor(world.clock.now / MINUTE) : '';
      if (answer + reminder !== this.probed) this.onChange('workload');
      this.probed = answer + reminder;
      if (troubled && world.plane) this.probeSoon();
    });
  }
}
