import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Box } from '../../src/local/box.js';
import { stopAll } from '../../src/local/fleet.js';
import { Hub } from '../../src/local/hub.js';
import { writeOciArchive } from '../../src/local/real-kubelet/oci-archive.js';
import { processesOf } from '../support/live/processes.js';
import { scratchDir } from '../support/stack.js';
import { addImage, onMachine } from './machines.js';

// One machine that is ready for a real kubelet, and joins no cluster. Each test builds on the last.

const LIST_IMAGES = ['ctr', '--namespace=k8s.io', 'images', 'list', '--quiet'];

const scratch = scratchDir();
const dir = join(scratch, "it's a $folder é");
const box = new Box(dir, 'm1');

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 180_000, interval: 250 });
const run = (...command: string[]) => onMachine(dir, 'm1', ...command);

async function archiveOf(name: string): Promise<string> {
  const root = join(scratch, name);
  mkdirSync(root);
  writeFileSync(join(root, name), '');
  await writeOciArchive({ name: `localhost/${name}:test`, root }, `${root}.tar`);
  return `${root}.tar`;
}

beforeAll(async () => {
  const hub = new Hub(dir, 'c');
  await hub.start();
  await addImage(dir, await archiveOf('early'));
  const userData = `#cloud-config\nruncmd: [${LIST_IMAGES.join(' ')} >/etc/images]`;
  box.create(hub, { name: 'm1', version: 'v1.34.3', providerId: 'm1', kubelet: 'Real', userData });
  await box.start();
  await until(() => expect(box.state()).not.toBe('bootstrapping'));
});

afterAll(async () => {
  await stopAll(dir);
  await box.remove();
  rmSync(scratch, { recursive: true });
});

test("its images and the user's are there when the bootstrap data runs", () => {
  expect(readFileSync(join(box.disk, 'etc/images'), 'utf8').split('\n')).toEqual(
    expect.arrayContaining(['registry.k8s.io/kube-apiserver:v1.34.3', 'localhost/early:test']),
  );
});

test('an archive that comes later is imported, and a damaged one holds up no other', async () => {
  writeFileSync(join(scratch, 'damaged.tar'), 'no archive');
  await addImage(dir, join(scratch, 'damaged.tar'));
  await addImage(dir, await archiveOf('late'));
  await until(async () => expect(await run(...LIST_IMAGES)).toContain('localhost/late:test'));
  await until(() => expect(readFileSync(box.daemon.log, 'utf8')).toContain('damaged.tar was not imported'));
});

test("its root is not the host's, and its other users are not its root", async () => {
  await run('sh', '-ec', 'mkdir -m 700 /home/user && touch /home/user/file && chown -R 1000:1000 /home/user');
  const [root, user] = ['home', 'home/user'].map((path) => statSync(join(box.disk, path)).uid);
  expect(new Set([0, root, user]).size).toBe(3);
  const containerd = processesOf(box).find(({ program }) => program === 'containerd');
  expect(statSync(`/proc/${containerd.pid}`).uid).toBe(root);
});

test('what the host lends it is read-only', async () => {
  const mounts = (await run('cat', '/proc/mounts')).split('\n').map((line) => line.split(' '));
  const writable = new Set(mounts.filter(([, , , flags]) => flags.startsWith('rw')).map(([, path]) => path));
  expect([...writable].sort().join(' ')).toBe(
    '/dev/shm /etc /home /opt /proc /root /run /srv /sys /tmp /usr/libexec /usr/local /var',
  );
  await expect(run('mount', '-o', 'remount,bind,rw', '/quorate/seed')).rejects.toThrow('permission denied');
});

test('containerd comes back with its images after a power cycle', async () => {
  await box.powerOff();
  await box.powerOn();
  await until(async () => expect(await run(...LIST_IMAGES)).toContain('localhost/late:test'));
});

test("it is removed whole, with its other users' files", async () => {
  await box.remove();
  expect(existsSync(box.disk)).toBe(false);
});
