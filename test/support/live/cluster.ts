import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import type { Machine } from '../../../src/api/machine.js';
import { Label } from '../../../src/api/names.js';
import type { DevFolder } from '../../../src/cli/demo/dev-folder.js';
import { DevProcess } from '../../../src/cli/demo/dev-process.js';
import { isSettled, progressOf } from '../../../src/cli/demo/progress.js';
import { Story } from '../../../src/cli/demo/story.js';
import type { Fault } from '../../../src/cli/dev/fault.js';
import { conditionOf, isTrue } from '../../../src/objects/conditions.js';
import { ClusterFixture, type Wanted } from '../cluster.js';
import { etcdLeader, etcdMembers, etcdServers } from './etcdctl.js';
import { Witness } from './witness.js';
import { Writer } from './writer.js';

export const CLUSTER = 'demo';
export const PLANE = 'demo-control-plane';
const DEADLINE_MS = 8 * 60_000;
/** For what is true already, and only has to be read on a busy host. */
export const SOON = { timeout: 60_000, interval: 500 };

/** Its Node and its etcd member have this name too. It is the Machine's own, unless hosts are reused. */
export function hostNameOf({ status }: Machine): string | undefined {
  return status?.addresses?.find(({ type }) => type === 'Hostname')?.address;
}

/** The cluster of `examples/cluster.yaml` under `quorate dev`, with a client writing to it and a witness watching. */
export class LiveCluster extends ClusterFixture {
  protected readonly patience = SOON;
  readonly dir: string;
  readonly demo: Story;
  readonly writer: Writer;
  readonly witness: Witness;
  private readonly startedAt = Date.now();
  private kubeconfig?: string;

  constructor(readonly dev: DevFolder) {
    super(dev.management, CLUSTER, { namespace: 'default', name: PLANE });
    this.dir = dev.dir;
    this.demo = new Story(dev, (line) => this.say(line));
    this.writer = new Writer(dev.management, CLUSTER);
    this.witness = new Witness(dev, CLUSTER);
  }

  say(line: string): void {
    console.log(`${new Date(Date.now() - this.startedAt).toISOString().slice(14, 19)}  ${line}`);
  }

  kubectl(...args: string[]): Promise<string> {
    return this.dev.run('kubectl', ...args);
  }

  /** Runs `quorate local` on these Machines, all at once. */
  async local(fault: Fault, ...machines: string[]): Promise<void> {
    for (const said of await Promise.all(machines.map((name) => this.dev.run('quorate', 'local', fault, name))))
      this.say(said);
  }

  async inWorkload(...args: string[]): Promise<string> {
    return this.kubectl('--kubeconfig', await this.workloadKubeconfig(), ...args);
  }

  /** After the CAs have changed. */
  takeNewKubeconfig(): void {
    this.kubeconfig = undefined;
    this.writer.takeNewKubeconfig();
  }

  /** Saved once, since the command takes a second of CPU and `inWorkload` is polled. */
  private async workloadKubeconfig(): Promise<string> {
    this.kubeconfig ??= await this.dev.kubeconfigOf(CLUSTER);
    return this.kubeconfig;
  }

  patch(kind: string, name: string, spec: object): Promise<string> {
    return this.kubectl('patch', kind, name, '--type', 'merge', '-p', JSON.stringify({ spec }));
  }

  async apply(object: object, ...flags: string[]): Promise<void> {
    const path = join(this.dir, 'applied.json');
    await writeFile(path, JSON.stringify(object));
    await this.kubectl('apply', '-f', path, ...flags);
  }

  async applyInWorkload(object: object, ...flags: string[]): Promise<void> {
    await this.apply(object, '--kubeconfig', await this.workloadKubeconfig(), ...flags);
  }

  /** Replaces the example's health check, whose timeouts are too long to wait for. */
  checkHealth({ unknownSeconds, startupSeconds = 600 }: { unknownSeconds: number; startupSeconds?: number }) {
    return this.apply({
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'MachineHealthCheck',
      metadata: { name: PLANE },
      spec: {
        clusterName: CLUSTER,
        selector: { matchLabels: { 'cluster.x-k8s.io/control-plane-name': PLANE } },
        checks: {
          nodeStartupTimeoutSeconds: startupSeconds,
          unhealthyNodeConditions: [{ type: 'Ready', status: 'Unknown', timeoutSeconds: unknownSeconds }],
        },
      },
    });
  }

  /** The name of the Machine that is on this host. */
  async machineOn(host: string): Promise<string | undefined> {
    return (await this.machines()).find((machine) => hostNameOf(machine) === host)?.metadata.name;
  }

  /** The Machines' names, with that of the etcd leader first. */
  async leaderFirst(): Promise<string[]> {
    const leader = await this.machineOn(await this.until('an etcd leader', () => etcdLeader(this.dir)));
    return [leader, ...(await this.machineNames()).filter((name) => name !== leader)];
  }

  until<T>(what: string, look: () => Promise<T | false | undefined>): Promise<T> {
    return this.dev.until(what, DEADLINE_MS, look);
  }

  /** Waits until the control plane's status gives this reason for standing still, and resolves with its message. */
  async held(type: 'Waiting' | 'Blocked', reason: string): Promise<string | undefined> {
    const plane = await this.demo.follow(
      `${type} to give the reason ${reason}`,
      (seen) => isTrue(seen, type) && conditionOf(seen, type)?.reason === reason,
    );
    return conditionOf(plane, type)?.message;
  }

  /** Waits until the control plane is blocked, for whatever reason, with a message that names this. */
  async blockedOn(name: string): Promise<void> {
    await this.demo.follow(
      `a block that names ${name}`,
      (plane) => isTrue(plane, 'Blocked') && Boolean(conditionOf(plane, 'Blocked')?.message?.includes(name)),
    );
  }

  /** Waits until the status says that all is well, `created` Machines into the story, and checks that it is so. */
  override async settled({ created, ...wanted }: Wanted & { replicas: number; created: number }): Promise<Machine[]> {
    await this.demo.follow(
      'the control plane to settle',
      (plane) => this.witness.machines.created.length >= created && isSettled(plane),
    );
    // The status may not run ahead of the Machines.
    expect(await this.machines()).toHaveLength(wanted.replicas);
    const machines = await super.settled(wanted);
    const hosts = machines.map(hostNameOf).sort();
    const members = async () =>
      (await etcdMembers(this.dir))?.map(({ name, isLearner }) => (isLearner ? `learner ${name}` : name)).sort();
    await expect.poll(members, SOON).toEqual(hosts);
    await expect.poll(() => etcdServers(this.dir), SOON).toEqual(hosts);
    const nodes = () =>
      this.inWorkload('get', 'nodes', '-l', Label.controlPlaneNode, '-o', 'jsonpath={.items[*].metadata.name}');
    await expect.poll(nodes, SOON).toBe(hosts.join(' '));
    expect(this.witness.machines.created).toHaveLength(created);
    return machines;
  }

  protected expectAtRest(plane: ControlPlane): void {
    expect(isSettled(plane), progressOf(plane)).toBe(true);
  }

  /** Saves what Quorate sees, for whoever has to find out why a story failed. */
  async saveSnapshot(): Promise<void> {
    await writeFile(join(this.dir, 'snapshot.yaml'), await this.dev.run('quorate', 'snapshot', PLANE));
  }

  /** The cluster takes a write now, and has every one that it ever acknowledged. */
  async keptEveryWrite(): Promise<void> {
    const { acknowledged } = this.writer;
    const sofar = acknowledged.length;
    await expect.poll(() => acknowledged.length, SOON).toBeGreaterThan(sofar);
    await expect.poll(() => this.writer.lost(), SOON).toEqual([]);
  }
}

/** Starts `quorate dev` for a test file. Returns its `test`, for stories that follow each other on the one cluster. */
export function storiesOnOneCluster(devFlags: string[] = []) {
  let dev: DevProcess | undefined;
  let live: LiveCluster;
  const { story, isBroken } = storiesOf(() => live);

  beforeAll(async () => {
    dev = new DevProcess(await realpath(await mkdtemp(join(tmpdir(), 'quorate-e2e-'))), undefined, devFlags);
    live = new LiveCluster(await dev.ready());
  });

  afterAll(async () => {
    if (!dev) return;
    live?.witness.stop();
    await live?.writer.stop();
    const { exitCode, stderr } = await dev.stop();
    if (isBroken() || exitCode !== 0) console.error(`The logs are in ${dev.dir}.`);
    else await rm(dev.dir, { recursive: true, force: true });
    expect(exitCode, stderr).toBe(0);
  });

  return story;
}

export function storiesOf(cluster: () => LiveCluster) {
  let broken = false;
  const story = (title: string, tell: (live: LiveCluster) => Promise<void>) =>
    test(title, async ({ skip }) => {
      const live = cluster();
      skip(broken, 'an earlier story left the cluster in an unknown state');
      broken = true;
      const { witness, writer } = live;
      const earlier = writer.acknowledged.length;
      witness.turnPage();
      await tell(live).catch(async (error) => {
        await live.saveSnapshot().catch(console.error);
        throw error;
      });
      expect(await witness.verdict()).toEqual([]);
      broken = false;

      const times = writer.acknowledged.slice(earlier).map(({ at }) => at);
      const gapMs = Math.max(0, ...times.slice(1).map((at, index) => at - times[index]));
      live.say(`${times.length} writes acknowledged, at most ${(gapMs / 1000).toFixed(1)} s apart`);
    });
  return { story, isBroken: () => broken };
}
