import { expect, vi } from 'vitest';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Secrets } from '../../../src/api/core.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { hasAnnotation } from '../../../src/api/objects.js';
import { KubeClient } from '../../../src/clients/kube/client.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { secretText } from '../../../src/clients/kube/secret-data.js';
import { selfContainedConfig } from '../../../src/clients/kube/self-contained.js';
import { conditionOf, isTrue } from '../../../src/objects/conditions.js';
import { ClusterFixture, countsOf, namesOf, type Wanted } from '../cluster.js';
import type { Site } from './site.js';

const PATIENCE = { timeout: 8 * 60_000, interval: 1000 };

export function eventually<T>(attempt: () => Promise<T>): Promise<T> {
  return vi.waitFor(attempt, PATIENCE);
}

export const madeByQuorate = (machine: Machine) => hasAnnotation(machine, Annotation.stamp);

/** A cluster of the in-memory provider, alone in a namespace of its name. */
export class InMemoryCluster extends ClusterFixture {
  protected readonly patience = PATIENCE;
  /** Every Machine that there has been, as first seen, with those that were there beside it. */
  readonly births: { machine: Machine; beside: Machine[] }[] = [];
  private readonly stopping = new AbortController();

  constructor(
    private readonly site: Site,
    name: string,
  ) {
    super(site.kube, name);
    const options = { selection: this.selection, signal: this.stopping.signal, onError: console.error };
    const informer = new Informer(async () => site.kube, Machines, options);
    informer.onChange(({ after: machine }) => {
      if (!machine || this.births.some((birth) => birth.machine.metadata.uid === machine.metadata.uid)) return;
      this.births.push({ machine, beside: informer.all().filter((other) => other !== machine) });
    });
  }

  stopWatching() {
    this.stopping.abort();
  }

  /** With `apply`, since the provider panics on a DevCluster that has no annotation at all. */
  create(items: object[]) {
    return this.site.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  }

  kubectl(...args: string[]) {
    return this.site.kubectl(['--namespace', this.name, ...args]);
  }

  patch(kind: string, spec: object) {
    return this.kubectl('patch', kind, this.name, '--type=merge', '--patch', JSON.stringify({ spec }));
  }

  async handover(verb: 'takeover' | 'release') {
    return (await this.site.quorate([verb, this.name, '--namespace', this.name])).items[0];
  }

  async shadow() {
    return (await this.site.quorate(['shadow', '--namespace', this.name], 'shadow')).items[0];
  }

  /** A ClusterClass makes up the name. */
  override async plane() {
    return (await this.management.list(this.planes, this.selection))[0];
  }

  async workload<T>(use: (kube: KubeClient) => Promise<T>): Promise<T> {
    const secret = await this.site.kube.get(Secrets, { ...this.selection, name: `${this.name}-kubeconfig` });
    const kube = new KubeClient(selfContainedConfig(secretText(secret, 'value') ?? '', 'its kubeconfig'));
    return use(kube).finally(() => kube.close());
  }

  /** What neither a handover nor a move may change, except that a move gives Machines new UIDs. */
  async identity() {
    const secrets = ['ca', 'etcd', 'proxy', 'sa'].map((purpose) => `secret/${this.name}-${purpose}`);
    return {
      uids: (await this.allMachines()).map(({ metadata }) => metadata.uid),
      members: await this.members(),
      authorities: await this.kubectl('get', ...secrets, '-o', 'jsonpath={.items[*].data}'),
    };
  }

  /** Waits until the control plane, its Machines, upstream's core and etcd all agree that it is as wanted. */
  override async settled(wanted: Wanted) {
    const machines = await super.settled(wanted);
    expect(Object.keys(await this.members()).sort()).toEqual(namesOf(machines));
    return machines;
  }

  protected async expectAtRest(plane: ControlPlane) {
    const cluster = await this.cluster();
    expect(cluster?.status).toMatchObject({ controlPlane: countsOf(plane.spec.replicas) });
    expect(conditionOf(cluster, 'Available')?.status).toBe('True');
    expect((await this.machines()).filter((machine) => !isTrue(machine, 'Ready'))).toEqual([]);
  }

  private async members() {
    const { workload } = await this.site.quorate(['snapshot', this.name, '--namespace', this.name]);
    expect(workload.etcd).toHaveProperty('members');
    return Object.fromEntries(workload.etcd.members.map(({ name, id }: Record<string, string>) => [name, id]));
  }
}
