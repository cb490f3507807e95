import { expect, vi } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Label } from '../../src/api/names.js';
import type { Resource } from '../../src/api/resource.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { conditionOf } from '../../src/objects/conditions.js';

export const inPlane = ({ metadata }: KubeObject) => Label.controlPlane in (metadata.labels ?? {});
export const namesOf = (objects: KubeObject[]) => objects.map(({ metadata }) => metadata.name).sort();

/** What a settled control plane has. Without `replicas`, it has as many as its spec asks for. */
export interface Wanted {
  replicas?: number;
  version?: string;
}

export const countsOf = (replicas?: number) => ({
  replicas,
  readyReplicas: replicas,
  availableReplicas: replicas,
  upToDateReplicas: replicas,
});

/** A cluster that is alone in its namespace, as a test reads, edits and waits for it, whatever its hosts are. */
export abstract class ClusterFixture {
  readonly planes: Resource<ControlPlane> = KubeadmControlPlanes;
  /** How long `settled` waits, and how often it looks, in milliseconds. */
  protected abstract readonly patience: { timeout: number; interval: number };

  constructor(
    protected readonly management: KubeClient,
    /** The Cluster's. */
    readonly name: string,
    /** The control plane's. */
    readonly key = { namespace: name, name },
  ) {}

  get selection() {
    return { namespace: this.key.namespace };
  }

  cluster() {
    return this.management.get(Clusters, { ...this.selection, name: this.name });
  }

  async plane(): Promise<ControlPlane> {
    const plane = await this.management.get(this.planes, this.key);
    if (!plane) throw new Error(`there is no control plane ${this.key.name}`);
    return plane;
  }

  async condition(type: string) {
    return conditionOf(await this.plane(), type);
  }

  /** Merges these fields into the control plane's spec. */
  edit(spec: object) {
    return this.management.patch(this.planes, this.key, { spec });
  }

  /** With the workers. */
  allMachines(): Promise<Machine[]> {
    return this.management.list(Machines, this.selection);
  }

  /** The control plane's. */
  async machines(): Promise<Machine[]> {
    return (await this.allMachines()).filter(inPlane);
  }

  async machineNames(): Promise<string[]> {
    return namesOf(await this.machines());
  }

  /** Waits until the status speaks of the present spec, and that is met. Resolves with the control plane's Machines. */
  settled({ replicas, version }: Wanted = {}): Promise<Machine[]> {
    return vi.waitFor(async () => {
      const plane = await this.plane();
      const wanted = replicas ?? plane.spec.replicas;
      await this.expectAtRest(plane);
      expect(plane.status).toMatchObject({ ...countsOf(wanted), observedGeneration: plane.metadata.generation });
      const machines = await this.machines();
      expect(machines).toHaveLength(wanted);
      if (version) {
        expect(plane.status).toMatchObject({ version });
        expect(machines.map(({ spec }) => spec.version)).toEqual(Array(wanted).fill(version));
      }
      return machines;
    }, this.patience);
  }

  /** What else has to hold, on these hosts, before the control plane counts as settled. */
  protected abstract expectAtRest(plane: ControlPlane): Promise<void> | void;
}
