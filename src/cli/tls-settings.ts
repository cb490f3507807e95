import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { causeOf } from '../api/cause.js';

/** Throws for PEM text that no handshake could use. Found only then, it would look like a server that is down. */
export function checkTls({ ca, cert, key }: { ca?: string; cert?: string; key?: string }): void {
  const checks = {
    'the CA certificate is unusable': () => ca === undefined || new X509Certificate(ca),
    'the client certificate is unusable': () => cert === undefined || new X509Certificate(cert),
    "the client key is unusable, or is not the certificate's": () =>
      key === undefined || createSecureContext({ cert, key: Buffer.from(key) }),
  };
  for (const [fault, check] of Object.entries(checks))
    try {
      check();
    } catch (error) {
      throw new Error(`${fault} (${causeOf(error)})`);
    }
}
