import { Clusters } from '../../src/api/cluster.js';
import { Namespaces, Secrets } from '../../src/api/core.js';
import { controlPlaneGuard } from '../../src/api/deletion-guard.js';
import { KubeadmConfigs } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import type { KubeObject, OwnerReference } from '../../src/api/meta.js';
import { Annotation, Label, type SecretPurpose, secretName } from '../../src/api/names.js';
import { asOwner, referenceTo } from '../../src/api/objects.js';
import { groupOf, type Resource } from '../../src/api/resource.js';
import { ignoring, type Kube, type MergePatch } from '../../src/clients/kube/kube.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { renderKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import { LOOPBACK } from '../../src/local/stack/ports.js';
import { Hosts, HostTemplates, STATUS } from './world/core.js';
import type { Network } from './world/network.js';

export const VERSION = 'v1.34.0';

/** The namespace and the name that a Cluster and its control plane share. */
export interface PlaneKey {
  namespace: string;
  name: string;
}

/** What Quorate has made of one declaration, each part after its owner. */
export type Model = { resource: Resource; object: KubeObject }[];

/** Puts control planes into the management cluster. */
export class Planes {
  constructor(
    private readonly management: Kube,
    private readonly network: Network,
  ) {}

  /** What a user applies for a cluster of three Machines, with CAs of their own. */
  async declare(key: PlaneKey): Promise<void> {
    const cluster = await this.surround(key, false);
    const infrastructureRef = { apiGroup: groupOf(HostTemplates), kind: HostTemplates.kind, name: 'servers' };
    await this.create(KubeadmControlPlanes, {
      metadata: { ...key, ownerReferences: [asOwner(cluster)] },
      spec: { replicas: 3, version: VERSION, machineTemplate: { spec: { infrastructureRef } }, kubeadmConfigSpec: {} },
    });
  }

  async modelOf({ namespace }: PlaneKey): Promise<Model> {
    const model: Model = [];
    for (const resource of [Clusters, KubeadmControlPlanes, Machines, KubeadmConfigs, Hosts] as Resource[])
      for (const object of await this.management.list(resource, { namespace })) model.push({ resource, object });
    return model;
  }

  /** A settled control plane, in a tenth of the time that it takes to grow one. */
  async copy([original, ...parts]: Model, key: PlaneKey): Promise<void> {
    const cluster = await this.surround(key, true);
    const uids = new Map([[original?.object.metadata.uid, cluster.metadata.uid]]);
    const guard = controlPlaneGuard(key);
    const guardUid = (await this.management.create(guard.resource, guard.object)).metadata.uid;
    for (const { resource, object } of parts) {
      const renamed = JSON.stringify(object).replaceAll(original?.object.metadata.name ?? '', key.name);
      const { metadata, status, ...rest } = JSON.parse(renamed, (field, value) =>
        field === 'uid' ? uids.get(value) : field === 'observedGeneration' ? 1 : value,
      );
      const { name, labels, annotations, finalizers } = metadata;
      // The copy is another cluster, with a kube-system of its own.
      if (annotations?.[Annotation.clusterUid]) annotations[Annotation.clusterUid] = this.network.cluster(key.name).uid;
      const ownerReferences = metadata.ownerReferences?.map((owner: OwnerReference) =>
        owner.kind === Secrets.kind ? { ...owner, uid: guardUid } : owner,
      );
      const made = await this.create(resource, {
        ...rest,
        metadata: { namespace: key.namespace, name, labels, annotations, ownerReferences, finalizers },
      });
      if (status) await this.management.patch(resource, { ...key, name }, { status }, STATUS);
      uids.set(object.metadata.uid, made.metadata.uid);
    }
  }

  /** All that a control plane needs beside itself. Resolves with its Cluster. */
  private async surround(key: PlaneKey, controlPlaneInitialized: boolean): Promise<KubeObject> {
    const { namespace, name } = key;
    const { ca, admin } = this.network;
    const port = await this.network.add(name);
    await this.create(Namespaces, { metadata: { name: namespace } }).catch(ignoring('AlreadyExists'));
    const cluster = await this.create(Clusters, {
      metadata: key,
      spec: {
        controlPlaneEndpoint: { host: LOOPBACK, port },
        controlPlaneRef: referenceTo({ ...KubeadmControlPlanes, metadata: key }),
      },
    });
    const initialization = { infrastructureProvisioned: true, controlPlaneInitialized };
    await this.management.patch(Clusters, key, { status: { initialization } }, STATUS);
    const ownerReferences = [asOwner(cluster)];
    const template = { metadata: { namespace, name: 'servers', ownerReferences }, spec: { template: { spec: {} } } };
    await this.create(HostTemplates, template).catch(ignoring('AlreadyExists'));

    const secret = (purpose: SecretPurpose, data: Record<string, string>): Promise<KubeObject> =>
      this.create(Secrets, {
        metadata: {
          namespace,
          name: secretName(name, purpose),
          labels: { [Label.clusterName]: name },
          ownerReferences,
        },
        data: secretData(data),
      });
    for (const purpose of ['ca', 'etcd', 'proxy', 'sa'] as const)
      await secret(purpose, { 'tls.crt': ca.cert, 'tls.key': ca.key });
    const server = `https://${LOOPBACK}:${port}`;
    await secret('kubeconfig', { value: renderKubeconfig({ cluster: name, server, caCert: ca.cert, client: admin }) });
    return cluster;
  }

  private create(resource: Resource, body: MergePatch): Promise<KubeObject> {
    const { apiVersion, kind } = resource;
    return this.management.create(resource, { apiVersion, kind, ...body } as KubeObject);
  }
}
