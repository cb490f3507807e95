import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  createAuthority,
  createServiceAccountKey,
  issueCertificate,
  type KeyPair,
} from '../../clients/pki/authority.js';
import { LOOPBACK } from './ports.js';

const algorithm = 'ECDSA-P256';
const lifeMs = 3650 * 86_400_000;

export interface StoredPair extends KeyPair {
  certPath: string;
  keyPath: string;
}

type Credentials = Record<'ca' | 'server' | 'admin' | 'serviceAccount', StoredPair>;

/** The keys of an API server and its etcd, made on first use and kept in the folder. */
export async function credentialsIn(dir: string): Promise<Credentials> {
  const ca = await stored(join(dir, 'ca'), () => createAuthority({ commonName: 'quorate-management', algorithm }));
  const issued = (commonName: string, request: Omit<Parameters<typeof issueCertificate>[1], 'commonName' | 'lifeMs'>) =>
    stored(join(dir, commonName), () => issueCertificate(ca, { ...request, commonName, lifeMs, algorithm }));
  return {
    ca,
    server: await issued('server', { usages: ['server', 'client'], hosts: [LOOPBACK, 'localhost'] }),
    admin: await issued('admin', { usages: ['client'], organization: 'system:masters' }),
    serviceAccount: await stored(join(dir, 'service-account'), () => createServiceAccountKey(algorithm)),
  };
}

async function stored(stem: string, make: () => Promise<KeyPair>): Promise<StoredPair> {
  const certPath = `${stem}.crt`;
  const keyPath = `${stem}.key`;
  if (!existsSync(certPath)) {
    const { cert, key } = await make();
    await writeFile(keyPath, key, { mode: 0o600 });
    await writeFile(`${certPath}.partial`, cert);
    await rename(`${certPath}.partial`, certPath);
  }
  return { cert: await readFile(certPath, 'utf8'), key: await readFile(keyPath, 'utf8'), certPath, keyPath };
}
