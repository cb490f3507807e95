import { Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import type { KubeadmControlPlane } from '../../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../../src/api/machine.js';
import { Annotation, CLUSTER_SECRET_TYPE, Label, type SecretPurpose, secretName } from '../../../src/api/names.js';
import { asController, referenceTo } from '../../../src/api/objects.js';
import { kubeadm } from '../../../src/distros/kubeadm/kubeadm.js';
import { secretData } from '../../../src/kube/secret-data.js';
import { renderKubeconfig } from '../../../src/pki/kubeconfig.js';
import { timestamp } from '../../../src/plan/conditions.js';
import { DAY, EPOCH } from '../clock.js';
import { Host } from './host.js';
import { CLUSTER, ModelMachines, ModelMachineTemplates, OF_CLUSTER, objectOf, revisionOf } from './manifests.js';
import { AUTHORITY, expiringAt } from './pki.js';
import type { World } from './world.js';

const KEY_PAIR = secretData({ 'tls.crt': AUTHORITY.cert, 'tls.key': AUTHORITY.key });
const KUBECONFIG = secretData({
  value: renderKubeconfig({
    cluster: CLUSTER,
    server: 'https://192.0.2.10:6443',
    caCert: AUTHORITY.cert,
    client: expiringAt(EPOCH + 365 * DAY),
  }),
});

export function addSecret({ management }: World, purpose: SecretPurpose, owner?: KubeadmControlPlane): void {
  const metadata = {
    name: secretName(CLUSTER, purpose),
    labels: OF_CLUSTER,
    ownerReferences: owner && [asController(owner)],
  };
  const data = purpose === 'kubeconfig' ? KUBECONFIG : KEY_PAIR;
  management.create(objectOf(Secrets, metadata, { type: owner ? CLUSTER_SECRET_TYPE : 'Opaque', data }));
}

/** Machines as upstream's controller leaves them, and so without Quorate's stamp. */
export function addRunningMachines(world: World, plane: KubeadmControlPlane): void {
  const { management, setup } = world;
  for (const purpose of ['ca', 'proxy', 'sa', 'kubeconfig', ...(setup.externalEtcd ? [] : ['etcd'])] as SecretPurpose[])
    addSecret(world, purpose, plane);
  const labels = { ...OF_CLUSTER, [Label.controlPlane]: '', [Label.controlPlaneName]: plane.metadata.name };
  const domains = setup.domains.filter((domain) => !domain.startsWith('workers'));
  const { version } = plane.spec;

  for (let index = 0; index < setup.machines; index++) {
    const name = `m${world.nextNumber()}`;
    const expiry = { [Annotation.certificatesExpiry]: timestamp(EPOCH + 365 * DAY) };
    const spec = kubeadm.blueprint(plane).bootstrapSpec(index === 0 ? 'init' : 'join');
    const config = management.create(objectOf(KubeadmConfigs, { name, labels, annotations: expiry }, { spec }));
    const clonedFrom = {
      [Annotation.clonedFromName]: 'a',
      [Annotation.clonedFromGroupKind]: `${ModelMachineTemplates.kind}.infrastructure.cluster.x-k8s.io`,
    };
    const infrastructure = management.create(objectOf(ModelMachines, { name, labels, annotations: clonedFrom }));
    management.create(
      objectOf(
        Machines,
        { name, labels, annotations: { [kubeadm.hook]: '' }, ownerReferences: [asController(plane)] },
        {
          spec: {
            clusterName: CLUSTER,
            version,
            failureDomain: domains[index % domains.length],
            bootstrap: { configRef: referenceTo(config) },
            infrastructureRef: referenceTo(infrastructure),
          },
        },
      ),
    );
    const host = new Host(world, name, version, config);
    world.hosts.set(name, host);
    world.madeFrom.set(name, revisionOf(plane));
    if (index === 0) host.initialise();
    else host.joinAtOnce();
  }
}
