import { expect } from 'vitest';
import { parse } from 'yaml';
import { Events, Secrets } from '../../../src/api/core.js';
import { KubeOneDeployments, KubeOneMachines, KubeOneSets, OsConfigs } from '../../../src/api/kubeone.js';
import type { KubeObject } from '../../../src/api/meta.js';
import { asController, isOwnedBy } from '../../../src/api/objects.js';
import type { KubeClient } from '../../../src/clients/kube/client.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import { until } from '../workload/server.js';
import * as make from './objects.js';
import { identityOf } from './token-auth.js';

const namespace = 'kube-system';
const BOOT = 'cloud-init-settings';

/** A MachineDeployment that OSM, or its double, has rendered. The test plays machine-controller and the nodes. */
export class TestPool {
  private constructor(
    private readonly kube: KubeClient,
    readonly name: string,
    private readonly set: KubeObject,
  ) {}

  static async create(kube: KubeClient, name: string, profile?: string, os?: string) {
    const deployment = await kube.create(KubeOneDeployments, make.deployment(name, profile, os));
    const metadata = { namespace, name, ownerReferences: [asController(deployment)] };
    const set = await kube.create(KubeOneSets, { apiVersion: KubeOneSets.apiVersion, kind: 'MachineSet', metadata });
    const pool = new TestPool(kube, name, set);
    await until(async () => expect(await pool.boot('bootstrap')).toBeDefined());
    return pool;
  }

  get kubeconfigKey() {
    return { namespace: BOOT, name: `${make.keyOf(this.name)}-kubelet-bootstrap-config` };
  }

  boot(part: 'bootstrap' | 'provisioning') {
    return this.kube.get(Secrets, { namespace: BOOT, name: `${this.name}-kube-system-${part}-config` });
  }

  deployment() {
    return this.kube.get(KubeOneDeployments, { namespace, name: this.name });
  }

  config() {
    return this.kube.get(OsConfigs, { namespace, name: `${this.name}-kube-system-config` });
  }

  labelled() {
    return this.kube.list(Secrets, { namespace, labels: { [make.TOKEN_LABEL]: make.keyOf(this.name) } });
  }

  addMachine(suffix = 'new', status = {}) {
    const metadata = { namespace, name: `${this.name}-${suffix}`, ownerReferences: [asController(this.set)] };
    const machine = { apiVersion: KubeOneMachines.apiVersion, kind: 'Machine', metadata };
    return this.kube.create(KubeOneMachines, { ...machine, status });
  }

  async machines() {
    const all = await this.kube.list(KubeOneMachines, { namespace });
    return all.filter((machine) => isOwnedBy(machine, this.set)).map(({ metadata }) => metadata.name);
  }

  /** As the token cleaner does an hour after the pool's last change. */
  async loseToken() {
    for (const { metadata } of await this.labelled()) await this.kube.delete(Secrets, metadata);
  }

  async expireIn(ms: number) {
    const data = secretData({ expiration: make.timeAt(Date.now() + ms) });
    for (const { metadata } of await this.labelled()) await this.kube.patch(Secrets, metadata, { data });
  }

  grow() {
    return this.kube.patch(KubeOneDeployments, { namespace, name: this.name }, { spec: { replicas: 2 } });
  }

  async delete() {
    const key = { namespace, name: this.name };
    await this.kube.patch(KubeOneDeployments, key, { metadata: { finalizers: null } });
    await this.kube.delete(KubeOneDeployments, key);
  }

  /** What the kubelet of a server that booted now would present. */
  async nodeToken(): Promise<string | undefined> {
    const { write_files: files } = parse(secretText(await this.boot('provisioning'), 'cloud-config') ?? '');
    const baked = files.find(({ path }) => path === make.KUBELET_KUBECONFIG);
    const text = baked
      ? atob(baked.content)
      : secretText(await this.kube.get(Secrets, this.kubeconfigKey), 'kubeconfig');
    return text && parse(text).users[0].user.token;
  }

  async nodeIsAccepted() {
    const token = await this.nodeToken();
    return token !== undefined && ((await identityOf(this.kube, token))?.groups.includes(make.GROUP) ?? false);
  }

  async events() {
    const fields = { 'involvedObject.name': this.name, source: 'quorate-join-guard' };
    return (await this.kube.list(Events, { namespace, fields })).map(({ reason }) => reason).sort();
  }
}
