import { stat } from 'node:fs/promises';
import { beforeAll, expect, test } from 'vitest';
import { NODE_VERSIONS } from '../../src/local/tools.js';
import { VERSION } from '../../src/package-root.js';
import { buildImage } from './self-hosted/image.js';

let image: Awaited<ReturnType<typeof buildImage>>;

beforeAll(async () => {
  image = await buildImage();
}, 30 * 60_000);

test('the image is under 300 MB, uncompressed', async () => {
  for (const { mediaType } of image.layers) expect(mediaType).toMatch(/\.tar$/);
  const bytes = image.layers.reduce((sum, { size }) => sum + size, 0);
  const compressed = (await stat(image.archive)).size;
  console.log(`The image has ${Math.round(bytes / 1e6)} MB, or ${Math.round(compressed / 1e6)} MB compressed.`);
  expect(bytes).toBeLessThan(300e6);
});

test('it runs Quorate on the LTS of Node, as a user who cannot change it', async () => {
  expect(await image.run(...image.entrypoint, '--version')).toBe(VERSION);
  expect(await image.run('node', '--version')).toBe(`v${NODE_VERSIONS.lts}`);
  expect(await image.run('id')).toBe('uid=1000(node) gid=1000(node) groups=1000(node)');
  expect(await image.run('find', '/app', '/usr/local', '-writable', '-o', '!', '-readable')).toBe('');
});

test("it has the system's roots, and no npm", async () => {
  expect(await image.run('cat', '/etc/ssl/certs/ca-certificates.crt')).toContain('BEGIN CERTIFICATE');
  expect(await image.run('ls', '/usr/local/bin')).toBe('node');
});
