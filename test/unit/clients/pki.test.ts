import { createPrivateKey, createPublicKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { createAuthority, createServiceAccountKey, issueCertificate } from '../../../src/clients/pki/authority.js';
import { expiryOf, inspectKeyPair, publicKeyPins } from '../../../src/clients/pki/inspect.js';
import { readKubeconfig, renderKubeconfig } from '../../../src/clients/pki/kubeconfig.js';
import { createIntermediate } from '../../support/intermediate-ca.js';

const DAY = 86_400_000;
const algorithm = 'ECDSA-P256';
const ca = await createAuthority({ commonName: 'kubernetes', algorithm });
const request = { commonName: 'admin', usages: ['client' as const], lifeMs: DAY, algorithm: 'ECDSA-P256' as const };

describe('an authority', () => {
  it.each([
    [undefined, 'RSA', { modulusLength: 2048 }],
    ['RSA-3072', 'RSA', { modulusLength: 3072 }],
    ['RSA-4096', 'RSA', { modulusLength: 4096 }],
    ['ECDSA-P256', 'EC', { namedCurve: 'prime256v1' }],
    ['ECDSA-P384', 'EC', { namedCurve: 'secp384r1' }],
  ] as const)(
    'with algorithm %s signs both ends of a mutual TLS connection',
    { tags: 'heavy' },
    async (algorithm, label, details) => {
      const ca = await createAuthority({ commonName: 'kubernetes', algorithm });
      expect(ca.key).toMatch(`-----BEGIN ${label} PRIVATE KEY-----`);
      expect(createPrivateKey(ca.key).asymmetricKeyDetails).toMatchObject(details);

      const serving = await issueCertificate(ca, { ...request, usages: ['server'], hosts: ['api.test', '127.0.0.1'] });
      const client = await issueCertificate(ca, { ...request, organization: 'system:masters' });
      const server = createServer({ ...serving, ca: ca.cert, requestCert: true }, (socket) =>
        socket.end(JSON.stringify(socket.getPeerCertificate().subject)),
      ).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const { port } = server.address() as AddressInfo;
      const seen = await text(connect({ ...client, ca: ca.cert, host: '127.0.0.1', port })).finally(() =>
        server.close(),
      );
      expect(JSON.parse(seen)).toEqual({ CN: 'admin', O: 'system:masters' });
    },
  );

  it('may be an intermediate, followed by its chain', async () => {
    const { cert, key, root } = await createIntermediate('kubernetes');
    expect(inspectKeyPair(cert + root, key)).toEqual({ notAfter: expiryOf(cert) });
    expect(publicKeyPins(cert + root)).toEqual([...publicKeyPins(cert), ...publicKeyPins(root)]);
    const issued = new X509Certificate((await issueCertificate({ cert: cert + root, key }, request)).cert);
    expect([issued.issuer, issued.verify(new X509Certificate(cert).publicKey)]).toEqual(['CN=kubernetes', true]);
    // kubeadm takes the first certificate for the CA's own.
    expect(inspectKeyPair(root + cert, key).fault).toContain('does not match');
  });

  it('is backdated, lasts ten years and allows no intermediates', () => {
    const cert = new X509Certificate(ca.cert);
    expect(cert.ca).toBe(true);
    expect(Math.round((expiryOf(ca.cert) - Date.parse(cert.validFrom)) / 60_000)).toBe(3650 * 24 * 60 + 5);
    // BasicConstraints { cA: true, pathLenConstraint: 0 }
    expect(cert.raw.toString('hex')).toContain('30060101ff020100');
  });

  it('signs from a bundle with the certificate that its key belongs to', async () => {
    const old = await createAuthority({ commonName: 'old', algorithm });
    const key = createPrivateKey(ca.key).export({ type: 'pkcs8', format: 'pem' }).toString();
    const { cert } = await issueCertificate({ cert: old.cert + ca.cert, key }, request);
    expect(new X509Certificate(cert).checkIssued(new X509Certificate(ca.cert))).toBe(true);
  });

  it('keeps odd text in a name as text', async () => {
    const { cert } = await issueCertificate(ca, { ...request, commonName: '#a,O=system:masters' });
    expect({ ...new X509Certificate(cert).toLegacyObject().subject }).toEqual({ CN: '#a,O=system:masters' });
  });

  it('refuses a key that is broken or belongs elsewhere, without quoting it', async () => {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = privateKey.export({ type: 'sec1', format: 'pem' }).toString();
    await expect(issueCertificate({ ...ca, key }, request)).rejects.toThrow(/^the CA's key does not belong to its/);
    await expect(issueCertificate({ ...ca, key: key.slice(0, 90) }, request)).rejects.toThrow(/private key in PEM$/);
  });
});

it('a service account key comes with its public key', async () => {
  const { cert, key } = await createServiceAccountKey();
  expect(cert).toBe(createPublicKey(key).export({ type: 'spki', format: 'pem' }));
});

describe('a kubeconfig', async () => {
  const client = await issueCertificate(ca, request);
  const kubeconfig = renderKubeconfig({ cluster: 'edge', server: 'https://edge.test:6443', caCert: ca.cert, client });

  it('keeps its route through a renewal', () => {
    const edited = kubeconfig.replace(/( +)server: .*/, '$1server: https://inner.test\n$1proxy-url: http://proxy.test');
    const config = new KubeConfig();
    config.loadFromString(
      renderKubeconfig({ cluster: 'edge', server: 'https://edge.test:6443', caCert: ca.cert, client, renews: edited }),
    );
    expect(config.getCurrentCluster()).toMatchObject({ server: 'https://inner.test', proxyUrl: 'http://proxy.test' });
  });

  it("has Cluster API's names", () => {
    const config = new KubeConfig();
    config.loadFromString(kubeconfig);
    expect([config.currentContext, config.getCurrentUser()?.name]).toEqual(['edge-admin@edge', 'edge-admin']);
  });

  it('gives back its server and the expiry of its client certificate', () => {
    expect(readKubeconfig(kubeconfig)).toEqual({ server: 'https://edge.test:6443', notAfter: expiryOf(client.cert) });
    expect(readKubeconfig(kubeconfig.replace('client-certificate-data', 'token'))).toEqual({
      server: 'https://edge.test:6443',
    });
  });

  it.each(['', 'a: [secret', 'null', 'clusters: 3', 'contexts: [null]'])('is not read from %j', (text) => {
    expect(readKubeconfig(text)).toBeUndefined();
  });
});
