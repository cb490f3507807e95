// Seeded properties of the bbolt reader, the writer and the builder. QUORATE_FUZZ_SEEDS=N runs more.
import { createHash } from 'node:crypto';
import { ftruncateSync, writeSync } from 'node:fs';
import { type FileHandle, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { globSync } from 'tinyglobby';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checksumOf, META, PAGE, PageFlag } from '../../../src/backup/bolt/page.js';
import type { Element } from '../../../src/backup/bolt/reader.js';
import { build, inspect, REVISION_BUMP, revisionKey } from '../../../src/backup/database.js';
import type { Change } from '../../../src/backup/format.js';
import { Keys } from '../../../src/backup/keys.js';
import { through } from '../../../src/backup/repository.js';
import { contentOf } from '../../../src/backup/spool.js';
import { PACKAGE_ROOT } from '../../../src/package-root.js';
import { Random } from '../../simulation/random.js';
import { boltFile, databaseOf, elementsIn, entry, SYSTEM, scratchFile } from '../../support/backup/database.js';

const SEEDS = Array.from({ length: Number(process.env.QUORATE_FUZZ_SEEDS ?? 4) }, (_, index) => index + 1);
const NEVER = new AbortController().signal;
const PAGE_BYTES = 4_096;
const UNSOUND = /^the snapshot (is no sound etcd database: |has no Namespace kube-system)/;

const bytesOf = (file: FileHandle) => buffer(contentOf(file));
const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
const summary = (elements: Element[]) => elements.map(({ key, value }) => `${key.toString('hex')} ${digest(value)}`);
const pagesIn = (bytes: Buffer, flags: number) =>
  Array.from({ length: Math.floor(bytes.length / PAGE_BYTES) }, (_, id) => id * PAGE_BYTES).filter(
    (at) => bytes.readBigUInt64LE(at) === BigInt(at / PAGE_BYTES) && bytes.readUInt16LE(at + PAGE.flags) === flags,
  );

/** Transactions of puts, leased puts and deletions, on a few keys that repeat and many that do not. */
function historyOf(random: Random, revisions: number) {
  const writes = [{ main: 2, sub: 0, name: SYSTEM, lasts: true, element: entry(2, SYSTEM, 'the namespace') }];
  for (let main = 3; main < 3 + revisions; main++) {
    const name = () => `${random.pick(['/pods/', '/outside/\xff'])}${random.between(0, random.pick([9, 9_999]))}`;
    for (const [sub, key] of [...new Set(Array.from({ length: random.pick([1, 1, 3]) }, name))].entries()) {
      const value = random.chance(0.2) ? undefined : Buffer.alloc(random.pick([0, 9, 300, 1_500, 9_000]), main);
      const lease = value && random.chance(0.15) ? 7 : 0;
      const element = entry(main, key, value, { sub, lease });
      writes.push({ main, sub, name: key, lasts: Boolean(value) && !lease, element });
    }
  }
  return writes;
}

describe('what is written is read back', { tags: ['heavy'] }, () => {
  // A branch has 100 children, so these are the sizes at which a level fills.
  test.each([0, 1, 2, 100, 101, 102, 103, 202, 10_101, 10_202])('with %i leaves, and no lone child', async (count) => {
    const value = Buffer.alloc(2_100);
    const elements = Array.from({ length: count }, (_, index) => ({ key: revisionKey(index, 0), value }));
    const file = await boltFile({ key: elements });
    const mains = (await elementsIn(file)).map(({ key }) => Number(key.readBigUInt64BE()));
    expect(mains).toEqual([...elements.keys()]);
    const bytes = await bytesOf(file);
    expect(pagesIn(bytes, PageFlag.branch).filter((at) => bytes.readUInt16LE(at + PAGE.count) < 2)).toEqual([]);
  });

  test.each(SEEDS)('seed %i: with values of any size, in several buckets', async (seed) => {
    const random = new Random(seed);
    const size = () =>
      random.pick([0, random.between(1, 200), random.between(4_040, 4_055), random.between(0, 20_000)]);
    const some = () =>
      Array.from({ length: random.between(0, 300) }, (_, index) => ({
        key: revisionKey(index, 0),
        value: Buffer.alloc(size(), index),
      }));
    const buckets = { alarm: some(), key: some(), meta: some() };
    const file = await boltFile(buckets);
    for (const [name, elements] of Object.entries({ ...buckets, absent: [] }))
      expect(summary(await elementsIn(file, name))).toEqual(summary(elements));
  });
});

describe('the builder', () => {
  test.each(SEEDS)('seed %i: keeps the last lasting value of each key, wherever the snapshot ends', async (seed) => {
    const random = new Random(seed);
    const writes = historyOf(random, 600);
    const revision = writes.at(-1).main;
    const concerns = (name: string) => name.endsWith('7');
    const live = [...new Map(writes.map((write) => [write.name, write])).values()].filter(({ lasts }) => lasts);
    const kept = writes.filter((write) => live.includes(write) && !concerns(write.name));

    for (const taken of [2, random.between(3, revision), revision]) {
      const snapshot = await boltFile({ key: writes.flatMap(({ main, element }) => (main <= taken ? element : [])) });
      const changes = new Map<string, Change>();
      for (const { main, name, lasts, element } of writes.filter(({ main }) => main > taken)) {
        const key = btoa(name);
        changes.delete(key);
        changes.set(key, { revision: main, at: '', key, kv: lasts ? element.value.toString('base64') : undefined });
      }
      const [built, pick] = [await scratchFile(), vi.fn((names: string[]) => names)];
      await build(snapshot, changes, revision, built, { leftOut: { concerns, pick } });

      expect(await inspect(snapshot, NEVER)).toBe(taken);
      expect(await inspect(built, NEVER)).toBe(revision + REVISION_BUMP);
      expect(pick.mock.lastCall[0].sort()).toEqual(live.flatMap(({ name }) => (concerns(name) ? name : [])).sort());
      expect((await elementsIn(built)).map(({ value }) => digest(value))).toEqual(
        kept.map(({ element }) => digest(element.value)),
      );
      const bytes = await bytesOf(built);
      expect(bytes.subarray(-32).toString('hex')).toBe(digest(bytes.subarray(0, -32)));
    }
  });

  test("skips the empty entry that etcd's own raising of the revision leaves", async () => {
    const namespace = entry(2, SYSTEM, 'the namespace');
    const snapshot = await boltFile({ key: [namespace, { key: revisionKey(900, 0), value: Buffer.of() }] });
    const built = await scratchFile();
    await build(snapshot, new Map(), 900, built);
    expect([await inspect(snapshot, NEVER), await elementsIn(built)]).toEqual([900, [namespace]]);
  });

  test("refuses data with etcd's authentication on, and stops when it is told to", async () => {
    const guarded = await boltFile({ auth: [{ key: Buffer.from('authEnabled'), value: Buffer.of(1) }] });
    await expect(build(guarded, new Map(), 2, await scratchFile())).rejects.toThrow("etcd's authentication is on");
    const signal = AbortSignal.abort(new Error('stopped'));
    const snapshot = await databaseOf({ [SYSTEM]: '' });
    await expect(build(snapshot, new Map(), 2, await scratchFile(), { signal })).rejects.toThrow('stopped');
  });
});

describe('a damaged file', { tags: ['heavy'] }, () => {
  /** etcd wrote this one, so it has inline buckets, free pages and meta pages that differ. */
  async function fromEtcd() {
    const folder = join(PACKAGE_ROOT, 'test/backups/format-1');
    const keys = await Keys.parse(await readFile(join(folder, 'key.txt'), 'utf8'), 'key.txt');
    const stored = await scratchFile(await readFile(globSync('**/snapshot.db.*', { cwd: folder, absolute: true })[0]));
    return scratchFile(await buffer(through(keys.decrypt(contentOf(stored)), createGunzip())));
  }
  const generated = (random: Random) => boltFile({ key: historyOf(random, 40).map(({ element }) => element) });

  /** Builds from one content after another. Resolves with the entries, or with nothing after a clear refusal. */
  async function attempts() {
    const [source, target] = [await scratchFile(), await scratchFile()];
    return async (bytes: Buffer) => {
      for (const { fd } of [source, target]) ftruncateSync(fd);
      writeSync(source.fd, bytes, 0, bytes.length, 0);
      try {
        await build(source, new Map(), await inspect(source, NEVER), target);
      } catch (error) {
        expect(error.message).toMatch(UNSOUND);
        return undefined;
      }
      return elementsIn(target);
    };
  }

  test.each(SEEDS)('seed %i: whose layout is altered gives a clear error, or the right entries', async (seed) => {
    const random = new Random(seed);
    const sound = await bytesOf(await generated(random));
    const attempt = await attempts();
    const right = await attempt(sound);
    const pages = [...pagesIn(sound, PageFlag.leaf), ...pagesIn(sound, PageFlag.branch), 0, PAGE_BYTES];
    const inLayout = () => {
      const page = random.pick([random.pick(pages), random.pick(pages.slice(-4))]);
      const count = page <= PAGE_BYTES ? 4 : sound.readUInt16LE(page + PAGE.count);
      return page + random.between(0, PAGE.elements + 16 * count - 1);
    };
    const damages: ((bytes: Buffer, at: number) => Buffer)[] = [
      (bytes, at) => bytes.fill(bytes[at] ^ (1 << random.between(0, 7)), at, at + 1),
      (bytes, at) => bytes.fill(bytes[at] + random.pick([-1, 1]), at, at + 1),
      (bytes, at) => bytes.fill(random.pick([0, 255]), at, at + random.pick([1, 2, 4])),
      (bytes) => bytes.subarray(0, random.pick([random.between(0, bytes.length), random.pick(pages)])),
      (bytes, at) => bytes.fill(0, at - (at % PAGE_BYTES), at - (at % PAGE_BYTES) + PAGE_BYTES),
      (bytes) => {
        const [from, to] = [random.pick(pages), random.pick(pages)];
        return bytes.fill(sound.subarray(from, from + PAGE_BYTES), to, to + PAGE_BYTES);
      },
    ];
    let refused = 0;
    for (let round = 0; round < 150; round++) {
      const found = await attempt(random.pick(damages)(Buffer.from(sound), inLayout()));
      if (found) expect(summary(found), `round ${round}`).toEqual(summary(right));
      else refused++;
    }
    expect(refused).toBeGreaterThan(50);
  });

  // No reader can see damage within a value. A snapshot's trailer does.
  test.each(SEEDS)('seed %i: with any bytes altered gives a clear error, or a sound database', async (seed) => {
    const random = new Random(seed);
    const sound = await bytesOf(await (seed % 2 ? fromEtcd() : generated(random)));
    const attempt = await attempts();
    const used = [...sound.keys()].filter((at) => sound[at] && at % PAGE_BYTES < 1_024);
    const allocations = vi.spyOn(Buffer, 'allocUnsafeSlow');
    onTestFinished(() => allocations.mockRestore());
    const outcomes = new Set<boolean>();
    for (let round = 0; round < 150; round++) {
      const bytes = Buffer.from(sound);
      for (let count = random.pick([1, 2, 8]); count > 0; count--)
        bytes[random.pick(used) + random.between(0, 3)] = random.pick([0, 255, random.between(0, 255)]);
      // As if it had been written so.
      if (random.chance(0.5))
        for (const at of [0, PAGE_BYTES]) bytes.writeBigUInt64LE(checksumOf(bytes.subarray(at)), at + META.checksum);
      outcomes.add(Boolean(await attempt(bytes)));
    }
    expect([...outcomes].sort()).toEqual([false, true]);
    expect(allocations.mock.calls.filter(([length]) => length > sound.length)).toEqual([]);
  });

  test.each([
    ['leads back to itself', (branch: number) => branch / PAGE_BYTES, 'its keys are out of order'],
    ['has one child twice', () => 3, 'its keys are out of order'],
    ['leads to a meta page', () => 0, 'a page has a wrong header'],
    ['leads out of the file', () => 2 ** 50, `it has no page ${2 ** 50}`],
  ])('whose branch %s is refused', async (_, child, cause) => {
    const bytes = await bytesOf(await databaseOf({ [SYSTEM]: 'a'.repeat(3_000), '/other': 'b'.repeat(3_000) }));
    const [branch] = pagesIn(bytes, PageFlag.branch);
    bytes.writeBigUInt64LE(BigInt(child(branch)), branch + PAGE.elements + 8);
    await expect(inspect(await scratchFile(bytes), NEVER)).rejects.toThrow(cause);
  });
});
