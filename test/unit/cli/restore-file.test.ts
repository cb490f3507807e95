import { createHash } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm, truncate, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { afterAll, expect, test } from 'vitest';
import { contentOf, MAX_BYTES } from '../../../src/backup/spool.js';
import { InputError } from '../../../src/cli/input-error.js';
import { openDatabaseFile } from '../../../src/cli/restore/file.js';
import { databaseOf, namesIn, SYSTEM } from '../../support/backup/database.js';

const dir = mkdtempSync(join(tmpdir(), 'quorate-'));
afterAll(() => rm(dir, { recursive: true }));

const withTrailer = (bare: Buffer) => Buffer.concat([bare, createHash('sha256').update(bare).digest()]);

async function saved(change: (bare: Buffer) => Buffer | string) {
  const path = join(dir, 'file');
  await writeFile(path, change(await buffer(contentOf(await databaseOf({ [SYSTEM]: 'the namespace' })))));
  return path;
}

async function expectRefusal(path: string, cause: string) {
  const error = await openDatabaseFile(path).catch((caught) => caught);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(`--from-file ${path}: `);
  expect(error.message).toMatch(cause);
}

test.each([
  ['a snapshot', withTrailer],
  ["a member's file, with its unused end", (bare: Buffer) => Buffer.concat([bare, Buffer.alloc(8_192)])],
])('--from-file reads %s', async (_, change) => {
  const file = await openDatabaseFile(await saved(change));
  expect(await namesIn(file).finally(() => file.close())).toEqual([SYSTEM]);
});

test.each([
  ['empty', () => '', 'it is empty'],
  ['a line of text', () => 'Error: context deadline exceeded\n', 'it is not a bbolt file'],
  ['a long text', () => 'kind: List\n'.repeat(999), 'it is not a bbolt file'],
  ['gzipped', (bare) => gzipSync(bare), 'Run gunzip'],
  ['encrypted', () => 'age-encryption.org/v1\n-> X25519 ', 'it is encrypted'],
  ['cut within its meta pages', (bare) => bare.subarray(0, 4_100), 'it is cut short'],
  ['cut at the end of a page', (bare) => bare.subarray(0, -4_096), 'it is cut short, at 12288 of 16384 bytes'],
  ['cut within its trailer', (bare) => withTrailer(bare).subarray(0, -1), 'its checksum does not match'],
  ['altered', (bare) => withTrailer(bare).fill(1, 8_290, 8_291), 'its checksum does not match'],
])('--from-file refuses a file that is %s', async (_, change, cause) => expectRefusal(await saved(change), cause));

test('--from-file refuses an archive, a file past the limit, and what is no file', async () => {
  const path = await saved((bare) => bare);
  await execa('tar', ['-cf', 'archive', 'file'], { cwd: dir });
  await expectRefusal(join(dir, 'archive'), 'it is a tar archive');
  await truncate(path, MAX_BYTES + 2 ** 30);
  await expectRefusal(path, 'and the limit is');
  await expectRefusal(dir, 'give the file member/snap/db');
  await expectRefusal(join(dir, 'absent'), 'it cannot be read (ENOENT)');
  await execa('mkfifo', [join(dir, 'pipe')]);
  await expectRefusal(join(dir, 'pipe'), 'it is not a plain file');
});
