import { expect } from 'vitest';
import { stringify } from 'yaml';
import { Clusters } from '../../../src/api/cluster.js';
import { Secrets } from '../../../src/api/core.js';
import { RKE2Configs } from '../../../src/api/rke2-config.js';
import { RKE2ControlPlanes } from '../../../src/api/rke2-control-plane.js';
import { ignoring } from '../../../src/clients/kube/kube.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { isTrue } from '../../../src/objects/conditions.js';
import { namesOf } from '../cluster.js';
import { TestCluster } from '../site/cluster.js';
import { CONFIG_PATH, Rke2Servers } from './servers.js';

export const RKE2_VERSION = { old: 'v1.33.4+rke2r1', new: 'v1.34.3+rke2r1' };

export class Rke2Cluster extends TestCluster {
  override readonly planes = RKE2ControlPlanes;
  override readonly provider = new Rke2Servers(this.management, this.name, this.workload);

  /** For a site that has no bootstrap provider: renders as much boot data as the servers read. */
  rendersBootData() {
    this.provider.beforeEachPass = () => this.render();
    for (const resource of [Clusters, this.planes]) this.provider.watch(resource);
    return this;
  }

  members() {
    return this.provider.members();
  }

  protected override get spec() {
    return {
      version: RKE2_VERSION.old,
      rolloutStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } },
      registrationMethod: 'internal-only-ips',
    };
  }

  protected override async expectHousekeepingDone() {
    const machines = await this.machines();
    expect(machines.filter((machine) => !isTrue(machine, 'NodeMetadataUpToDate'))).toEqual([]);
    expect(await this.members()).toEqual(namesOf(machines));
    // A host reports its address last, so all can be healthy before it is offered.
    expect((await this.plane()).status?.availableServerIPs).toHaveLength(machines.length);
  }

  private async render() {
    const { management, name: namespace } = this;
    for (const { spec } of await this.allMachines()) {
      if (spec.bootstrap.dataSecretName) continue;
      const key = { namespace, name: spec.bootstrap.configRef.name };
      if ((await management.get(RKE2Configs, key))?.status?.dataSecretName) continue;
      const joins = (await this.cluster())?.status?.initialization?.controlPlaneInitialized;
      const address = (await management.get(this.planes, this.key))?.status?.availableServerIPs?.[0];
      if (joins && !address) continue;
      const content = stringify({ server: joins ? `https://${address}:9345` : undefined });
      const data = secretData({ value: stringify({ write_files: [{ path: CONFIG_PATH, content }] }) });
      await this.create(Secrets, { metadata: key, data }).catch(ignoring('AlreadyExists'));
      const status = { dataSecretName: key.name, initialization: { dataSecretCreated: true } };
      await management.patch(RKE2Configs, key, { status }, { subresource: 'status' }).catch(ignoring('NotFound'));
    }
  }
}
