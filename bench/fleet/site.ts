import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';
import type { MergePatch } from '../../src/clients/kube/kube.js';
import { summaryOf } from '../../src/control-plane/explain/summary.js';
import { LOOPBACK, portFor } from '../../src/local/stack/ports.js';
import { type Running, startServer } from '../../src/local/stack/server.js';
import { type Stack, startStack } from '../../src/local/stack/stack.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { standaloneResources } from '../../src/standalone/crds/install.js';
import { QUORATE_ENV } from '../environment.js';
import { childNamed } from '../meter.js';
import { requestsTo } from '../requests.js';
import { startBenchTemporal, temporalPids } from '../temporal.js';
import { type PlaneKey, Planes } from './planes.js';
import { Hosts, HostTemplates, playCore } from './world/core.js';
import { Network } from './world/network.js';

const TIMEOUT_MS = 60 * 60_000;
const POLL_MS = 50;

export type Replica = Running & { pid: number; logPath: string; metricsUrl: string };

/** A real management API server and Temporal, `quorate run --all`, and in this process the rest of the world. */
export class Site {
  readonly keys: PlaneKey[] = [];
  readonly replicas: Replica[] = [];
  readonly management: KubeClient;
  readonly temporal: Client;
  readonly planes: Planes;
  readonly controlPlanes: Informer<KubeadmControlPlane>;
  readonly machines: Informer<Machine>;
  /** When Quorate last read all of each cluster, as every activity does. */
  readonly lookedAt = new Map<string, number>();
  looks = 0;
  private started = 0;
  private temporalServer: Running;
  private readonly failures: unknown[];
  private readonly stopping = new AbortController();

  static async start(dir: string): Promise<Site> {
    const stack = await startStack(dir, [...standaloneResources, Hosts, HostTemplates], [], startBenchTemporal);
    return new Site(dir, stack, await Network.start());
  }

  private constructor(
    private readonly dir: string,
    private readonly stack: Stack,
    readonly network: Network,
  ) {
    const management = stack.management.client;
    const options = { signal: this.stopping.signal, onError: (error: unknown) => console.error(error) };
    this.management = management;
    this.temporalServer = stack.temporal;
    this.temporal = new Client({ connection: Connection.lazy({ address: stack.temporal.address }) });
    this.planes = new Planes(management, network);
    this.controlPlanes = new Informer(async () => management, KubeadmControlPlanes, options);
    this.machines = new Informer(async () => management, Machines, options);
    this.failures = playCore(management, this.machines, network);
    network.onLook = (name) => {
      this.looks++;
      this.lookedAt.set(name, performance.now());
    };
  }

  startQuorate(...flags: string[]): Promise<Replica> {
    return this.start('run', '--all', ...flags);
  }

  async start(...command: string[]): Promise<Replica> {
    const logPath = join(this.dir, `quorate-${++this.started}.log`);
    const port = await portFor(this.dir, `quorate-${this.started}`);
    const { pid = 0, ...running } = await startServer({
      name: 'quorate',
      command: [process.execPath, join(PACKAGE_ROOT, 'bin', 'quorate.js'), ...command, `--health-port=${port}`],
      logPath,
      env: {
        ...this.commandEnv,
        NODE_OPTIONS: undefined,
        ...QUORATE_ENV,
      },
    });
    const replica = { ...running, pid, logPath, metricsUrl: `http://${LOOPBACK}:${port}/metrics` };
    this.replicas.push(replica);
    return replica;
  }

  async stopQuorate(): Promise<void> {
    await Promise.all(this.replicas.splice(0).map((replica) => replica.stop()));
  }

  async withoutTemporal(ms: number): Promise<void> {
    await this.temporalServer.stop();
    await sleep(ms);
    this.temporalServer = await startBenchTemporal(join(this.dir, 'temporal'));
  }

  /** What a command needs to find this site. */
  get commandEnv(): Record<string, string> {
    return {
      KUBECONFIG: this.stack.management.kubeconfigPath,
      TEMPORAL_ADDRESS: this.stack.temporal.address,
      TEMPORAL_CONFIG_FILE: join(this.dir, 'temporal.toml'),
    };
  }

  get temporalAddress(): string {
    return this.stack.temporal.address;
  }

  get uiUrl(): string {
    return this.stack.temporal.uiUrl;
  }

  /** `simulated` is this process. Further replicas are `quorate2` and so on. */
  pids(): { quorate: number } & Record<string, number> {
    return {
      quorate: this.replicas[0]?.pid ?? 0,
      ...Object.fromEntries(this.replicas.slice(1).map(({ pid }, index) => [`quorate${index + 2}`, pid])),
      ...temporalPids(),
      apiServer: childNamed('kube-apiserver'),
      etcd: childNamed('etcd'),
      simulated: process.pid,
    };
  }

  /** The requests so far that could have changed an object, in the management cluster or in a workload cluster. */
  async writes(): Promise<number> {
    return (await requestsTo(this.management)).writes + this.network.writes;
  }

  /** The same request as `kubectl patch --type=merge` sends. Resolves with the new generation. */
  async edit(key: PlaneKey, spec: MergePatch): Promise<number> {
    return (await this.management.patch(KubeadmControlPlanes, key, { spec })).metadata.generation ?? 0;
  }

  machinesOf({ name }: PlaneKey): Machine[] {
    return this.machines.all().filter(({ spec }) => spec.clusterName === name);
  }

  isSettled(key: PlaneKey, generation = 0): boolean {
    const plane = this.controlPlanes.get(key);
    if (!plane || (plane.metadata.generation ?? 0) < generation) return false;
    const { state, replicas } = summaryOf(plane, []);
    return state === 'Settled' && [replicas.current, replicas.ready].every((count) => count === replicas.desired);
  }

  settled(key: PlaneKey, generation?: number): Promise<void> {
    return this.until(`${key.name} has settled`, () => this.isSettled(key, generation));
  }

  async until(what: string, holds: () => boolean, pollMs = POLL_MS): Promise<void> {
    for (const deadline = Date.now() + TIMEOUT_MS; !holds(); await sleep(pollMs)) {
      if (this.failures.length > 0) throw this.failures[0];
      if (Date.now() < deadline) continue;
      const plane = this.controlPlanes.all().find(({ metadata }) => !this.isSettled(metadata as PlaneKey));
      throw new Error(`gave up waiting until ${what}. ${plane ? JSON.stringify(summaryOf(plane, [])) : ''}`);
    }
  }

  /** Until Quorate has looked at every cluster since `since`, and then at none for `quietMs`. */
  rested(since: number, quietMs: number): Promise<void> {
    const isRested = (key: PlaneKey): boolean => {
      const at = this.lookedAt.get(key.name) ?? -1;
      return at >= since && at + quietMs < performance.now() && this.isSettled(key);
    };
    return this.until('the fleet is at rest', () => this.keys.every(isRested), 500);
  }

  async stop(): Promise<void> {
    await this.stopQuorate();
    this.stopping.abort();
    for (const { name } of this.keys) this.network.remove(name);
    await this.temporal.connection.close();
    this.management.close();
    await this.temporalServer.stop();
    await this.stack.stop();
  }
}
