import { createHash, randomUUID } from 'node:crypto';
import { type FileHandle, open, statfs, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { causeOf } from '../api/cause.js';
import { bytesText } from '../api/size.js';
import type { EtcdStream } from '../clients/etcd/stream.js';

const CHUNK_BYTES = 2 ** 20;
export const TRAILER_BYTES = 32;
/** Twice the most that etcd recommends. */
export const MAX_BYTES = 16 * 2 ** 30;
const ADVICE = 'Give that folder more room, or set TMPDIR.';

export interface Spooled {
  bytes: number;
  sha256: string;
  /** It holds no later write. */
  takenAt: number;
}

/** A file that has no name, so that nothing is left of it however the process ends. */
export async function openSpool(folder = tmpdir()): Promise<FileHandle> {
  const path = join(folder, `.quorate-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`no temporary file can be made in ${folder} (${error.code}). It must be a writable folder.`);
  });
  await unlink(path);
  return file;
}

export async function* contentOf(file: FileHandle, onProgress?: (bytes: number) => void): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    onProgress?.(position);
    yield buffer.subarray(0, bytesRead);
  }
}

/** Goes to disk first, since etcd cannot reuse its pages for as long as a snapshot is being read. */
export async function spoolSnapshot(
  etcd: Pick<EtcdStream, 'snapshot' | 'member'>,
  file: FileHandle,
  signal: AbortSignal,
  onProgress: (share: number) => void,
): Promise<Spooled> {
  const hash = createHash('sha256');
  let [bytes, total, takenAt] = [0, 0, 0];
  let sound = false;
  let held: Buffer[] = [];
  const write = async (): Promise<void> => {
    await file.writeFile(Buffer.concat(held)).catch((error: unknown) => {
      throw new Error(`the snapshot cannot be written to ${tmpdir()}: ${causeOf(error)}. ${ADVICE}`);
    });
    held = [];
  };
  for await (const { blob, remainingBytes } of etcd.snapshot(signal)) {
    if (!takenAt) {
      [total, takenAt] = [blob.length + remainingBytes, Date.now()];
      await checkRoom(total);
    }
    sound = bytes === total && blob.equals(hash.copy().digest());
    hash.update(blob);
    held.push(blob);
    const filled = Math.floor((bytes + blob.length) / CHUNK_BYTES) > Math.floor(bytes / CHUNK_BYTES);
    bytes += blob.length;
    if (bytes > total + TRAILER_BYTES) break;
    if (filled) await write();
    onProgress(bytes / total);
  }
  if (!sound) throw new Error(`the snapshot from ${etcd.member} does not match its checksum`);
  await write();
  return { bytes, sha256: hash.digest('hex'), takenAt };
}

async function checkRoom(bytes: number): Promise<void> {
  if (bytes > MAX_BYTES)
    throw new Error(`the database has ${bytesText(bytes)}, and the limit is ${bytesText(MAX_BYTES)}`);
  const { bavail, bsize } = await statfs(tmpdir());
  if (bavail * bsize < bytes)
    throw new Error(
      `the snapshot has ${bytesText(bytes)}, and ${tmpdir()} has ${bytesText(bavail * bsize)} free. ${ADVICE}`,
    );
}
