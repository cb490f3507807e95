import { generateKeyPairSync } from 'node:crypto';
import type { ControlPlane } from '../../../src/api/control-plane.js';
import { Secrets } from '../../../src/api/core.js';
import { Machines } from '../../../src/api/machine.js';
import { Annotation, CLUSTER_SECRET_TYPE, Label, type SecretPurpose, secretName } from '../../../src/api/names.js';
import { asController, referenceTo } from '../../../src/api/objects.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { renderKubeconfig } from '../../../src/clients/pki/kubeconfig.js';
import { distroOf } from '../../../src/control-plane/distros/distros.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { DAY, EPOCH } from '../clock.js';
import { SERVER_CONFIG } from './flavour.js';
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

const OTHER_KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
  type: 'pkcs8',
  format: 'pem',
});

export const KEYS = {
  sound: AUTHORITY.key,
  'cut short': AUTHORITY.key.slice(0, 100),
  mismatched: String(OTHER_KEY),
  empty: '',
};

export function addSecret({ management, servers }: World, purpose: SecretPurpose, owner?: ControlPlane): void {
  const metadata = {
    name: secretName(CLUSTER, purpose),
    labels: OF_CLUSTER,
    ownerReferences: owner && [asController(owner)],
  };
  const data = purpose === 'kubeconfig' ? KUBECONFIG : KEY_PAIR;
  // RKE2's controller gives its kubeconfig no type.
  const typed = owner && !(servers && purpose === 'kubeconfig');
  management.create(objectOf(Secrets, metadata, { type: typed ? CLUSTER_SECRET_TYPE : 'Opaque', data }));
}

/** Machines as upstream's controller leaves them, and so without Quorate's stamp. */
export function addRunningMachines(world: World, plane: ControlPlane): void {
  const { management, setup, flavour } = world;
  for (const purpose of [...flavour.secrets(setup), 'kubeconfig']) addSecret(world, purpose, plane);
  const labels = { ...OF_CLUSTER, [Label.controlPlane]: '', [Label.controlPlaneName]: plane.metadata.name };
  const domains = setup.domains.filter((domain) => !domain.startsWith('workers'));
  const { version, serverConfig } = plane.spec;
  const annotations = { [flavour.hook]: '', [SERVER_CONFIG]: JSON.stringify(serverConfig) };

  for (let index = 0; index < setup.machines; index++) {
    const name = `${flavour.machinePrefix}${world.nextNumber()}`;
    const expiry = serverConfig ? {} : { [Annotation.certificatesExpiry]: timestamp(EPOCH + 365 * DAY) };
    const spec = distroOf(plane)
      .resolveSpec(plane)
      .bootstrapSpec(index === 0 ? 'init' : 'join');
    const config = management.create(objectOf(flavour.configs, { name, labels, annotations: expiry }, { spec }));
    const clonedFrom = {
      [Annotation.clonedFromName]: 'a',
      [Annotation.clonedFromGroupKind]: `${ModelMachineTemplates.kind}.infrastructure.cluster.x-k8s.io`,
    };
    const infrastructure = management.create(
      objectOf(ModelMachines, { name, labels, annotations: clonedFrom }, { spec: { image: 'a' } }),
    );
    management.create(
      objectOf(
        Machines,
        { name, labels, annotations, ownerReferences: [asController(plane)] },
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
    const host = world.addHost(name, version, config);
    world.madeFrom.set(name, revisionOf(plane));
    if (index === 0) host.initialise();
    else host.joinAtOnce();
  }
}
