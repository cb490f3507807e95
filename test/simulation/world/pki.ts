import { X509Certificate } from 'node:crypto';
import type { Pki } from '../../../activities/control-plane/credentials.js';
import { createAuthority, type KeyPair, renewAuthority } from '../../../src/clients/pki/authority.js';
import { DAY, EPOCH } from '../clock.js';
import type { World } from './world.js';

/** Real time passes, and the simulator's does not. */
const days = Math.round((EPOCH - Date.now()) / DAY) + 3000;
const authority = (): Promise<KeyPair> => createAuthority({ commonName: 'kubernetes', algorithm: 'ECDSA-P256', days });

export const AUTHORITY = await authority();
const RENEWED = await renewAuthority(AUTHORITY, days + 650);
/** A rotation that makes its keys twice gets others the second time. */
const OTHERS = await Promise.all(Array.from({ length: 23 }, authority));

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

export function modelPki(world: World): Pki {
  const make = async (): Promise<KeyPair> => (world.cas ? OTHERS[world.cas.keysMade++ % OTHERS.length] : AUTHORITY);
  return {
    createAuthority: make,
    createServiceAccountKey: make,
    renewAuthority: async () => RENEWED,
    issueCertificate: async (_, { lifeMs }) => expiringAt(world.clock.now + lifeMs),
  };
}
