import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Secrets } from '../../src/api/core.js';
import type { EtcdReport } from '../../src/api/etcd.js';
import { probeEtcd } from '../../src/etcd/probe.js';
import { pulseOf } from '../../src/etcd/pulse.js';
import { secretData } from '../../src/kube/secret-data.js';
import { WorkloadPool } from '../../src/observe/workload-pool.js';
import { createAuthority, issueCertificate, type KeyPair } from '../../src/pki/authority.js';
import { expiryOf } from '../../src/pki/inspect.js';
import { isAlive } from '../../src/plan/quorum.js';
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
  return pulseOf(await Promise.all(hosts.map((host) => etcdOn(host))));
}

function summary({ members }: EtcdReport) {
  const words = members.map(({ name, health, connected }) => [name, `${health}, connected: ${connected}`]);
  return Object.fromEntries(words);
}

const WELL = 'healthy, connected: true';
const DEAD = 'unknown, connected: false';

function sees(expected: Record<string, string>) {
  return until(async () => {
    const report = await probe();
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
    await expect(etcd.read()).rejects.toThrow('etcd-a did not answer within');
    await until(() => etcd.read());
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

  test('removes a member through a tunnel, and sends no ID that is not one', async () => {
    await lead(a);
    const etcd = await etcdOn(a);
    await expect(etcd.removeMember(String(2n ** 64n + BigInt(b.member.id)))).rejects.toThrow('not an etcd member ID');
    await until(() => etcd.removeMember(c.member.id));
    await until(async () => expect((await cluster.etcd.list()).map(({ name }) => name).sort()).toEqual(['a', 'b']));
  });
});
