import { createHash, randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { causeOf } from '../../src/api/cause.js';
import { type Lease, Leases } from '../../src/api/core.js';
import { Label } from '../../src/api/names.js';
import type { Informer } from '../../src/clients/kube/informer.js';
import { ignoring, type Kube, KubeError, type Selection } from '../../src/clients/kube/kube.js';
import { NoAnswer } from '../../src/clients/kube/transport.js';
import { Reminder } from '../reminder.js';

const RENEW_MS = 1_000;
/**
 * Time is counted in this replica's own renewals, as its watch shows them. So no clock is compared with another, and a
 * stall of this process or of the API server expires nobody.
 */
const RENEWALS = { expired: 5, unready: 10, deleted: 20 };
/** A Lease that is this old when it is first seen was left behind, or its holder was alone and renews it now. A wrong clock causes only overlap. */
const ABANDONED_MS = 30_000;
/**
 * A ready replica that has not seen itself renew for this long cannot know who is left. An outage makes it unready sooner.
 * A server that answers late is most likely overloaded, and would be more so if each replica watched every cluster.
 */
const BLIND_MS = { usual: 20_000, overloaded: 300_000 };

/** This replica's part of the fleet. */
export interface Shard {
  owns(namespace: string | undefined, cluster: string): boolean;
  /** The listener hears when `owns` may answer otherwise. */
  onChange(listener: () => void): void;
}

export const WHOLE_FLEET: Shard = { owns: () => true, onChange() {} };

interface Options {
  management: Pick<Kube, 'create' | 'patch' | 'delete'>;
  watch(selection: Selection): Pick<Informer<Lease>, 'onChange' | 'tried'>;
  namespace: string;
  taskQueue: string;
  /** A replica that cannot watch, or wake workflows, leaves its part to those that can. */
  isReady(): boolean;
  /** It takes no cluster before this, since connecting to many would slow the lists that it waits for. */
  started?: Promise<unknown>;
  log: Logger;
}

/**
 * Each watcher of one task queue renews a Lease of its own, and a rendezvous hash over the live ones picks who watches a
 * cluster. It is no lock: two may watch one cluster for a while, and a replica that is in doubt watches all.
 */
export class LeaseShard implements Shard {
  private readonly name = `quorate-${randomBytes(6).toString('hex')}`;
  private readonly labels: Record<string, string>;
  private readonly peers = new Map<string, { lease: Lease; seenAt: number }>();
  private readonly listeners: (() => void)[] = [];
  /** Empty until the Leases have been listed. */
  private members: string[] = [];
  /** Since when each member has been unready while another was ready. */
  private behind = new Map<string, number>();
  private renewals = 0;
  private renewedAt = performance.now();
  private blindMs = BLIND_MS.usual;
  private listed = false;
  /** The readiness that its Lease shows. */
  private written?: boolean;

  constructor(private readonly options: Options) {
    this.labels = { [Label.watcherOf]: createHash('sha256').update(options.taskQueue).digest('hex').slice(0, 32) };
    const leases = options.watch({ namespace: options.namespace, labels: this.labels });
    leases.onChange(({ object: lease, after, initial }) => {
      const { name } = lease.metadata;
      const abandoned = initial && Date.parse(lease.spec?.renewTime ?? '') < Date.now() - ABANDONED_MS;
      if (!after && name === this.name) this.written = undefined;
      else if (!after) this.peers.delete(name);
      else if (name === this.name) this.onRenewal();
      else this.peers.set(name, { lease, seenAt: this.renewals - (abandoned ? RENEWALS.expired : 0) });
      this.update();
    });
    void Promise.all([leases.tried, options.started]).then(() => {
      this.listed = true;
      this.update();
    });
  }

  owns(namespace: string | undefined, cluster: string): boolean {
    if (this.members.length < 2) return this.members[0] === this.name;
    const score = (member: string): string =>
      createHash('sha256').update(`${member}/${namespace}/${cluster}`).digest('hex');
    const own = score(this.name);
    return this.members.includes(this.name) && this.members.every((member) => score(member) <= own);
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Renews its Lease until aborted, and then gives it up. It never fails. */
  async hold(signal: AbortSignal): Promise<void> {
    const { management, namespace, isReady, log } = this.options;
    const reminder = new Reminder(log, 'the Lease cannot be renewed, so replicas may watch the same clusters');
    const drop = (name: string): Promise<void> => management.delete(Leases, { namespace, name }).catch(() => {});
    while (!signal.aborted) {
      const ready = isReady();
      // A replica that is alone has nobody to tell that it lives.
      if (this.peers.size > 0 || this.written !== ready)
        try {
          await this.renew(ready);
          this.written = ready;
          reminder.reset();
        } catch (error) {
          if (isOverload(error)) this.blindMs = BLIND_MS.overloaded;
          reminder.warn(causeOf(error));
        }
      this.update();
      for (const [name, { seenAt }] of this.peers)
        if (this.renewals - seenAt > RENEWALS.deleted && this.peers.delete(name)) void drop(name);
      await sleep(RENEW_MS, undefined, { signal }).catch(() => {});
    }
    await Promise.race([drop(this.name), sleep(RENEW_MS, undefined, { ref: false })]);
  }

  private async renew(ready: boolean): Promise<void> {
    const { management, namespace } = this.options;
    const { apiVersion, kind } = Leases;
    const metadata = { namespace, name: this.name, labels: this.labels };
    const spec = {
      holderIdentity: ready ? `${hostname()}_${process.pid}` : '',
      leaseDurationSeconds: (RENEWALS.expired * RENEW_MS) / 1000,
      // Kubernetes takes nothing but microseconds here.
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    if (!(await management.patch(Leases, metadata, { spec }).catch(ignoring('NotFound'))))
      await management.create(Leases, { apiVersion, kind, metadata, spec });
  }

  private onRenewal(): void {
    [this.renewals, this.renewedAt, this.blindMs] = [this.renewals + 1, performance.now(), BLIND_MS.usual];
  }

  private update(): void {
    if (!this.listed) return;
    const isReady = this.options.isReady();
    if (!isReady) this.renewedAt = performance.now();
    const blind = performance.now() - this.renewedAt > this.blindMs;
    const live = [...this.peers.values()].filter(({ seenAt }) => !blind && this.renewals - seenAt < RENEWALS.expired);
    const all = [
      { name: this.name, ready: isReady },
      ...live.map(({ lease }) => ({ name: lease.metadata.name, ready: Boolean(lease.spec?.holderIdentity) })),
    ];
    // An outage begins and ends for each replica at its own moment, which is no reason to move clusters.
    const someReady = all.some(({ ready }) => ready);
    const unready = all.filter(({ ready }) => !ready).map(({ name }) => name);
    this.behind = new Map(someReady ? unready.map((name) => [name, this.behind.get(name) ?? this.renewals]) : []);
    const stays = (name: string): boolean =>
      this.members.includes(name) && this.renewals - (this.behind.get(name) ?? this.renewals) < RENEWALS.unready;
    const counted = all.filter(({ name, ready }) => ready || stays(name));
    const members = (counted.length > 0 ? counted : all).map(({ name }) => name).sort();
    if (members.join() === this.members.join()) return;
    this.members = members;
    this.options.log.info({ replicas: members.length, lease: this.name }, 'sharing the fleet');
    for (const listener of this.listeners) listener();
  }
}

function isOverload(error: unknown): boolean {
  return error instanceof NoAnswer || (error instanceof KubeError && [429, 504].includes(error.status));
}
