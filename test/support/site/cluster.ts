import type { Server } from 'node:https';
import { expect } from 'vitest';
import { Clusters } from '../../../src/api/cluster.js';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Namespaces } from '../../../src/api/core.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { Annotation } from '../../../src/api/names.js';
import { groupOf, type Resource } from '../../../src/api/resource.js';
import type { KubeClient } from '../../../src/clients/kube/client.js';
import type { MergePatch } from '../../../src/clients/kube/kube.js';
import { conditionOf } from '../../../src/objects/conditions.js';
import { ClusterFixture } from '../cluster.js';
import { until, type WorkloadCluster } from '../workload.js';
import { METAL_GROUP, MetalMachineTemplates, MetalProvider } from './metal.js';
import { type Rule, startWebhook } from './webhook.js';

export const VERSION = 'v1.34.3';

/** RSA keys take seconds on a busy machine. */
export const QUICK_KEYS = { encryptionAlgorithm: 'ECDSA-P256' };

/** One cluster, whose namespace, Cluster, control plane and template all have its name. */
export class TestCluster extends ClusterFixture {
  protected readonly patience = { timeout: 120_000, interval: 250 };
  readonly provider;
  private readonly webhooks: Server[] = [];
  private stopped = false;

  constructor(
    management: KubeClient,
    name: string,
    readonly workload: WorkloadCluster,
    private readonly journal: KubeObject[],
  ) {
    super(management, name);
    this.provider = new MetalProvider(management, name, workload);
  }

  async createNamespace() {
    await this.management.create(Namespaces, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.name } });
  }

  create<T extends KubeObject>(resource: Resource<T>, body: MergePatch) {
    const { apiVersion, kind } = resource;
    const object = { apiVersion, kind, ...body, metadata: { ...this.key, ...body.metadata } };
    return this.management.create(resource, object as T);
  }

  /** Creates the manifests. `spec` overrides fields of the control plane's. */
  async apply(spec: object = {}, { endpoint = true, host = {}, annotations = {}, cluster = {} } = {}) {
    const { name } = this;
    await this.create(MetalMachineTemplates, { spec: { template: { spec: host } } });
    await this.create(this.planes, {
      metadata: { annotations },
      spec: {
        replicas: 1,
        machineTemplate: {
          spec: { infrastructureRef: { apiGroup: METAL_GROUP, kind: MetalMachineTemplates.kind, name } },
        },
        ...this.spec,
        ...spec,
      },
    });
    const controlPlaneRef = { apiGroup: groupOf(this.planes), kind: this.planes.kind, name };
    await this.create(Clusters, { spec: { controlPlaneRef, ...cluster, ...(endpoint && this.endpoint) } });
  }

  setEndpoint() {
    return this.management.patch(Clusters, this.key, { spec: this.endpoint });
  }

  /** Every version that objects of this kind have had, in order, up to those that the API serves now. */
  async versions<T extends KubeObject>(resource: Resource<T>) {
    const mine = () =>
      this.journal.filter(({ kind, metadata }) => kind === resource.kind && metadata.namespace === this.name) as T[];
    const present = (await this.management.list(resource, { namespace: this.name })).map(resourceVersionOf);
    await until(() => expect(mine().map(resourceVersionOf)).toEqual(expect.arrayContaining(present)));
    return mine();
  }

  /** The names of all objects of this kind that have ever existed. */
  async everMade(resource: Resource) {
    return [...new Set((await this.versions(resource)).map(({ metadata }) => metadata.name))];
  }

  async intercept<T extends KubeObject>(rule: Rule<T>) {
    this.webhooks.push(await startWebhook(this.management, this.name, rule));
  }

  /** Deletes the Cluster, waits until it is gone, and frees its processes. */
  async delete() {
    await this.management.delete(Clusters, this.key);
    await until(async () => expect(await this.cluster()).toBeUndefined());
    await this.stop();
  }

  async stop() {
    if (this.stopped) return;
    this.stopped = true;
    await this.provider.stop();
    await this.workload.stop();
    for (const server of this.webhooks) server.close().closeAllConnections();
  }

  protected get spec(): object {
    return { version: VERSION, kubeadmConfigSpec: { clusterConfiguration: QUICK_KEYS } };
  }

  /** All is healthy, and nothing is left to do. */
  protected async expectAtRest(plane: ControlPlane) {
    expect(this.provider.failures).toEqual([]);
    const among = (wanted: string, types: string[]) =>
      types
        .map((type) => conditionOf(plane, type) ?? { type })
        .filter((one) => !('status' in one) || one.status !== wanted);
    expect([
      ...among('False', ['Waiting', 'Blocked', 'RollingOut']),
      ...among('True', [
        'Settled',
        'Available',
        'EtcdClusterHealthy',
        'ControlPlaneComponentsHealthy',
        'MachinesReady',
      ]),
    ]).toEqual([]);
    expect(plane.metadata.annotations?.[Annotation.intent]).toBeUndefined();
    await this.expectHousekeepingDone(plane);
    expect(conditionOf((await this.cluster()) ?? {}, 'Available')?.status).toBe('True');
  }

  protected async expectHousekeepingDone({ spec }: ControlPlane) {
    const dated = (await this.machines()).map((machine) => Boolean(machine.status?.certificatesExpiryDate));
    expect(dated).toEqual(Array(spec.replicas).fill(true));
  }

  private get endpoint() {
    return { controlPlaneEndpoint: { host: '127.0.0.1', port: this.workload.api.port } };
  }
}

function resourceVersionOf({ metadata }: KubeObject) {
  return metadata.resourceVersion;
}
