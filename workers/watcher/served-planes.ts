import { takeLastSnapshot } from '../../activities/backup/last-snapshot.js';
import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import type { Secret } from '../../src/api/core.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation } from '../../src/api/names.js';
import { clusterNameOf, hasAnnotation, isDeleting, refOf } from '../../src/api/objects.js';
import type { EtcdStream } from '../../src/clients/etcd/stream.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import { summaryOf } from '../../src/control-plane/explain/summary.js';
import type { Distro, Settings } from '../../src/control-plane/model/model.js';
import { isPlannedOnCaches } from '../../src/control-plane/read/watched.js';
import type { Priority, Watching } from '../role.js';
import { Backlog } from './backlog.js';
import { DatabaseSizes } from './database-sizes.js';
import { ProbeQueue } from './probe-queue.js';
import { StatusReconciler, type Surroundings } from './status-reconciler.js';
import { type Finding, watchWorkload } from './workload.js';

const WORKFLOW = 'controlPlane';
/** A cluster that goes to another replica stays watched for as long as that one may take to get to it. */
const OVERLAP_MS = { least: 5_000, each: 100 };
/** An event that is this recent may have been lost with the replica whose turn it was. */
const MISSED_MS = 60_000;

export interface Served {
  distro: Distro;
  plane: ControlPlane;
  /** Only while it is this replica's. */
  reconciler?: StatusReconciler;
  /** It waits in the backlog for its first reconcile. */
  queued: boolean;
  /** When it last had an event that was another replica's to pass on. */
  skippedAt: number;
  leaving?: NodeJS.Timeout;
  /** The Cluster whose workload cluster is being watched, and how to stop that. */
  workload?: { clusterUid?: string; stop: AbortController; firstProbe: Promise<void>; sizes: DatabaseSizes };
}

interface Caches {
  clusters: Pick<Informer<Cluster>, 'get'>;
  secrets: Pick<Informer<Secret>, 'get'>;
}

/** The control planes that Quorate runs. Of those in this replica's shard, it passes on the events and watches the clusters. */
export class ServedPlanes {
  /** By namespace, and then by UID. */
  private readonly served = new Map<string | undefined, Map<string, Served>>();
  private readonly surroundings: Surroundings;
  /** Watching a cluster costs far less than reconciling it, and so catches up first. */
  private readonly connecting: Backlog;
  /** Much of a fleet may fall silent at once, and nothing can be done for those clusters. */
  private readonly silent: Backlog;
  private readonly probes: ProbeQueue;

  constructor(
    private readonly watching: Watching,
    settings: Settings,
    private readonly caches: Caches,
  ) {
    const { ports, cacheOf, signal, log, shard } = watching;
    // It waits for each first probe, or handshakes that are too many would all run out of time, and all be tried again.
    this.connecting = new Backlog(signal, undefined, {
      lanes: 4,
      gapMs: 5,
      timeoutMs: 2_000,
      maxRestMs: { urgent: 20, routine: 20 },
    });
    this.silent = new Backlog(signal, undefined, { gapMs: 300 });
    this.probes = new ProbeQueue(signal);
    this.surroundings = {
      settings,
      cacheOf,
      ports: () => ports,
      wake: (plane, priority) => watching.wake(WORKFLOW, plane, priority),
      send: (plane, decision) => watching.send(WORKFLOW, plane, decision),
      onError: (plane, error) => log.debug({ ...refOf(plane), cause: causeOf(error) }, 'status left to the workflow'),
      now: () => performance.now(),
      after(ms, run) {
        const timer = setTimeout(() => signal.aborted || run(), Math.min(ms, 2 ** 31 - 1)).unref();
        return () => clearTimeout(timer);
      },
      reading: { event: new Set(), poll: new Set(), unreachable: new Set() },
    };
    shard.onChange(() => this.rebalance());
  }

  get({ metadata }: KubeObject): Served | undefined {
    return this.served.get(metadata.namespace)?.get(metadata.uid ?? '');
  }

  all(): Served[] {
    return [...this.served.values()].flatMap((neighbours) => [...neighbours.values()]);
  }

  inNamespaceOf({ metadata }: KubeObject): Served[] {
    return [...(this.served.get(metadata.namespace)?.values() ?? [])];
  }

  ofCluster(neighbour: KubeObject, name: string | undefined): Served[] {
    return this.inNamespaceOf(neighbour).filter(({ plane }) => clusterNameOf(plane) === name);
  }

  /** `initial` marks one that was there before this process. */
  put(distro: Distro, plane: ControlPlane, initial: boolean): void {
    const { namespace, uid } = refOf(plane);
    const known = this.get(plane);
    const entry: Served = known ?? { distro, plane, queued: false, skippedAt: -Infinity };
    const moved = !known || clusterNameOf(known.plane) !== clusterNameOf(plane);
    entry.plane = plane;
    this.served.set(namespace, (this.served.get(namespace) ?? new Map()).set(uid, entry));
    if (moved) this.assign(entry, initial, OVERLAP_MS.least);
    if (!entry.queued) entry.reconciler?.onPlane(plane);
    if (!entry.queued || entry.workload) this.followWorkload(entry);
  }

  remove(plane: ControlPlane): void {
    const entry = this.get(plane);
    if (!entry) return;
    const { namespace, uid } = refOf(plane);
    const wasOurs = entry.reconciler !== undefined;
    this.release(entry);
    const neighbours = this.served.get(namespace);
    if (neighbours?.delete(uid) && neighbours.size === 0) this.served.delete(namespace);
    if (wasOurs) this.watching.retire(WORKFLOW, plane);
    else this.watching.leave(WORKFLOW, plane, true);
  }

  /** What was there from the start is seen in the first reconcile. New events skip the backlog. */
  onChange(entry: Served, initial = false, priority?: Priority): void {
    if (!entry.reconciler) {
      if (!initial) entry.skippedAt = performance.now();
    } else if (entry.queued) {
      if (!initial) this.reconcile(entry, priority);
    } else {
      this.followWorkload(entry);
      entry.reconciler.onChange('management', priority);
    }
  }

  /** For a change that concerns much of the fleet. */
  onChangeInTurn(entry: Served): void {
    if (!entry.queued) this.watching.backlog.add(refOf(entry.plane).uid, () => this.onChange(entry));
  }

  private rebalance(): void {
    const entries = this.all();
    const overlapMs = OVERLAP_MS.least + OVERLAP_MS.each * entries.filter(({ workload }) => workload).length;
    for (const entry of entries) this.assign(entry, true, overlapMs);
  }

  private assign(entry: Served, inTurn: boolean, overlapMs: number): void {
    const { plane, distro } = entry;
    // By the Cluster's name, so that all roles watch a cluster from one replica.
    if (this.watching.shard.owns(plane.metadata.namespace, clusterNameOf(plane) ?? plane.metadata.name)) {
      clearTimeout(entry.leaving);
      entry.leaving = undefined;
      if (entry.reconciler) return;
      entry.reconciler = new StatusReconciler(distro, this.surroundings);
      if (inTurn) this.enqueue(entry);
      else this.reconcile(entry);
    } else if (entry.workload) entry.leaving ??= setTimeout(() => this.release(entry), overlapMs).unref();
    else this.release(entry);
  }

  private release(entry: Served): void {
    const { uid } = refOf(entry.plane);
    clearTimeout(entry.leaving);
    entry.reconciler?.stop();
    Object.assign(entry, { reconciler: undefined, leaving: undefined, queued: false });
    this.followWorkload(entry);
    for (const backlog of [this.watching.backlog, this.connecting, this.silent]) backlog.drop(uid);
    this.watching.leave(WORKFLOW, entry.plane);
  }

  /** Its first reconcile under this replica is the workflow's, which may have missed anything. */
  private enqueue(entry: Served): void {
    const { backlog } = this.watching;
    const { plane } = entry;
    const { uid } = refOf(plane);
    entry.queued = true;
    const isSilent = hasAnnotation(plane, Annotation.unreachableSince);
    // Nobody polls for one that is planned on caches until it has its turn.
    const isBusy =
      !isSilent && (isPlannedOnCaches(plane) || ['Working', 'Waiting'].includes(summaryOf(plane, []).state));
    const isChanged = plane.status?.observedGeneration !== plane.metadata.generation;
    if (isSilent) backlog.add(uid, () => this.reconcile(entry));
    else this.watching.wakeInTurn(WORKFLOW, plane, () => this.reconcile(entry));
    this.connecting.add(uid, () => {
      this.followWorkload(entry);
      return isSilent ? undefined : entry.workload?.firstProbe;
    });
    if (isBusy || isChanged || entry.skippedAt > performance.now() - MISSED_MS)
      for (const queue of [backlog, this.connecting]) queue.prioritize(uid);
  }

  private reconcile(entry: Served, priority?: Priority): void {
    entry.queued = false;
    this.watching.backlog.drop(refOf(entry.plane).uid);
    this.followWorkload(entry);
    this.watching.wake(WORKFLOW, entry.plane, priority);
    entry.reconciler?.onPlane(entry.plane);
  }

  /** From the first Machine until deletion. */
  private followWorkload(entry: Served): void {
    const { watching, caches } = this;
    const { plane } = entry;
    const running = entry.reconciler && plane.status?.replicas && !isDeleting(plane);
    const cluster = running ? caches.clusters.get({ ...plane.metadata, name: clusterNameOf(plane) ?? '' }) : undefined;
    if (entry.workload?.clusterUid === cluster?.metadata.uid) return;
    entry.workload?.stop.abort();
    entry.workload = undefined;
    if (!cluster) return;
    const stop = new AbortController();
    const until = { ...watching, signal: AbortSignal.any([watching.signal, stop.signal]) };
    const onFinding = (finding: Finding): void => this.onFinding(entry, finding);
    const sizes = new DatabaseSizes();
    const onSilence = (open: EtcdStream[]): void =>
      void takeLastSnapshot({ ...watching.ports, cancellation: () => until.signal }, refOf(plane), open).catch(
        (error: unknown) =>
          watching.log.warn({ cluster: cluster.metadata.name, cause: causeOf(error) }, 'the last snapshot failed'),
      );
    const firstProbe = watchWorkload(
      until,
      entry.distro,
      cluster,
      caches.secrets,
      onFinding,
      this.probes,
      sizes,
      onSilence,
    );
    entry.workload = { clusterUid: cluster.metadata.uid, stop, firstProbe, sizes };
  }

  private onFinding(entry: Served, finding: Finding): void {
    const pass = (): void => (entry.queued ? this.reconcile(entry) : entry.reconciler?.onChange('workload'));
    if (finding === 'silent') this.silent.add(refOf(entry.plane).uid, pass);
    // The reconcile that is queued will see as much.
    else if (!(finding === 'well' && entry.queued && !isPlannedOnCaches(entry.plane))) pass();
  }
}
