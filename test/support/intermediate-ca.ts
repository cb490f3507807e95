import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** A CA that another has signed, with that root's certificate. */
export async function createIntermediate(commonName: string) {
  const [rootKeys, keys] = await Promise.all([1, 2].map(() => webcrypto.subtle.generateKey(algorithm, true, ['sign'])));
  const sign = async (name: string, publicKey: webcrypto.CryptoKey) => {
    const certificate = await x509.X509CertificateGenerator.create({
      subject: `CN=${name}`,
      issuer: 'CN=company root',
      publicKey,
      signingKey: rootKeys.privateKey,
      signingAlgorithm: algorithm,
      notBefore: new Date(Date.now() - 3_600_000),
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
      ],
    });
    return `${certificate.toString('pem')}\n`;
  };
  return {
    cert: await sign(commonName, keys.publicKey),
    key: KeyObject.from(keys.privateKey).export({ type: 'sec1', format: 'pem' }).toString(),
    root: await sign('company root', rootKeys.publicKey),
  };
}
