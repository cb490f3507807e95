// The layout of a bbolt file, version 2, as a little-endian host writes it.

export const MAGIC = 0xed0cdaed;
export const VERSION = 2;

/** A page starts with its ID (8 bytes), its flags (2), the count of its elements (2) and of its further pages (4). */
export const PAGE = { flags: 8, count: 10, overflow: 12, elements: 16 };
export const ELEMENT_BYTES = 16;
export const PageFlag = { branch: 1, leaf: 2, meta: 4 };
/** On an element of a leaf. Its value is the bucket's root page and sequence, and then the page itself if the root is 0. */
export const BUCKET = { flag: 1, headerBytes: 16 };

/** Offsets in a meta page. */
export const META = { magic: 16, version: 20, pageSize: 24, root: 32, freelist: 48, pages: 56, txid: 64, checksum: 72 };

/** FNV-1a, in 64 bits. */
export function checksumOf(meta: Buffer): bigint {
  return meta
    .subarray(META.magic, META.checksum)
    .reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
}
