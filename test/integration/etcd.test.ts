import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { createServer as createTlsServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Pods, Secrets } from '../../src/api/core.js';
import type { EtcdReport } from '../../src/api/etcd.js';
import { probeEtcd } from '../../src/clients/etcd/probe.js';
import { Pulse, quickHealthCheck } from '../../src/clients/etcd/pulse.js';
import { secretData } from '../../src/clients/kube/secret-data.js';
import { createAuthority, issueCertificate, type KeyPair } from '../../src/clients/pki/authority.js';
import { expiryOf } from '../../src/clients/pki/inspect.js';
import { WorkloadPool } from '../../src/clients/workload/pool.js';
import { rke2 } from '../../src/control-plane/distros/rke2/rke2.js';
import { hasQuorum, isAlive } from '../../src/control-plane/model/quorum.js';
import { readEtcd } from '../../src/control-plane/read/read.js';
import { createIntermediate } from '../support/intermediate-ca.js';
import { type Host, until, WorkloadCluster } from '../support/workload.js';

// The cluster's API server also plays the management cluster, which holds its Secrets.
let cluster: WorkloadCluster;
let pool: WorkloadPool;
let a: Host;
let b: Host;
let c: Host;

const ref = (name: string, uid = name) => ({ namespace: 'default', name, uid });
const pair = ({ cert, key }: KeyPair) => ({ 'tls.crt': cert, 'tls.key': key });

async function store(name: string, texts: Record<string, string>) {
  const metadata = { namespace: 'default', name };
  await cluster.kube.delete(Secrets, metadata);
  await cluster.kube.create(Secrets, { apiVersion: 'v1', kind: 'Secret', metadata, data: secretData(texts) });
}

async function declare(name: string, etcd: Record<string, string> = pair(cluster.authorities.etcdCa)) {
  await store(`${name}-kubeconfig`, { value: cluster.kubeconfig });
  await store(`${name}-etcd`, etcd);
  return ref(name);
}

async function etcdOn({ name }: { name: string }, owner = ref('demo')) {
  return (await pool.connect(owner)).etcd(name);
}

async function probe() {
  return probeEtcd((await pool.connect(ref('demo'))).etcd, [...cluster.hosts.keys()], { sleep });
}

async function pulse(...hosts: Host[]) {
  return quickHealthCheck(await Promise.all(hosts.map((host) => etcdOn(host))));
}

function summary({ members }: EtcdReport) {
  const words = members.map(({ name, health, connected }) => [name, `${health}, connected: ${connected}`]);
  return Object.fromEntries(words);
}

const WELL = 'healthy, connected: true';
const DEAD = 'unknown, connected: false';

function sees(expected: Record<string, string>, read = probe) {
  return until(async () => {
    const report = await read();
    expect(summary(report)).toEqual(expected);
    return report;
  });
}

async function lead({ member }: Host) {
  await until(async () => {
    await (await etcdOn(await cluster.etcd.leader())).moveLeader(member.id);
    expect(await cluster.etcd.leader()).toBe(member);
  });
}

beforeAll(async () => {
  cluster = await WorkloadCluster.reserve();
  await cluster.boot();
  pool = new WorkloadPool(cluster.kube);
  await declare('demo');
  a = await cluster.addNode({ name: 'a' });
  b = await cluster.addNode({ name: 'b' });
});

afterAll(async () => {
  pool?.close();
  await cluster?.stop();
});

describe('the pool', () => {
  test('reuses a tunnel, replaces a broken one, and leaves none behind', async () => {
    await until(() => expect(a.kubelet.open).toBe(0));
    const own = new WorkloadPool(cluster.kube);
    const status = async () => (await own.connect(ref('demo'))).etcd('a').status();
    await until(status);
    const opened = a.kubelet.opened;
    await Promise.all([status(), status()]);
    expect(a.kubelet.opened).toBe(opened);

    const etcd = (await own.connect(ref('demo'))).etcd('a');
    await etcd.status();
    a.kubelet.dropTunnels();
    expect((await etcd.status()).memberId).toBe(a.member.id);
    expect(a.kubelet.opened).toBe(opened + 1);

    own.close();
    await until(() => expect(a.kubelet.open).toBe(0));
  });

  test('closes a tunnel that lies idle', async () => {
    const own = new WorkloadPool(cluster.kube);
    const etcd = (await own.connect(ref('demo'))).etcd('a');
    onTestFinished(() => void vi.useRealTimers());
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    await etcd.status();
    expect(a.kubelet.open).toBe(1);
    vi.advanceTimersByTime(60_000);
    vi.useRealTimers();
    await until(() => expect(a.kubelet.open).toBe(0));
  });

  test('signs a client certificate that lasts hours, and renews it', async () => {
    const etcd = await etcdOn(a, await declare('renewing'));
    onTestFinished(() => void vi.useRealTimers());
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 3 * 3_600_000 });
    await expect(etcd.status()).rejects.toThrow();
    vi.useRealTimers();
    await until(() => etcd.status());
  });

  test('replaces a tunnel that has fallen silent', async () => {
    const own = new WorkloadPool(cluster.kube);
    onTestFinished(() => own.close());
    const etcd = (await own.connect(ref('demo'))).etcd('a');
    await until(() => etcd.read());
    cluster.api.silence();
    cluster.api.restore();
    expect((await etcd.status()).memberId).toBe(a.member.id);
    cluster.api.silence();
    onTestFinished(() => cluster.api.restore());
    await expect(etcd.read()).rejects.toThrow('etcd-a did not answer within');
  });

  test('does not blame a member for the time in which this process was busy', async () => {
    const etcd = await etcdOn(a);
    await until(() => etcd.read());
    const answer = etcd.status();
    await setImmediate();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4_200);
    expect((await answer).memberId).toBe(a.member.id);
  });

  test('survives tunnels that break at any point of a call', async () => {
    const etcd = await etcdOn(a);
    for (let ms = 0; ms < 40; ms++) {
      const calls = Promise.allSettled([etcd.status(), etcd.peers()]);
      await sleep(ms);
      if (ms % 2) a.kubelet.dropTunnels();
      else cluster.api.cut();
      cluster.api.restore();
      for (const call of await calls)
        if (call.status === 'fulfilled')
          expect([{ [b.member.id]: true }, expect.objectContaining({ memberId: a.member.id })]).toContainEqual(
            call.value,
          );
    }
    await until(() => etcd.read());
  });

  test('refuses an etcd of another CA, even one that would take its client certificate', async () => {
    const other = await createAuthority({ commonName: 'etcd-ca', algorithm: 'ECDSA-P256' });
    const request = { commonName: 'client', lifeMs: 3_600_000, algorithm: 'ECDSA-P256' } as const;
    const client = await issueCertificate(cluster.authorities.etcdCa, { ...request, usages: ['client'] });
    const keyless = await declare('keyless', { 'tls.crt': other.cert });
    await expect((await etcdOn(a, keyless)).status()).rejects.toThrow('Secret keyless-etcd has no tls.key');

    await store('keyless-apiserver-etcd-client', pair(client));
    await until(async () => expect((await etcdOn(a, keyless)).status()).rejects.toThrow(/certificate/));

    await store('keyless-etcd', { 'tls.crt': cluster.authorities.etcdCa.cert });
    await until(async () => (await etcdOn(a, keyless)).read());
  });

  test('gives a recreated cluster nothing of its namesake', async () => {
    const first = await declare('again');
    await until(async () => (await etcdOn(a, first)).read());
    const before = await pool.connect(first);
    expect((await pool.connect(first)).kube).toBe(before.kube);
    expect((await pool.connect(ref('again', 'another uid'))).kube).not.toBe(before.kube);

    await store('again-etcd', pair(await createAuthority({ commonName: 'etcd-ca', algorithm: 'ECDSA-P256' })));
    await until(async () => expect((await etcdOn(a, first)).read()).rejects.toThrow(/certificate/));
    await store('again-kubeconfig', { value: `${cluster.kubeconfig}\n` });
    expect((await pool.connect(first)).kube).not.toBe(before.kube);
    await cluster.kube.delete(Secrets, { namespace: 'default', name: 'again-kubeconfig' });
    await expect(pool.connect(first)).rejects.toThrow('Secret again-kubeconfig is missing');
  });

  test.each(['exec: {command: /bin/false}', 'auth-provider: {name: oidc}', 'tokenFile: token', 'client-key: key'])(
    'refuses a kubeconfig with %s',
    async (line) => {
      await store('odd-kubeconfig', { value: cluster.kubeconfig.replace(/( +)client-key-data/, `$1${line}\n$&`) });
      await expect(pool.connect(ref('odd'))).rejects.toThrow(`Secret odd-kubeconfig uses ${line.split(':')[0]},`);
    },
  );

  test("keeps its connections when a caller's copy of the kubeconfig is out of date", async () => {
    const owner = await declare('renewed');
    const old = await cluster.kube.get(Secrets, { namespace: 'default', name: 'renewed-kubeconfig' });
    await store('renewed-kubeconfig', { value: `${cluster.kubeconfig}\n` });
    const { kube } = await pool.connect(owner);
    expect((await pool.connect(owner, () => old)).kube).toBe(kube);
  });

  test("reads an API server's certificate expiry", async () => {
    const workload = await pool.connect(ref('demo'));
    expect(await workload.apiServerExpiry('a', 6443)).toBe(expiryOf(cluster.serving.cert));
    await expect(workload.apiServerExpiry('a', 6444)).rejects.toThrow('connection refused');
  });

  test("reads the expiry where only an intermediate CA has signed the API server's certificate", async () => {
    const ca = await createIntermediate('kubernetes');
    const serving = await issueCertificate(ca, {
      commonName: 'api',
      usages: ['server'],
      lifeMs: 3_600_000,
      algorithm: 'ECDSA-P256',
    });
    const server = createTlsServer(serving, (socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    a.kubelet.ports.set(7, { host: '127.0.0.1', port: (server.address() as AddressInfo).port });
    const workload = await pool.connect(await declare('signed'));
    await store('signed-ca', { 'tls.crt': ca.cert });
    expect(await workload.apiServerExpiry('a', 7)).toBe(expiryOf(serving.cert));
  });

  test('tells an API that answers from a load balancer with nothing behind it', async () => {
    onTestFinished(() => cluster.api.restore());
    await until(async () => expect(await pool.answers(cluster.api.endpoint)).toBe(true));
    cluster.api.cut();
    expect(await pool.answers(cluster.api.endpoint)).toBe(false);
    cluster.api.silence();
    expect(await pool.answers(cluster.api.endpoint)).toBe(false);
  });
});

// What depends on tunnels or on a frozen process; test/conformance has the rest.
// One story: each test starts from where the last one ended.
describe('the probe', () => {
  test('lists the members as etcdctl does', async () => {
    c = await cluster.addNode({ name: 'c' });
    const report = await sees({ a: WELL, b: WELL, c: WELL });
    expect(report.members).toMatchObject(await cluster.etcd.list());
  });

  test('has a pulse only when every member has been asked', async () => {
    await until(async () => expect(await pulse(a, b, c)).toEqual([a, b, c].map(({ member }) => member.id).sort()));
    expect(await pulse(a, b)).toBeUndefined();
  });

  test('is checked through its leader alone, which finds a follower that has frozen', async () => {
    const [checks, { etcd }] = [new Pulse(true), await pool.connect(ref('demo'))];
    const asked = new Set();
    const check = () => checks.check(['a', 'b', 'c'], (node) => asked.add(node) && etcd(node));
    const leader = await until(async () => {
      asked.clear();
      expect(await check()).toHaveLength(3);
      const { name } = await cluster.etcd.leader();
      expect([...asked]).toEqual([name]);
      return name;
    });
    const follower = [a, b, c].find(({ name }) => name !== leader).member.process;
    follower.freeze();
    onTestFinished(async () => {
      follower.thaw();
      await sees({ a: WELL, b: WELL, c: WELL });
    });
    // Older versions drop its connection after 5 s. Either way, the first check after that finds it.
    await sleep(8_000);
    expect([await check(), checks.lostFollower]).toEqual([undefined, true]);
  });

  test("takes the others' word on a member whose kubelet is down", async () => {
    c.kubelet.stop();
    await sees({ a: WELL, b: WELL, c: 'unknown, connected: true' });
    await c.kubelet.start();
  });

  test('reads a 403 on the tunnel as a missing permission', async () => {
    for (const { kubelet } of [a, b, c]) {
      kubelet.forbidding = true;
      kubelet.dropTunnels();
    }
    await until(() => expect(probe()).rejects.toThrow('permission to port-forward to etcd is missing'));
    for (const { kubelet } of [a, b, c]) kubelet.forbidding = false;
  });

  test('finds a member dead when its tunnel leads nowhere', async () => {
    await b.member.process.stop();
    await sees({ a: WELL, b: DEAD, c: WELL });
    expect(await pulse(a, b, c)).toBeUndefined();
    await b.member.process.start();
  });

  test('gives up on a frozen leader, and takes it back', async () => {
    await lead(c);
    await sees({ a: WELL, b: WELL, c: WELL });
    c.member.process.freeze();
    const first = await probe();
    expect(summary(first)).toMatchObject({ a: WELL, b: WELL, c: expect.stringMatching(/^unknown/) });
    expect([a.member.id, b.member.id]).toContain(first.leaderId);
    expect(first.members.filter(isAlive)).toHaveLength(2);
    c.member.process.thaw();
    await sees({ a: WELL, b: WELL, c: WELL });
  });

  test("does not count a frozen follower as alive while its peers' connections linger", async () => {
    await lead(a);
    c.kubelet.stop();
    await sees({ a: WELL, b: WELL, c: 'unknown, connected: true' });
    c.member.process.freeze();
    expect((await probe()).members.filter(isAlive).map(({ name }) => name)).not.toContain('c');
    c.member.process.thaw();
    await c.kubelet.start();
    await sees({ a: WELL, b: WELL, c: WELL });
  });

  test("takes a follower's word on its leader, and on no other member that cannot be asked", async () => {
    await lead(b);
    for (const { kubelet } of [b, c]) kubelet.stop();
    const blind = {
      a: 'healthy, connected: undefined',
      b: 'unknown, connected: true',
      c: 'unknown, connected: undefined',
    };
    await sees(blind);
    c.member.process.freeze();
    expect((await probe()).members.filter(isAlive).map(({ name }) => name)).not.toContain('c');
    c.member.process.thaw();
    for (const { kubelet } of [b, c]) await kubelet.start();
    await sees({ a: WELL, b: WELL, c: WELL });
  });

  test('removes a member through a tunnel, and sends no ID that is not one', async () => {
    await lead(a);
    const etcd = await etcdOn(a);
    await expect(etcd.removeMember(String(2n ** 64n + BigInt(b.member.id)))).rejects.toThrow('not an etcd member ID');
    await until(() => etcd.removeMember(c.member.id));
    await until(async () => expect((await cluster.etcd.list()).map(({ name }) => name).sort()).toEqual(['a', 'b']));
    await c.member.process.stop();
  });
});

describe.each([
  ['NOSPACE', 'database space exceeded', 'NOSPACE'],
  ['CORRUPT', 'corrupt cluster', 'CORRUPT (of a removed member)'],
] as const)('a %s alarm', (alarm, refusal, leftBehind) => {
  const name = alarm.toLowerCase();
  let joiner: Host;
  const alarmed = async () => Object.fromEntries((await probe()).members.map(({ name, alarms }) => [name, alarms]));
  const refusesWrites = () => expect(cluster.etcd.ctl(['put', 'key', 'value'])).rejects.toThrow(refusal);

  test('stops writes, and neither reads nor a join', async () => {
    await cluster.etcd.raiseAlarm(b.member, alarm);
    await refusesWrites();
    joiner = await cluster.addNode({ name });
    await sees({ a: WELL, b: WELL, [name]: WELL });
    expect(await alarmed()).toEqual({ a: [], b: [alarm], [name]: [] });
    expect(await pulse(a, b, joiner)).toBeUndefined();
    await cluster.etcd.ctl(['alarm', 'disarm']);
  });

  test('lets its member be removed, and stays', async () => {
    await cluster.etcd.raiseAlarm(joiner.member, alarm);
    await lead(a);
    await until(async () => (await etcdOn(a)).removeMember(joiner.member.id));
    await cluster.removeNode(name);
    await sees({ a: WELL, b: WELL });
    expect(await alarmed()).toEqual({ a: [leftBehind], b: [leftBehind] });
    await refusesWrites();
    await cluster.etcd.ctl(['alarm', 'disarm']);
  });

  test('is on every member when etcd names none, until it is disarmed', async () => {
    await cluster.etcd.raiseAlarm(a.member, alarm, '0');
    expect(await alarmed()).toEqual({ a: [alarm], b: [alarm] });
    await cluster.etcd.ctl(['alarm', 'disarm']);
    expect(await alarmed()).toEqual({ a: [], b: [] });
    await cluster.etcd.ctl(['put', 'key', 'value']);
  });
});

// Another story, on a cluster of its own.
describe("the probe, on members that listen as RKE2's do", () => {
  const ABSENT = 'healthy, connected: undefined';
  let edge: WorkloadCluster;
  let x: Host;
  let y: Host;
  let z: Host;

  async function read() {
    const report = await readEtcd({ sleep }, rke2, await pool.connect(ref('edge')), await edge.kube.list(Pods));
    return { ...report, members: report.members.map((one) => ({ ...one, name: rke2.nodeOfMember(one.name ?? '') })) };
  }

  /** For the rest of the test, that port of every host is closed, or is another program's. */
  async function replacePort(port: number, listener?: RequestListener) {
    const server = createServer(listener);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const address = { host: '127.0.0.1', port: (server.address() as AddressInfo).port };
    if (!listener) server.close();
    for (const { kubelet } of [x, y, z]) listener ? kubelet.ports.set(port, address) : kubelet.ports.delete(port);
    onTestFinished(() => {
      server.close().closeAllConnections();
      for (const { kubelet, member } of [x, y, z]) for (const own of member.ports) kubelet.ports.set(...own);
    });
  }

  const tunnels = () => [x, y, z].map(({ kubelet }) => kubelet.open);

  beforeAll(async () => {
    edge = await WorkloadCluster.reserve();
    await edge.boot();
    await store('edge-kubeconfig', { value: edge.kubeconfig });
    await store('edge-etcd', pair(edge.authorities.etcdCa));
    x = await edge.addNode({ name: 'x', rke2: true });
    y = await edge.addNode({ name: 'y', rke2: true });
    z = await edge.addNode({ name: 'z', rke2: true });
  });
  afterAll(() => edge?.stop());

  test('gets no metrics from the client port', async () => {
    const etcd = (await pool.connect(ref('edge'))).etcd('x');
    await until(() => etcd.read());
    await expect(etcd.peers()).rejects.toThrow('HTTP 415');
  });

  test.each([
    [2382, 'WebSocket', 2381],
    [2381, 'WebSocket', 2382],
    [2382, 'SPDY', 2381],
    [2381, 'SPDY', 2382],
  ] as const)('reads port %i over %s, and keeps no tunnel to it', async (_port, protocol, closed) => {
    await replacePort(closed);
    for (const { kubelet } of [x, y, z]) await kubelet.speak(protocol);
    await sees({ x: WELL, y: WELL, z: WELL }, read);
    await until(() => expect(tunnels()).toEqual([1, 1, 1]));
  });

  test('prefers the port on which etcd proves who it is', async () => {
    const plain = vi.fn<RequestListener>((_, response) => response.end());
    await sees({ x: WELL, y: WELL, z: WELL }, read);
    await replacePort(2381, plain);
    await sees({ x: WELL, y: WELL, z: WELL }, read);
    expect(plain).not.toHaveBeenCalled();
  });

  const gauges = () =>
    [x, y, z]
      .map(({ member }) => `etcd_network_active_peers{Local="1",Remote="${BigInt(member.id).toString(16)}"} 0\n`)
      .join('');

  test.each<[string, RequestListener | undefined]>([
    ['is closed', undefined],
    ['never answers', () => {}],
    ['answers with an error', (_, response) => response.writeHead(500).end(gauges())],
    ['breaks off', (_, response) => response.write(gauges(), () => response.destroy())],
    ['says too much', (_, response) => response.end(gauges() + '#'.repeat(8 * 2 ** 20))],
    ['is another etcd', (_, response) => response.end('etcd_server_id{server_id="abc"} 1\n')],
  ])('leaves `connected` out when the last metrics port %s', async (_, listener) => {
    await replacePort(2382);
    await replacePort(2381, listener);
    // Only health is waited for: sooner or later a missed deadline would leave `connected` out too.
    const report = await until(async () => {
      const report = await read();
      expect(report.members.map(({ health }) => health)).toEqual(Array(3).fill('healthy'));
      return report;
    });
    expect(summary(report)).toEqual({ x: ABSENT, y: ABSENT, z: ABSENT });
    expect(hasQuorum(report)).toBe(true);
    await until(() => expect(tunnels()).toEqual([1, 1, 1]));
  });

  test('finds a member connected when only its kubelet is down', async () => {
    z.kubelet.stop();
    await sees({ x: WELL, y: WELL, z: 'unknown, connected: true' }, read);
    await z.kubelet.start();
  });

  test('finds a dead member disconnected', async () => {
    await z.member.process.stop();
    await sees({ x: WELL, y: WELL, z: DEAD }, read);
  });
});
