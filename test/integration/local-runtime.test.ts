import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { Box } from '../../src/local/box.js';
import { freeHost, stopAll } from '../../src/local/fleet.js';
import { checkHost, onHost } from '../../src/local/host.js';
import { Hub } from '../../src/local/hub.js';
import { livePid, writePidFile } from '../../src/local/pid-file.js';
import { PACKAGE_ROOT } from '../../src/package-root.js';
import { scratchDir } from '../support/stack.js';

const SUCCEED = 'mkdir -p /run/cluster-api && touch /run/cluster-api/bootstrap-success.complete';
const compiled = (name: string) => JSON.stringify(join(PACKAGE_ROOT, `dist/src/local/${name}.js`));

let scratch: string;
let dir: string;
let hub: Hub;

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const fileOf = (box: Box, path: string) => readFileSync(join(box.disk, path), 'utf8');

function make(config: object) {
  const box = new Box(dir, 'm1');
  box.create(hub, {
    name: 'm1',
    version: 'v1.33.4',
    providerId: 'm1',
    userData: `#cloud-config\n${stringify(config)}`,
  });
  return box;
}

async function boot(config: object) {
  const box = make(config);
  await box.start();
  await until(() => expect(box.state()).not.toBe('bootstrapping'));
  return box;
}

async function linesOf(...runcmd: string[]) {
  const box = await boot({ runcmd: ['exec >/tmp/out', ...runcmd] });
  return fileOf(box, '/tmp/out').trim().split('\n');
}

async function listening(port = 0) {
  const server = createServer((socket) => socket.end()).listen(port, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

beforeEach(async () => {
  scratch = scratchDir();
  dir = join(scratch, "it's a $folder é");
  hub = new Hub(dir, 'c');
  await hub.start();
});

afterEach(async () => {
  await stopAll(dir);
  rmSync(scratch, { recursive: true });
});

test('bootcmd runs at every boot, and files and runcmd at the first', async () => {
  const box = await boot({
    bootcmd: ['echo bootcmd >>/etc/order'],
    write_files: [{ path: '/etc/order', content: 'file\n', append: true, permissions: '0640' }],
    runcmd: ['name=$(uname -n)', 'false', 'echo "runcmd on $name" >>/etc/order', SUCCEED],
  });
  expect(box.state()).toBe('running');
  expect(statSync(join(box.disk, 'etc/order')).mode & 0o777).toBe(0o640);
  await box.powerOff();
  await box.start();
  expect(box.state()).toBe('poweredOff');
  await box.powerOn();
  await until(() => expect(fileOf(box, '/etc/order')).toBe('bootcmd\nfile\nruncmd on m1\nbootcmd\n'));
});

test('bootstrap data that was interrupted runs again', async () => {
  const box = make({ runcmd: ['[ -e /etc/tried ] || { touch /etc/tried; sleep 600; }', SUCCEED] });
  await box.start();
  await until(() => fileOf(box, '/etc/tried'));
  await box.powerOff();
  await box.powerOn();
  await until(() => expect(box.state()).toBe('running'));
});

test('a machine that is cut off stays so through a power cycle', async () => {
  const box = await boot({ runcmd: [SUCCEED] });
  const bridged = async () => {
    const { stdout } = await onHost('nsenter', [...hub.enterCommand(), 'ip', '-json', 'link', 'show', 'master', 'br0']);
    return JSON.parse(stdout).length;
  };
  await box.plug(false);
  await box.powerOff();
  await box.powerOn();
  expect(await bridged()).toBe(0);
  await box.plug(true);
  expect(await bridged()).toBe(1);
});

test('a limited number of hosts are reused, and a machine from before the limit counts against it', async () => {
  const free = () => freeHost(dir, hub, { cluster: 'c', limit: 3 });
  const take = (id: string) => {
    const host = free();
    new Box(dir, id).create(hub, { ...host, version: 'v1.33.4', userData: '' });
    return host;
  };
  const earlier = make({}).made();
  const [first, second] = [take('a'), take('b')];
  expect(new Set([earlier, first, second].map(({ address }) => address)).size).toBe(3);
  expect(free()).toBeUndefined();
  await new Box(dir, 'a').remove();
  expect(free()).toEqual(first);
});

test('bootstrap data that cannot be run fails, and the log says why', async () => {
  const box = await boot({ ntp: { enabled: true }, runcmd: [SUCCEED] });
  expect(box.state()).toBe('bootstrapFailed');
  expect(readFileSync(box.bootstrapLog, 'utf8')).toContain('it has ntp');
});

test("only a machine's own folders are mounted for writing", async () => {
  const mounts = (await linesOf('cat /proc/mounts')).map((line) => line.split(' '));
  const withMode = (mode: string) => mounts.filter(([, , , flags]) => flags.startsWith(mode)).map(([, path]) => path);
  expect(withMode('rw').sort().join(' ')).toBe('/etc /home /opt /root /run /srv /tmp /usr/local /var');
  expect(withMode('ro')).toEqual(expect.arrayContaining(['/', '/usr', '/proc', '/quorate/dist', '/quorate/tools']));
});

test("a machine cannot make a lent folder writable, and does not see the host's other files", async () => {
  const canary = join(scratch, 'canary');
  writeFileSync(canary, '');
  const attempts = [
    'true',
    'mount -o remount,bind,rw /quorate/seed',
    'mkdir /tmp/again && mount --bind -o rw /quorate/seed /tmp/again && touch /tmp/again/written',
    'unshare --user --keep-caps --mount sh -c "mount -o remount,bind,rw /quorate/seed; touch /quorate/seed/written"',
  ];
  const lines = await linesOf(
    ...attempts.map((attempt) => `${attempt}; touch /quorate/seed/written 2>&1`),
    `ls ${canary} 2>&1`,
  );
  expect(lines).toEqual([
    ...attempts.map(() => expect.stringContaining('Read-only file system')),
    expect.stringContaining('No such file'),
  ]);
  const seed = join(dir, 'machines/m1/seed');
  expect([existsSync(seed), existsSync(join(seed, 'written'))]).toEqual([true, false]);
});

test("a machine's network ends at the hub", async () => {
  const server = await listening();
  const { port } = server.address() as AddressInfo;
  const dial = `net.connect(${port}, '127.0.0.1', () => console.log('open')).on('error', (e) => console.log(e.code))`;
  expect((await execa(process.execPath, ['-e', dial])).stdout).toBe('open');
  expect(await linesOf(`/quorate/node/bin/node -e "${dial}"`)).toEqual(['ECONNREFUSED']);
  server.close();
  const routes = JSON.parse((await onHost('nsenter', [...hub.enterCommand(), 'ip', '-json', 'route'])).stdout);
  expect(routes).toMatchObject([{ dst: '10.77.0.0/16', dev: 'br0' }]);
});

test('hubs and machines outlive a starter that is killed', async () => {
  const box = make({ runcmd: [SUCCEED] });
  await hub.daemon.stop();
  const starter = `
    const [{ Hub }, { Box }] = await Promise.all([import(${compiled('hub')}), import(${compiled('box')})]);
    await new Hub(process.argv[1], 'c').start();
    await new Box(process.argv[1], 'm1').start();
    process.kill(0, 'SIGKILL');`;
  const options = { detached: true, reject: false };
  const { signal } = await execa(process.execPath, ['--input-type=module', '-e', starter, dir], options);
  expect(signal).toBe('SIGKILL');
  await until(() => expect(box.state()).toBe('running'));
  expect(hub.daemon.pid()).toBeDefined();
});

test('starts that overlap boot one machine', async () => {
  const box = make({ bootcmd: ['echo boot >>/etc/boots'], runcmd: [SUCCEED] });
  await Promise.all([box.start(), box.start(), new Box(dir, 'm1').start()]);
  await until(() => expect(box.state()).toBe('running'));
  expect(fileOf(box, '/etc/boots')).toBe('boot\n');
});

test('a hub keeps its port, and says so when another program has taken it', async () => {
  const port = await hub.start();
  await hub.daemon.stop();
  const squatter = await listening(port);
  await expect(hub.start()).rejects.toThrow(`127.0.0.1:${port} cannot be opened (EADDRINUSE)`);
  await once(squatter.close(), 'close');
  expect(await hub.start()).toBe(port);
});

test('a pid that has passed to another process is not ours', () => {
  const file = join(scratch, 'pid');
  writePidFile(file);
  expect(livePid(file)).toBe(process.pid);
  writeFileSync(file, readFileSync(join(dir, 'hubs/c/pid'), 'utf8').replace(/\n\d+/, `\n${process.pid}`));
  expect(livePid(file)).toBeUndefined();
});

test('the host check passes here, and says what to do where user namespaces are refused', async () => {
  await checkHost();
  const bin = join(scratch, 'bin');
  mkdirSync(bin);
  writeFileSync(join(bin, 'unshare'), '#!/bin/sh\necho "Operation not permitted" >&2; exit 1', { mode: 0o755 });
  const check = `await (await import(${compiled('host')})).checkHost()`;
  const env = { PATH: `${bin}:${process.env.PATH}` };
  await expect(execa(process.execPath, ['--input-type=module', '-e', check], { env })).rejects.toThrow(
    /may not create user namespaces \(Operation not permitted\)\. Set the sysctl/,
  );
});

test.each([
  ['no apt', { 'apt-get': undefined }, /this host has no apt-get\. Use Debian or Ubuntu/],
  ['no range of IDs', { nsenter: 'exit 1' }, /range of (user|65536) IDs.*(as another user|uidmap|usermod)/],
])(
  'on a host with %s, a real kubelet says what to do, and a network for stand-ins still starts',
  async (_, changes, advice) => {
    const bin = join(scratch, 'bin');
    mkdirSync(bin);
    const programs = ['sh', 'env', 'id', 'printf', 'sleep', 'readlink', 'flock', 'unshare', 'nsenter', 'ip'];
    for (const name of programs) symlinkSync((await onHost('sh', ['-c', `which ${name}`])).stdout, join(bin, name));
    for (const [name, script] of Object.entries({ 'apt-get': 'exit 1', 'dpkg-deb': 'exit 1', ...changes })) {
      rmSync(join(bin, name), { force: true });
      if (script) writeFileSync(join(bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
    }
    const code = `
    await new (await import(${compiled('hub')})).Hub(process.argv[1], 'other').start();
    await (await import(${compiled('real-kubelet/machine')})).realKubeletSoftware('v1.33.4')`;
    const run = execa(process.execPath, ['--input-type=module', '-e', code, dir], { env: { PATH: bin } });
    await expect(run).rejects.toThrow(advice);
    expect(new Hub(dir, 'other').daemon.pid()).toBeDefined();
  },
);
