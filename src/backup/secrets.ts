import { createHash, createPublicKey } from 'node:crypto';
import type { ControlPlane } from '../api/control-plane.js';
import { type Secret, Secrets } from '../api/core.js';
import { secretName } from '../api/names.js';
import { clusterNameOf } from '../api/objects.js';
import type { Reader } from '../clients/kube/kube.js';
import { secretText } from '../clients/kube/secret-data.js';
import { distroOf } from '../control-plane/distros/distros.js';

/** The CAs, the service account key and RKE2's token, ready for `kubectl create`. A backup is worth taking without one of them too. */
export async function clusterSecrets(
  kube: Reader,
  plane: ControlPlane,
): Promise<{ secrets: Secret[]; missing: string[] }> {
  const [{ namespace }, cluster, distro] = [plane.metadata, clusterNameOf(plane) ?? '', distroOf(plane)];
  const purposes = distro?.resolveSpec(plane).secrets ?? [];
  // Where no Machine has a token of its own, all share this one.
  const names = [
    ...purposes.map(({ purpose }) => secretName(cluster, purpose)),
    ...(distro?.joinToken ? [] : [`${cluster}-token`]),
  ];
  const found = await Promise.all(names.map((name) => kube.get(Secrets, { namespace, name })));
  const secrets = found
    .filter((secret) => secret !== undefined)
    .map(({ metadata: { name, labels }, type, data }) => ({
      apiVersion: Secrets.apiVersion,
      kind: Secrets.kind,
      metadata: { namespace, name, labels },
      type,
      data,
    }));
  return { secrets, missing: names.filter((_, index) => !found[index]) };
}

/** The SHA-256 of a certificate's or a public key's DER. A token has none, and a damaged CA is no reason to go without a backup. */
export function publicKeyOf(pem: string): string | undefined {
  try {
    return createHash('sha256')
      .update(createPublicKey(pem).export({ type: 'spki', format: 'der' }))
      .digest('hex');
  } catch {
    return undefined;
  }
}

export function publicKeysIn(secrets: Secret[]): Record<string, string> {
  const entries = secrets.map((secret) => [secret.metadata.name, publicKeyOf(secretText(secret, 'tls.crt') ?? '')]);
  return Object.fromEntries(entries.filter(([, key]) => key !== undefined));
}
