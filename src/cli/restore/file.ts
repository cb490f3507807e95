import { createHash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import { causeOf } from '../../api/cause.js';
import { bytesText } from '../../api/size.js';
import { BoltReader } from '../../backup/bolt/reader.js';
import { MAX_BYTES, TRAILER_BYTES } from '../../backup/spool.js';
import { InputError } from '../input-error.js';

const WRAPPERS: [start: string, advice: string][] = [
  ['\x1f\x8b', 'it is compressed. Run gunzip on it first'],
  ['PK\x03\x04', 'it is a zip archive. Unpack it first'],
  ['age-encryption.org', 'it is encrypted. For a backup in the store, use --backup'],
];

/** A snapshot ends with its SHA-256, and a member's own database file does not. etcd tells them apart by their size too. */
export async function openDatabaseFile(path: string): Promise<FileHandle> {
  const refusal = (why: string): InputError => new InputError(`--from-file ${path}: ${why}`);
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw refusal(`it cannot be read (${error.code})`);
  });
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw refusal('it is not a plain file. Of a data folder, give the file member/snap/db');
    if (stats.size > MAX_BYTES)
      throw refusal(`it has ${bytesText(stats.size)}, and the limit is ${bytesText(MAX_BYTES)}`);
    const bytesAt = async (position: number): Promise<Buffer> =>
      (await file.read(Buffer.alloc(TRAILER_BYTES), 0, TRAILER_BYTES, position)).buffer;
    const head = (await bytesAt(0)).toString('latin1');
    const wrapper = WRAPPERS.find(([start]) => head.startsWith(start));
    if (wrapper) throw refusal(wrapper[1]);
    new BoltReader(file.fd);
    const rest = stats.size % 512;
    if (rest === 0) return file;
    const hash = createHash('sha256');
    const end = stats.size - TRAILER_BYTES;
    for await (const chunk of file.createReadStream({ start: 0, end: end - 1, autoClose: false })) hash.update(chunk);
    if (!hash.digest().equals(await bytesAt(end)))
      throw refusal('it is cut short or altered: its checksum does not match');
    return file;
  } catch (error) {
    await file.close();
    throw error instanceof InputError ? error : refusal(causeOf(error));
  }
}
