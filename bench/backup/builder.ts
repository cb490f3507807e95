import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { generateIdentity } from 'age-encryption';
import { Command } from 'commander';
import { execaNode } from 'execa';
import protobuf from 'protobufjs';
import type { Element } from '../../src/backup/bolt/reader.js';
import { writeBolt } from '../../src/backup/bolt/writer.js';
import { revisionKey } from '../../src/backup/database.js';
import { contentOf, openSpool } from '../../src/backup/spool.js';
import { STORE_BUCKET, startStore, storeLogin } from '../../src/local/stack/store.js';
import { measure } from '../../src/restore/recovery-point.js';
import { uploadKey } from '../../src/restore/staging.js';
import { counts } from './backup.js';
import { type Order, repositoryOf } from './order.js';

/** `rewritten` is the share of keys that have been written again since the last compaction. */
const SHAPES = {
  large: { valueBytes: [500_000, 1_500_000], rewritten: 0.1 },
  small: { valueBytes: [2_000, 10_000], rewritten: 0.1 },
  smallRewritten: { valueBytes: [2_000, 10_000], rewritten: 1 },
} as const;
/** V8 lets garbage take more room the longer a process is busy. This shows what the builder itself needs. */
const SMALL_HEAP = ['--max-semi-space-size=2', '--max-old-space-size=64'];

type Shape = (typeof SHAPES)[keyof typeof SHAPES];

/** The peak memory of a process that downloads one database from a real store, and builds a seed's from it. */
export async function builder(argv: string[]): Promise<void> {
  const { out, sizes } = new Command('npm run bench -- --builder')
    .requiredOption('--out <file>', 'where the JSON goes')
    .option('--sizes <megabytes>', 'of the values in the database, with commas between', counts, [100, 1_000])
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse(argv, { from: 'user' })
    .opts<{ out: string; sizes: number[] }>();
  const dir = await mkdtemp(join(tmpdir(), 'quorate-bench-'));
  const store = await startStore(dir);
  try {
    const endpoint = `http://127.0.0.1:${store.port}`;
    const access = { ...(await storeLogin(dir)), endpoint, bucket: STORE_BUCKET, region: 'us-east-1' };
    const order = { ...access, identity: await generateIdentity() };
    const runs = [];
    for (const [name, shape] of Object.entries(SHAPES))
      for (const megabytes of sizes) runs.push({ shape: name, megabytes, ...(await run(order, shape, megabytes)) });
    const machine = `${availableParallelism()} x ${cpus()[0]?.model}`;
    await writeFile(out, `${JSON.stringify({ node: process.version, machine, runs }, null, 2)}\n`);
  } finally {
    await store.stop();
    await rm(dir, { recursive: true, force: true });
  }
}

async function run(order: Order, shape: Shape, megabytes: number): Promise<object> {
  const [repository, file] = [await repositoryOf(order), await openSpool()];
  try {
    await writeBolt(file.fd, { key: history(shape, megabytes) });
    const upload = await measure(file);
    await repository.bucket.upload(uploadKey(repository, upload.sha256), repository.encoded(contentOf(file)));
    const program = fileURLToPath(new URL('./one-build.js', import.meta.url));
    const under = async (nodeOptions: string[]): Promise<object> =>
      JSON.parse((await execaNode(program, { nodeOptions, input: JSON.stringify({ order, upload }) })).stdout);
    return { bytes: upload.bytes, ...(await under([])), smallHeap: await under(SMALL_HEAP) };
  } finally {
    repository.close();
    await file.close();
  }
}

/** Values repeat their bytes, so that the store holds little. */
function* history({ valueBytes: [least, most], rewritten }: Shape, megabytes: number): Generator<Element> {
  let [revision, bytes] = [1, 0];
  const put = (key: string): Element => {
    const content = Buffer.alloc(randomInt(least, most), randomBytes(64));
    const kv = protobuf.Writer.create().uint32(0x0a).string(key).uint32(0x18).int64(++revision);
    const value = Buffer.from(kv.uint32(0x2a).bytes(content).finish());
    bytes += value.length;
    return { key: revisionKey(revision, 0), value };
  };
  yield put('/registry/namespaces/kube-system');
  while (bytes < megabytes * 1e6) {
    const key = `/registry/pods/namespace-${randomInt(1_000)}/deployment-${randomUUID()}`;
    yield put(key);
    if (Math.random() < rewritten) yield put(key);
  }
}
