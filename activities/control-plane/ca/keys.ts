// The old keys and the new ones. They are stored before anything uses them, and never leave these activities.

import { type CaPhase, type CaProgress, spareSecretName, TRUSTED } from '../../../src/api/ca.js';
import { type Secret, Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { Annotation, Label, type SecretPurpose } from '../../../src/api/names.js';
import { listed } from '../../../src/api/text.js';
import type { Kube } from '../../../src/clients/kube/kube.js';
import { secretData, secretText } from '../../../src/clients/kube/secret-data.js';
import { isMadeByController, type KeyPair } from '../../../src/clients/pki/authority.js';
import { blocksIn, expiryOf, publicKeyPins } from '../../../src/clients/pki/inspect.js';
import { caRequestOf, hasCaBundle, markOf, openCaProgress, purposesIn } from '../../../src/control-plane/model/ca.js';
import { duePhase } from '../../../src/control-plane/operations/ca/ca.js';
import { timestamp } from '../../../src/objects/conditions.js';
import { Refusal } from '../../failure.js';
import { assertFresh, type StepContext, unredacted } from '../context.js';
import { clusterIn, createSecret, type Pki } from '../credentials.js';

const DAY_MS = 86_400_000;

type Reads = Pick<StepContext, 'snapshot' | 'plan'>;

export function presentPair(context: Reads, purpose: SecretPurpose): KeyPair {
  const secret = unredacted<Secret>(context, context.plan.state.secret(purpose));
  return { cert: secretText(secret, 'tls.crt') ?? '', key: secretText(secret, 'tls.key') ?? '' };
}

/** What only the certificates themselves show. A supplied Secret may have Cluster API's type, and upstream then adopts it. */
export function certificateRefusal(context: Reads, phase: CaPhase): string | undefined {
  const { state } = context.plan;
  if (phase === 'renew' && hasCaBundle(state)) return 'its CAs are left from a rotation that did not end. Rotate them';
  for (const purpose of purposesIn(state, 'renew')) {
    const [{ cert }, name] = [presentPair(context, purpose), state.secret(purpose)?.metadata.name];
    if (!isMadeByController(cert) || (blocksIn(cert).length > 1 && !hasCaBundle(state)))
      return `Secret ${name} was supplied: it holds a chain, or a CA that neither Cluster API nor Quorate has made. Whoever made it has to change it`;
    if (phase === 'renew' && expiryOf(cert) > state.now + (state.desired.authorityDays ?? 3650) * DAY_MS)
      return `a new certificate would expire before that of Secret ${name}. Raise caCertificateValidityPeriodDays`;
  }
  return undefined;
}

/** The bootstrap provider pins the CAs once for each config, and a MachinePool keeps one config for all its hosts. */
export async function pinRefusal(management: Kube, context: Reads, phase: CaPhase): Promise<string | undefined> {
  const { plane, cluster, replicas } = context.plan.state;
  if (phase !== 'drop' && phase !== 'dropNew') return undefined;
  const [staying = ''] = publicKeyPins(presentPair(context, 'ca').cert);
  const labels = { [Label.clusterName]: cluster?.metadata.name ?? '' };
  const configs = await management.list(KubeadmConfigs, { namespace: plane.metadata.namespace, labels });
  const own = new Set(replicas.map(({ config }) => config?.metadata.name));
  const pinned = configs.filter(({ metadata, spec }) => {
    const pins = spec?.joinConfiguration?.discovery?.bootstrapToken?.caCertHashes ?? [];
    const isOfPool = metadata.ownerReferences?.some(({ kind }) => kind === 'MachinePool');
    const isRecent = Date.parse(metadata.creationTimestamp ?? '') > Date.parse(openCaProgress(plane)?.since ?? '');
    return (isOfPool || isRecent) && !own.has(metadata.name) && pins.length > 0 && !pins.includes(staying);
  });
  const names = listed(pinned.map(({ metadata }) => metadata.name));
  return names
    ? `no host could join with KubeadmConfig ${names}, whose caCertHashes lack ${staying}. Give its pool a new config or template without them`
    : undefined;
}

export function spareKey(context: StepContext): { namespace?: string; name: string } {
  return { namespace: context.plane.metadata.namespace, name: spareSecretName(clusterIn(context)) };
}

async function readSpare(context: StepContext, id: string): Promise<Secret> {
  const spare = await context.ports.management.get(Secrets, spareKey(context));
  if (spare && secretText(spare, 'id') === id) return spare;
  throw new Refusal(
    `Secret ${spareKey(context).name}, which holds the old and the new keys, is missing. Put it back, or remove the annotations ${Annotation.caRequest} and ${Annotation.caProgress} and rotate again`,
  );
}

async function storeSpare(context: StepContext, pki: Pki, id: string, phase: CaPhase): Promise<void> {
  const { ports, plan } = context;
  const refusal = certificateRefusal(context, phase);
  if (refusal) throw new Refusal(refusal);
  const earlier = await ports.management.get(Secrets, spareKey(context));
  // Nothing has used it, but the CAs may have been others when it was made.
  const fits = (spare: Secret): boolean =>
    secretText(spare, 'id') === id &&
    secretText(spare, 'first') === phase &&
    purposesIn(plan.state, phase).every(
      (purpose) => secretText(spare, `${purpose}.old.crt`) === presentPair(context, purpose).cert,
    );
  if (earlier && fits(earlier)) return;
  const { keyAlgorithm: algorithm, authorityDays: days } = plan.state.desired;
  const made = purposesIn(plan.state, phase).map(async (purpose) => {
    const old = presentPair(context, purpose);
    const fresh = await (phase === 'renew'
      ? pki.renewAuthority(old, days)
      : purpose === 'sa'
        ? pki.createServiceAccountKey(algorithm)
        : // A client picks an issuer that has no key identifier by its name alone.
          pki.createAuthority({ commonName: `kubernetes-${id}`, algorithm, days }));
    return Object.entries({ old, new: fresh }).flatMap(([age, { cert, key }]) => [
      [`${purpose}.${age}.crt`, cert],
      [`${purpose}.${age}.key`, key],
    ]);
  });
  const texts = { id, first: phase, ...Object.fromEntries((await Promise.all(made)).flat()) };
  assertFresh(context);
  if (earlier) await ports.management.delete(Secrets, earlier.metadata);
  await createSecret(context, spareKey(context).name, texts);
}

/** The write fails any claim of a step that was planned under the phase before. */
export async function beginCaPhase(context: StepContext, pki: Pki): Promise<void> {
  const [phase, id] = [duePhase(context.plan.state), caRequestOf(context.plane)?.id];
  if (!phase || !id) return;
  if (!openCaProgress(context.plane)) await storeSpare(context, pki, id, phase);
  const refusal = await pinRefusal(context.ports.management, context, phase);
  if (refusal) throw new Refusal(refusal);
  // From here on repairs wait for the Secrets, which must then not fail for want of the keys.
  await readSpare(context, id);
  await record(context, { id, phase, since: timestamp(context.plan.state.now), stage: 'secrets' });
}

/** Each write is conditional on the Secret as it was read after the phase. */
export async function writeCas(context: StepContext): Promise<void> {
  const { state } = context.plan;
  const open = openCaProgress(context.plane);
  if (!open) return;
  const spare = await readSpare(context, open.id);
  const ages = TRUSTED[open.phase];
  for (const purpose of purposesIn(state, open.phase)) {
    const secret = state.secret(purpose);
    if (!secret) throw new Refusal(`the Secret for ${purpose} is missing`);
    if (secret.metadata.annotations?.[Annotation.caPhase] === markOf(open)) continue;
    const blocks = ages.flatMap((age) => blocksIn(secretText(spare, `${purpose}.${age}.crt`) ?? ''));
    const key = secretText(spare, `${purpose}.${ages[0]}.key`);
    if (!key || blocks.length < ages.length)
      throw new Refusal(`Secret ${spare.metadata.name} has lost a key of ${purpose}`);
    const patch = {
      metadata: {
        labels: { [Label.caBundle]: blocks.length > 1 ? 'true' : null },
        annotations: { [Annotation.caPhase]: markOf(open) },
      },
      data: secretData({ 'tls.crt': `${blocks.join('\n')}\n`, 'tls.key': key }),
    };
    assertFresh(context);
    await context.ports.management.patch(Secrets, secret.metadata, patch, { fieldManager: state.distro.fieldManager });
  }
}

export async function record(
  context: StepContext,
  progress: CaProgress | undefined,
  more: Record<string, string> = {},
): Promise<void> {
  const { controlPlanes, fieldManager } = context.plan.state.distro;
  const annotations = { ...(progress && { [Annotation.caProgress]: JSON.stringify(progress) }), ...more };
  assertFresh(context);
  await context.ports.management.patch(
    controlPlanes,
    context.plane.metadata,
    { metadata: { annotations } },
    { fieldManager },
  );
}
