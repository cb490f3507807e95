// A site's worker pools, and what Cluster API v1.14 says of them and of a topology on the Cluster.
import { Clusters } from '../../../src/api/cluster.js';
import { newCondition, withConditions } from '../../../src/objects/conditions.js';
import { MINUTE, SECOND } from '../clock.js';
import { CLUSTER } from '../world/manifests.js';
import type { World } from '../world/world.js';

/** A new Machine counts as a replica this long before it has the condition UpToDate. */
const UNMARKED_MS = 8 * SECOND;
/** The Cluster sums up the pools' specs at once, and their status once their own controllers have written it. */
const [SPEC_LAG_MS, STATUS_LAG_MS] = [SECOND, 3 * SECOND];
/** A health check deletes a Machine that has been down, or has not come up, for so long. */
const [UNHEALTHY_MS, STARTUP_MS] = [5 * MINUTE, 20 * MINUTE];
const DELETION_MS = 20 * SECOND;

export interface WorkerSetup {
  /** The size of each. They roll with a surge of one, and none may be unavailable. */
  pools: number[];
  /** A ClusterClass hands a version to one pool at a time, once the control plane has it. */
  topology?: boolean;
  bootMs?: number;
  healthCheck?: boolean;
}

interface Worker {
  version: string;
  createdAt: number;
  /** Infinity for one that never comes up. */
  upAt: number;
  downAt?: number;
  /** An autoscaler has asked for it. */
  added?: boolean;
}

interface Pool {
  replicas: number;
  version: string;
  workers: Worker[];
  /** A deleted Machine is replaced once it has gone. */
  busyUntil: number;
}

export class Workers {
  readonly pools: Pool[];
  /** Whether a new Machine of this pool will come up. */
  boots = (_pool: number, _version: string): boolean => true;
  /** A lifecycle hook, or an error, keeps the topology from being reconciled. */
  topologyIsStuck = false;
  /** How long after the control plane's spec those of the pools are edited, where no topology does that. */
  editLagMs = 0;
  onChange = (): void => {};
  private version: string;
  private editedAt = 0;
  private readonly alarms = new Set<number>();

  constructor(
    private readonly world: World,
    private readonly setup: WorkerSetup,
  ) {
    const { version } = world.plane.spec;
    this.version = version;
    const running = (): Worker => ({ version, createdAt: 0, upAt: 0 });
    this.pools = setup.pools.map((replicas) => ({
      replicas,
      version,
      workers: Array.from({ length: replicas }, running),
      busyUntil: 0,
    }));
    if (setup.topology) world.management.update(Clusters, CLUSTER, { spec: { topology: { version } } });
    world.management.onChange(({ kind }, before, after) => {
      if (kind === 'Machine' ? !before || !after : world.plane.spec.version !== this.version) this.wakeIn(SECOND);
    });
    this.reconcile();
  }

  /** Every pool runs the version that it was given and has its Machines, but for those that an autoscaler is adding. */
  get areWell(): boolean {
    const isDue = (worker: Worker): boolean => worker.added && Number.isFinite(worker.upAt) && !worker.downAt;
    const isWhole = ({ workers, replicas, version }: Pool): boolean =>
      workers.every((worker) => worker.version === version) &&
      workers.filter((worker) => this.isUp(worker) || isDue(worker)).length >= replicas;
    return this.pools.every(isWhole) && (!this.setup.topology || this.isReconciled);
  }

  /** As an autoscaler does. It takes the newest away. */
  scaleBy(count: number, index = 0): void {
    const pool = this.pools[index];
    pool.replicas += count;
    if (count < 0) pool.workers.splice(count);
    this.report();
    for (let made = 0; made < count; made++) this.create(pool).added = true;
    this.wakeIn(2 * SECOND);
  }

  /** A Node of the first pool stops being ready, and any that takes its place meanwhile does not come up. */
  breakFor(ms: number): void {
    const [{ clock }, { boots }, [pool]] = [this.world, this, this.pools];
    pool.workers[0].downAt = clock.now;
    this.boots = (index, version) => index > 0 && boots(index, version);
    this.reconcile();
    clock.after(ms, () => {
      this.boots = boots;
      for (const worker of pool.workers.filter((one) => !this.isUp(one)))
        Object.assign(worker, { downAt: undefined, upAt: clock.now });
      this.reconcile();
    });
  }

  reconcile(): void {
    const { clock, plane, management } = this.world;
    if (plane.spec.version !== this.version) {
      [this.version, this.editedAt] = [plane.spec.version, clock.now];
      if (this.setup.topology) management.update(Clusters, CLUSTER, { spec: { topology: { version: this.version } } });
      this.wakeIn(this.editLagMs);
    }
    for (const pool of this.pools) {
      const others = this.pools.filter((other) => other !== pool);
      const handed = this.setup.topology
        ? this.planeIsStable && !others.some((other) => other.version === this.version && !this.hasRolled(other))
        : clock.now >= this.editedAt + this.editLagMs;
      if (handed) pool.version = this.version;
      this.step(pool);
    }
    this.report();
    this.onChange();
  }

  /** Upstream's preflight check, which every new Machine waits for. */
  private get planeIsStable(): boolean {
    return this.world.machines.every(({ spec }) => spec.version === this.version);
  }

  private get isReconciled(): boolean {
    const done = this.pools.every((pool) => pool.version === this.version && this.hasRolled(pool));
    return done && this.planeIsStable && !this.topologyIsStuck;
  }

  private hasRolled({ workers, version }: Pool): boolean {
    return workers.every((worker) => worker.version === version);
  }

  private isUp({ upAt, downAt }: Worker): boolean {
    return upAt <= this.world.clock.now && !downAt;
  }

  private step(pool: Pool): void {
    const { now } = this.world.clock;
    const { workers, replicas, version } = pool;
    const markedAt = (worker: Worker): number =>
      worker.downAt ? worker.downAt + UNHEALTHY_MS : this.isUp(worker) ? Infinity : worker.createdAt + STARTUP_MS;
    if (this.setup.healthCheck) for (const worker of workers) this.wakeIn(markedAt(worker) - now);
    const old = workers.filter((worker) => worker.version !== version);
    const spare = workers.filter((worker) => this.isUp(worker)).length > replicas;
    const leaving =
      workers.find((worker) => this.setup.healthCheck && markedAt(worker) <= now) ??
      old.find((worker) => !this.isUp(worker) && workers.length > replicas) ??
      (spare ? (old[0] ?? workers.at(-1)) : undefined);
    if (now < pool.busyUntil) return;
    if (leaving) {
      workers.splice(workers.indexOf(leaving), 1);
      pool.busyUntil = now + DELETION_MS;
      this.wakeIn(DELETION_MS);
    } else if (this.planeIsStable && workers.length < replicas + Math.min(1, old.length)) {
      this.create(pool);
    }
  }

  private create(pool: Pool): Worker {
    const [{ now }, { bootMs = 3 * MINUTE }, { version }] = [this.world.clock, this.setup, pool];
    const worker = {
      version,
      createdAt: now,
      upAt: this.boots(this.pools.indexOf(pool), version) ? now + bootMs : Infinity,
    };
    pool.workers.push(worker);
    for (const ms of [UNMARKED_MS, bootMs]) this.wakeIn(ms);
    return worker;
  }

  private report(): void {
    const { pools, world } = this;
    const { clock, management } = world;
    const sum = (count: (pool: Pool) => number): number => pools.reduce((total, pool) => total + count(pool), 0);
    const available = ({ workers }: Pool): number => workers.filter((worker) => this.isUp(worker)).length;
    const marked = ({ workers }: Pool): Worker[] => workers.filter((one) => one.createdAt + UNMARKED_MS <= clock.now);
    const current = (pool: Pool): number => marked(pool).filter(({ version }) => version === pool.version).length;
    const desiredReplicas = sum(({ replicas }) => replicas);
    const workers = {
      replicas: sum((pool) => pool.workers.length),
      readyReplicas: sum(available),
      availableReplicas: sum(available),
      upToDateReplicas: sum(current),
    };
    const states = {
      WorkersAvailable: pools.every((pool) => available(pool) >= pool.replicas),
      WorkerMachinesUpToDate: pools.every((pool) => current(pool) === marked(pool).length),
      ScalingUp: pools.some((pool) => pool.workers.length < pool.replicas),
      ...(this.setup.topology && { TopologyReconciled: this.isReconciled }),
    };
    const desired = Object.entries(states).map(([type, status]) => newCondition(type, status, type));
    clock.after(SPEC_LAG_MS, () => management.update(Clusters, CLUSTER, { status: { workers: { desiredReplicas } } }));
    clock.after(STATUS_LAG_MS, () => {
      const conditions = withConditions(management.get(Clusters, CLUSTER), desired, clock.now);
      management.update(Clusters, CLUSTER, { status: { workers, conditions } });
    });
  }

  private wakeIn(ms: number): void {
    const { clock } = this.world;
    const at = clock.now + ms;
    if (ms <= 0 || ms === Infinity || this.alarms.has(at)) return;
    this.alarms.add(at);
    clock.after(ms, () => this.alarms.delete(at) && this.reconcile());
  }
}
