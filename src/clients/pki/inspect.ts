import { createHash, createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const PEM_BLOCK = /-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/g;

/** When the first certificate expires, in milliseconds since the epoch. */
export function expiryOf(certPem: string): number {
  return Date.parse(certificatesIn(certPem)[0].validTo);
}

/** Each certificate's hash, as kubeadm's `caCertHashes` wants it. */
export function publicKeyPins(certPem: string): string[] {
  return certificatesIn(certPem).map(
    ({ publicKey }) =>
      `sha256:${createHash('sha256')
        .update(publicKey.export({ type: 'spki', format: 'der' }))
        .digest('hex')}`,
  );
}

/** Certificates or public keys. */
export function blocksIn(pem: string): string[] {
  return pem.match(PEM_BLOCK) ?? [];
}

export function isSignedBy(certificate: X509Certificate, authoritiesPem: string): boolean {
  return certificatesIn(authoritiesPem).some(({ publicKey }) => certificate.verify(publicKey));
}

/** Of a certificate, or a service account's public key, with the private key if there is one. A fault quotes neither. */
export function inspectKeyPair(cert: string, key?: string): { notAfter?: number; fault?: string } {
  let fault = 'its tls.crt is no certificate or public key in PEM';
  try {
    const first = cert.includes('CERTIFICATE-----') ? certificatesIn(cert)[0] : undefined;
    // While a service account key is rotated, the API server is given the old public key and the new one.
    const publicKeys = first
      ? [first.publicKey]
      : (cert.match(PEM_BLOCK) ?? [cert]).map((block) => createPublicKey(block));
    const notAfter = first && Date.parse(first.validTo);
    fault = 'its tls.key is no private key in PEM, or is cut short';
    const its = key && createPublicKey(createPrivateKey(key));
    if (!its || publicKeys.some((publicKey) => publicKey.equals(its))) return { notAfter };
    return { fault: 'its tls.key does not match its tls.crt' };
  } catch {
    return { fault };
  }
}

export function certificatesIn(pem: string): [X509Certificate, ...X509Certificate[]] {
  const [first = '', ...rest] = pem.match(CERTIFICATE) ?? [];
  try {
    return [new X509Certificate(first), ...rest.map((block) => new X509Certificate(block))];
  } catch {
    throw new Error('expected a certificate in PEM');
  }
}
