import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { portFor } from '../../../src/local/stack/ports.js';

test('a port is free on the address that is to use it', async () => {
  const host = '127.0.0.3';
  const dir = await mkdtemp(join(tmpdir(), 'quorate-ports-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  const taken = await portFor(dir, 'etcd', host);
  const server = createServer().listen(taken, host);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  expect(await portFor(dir, 'etcd', host)).not.toBe(taken);
});
