import 'reflect-metadata';
import {
  createPrivateKey,
  createPublicKey,
  generateKeyPair,
  type KeyObject,
  randomBytes,
  webcrypto,
  X509Certificate,
} from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import * as x509 from '@peculiar/x509';
import { certificatesIn } from './inspect.js';

/** In PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export type KeyAlgorithm = 'RSA-2048' | 'RSA-3072' | 'RSA-4096' | 'ECDSA-P256' | 'ECDSA-P384';

interface CertificateRequest {
  commonName: string;
  organization?: string;
  usages: ('client' | 'server')[];
  /** DNS names and IP addresses. */
  hosts?: string[];
  lifeMs: number;
  algorithm?: KeyAlgorithm;
}

const DAY_MS = 86_400_000;
/** A host whose clock is a little behind must still accept a new CA. */
const BACKDATE_MS = 5 * 60_000;

const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags;
const USAGES = { client: x509.ExtendedKeyUsage.clientAuth, server: x509.ExtendedKeyUsage.serverAuth };

interface AuthorityRequest {
  commonName: string;
  algorithm?: KeyAlgorithm;
  days?: number;
}

export async function createAuthority({ commonName, algorithm, days = 3650 }: AuthorityRequest): Promise<KeyPair> {
  const key = await generateKey(algorithm);
  const name = nameOf(commonName);
  const cert = await sign(key, {
    subject: name,
    issuer: name,
    publicKey: publicKeyOf(key),
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(keyUsageOf(key) | keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(publicKeyOf(key)),
    ],
  });
  return { cert, key: pemOf(key) };
}

/** The same key, name and extensions, so that every certificate which it has signed stays valid. */
export async function renewAuthority(ca: KeyPair, days = 3650): Promise<KeyPair> {
  const { cert: old, key } = readAuthority(ca);
  const { subjectName, publicKey, notBefore, extensions } = old;
  const notAfter = new Date(Date.now() + days * DAY_MS);
  return {
    cert: await sign(key, { subject: subjectName, issuer: subjectName, publicKey, notBefore, notAfter, extensions }),
    key: ca.key,
  };
}

/** Cluster API's CAs and ours are self-signed, named kubernetes, and may issue no other CA. openssl's default has no such limit. */
export function isMadeByController(certPem: string): boolean {
  const [first] = certificatesIn(certPem);
  const limits = new x509.X509Certificate(first.toString()).getExtension(x509.BasicConstraintsExtension);
  return (
    first.verify(first.publicKey) && /^CN=kubernetes(-[a-z0-9-]+)?$/.test(first.subject) && limits?.pathLength === 0
  );
}

/** `cert` holds the public key, as Cluster API's Secret does. */
export async function createServiceAccountKey(algorithm?: KeyAlgorithm): Promise<KeyPair> {
  const key = await generateKey(algorithm);
  return { cert: createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString(), key: pemOf(key) };
}

export async function issueCertificate(ca: KeyPair, request: CertificateRequest): Promise<KeyPair> {
  const { commonName, organization, usages, hosts = [], lifeMs, algorithm } = request;
  const signer = readAuthority(ca);
  const key = await generateKey(algorithm);
  const signerId = signer.cert.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const cert = await sign(signer.key, {
    subject: nameOf(commonName, organization),
    // Go matches issuer to subject byte for byte, so the name must not pass through text.
    issuer: signer.cert.subjectName,
    publicKey: publicKeyOf(key),
    // Any host whose clock accepts the CA then accepts this too.
    notBefore: signer.cert.notBefore,
    notAfter: new Date(Date.now() + lifeMs),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(keyUsageOf(key), true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => USAGES[usage])),
      ...(signerId ? [new x509.AuthorityKeyIdentifierExtension(signerId)] : []),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return { cert, key: pemOf(key) };
}

function readAuthority(ca: KeyPair): { cert: x509.X509Certificate; key: KeyObject } {
  let key: KeyObject;
  try {
    key = createPrivateKey(ca.key);
  } catch {
    throw new Error("the CA's key is not an unencrypted private key in PEM");
  }
  // During a rotation the file holds the old CA and the new one.
  const cert = certificatesIn(ca.cert).find((candidate) => candidate.checkPrivateKey(key));
  if (!cert) throw new Error("the CA's key does not belong to its certificate");
  return { cert: new x509.X509Certificate(new Uint8Array(cert.raw)), key };
}

type Contents = Required<Pick<x509.X509CertificateCreateWithKeyParams, 'subject' | 'issuer' | 'publicKey'>> &
  Pick<x509.X509CertificateCreateWithKeyParams, 'notBefore' | 'notAfter' | 'extensions'>;

async function sign(key: KeyObject, contents: Contents): Promise<string> {
  const signingAlgorithm = signatureOf(key);
  const pkcs8 = key.export({ type: 'pkcs8', format: 'der' });
  const signingKey = await webcrypto.subtle.importKey('pkcs8', pkcs8, signingAlgorithm, false, ['sign']);
  // The first byte keeps the number positive and its encoding minimal, which Go insists on.
  const serialNumber = `01${randomBytes(15).toString('hex')}`;
  const cert = await x509.X509CertificateGenerator.create({ ...contents, serialNumber, signingKey, signingAlgorithm });
  return new X509Certificate(Buffer.from(cert.rawData)).toString();
}

function signatureOf(key: KeyObject): { name: string; hash?: string; namedCurve?: string } {
  if (key.asymmetricKeyType === 'rsa') return { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };
  if (key.asymmetricKeyType === 'ed25519') return { name: 'Ed25519' };
  const curve = key.asymmetricKeyDetails?.namedCurve;
  if (curve === 'prime256v1') return { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  if (curve === 'secp384r1') return { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-384' };
  if (curve === 'secp521r1') return { name: 'ECDSA', namedCurve: 'P-521', hash: 'SHA-512' };
  throw new Error(`a CA key of type ${curve ?? key.asymmetricKeyType} is not supported`);
}

async function generateKey(algorithm: KeyAlgorithm = 'RSA-2048'): Promise<KeyObject> {
  const generate = promisify(generateKeyPair);
  const { privateKey } = algorithm.startsWith('RSA-')
    ? await generate('rsa', { modulusLength: Number(algorithm.slice('RSA-'.length)) })
    : await generate('ec', { namedCurve: algorithm.replace('ECDSA-P', 'P-') });
  return privateKey;
}

function nameOf(commonName: string, organization?: string): x509.Name {
  // Given as plain strings, values would be read as distinguished name syntax.
  const part = (type: string, utf8String: string): x509.JsonAttributeAndObjectValue => ({ [type]: [{ utf8String }] });
  return new x509.Name([...(organization ? [part('O', organization)] : []), part('CN', commonName)]);
}

function publicKeyOf(key: KeyObject): x509.PublicKey {
  return new x509.PublicKey(new Uint8Array(createPublicKey(key).export({ type: 'spki', format: 'der' })));
}

function keyUsageOf(key: KeyObject): x509.KeyUsageFlags {
  return key.asymmetricKeyType === 'rsa' ? digitalSignature | keyEncipherment : digitalSignature;
}

function pemOf(key: KeyObject): string {
  return key.export({ type: key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1', format: 'pem' }).toString();
}
