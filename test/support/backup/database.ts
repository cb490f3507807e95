import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';
import { BoltReader, type Element } from '../../../src/backup/bolt/reader.js';
import { writeBolt } from '../../../src/backup/bolt/writer.js';
import { revisionKey } from '../../../src/backup/database.js';
import { openSpool } from '../../../src/backup/spool.js';
import { decodeKeyValue } from '../../../src/clients/etcd/stream.js';

export const SYSTEM = '/registry/namespaces/kube-system';

/** An entry of bucket `key`, as etcd writes it. Without a value it is a tombstone. */
export function entry(main: number, name: string, value?: string | Buffer, { sub = 0, lease = 0 } = {}): Element {
  const kv = protobuf.Writer.create().uint32(0x0a).bytes(Buffer.from(name, 'latin1'));
  if (value !== undefined) kv.uint32(0x18).int64(main).uint32(0x2a).bytes(Buffer.from(value));
  if (lease) kv.uint32(0x30).int64(lease);
  const key = Buffer.concat([revisionKey(main, sub), Buffer.from(value === undefined ? 't' : '')]);
  return { key, value: Buffer.from(kv.finish()) };
}

/** It is gone when the test ends. */
export async function scratchFile(content: Buffer = Buffer.of()) {
  const file = await openSpool();
  onTestFinished(() => file.close());
  await file.write(content, 0, content.length, 0);
  return file;
}

export async function boltFile(buckets: Record<string, Element[]>) {
  const file = await scratchFile();
  await writeBolt(file.fd, buckets);
  return file;
}

/** A database in which each key was written once. */
export const databaseOf = (values: Record<string, string | Buffer>) =>
  boltFile({ key: Object.entries(values).map(([name, value], index) => entry(index + 2, name, value)) });

export async function elementsIn({ fd }: { fd: number }, bucket = 'key') {
  const found: Element[] = [];
  for await (const element of new BoltReader(fd).elements(bucket)) found.push(element);
  return found;
}

export const namesIn = async (file: { fd: number }) =>
  (await elementsIn(file)).map(({ value }) => decodeKeyValue(value).key);
