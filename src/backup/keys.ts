import { createHmac, hkdfSync, timingSafeEqual } from 'node:crypto';
import { ReadableStream } from 'node:stream/web';
import { Decrypter, Encrypter, identityToRecipient } from 'age-encryption';

const HMAC_INFO = 'quorate.dev/backup/v1';

type Bytes = AsyncIterable<Uint8Array>;
/** age's types name the browser's streams. */
type AgeStream = Parameters<Encrypter['encrypt']>[0];

/** The age identities of a key file. The first encrypts and signs, and any of them opens, so that a key can be replaced. */
export class Keys {
  private readonly encrypter = new Encrypter();
  private readonly decrypter = new Decrypter();
  private readonly hmacKeys: Buffer[];

  private constructor(
    identities: string[],
    /** The public key. */
    readonly recipient: string,
  ) {
    this.encrypter.addRecipient(recipient);
    for (const identity of identities) this.decrypter.addIdentity(identity);
    this.hmacKeys = identities.map((identity) => Buffer.from(hkdfSync('sha256', identity, '', HMAC_INFO, 32)));
  }

  static async parse(file: string, source: string): Promise<Keys> {
    const lines = file.split(/[\r\n]/).map((line) => line.trim());
    const identities = lines.filter((line) => line && !line.startsWith('#'));
    if (identities[0]?.startsWith('age1'))
      throw new Error(`${source} has a public key. It needs the whole file of age-keygen, to verify each backup.`);
    if (!identities[0] || !identities.every((line) => line.startsWith('AGE-SECRET-KEY-')))
      throw new Error(`${source} is not a key file of age-keygen, in UTF-8 and with no passphrase`);
    try {
      return new Keys(identities, await identityToRecipient(identities[0]));
    } catch {
      // The library's error quotes the key.
      throw new Error(`${source} has a key that is cut short or mistyped`);
    }
  }

  async *encrypt(plain: Bytes): Bytes {
    yield* (await this.encrypter.encrypt(ReadableStream.from(plain) as AgeStream)) as unknown as Bytes;
  }

  async *decrypt(encrypted: Bytes): Bytes {
    yield* (await this.decrypter.decrypt(ReadableStream.from(encrypted) as AgeStream)) as unknown as Bytes;
  }

  /** Two lines: the document, and its HMAC. age does not say who wrote a file, and whoever can plant a backup owns the cluster. */
  sign(document: object): Buffer {
    const line = Buffer.from(JSON.stringify(document));
    return Buffer.concat([line, trailerOf(line, this.hmacKeys[0] as Buffer)]);
  }

  /** 32 bytes for one purpose, which tell nothing of the key. */
  derive(purpose: string): Buffer {
    return Buffer.from(hkdfSync('sha256', this.hmacKeys[0] as Buffer, '', purpose, 32));
  }

  /** Undefined unless one of these keys has signed it. */
  authentic(signed: Buffer): unknown {
    const line = signed.subarray(0, Math.max(0, signed.indexOf('\n')));
    const trailer = signed.subarray(line.length);
    const matches = (expected: Buffer): boolean =>
      expected.length === trailer.length && timingSafeEqual(expected, trailer);
    return this.hmacKeys.some((key) => matches(trailerOf(line, key))) ? JSON.parse(line.toString()) : undefined;
  }
}

function trailerOf(line: Buffer, key: Buffer): Buffer {
  return Buffer.from(`\n{"hmac":"${createHmac('sha256', key).update(line).digest('hex')}"}\n`);
}
