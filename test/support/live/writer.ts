import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { secretName } from '../../../src/api/names.js';
import { KubeClient } from '../../../src/clients/kube/client.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { selfContainedConfig } from '../../../src/clients/kube/self-contained.js';

const PAUSE_MS = 250;
const namespace = 'default';

/** A client of a workload cluster that creates ConfigMaps without end, from the moment it has a kubeconfig. */
export class Writer {
  readonly acknowledged: { name: string; at: number }[] = [];
  private client?: KubeClient;
  private stopped = false;
  private readonly writing: Promise<void>;

  constructor(
    private readonly management: Kube,
    private readonly cluster: string,
  ) {
    this.writing = this.run();
  }

  /** The acknowledged writes that the cluster does not have. */
  async lost(): Promise<string[]> {
    const written = this.acknowledged.map(({ name }) => name);
    const found = await (await this.connect()).list(ConfigMaps, { namespace });
    const present = new Set(found.map(({ metadata }) => metadata.name));
    return written.filter((name) => !present.has(name));
  }

  /** After a restore: forgets the writes that it has lost, and resolves with when those were acknowledged. */
  async forgetLost(): Promise<number[]> {
    const lost = new Set(await this.lost());
    const times = this.acknowledged.filter(({ name }) => lost.has(name)).map(({ at }) => at);
    this.acknowledged.splice(0, Infinity, ...this.acknowledged.filter(({ name }) => !lost.has(name)));
    return times;
  }

  /** As a person does between the phases of a CA rotation. */
  takeNewKubeconfig(): void {
    const old = this.client;
    this.client = undefined;
    // A write may be on its way.
    setTimeout(() => old?.close(), 10_000).unref();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.writing;
    this.client?.close();
  }

  private async run(): Promise<void> {
    for (let count = 0; !this.stopped; count++) {
      // A write that fails promises nothing, either way.
      await this.write(`write-${count}`).catch(() => {});
      await sleep(PAUSE_MS);
    }
  }

  private async write(name: string): Promise<void> {
    const client = await this.connect();
    await client.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } });
    this.acknowledged.push({ name, at: Date.now() });
  }

  /** It keeps the first kubeconfig, so a cluster whose CA changes shuts it out. */
  private async connect(): Promise<KubeClient> {
    if (this.client) return this.client;
    const name = secretName(this.cluster, 'kubeconfig');
    const kubeconfig = secretText(await this.management.get(Secrets, { namespace, name }), 'value');
    this.client ??= new KubeClient(selfContainedConfig(kubeconfig ?? '', `Secret ${name}`));
    return this.client;
  }
}
