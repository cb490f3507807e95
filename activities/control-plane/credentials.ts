import { endpointOf } from '../../src/api/cluster.js';
import { type Secret, Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, CLUSTER_SECRET_TYPE, Label, type SecretPurpose, secretName } from '../../src/api/names.js';
import { asController } from '../../src/api/objects.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import type * as authority from '../../src/clients/pki/authority.js';
import { renderKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import { KUBECONFIG_LIFE_MS, secretsToCreate } from '../../src/control-plane/model/credentials.js';
import type { Chore } from '../../src/control-plane/model/model.js';
import { timestamp } from '../../src/objects/conditions.js';
import { Refusal } from '../failure.js';
import { assertFresh, type Pass, unredacted, workloadOf } from './reconcile.js';

/** Keys take real time and real chance, so a simulation brings its own. */
export type Pki = Pick<typeof authority, 'createAuthority' | 'createServiceAccountKey' | 'issueCertificate'>;

export async function createCertificates(pass: Pass, pki: Pki): Promise<void> {
  const { keyAlgorithm: algorithm, authorityDays: days } = pass.plan.situation.blueprint;
  for (const { purpose, make } of secretsToCreate(pass.plan.situation)) {
    const { cert, key } = await (make === 'keyPair'
      ? pki.createServiceAccountKey(algorithm)
      : pki.createAuthority({ commonName: 'kubernetes', algorithm, days }));
    await createSecret(pass, purpose, { 'tls.crt': cert, 'tls.key': key });
  }
}

export async function issueKubeconfig(pass: Pass, pki: Pki): Promise<void> {
  const { cluster, blueprint, distro, secret } = pass.plan.situation;
  const signer = unredacted<Secret>(pass, secret(distro.clientAuthority));
  const ca = { cert: secretText(signer, 'tls.crt') ?? '', key: secretText(signer, 'tls.key') ?? '' };
  const client = await pki.issueCertificate(ca, {
    commonName: 'kubernetes-admin',
    organization: 'system:masters',
    usages: ['client'],
    lifeMs: KUBECONFIG_LIFE_MS,
    algorithm: blueprint.keyAlgorithm,
  });
  const earlier = unredacted<Secret>(pass, secret('kubeconfig'));
  const value = renderKubeconfig({
    cluster: cluster?.metadata.name ?? '',
    server: `https://${cluster && endpointOf(cluster)}`,
    caCert: secretText(unredacted<Secret>(pass, secret('ca')), 'tls.crt') ?? '',
    client,
    renews: secretText(earlier, 'value'),
  });
  if (!earlier) return createSecret(pass, 'kubeconfig', { value });
  const options = { fieldManager: distro.fieldManager };
  await pass.ports.management.patch(Secrets, earlier.metadata, { data: secretData({ value }) }, options);
}

async function createSecret(pass: Pass, purpose: SecretPurpose, texts: Record<string, string>): Promise<void> {
  const { plane, cluster, distro } = pass.plan.situation;
  const name = cluster?.metadata.name ?? '';
  const secret: Secret = {
    apiVersion: Secrets.apiVersion,
    kind: Secrets.kind,
    metadata: {
      name: secretName(name, purpose),
      namespace: plane.metadata.namespace,
      labels: { [Label.clusterName]: name },
      ownerReferences: [asController(plane)],
    },
    type: CLUSTER_SECRET_TYPE,
    data: secretData(texts),
  };
  assertFresh(pass);
  await pass.ports.management
    .create(Secrets, secret, { fieldManager: distro.fieldManager })
    .catch(ignoring('AlreadyExists'));
}

export async function recordCertificateExpiry(pass: Pass, { machines = [] }: Chore): Promise<void> {
  const { distro } = pass.plan.situation;
  const outcomes = await Promise.allSettled(
    machines.map(async ({ node, config }) => {
      if (!node || !config || !distro.apiServerPort) return;
      const expiry = await workloadOf(pass).apiServerExpiry(node.metadata.name, distro.apiServerPort(config));
      const patch = { metadata: { annotations: { [Annotation.certificatesExpiry]: timestamp(expiry) } } };
      const options = { fieldManager: distro.fieldManager };
      await pass.ports.management.patch(distro.bootstrapConfigs, config.metadata, patch, options);
    }),
  );
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}

export async function revokeToken(pass: Pass, { machines = [] }: Chore): Promise<void> {
  const { distro } = pass.plan.situation;
  const fromSpec = { ...pass.plane, spec: distro.blueprint(pass.plane).bootstrapSpec('join') };
  for (const { machine, config } of machines) {
    const plain = unredacted(pass, config);
    const token = plain && distro.joinToken?.(plain);
    if (token && token === distro.joinToken?.(fromSpec))
      throw new Refusal("the token is set in the control plane's spec, and later Machines need it");
    const secret = { namespace: 'kube-system', name: `bootstrap-token-${token?.split('.')[0]}` };
    if (token) await workloadOf(pass).kube.delete(Secrets, secret);
    const record = { at: timestamp(pass.ports.now()), token: config && distro.joinToken?.(config) };
    const patch = { metadata: { annotations: { [Annotation.tokenRevoked]: JSON.stringify(record) } } };
    await pass.ports.management.patch(Machines, machine.metadata, patch, { fieldManager: distro.fieldManager });
  }
}
