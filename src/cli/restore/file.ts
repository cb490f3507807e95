import { createHash } from 'node:crypto';
import { constants, type FileHandle, open } from 'node:fs/promises';
import { causeOf } from '../../api/cause.js';
import { bytesText } from '../../api/size.js';
import { BoltReader } from '../../backup/bolt/reader.js';
import { MAX_BYTES, TRAILER_BYTES } from '../../backup/spool.js';
import { InputError } from '../input-error.js';

const ENCRYPTED = 'it is encrypted. Decrypt it first. For a backup in the store, use --backup';
const WRAPPERS: [at: number, mark: string, advice: string][] = [
  [0, '\x1f\x8b', 'it is compressed. Run gunzip on it first'],
  [0, '\x28\xb5\x2f\xfd', 'it is compressed. Run unzstd on it first'],
  [0, '\xfd7zXZ', 'it is compressed. Run unxz on it first'],
  [0, 'BZh', 'it is compressed. Run bunzip2 on it first'],
  [0, 'PK\x03\x04', 'it is a zip archive. Unpack it first'],
  [257, 'ustar', 'it is a tar archive. Unpack it first'],
  [0, 'age-encryption.org', ENCRYPTED],
  [0, '-----BEGIN AGE', ENCRYPTED],
  [0, 'Salted__', ENCRYPTED],
];
const HEAD_BYTES = 512;

/** Takes a snapshot, which ends with its SHA-256, or a member's own database file, which does not. */
export async function openDatabaseFile(path: string): Promise<FileHandle> {
  const refusal = (why: string): InputError => new InputError(`--from-file ${path}: ${why}`);
  // A named pipe would wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: NodeJS.ErrnoException) => {
    throw refusal(`it cannot be read (${error.code})`);
  });
  try {
    const stats = await file.stat();
    if (stats.isDirectory()) throw refusal("it is a folder. Of etcd's data folder, give the file member/snap/db");
    if (!stats.isFile()) throw refusal('it is not a plain file. Save it as one first');
    if (stats.size === 0) throw refusal('it is empty');
    if (stats.size > MAX_BYTES)
      throw refusal(`it has ${bytesText(stats.size)}, and the limit is ${bytesText(MAX_BYTES)}`);
    const bytesAt = async (position: number, length: number): Promise<Buffer> =>
      (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
    const head = (await bytesAt(0, HEAD_BYTES)).toString('latin1');
    const wrapper = WRAPPERS.find(([at, mark]) => head.startsWith(mark, at));
    if (wrapper) throw refusal(wrapper[2]);
    if (new BoltReader(file.fd).isBare) return file;
    const hash = createHash('sha256');
    const end = stats.size - TRAILER_BYTES;
    for await (const chunk of file.createReadStream({ start: 0, end: end - 1, autoClose: false })) hash.update(chunk);
    if (!hash.digest().equals(await bytesAt(end, TRAILER_BYTES)))
      throw refusal('it is cut short or altered: its checksum does not match');
    return file;
  } catch (error) {
    await file.close();
    throw error instanceof InputError ? error : refusal(causeOf(error));
  }
}
