import { endpointOf } from '../../src/api/cluster.js';
import { type Secret, Secrets } from '../../src/api/core.js';
import { Machines } from '../../src/api/machine.js';
import { Annotation, CLUSTER_SECRET_TYPE, Label, secretName } from '../../src/api/names.js';
import { asController } from '../../src/api/objects.js';
import { ignoring } from '../../src/clients/kube/kube.js';
import { secretData, secretText } from '../../src/clients/kube/secret-data.js';
import type * as authority from '../../src/clients/pki/authority.js';
import { renderKubeconfig } from '../../src/clients/pki/kubeconfig.js';
import { KUBECONFIG_LIFE_MS, secretsToCreate } from '../../src/control-plane/model/credentials.js';
import type { Housekeeping } from '../../src/control-plane/model/model.js';
import { timestamp } from '../../src/objects/conditions.js';
import { Refusal } from '../failure.js';
import { assertFresh, type StepContext, unredacted, workloadOf } from './context.js';

/** Keys take real time and real chance, so a simulation brings its own. */
export type Pki = Pick<
  typeof authority,
  'createAuthority' | 'createServiceAccountKey' | 'issueCertificate' | 'renewAuthority'
>;

export async function createCertificates(context: StepContext, pki: Pki): Promise<void> {
  const { keyAlgorithm: algorithm, authorityDays: days } = context.plan.state.desired;
  for (const { purpose, make } of secretsToCreate(context.plan.state)) {
    const { cert, key } = await (make === 'keyPair'
      ? pki.createServiceAccountKey(algorithm)
      : pki.createAuthority({ commonName: 'kubernetes', algorithm, days }));
    await createSecret(context, secretName(clusterIn(context), purpose), { 'tls.crt': cert, 'tls.key': key });
  }
}

export async function issueKubeconfig(context: StepContext, pki: Pki): Promise<void> {
  const { cluster, desired, distro, secret } = context.plan.state;
  const signer = unredacted<Secret>(context, secret(distro.clientAuthority));
  const ca = { cert: secretText(signer, 'tls.crt') ?? '', key: secretText(signer, 'tls.key') ?? '' };
  const client = await pki.issueCertificate(ca, {
    commonName: 'kubernetes-admin',
    organization: 'system:masters',
    usages: ['client'],
    lifeMs: KUBECONFIG_LIFE_MS,
    algorithm: desired.keyAlgorithm,
  });
  const earlier = unredacted<Secret>(context, secret('kubeconfig'));
  const value = renderKubeconfig({
    cluster: cluster?.metadata.name ?? '',
    server: `https://${cluster && endpointOf(cluster)}`,
    caCert: secretText(unredacted<Secret>(context, secret('ca')), 'tls.crt') ?? '',
    client,
    renews: secretText(earlier, 'value'),
  });
  if (!earlier) return createSecret(context, secretName(clusterIn(context), 'kubeconfig'), { value });
  const options = { fieldManager: distro.fieldManager };
  await context.ports.management.patch(Secrets, earlier.metadata, { data: secretData({ value }) }, options);
}

export function clusterIn({ plan }: StepContext): string {
  return plan.state.cluster?.metadata.name ?? '';
}

/** One that exists stays as it is. */
export async function createSecret(context: StepContext, name: string, texts: Record<string, string>): Promise<void> {
  const { plane, distro } = context.plan.state;
  const secret: Secret = {
    apiVersion: Secrets.apiVersion,
    kind: Secrets.kind,
    metadata: {
      name,
      namespace: plane.metadata.namespace,
      labels: { [Label.clusterName]: clusterIn(context) },
      ownerReferences: [asController(plane)],
    },
    type: CLUSTER_SECRET_TYPE,
    data: secretData(texts),
  };
  assertFresh(context);
  await context.ports.management
    .create(Secrets, secret, { fieldManager: distro.fieldManager })
    .catch(ignoring('AlreadyExists'));
}

export async function recordCertificateExpiry(context: StepContext, { machines = [] }: Housekeeping): Promise<void> {
  const { distro } = context.plan.state;
  const outcomes = await Promise.allSettled(
    machines.map(async ({ node, config }) => {
      if (!node || !config || !distro.apiServerPort) return;
      const expiry = await workloadOf(context).apiServerExpiry(node.metadata.name, distro.apiServerPort(config));
      const patch = { metadata: { annotations: { [Annotation.certificatesExpiry]: timestamp(expiry) } } };
      const options = { fieldManager: distro.fieldManager };
      await context.ports.management.patch(distro.bootstrapConfigs, config.metadata, patch, options);
    }),
  );
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}

export async function revokeToken(context: StepContext, { machines = [] }: Housekeeping): Promise<void> {
  const { distro } = context.plan.state;
  const fromSpec = { ...context.plane, spec: distro.resolveSpec(context.plane).bootstrapSpec('join') };
  for (const { machine, config } of machines) {
    const plain = unredacted(context, config);
    const token = plain && distro.joinToken?.(plain);
    if (token && token === distro.joinToken?.(fromSpec))
      throw new Refusal("the token is set in the control plane's spec, and later Machines need it");
    const secret = { namespace: 'kube-system', name: `bootstrap-token-${token?.split('.')[0]}` };
    if (token) await workloadOf(context).kube.delete(Secrets, secret);
    const record = { at: timestamp(context.ports.now()), token: config && distro.joinToken?.(config) };
    const patch = { metadata: { annotations: { [Annotation.tokenRevoked]: JSON.stringify(record) } } };
    await context.ports.management.patch(Machines, machine.metadata, patch, { fieldManager: distro.fieldManager });
  }
}
