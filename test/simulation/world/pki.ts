import { X509Certificate } from 'node:crypto';
import type { Pki } from '../../../activities/control-plane/credentials.js';
import { createAuthority, type KeyPair } from '../../../src/clients/pki/authority.js';
import type { Clock } from '../clock.js';

export const AUTHORITY = await createAuthority({ commonName: 'kubernetes', algorithm: 'ECDSA-P256' });

const { raw, validTo } = new X509Certificate(AUTHORITY.cert);

function utcTime(ms: number): string {
  return `${new Date(ms).toISOString().slice(2, 19).replace(/\D/g, '')}Z`;
}

/** One real certificate with another expiry written into it. Nobody in the world checks a signature. */
export function expiringAt(ms: number): KeyPair {
  const der = Buffer.from(raw.toString('latin1').replace(utcTime(Date.parse(validTo)), utcTime(ms)), 'latin1');
  return {
    cert: `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`,
    key: AUTHORITY.key,
  };
}

export function modelPki(clock: Clock): Pki {
  return {
    createAuthority: async () => AUTHORITY,
    createServiceAccountKey: async () => AUTHORITY,
    issueCertificate: async (_, { lifeMs }) => expiringAt(clock.now + lifeMs),
  };
}
