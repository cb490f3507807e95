import type { Secret } from '../../api/core.js';
import { Annotation, CLUSTER_SECRET_TYPE, secretName } from '../../api/names.js';
import { annotationOf, controllerOf, hasAnnotation } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { timestamp } from '../../objects/conditions.js';
import { blocked, type Next } from '../../objects/step.js';
import type { ControlPlaneState, ResolvedSpec } from './model.js';

export const KUBECONFIG_LIFE_MS = 365 * 86_400_000;

export function missingSecrets(s: ControlPlaneState): ResolvedSpec['secrets'] {
  return s.desired.secrets.filter(({ purpose }) => s.secret(purpose)?.data?.['tls.crt'] === undefined);
}

/** CAs are made once, before any Machine has been given them. */
export function secretsToCreate(s: ControlPlaneState): ResolvedSpec['secrets'] {
  if (s.holdsData || s.replicas.length + s.unowned.length > 0) return [];
  return missingSecrets(s).filter(({ purpose, make }) => make !== 'supplied' && !s.secret(purpose));
}

/** A controller made it, and not a person. Not every upstream controller gives its Secrets the type, and a restore drops owners. */
export function isGenerated({ plane, distro }: ControlPlaneState, secret: Secret): boolean {
  const controller = controllerOf(secret);
  return (
    secret.type === CLUSTER_SECRET_TYPE ||
    (distro.untypedKubeconfig === true && hasAnnotation(secret, Annotation.adminKubeconfig)) ||
    (controller?.kind === plane.kind && controller.name === plane.metadata.name)
  );
}

function canSign(s: ControlPlaneState): boolean {
  const signer = s.secret(s.distro.clientAuthority);
  return signer?.data?.['tls.key'] !== undefined && !faultOf(s, signer);
}

function faultOf({ now }: ControlPlaneState, secret: Secret): string | undefined {
  const notAfter = annotationOf(secret, Annotation.notAfter);
  const expired = Date.parse(notAfter ?? '') <= now ? `its certificate expired at ${notAfter}` : undefined;
  return annotationOf(secret, Annotation.unusable) ?? expired;
}

/** A host that is given one of these never joins. */
export function unusableSecrets(s: ControlPlaneState): string[] {
  return s.desired.secrets.flatMap(({ purpose, make }) => {
    const secret = s.secret(purpose);
    if (!secret) return [];
    // A CA may be supplied without its key, and nothing tells that from one that has lost it.
    const keyless = make === 'keyPair' && secret.data?.['tls.key'] === undefined;
    const fault = faultOf(s, secret) ?? (keyless && 'it has no tls.key');
    return fault ? `Secret ${secret.metadata.name} cannot be used: ${fault}` : [];
  });
}

export function missingCredentials(s: ControlPlaneState): Next | undefined {
  const cluster = s.cluster?.metadata.name ?? '';
  const creatable = secretsToCreate(s);
  const missing = missingSecrets(s).filter(({ purpose }) => !creatable.some((made) => made.purpose === purpose));
  const names = listed(missing.map(({ purpose }) => secretName(cluster, purpose)));
  const subject = missing.length > 1 ? `Secrets ${names} are missing, or have` : `Secret ${names} is missing, or has`;
  const advice =
    s.holdsData || s.replicas.length > 0
      ? 'Restore it from a backup; a new CA would cut off every node.'
      : 'Create it; Quorate cannot make it.';
  // A Secret without the cluster's label is not watched.
  if (missing.length) return blocked('SecretMissing', `${subject} no tls.crt. ${advice}`, { poll: true });
  const unusable = unusableSecrets(s);
  if (unusable.length > 0)
    return blocked('SecretUnusable', `${unusable.join('; ')}. ${s.holdsData ? advice : 'Correct it.'}`, { poll: true });
  if (s.secret('kubeconfig') || !s.secret(s.distro.clientAuthority) || canSign(s)) return undefined;
  return blocked(
    'SecretMissing',
    `Secret ${secretName(cluster, 'kubeconfig')} is missing, and ${secretName(cluster, s.distro.clientAuthority)} has no key to sign one. Create it.`,
    { poll: true },
  );
}

/** Half way through its lifetime. Infinity when it has no certificate that we know of. */
export function kubeconfigRenewalAt(kubeconfig: Secret | undefined): number {
  const notAfter = Date.parse((kubeconfig && annotationOf(kubeconfig, Annotation.notAfter)) ?? '') || Infinity;
  return notAfter - KUBECONFIG_LIFE_MS / 2;
}

/** What to do about the kubeconfig: issue it, or say why a person has to. */
export function kubeconfigNeeds(s: ControlPlaneState): { issue: boolean; advice?: string } {
  const kubeconfig = s.secret('kubeconfig');
  if (!kubeconfig) return { issue: canSign(s) };
  const renewalAt = kubeconfigRenewalAt(kubeconfig);
  if (renewalAt > s.now) return { issue: false };
  if (isGenerated(s, kubeconfig) && canSign(s)) return { issue: true };
  const expiry = timestamp(renewalAt + KUBECONFIG_LIFE_MS / 2);
  return {
    issue: false,
    advice: `The certificate in Secret ${kubeconfig.metadata.name} expires at ${expiry}. Quorate did not issue it and cannot renew it.`,
  };
}
