import { causeOf } from '../../src/api/cause.js';
import { Namespaces } from '../../src/api/core.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import { KubeObject } from '../../src/api/meta.js';
import { isDeleting } from '../../src/api/objects.js';
import { namespaced, type Resource } from '../../src/api/resource.js';
import type { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { plainCluster } from './manifests.js';

export const REPLICAS = 3;
const DEADLINE_MS = 30 * 60_000;

export interface View {
  plane: KubeadmControlPlane;
  machines: Machine[];
}

/** The benchmark's control planes and their Machines, as two watches show them. */
export class Planes {
  readonly names: string[] = [];
  /** By `performance.now()`. */
  changedAt = 0;
  private readonly planes: Informer<KubeadmControlPlane>;
  private readonly machines = new Map<string, Map<string, Machine>>();
  private readonly listeners = new Set<(name: string) => void>();

  constructor(
    private readonly kube: KubeClient,
    private readonly signal: AbortSignal,
  ) {
    this.planes = this.informer(KubeadmControlPlanes);
    this.planes.onChange(({ object }) => this.changed(object.metadata.name));
    this.informer(Machines).onChange(({ object: { metadata, spec }, after }) => {
      const machines = this.machines.get(spec.clusterName) ?? new Map<string, Machine>();
      if (after) machines.set(metadata.name, after);
      else machines.delete(metadata.name);
      this.machines.set(spec.clusterName, machines);
      this.changed(spec.clusterName);
    });
  }

  informer<T extends KubeObject>(resource: Resource<T>): Informer<T> {
    const onError = (error: unknown): void => console.error(`the watch on ${resource.plural} broke: ${causeOf(error)}`);
    return new Informer(async () => this.kube, resource, { signal: this.signal, onError });
  }

  view(name: string): View {
    const plane = this.planes.get({ namespace: name, name });
    if (!plane) throw new Error(`control plane ${name} has not been seen`);
    return { plane, machines: [...(this.machines.get(name)?.values() ?? [])] };
  }

  /** Looks now and after each change, until the answer is something. It is nothing when patience runs out. */
  find<T>(name: string, look: (view: View) => T | undefined, timeoutMs: number): Promise<T | undefined> {
    return new Promise((resolve) => {
      const end = (found?: T): void => {
        clearTimeout(overdue);
        this.listeners.delete(listener);
        resolve(found);
      };
      const listener = (changed: string): void => {
        const found = changed === name && this.planes.get({ namespace: name, name }) && look(this.view(name));
        if (found) end(found);
      };
      const overdue = setTimeout(end, timeoutMs).unref();
      this.listeners.add(listener);
      listener(name);
    });
  }

  async until(name: string, what: string, holds: (view: View) => boolean): Promise<void> {
    if (!(await this.find(name, holds, DEADLINE_MS))) throw new Error(`${name} was not ${what} in time`);
  }

  async create(): Promise<void> {
    const name = `plane-${this.names.length + 1}`;
    this.names.push(name);
    for (const object of plainCluster(name)) {
      const { apiVersion, kind } = object;
      await this.kube.create(kind === Namespaces.kind ? Namespaces : namespaced(apiVersion, kind, KubeObject), object);
    }
    await this.until(name, 'built', isSettled);
  }

  private changed(name: string): void {
    this.changedAt = performance.now();
    for (const listener of this.listeners) listener(name);
  }
}

/** Only Machines of the wanted version are left, and the status says so. */
export function isSettled({ plane: { metadata, spec, status }, machines }: View): boolean {
  if (!status || status.observedGeneration !== metadata.generation || status.version !== spec.version) return false;
  const counts = [status.replicas, status.upToDateReplicas, status.readyReplicas, status.availableReplicas];
  return (
    [...counts, machines.length].every((count) => count === REPLICAS) &&
    machines.every((machine) => machine.spec.version === spec.version && !isDeleting(machine))
  );
}
