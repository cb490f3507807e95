import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { ConfigMaps, Pods } from '../../src/api/core.js';
import { GrpcEtcdClient } from '../../src/clients/etcd/grpc-client.js';
import { EtcdTunnels } from '../../src/clients/etcd/tunnels.js';
import { KubeClient } from '../../src/clients/kube/client.js';
import { portForward, portForwardTls } from '../../src/clients/kube/port-forward.js';
import { selfContainedConfig } from '../../src/clients/kube/self-contained.js';
import { stackTools } from '../../src/local/tools.js';
import { createIntermediate } from '../support/intermediate-ca.js';
import { HIDDEN_HOST, startProxy } from '../support/workload/proxy.js';
import { type Host, until, WorkloadCluster } from '../support/workload.js';

const PROTOCOLS = ['WebSocket', 'SPDY'] as const;
const pod = { namespace: 'kube-system', name: 'etcd-a' };
const ECHO_BYTES = 1_000_000;

let cluster: WorkloadCluster;
let host: Host;

beforeAll(async () => {
  cluster = await WorkloadCluster.reserve();
  // No client here is given a root, as none is when a company's CA has signed the cluster's.
  await cluster.boot({ ca: await createIntermediate('kubernetes'), etcdCa: await createIntermediate('etcd-ca') });
  host = await cluster.addNode({ name: 'a' });
});
afterAll(() => cluster?.stop());

function client(settings: object = {}) {
  const config = parse(cluster.kubeconfig);
  Object.assign(config.clusters[0].cluster, settings);
  const kube = new KubeClient(selfContainedConfig(stringify(config), 'the test cluster'));
  onTestFinished(() => kube.close());
  return kube;
}

/** Serves port 7 of the host. */
async function listen(serve: (socket: Socket) => void) {
  const server = createServer((socket) => serve(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  host.kubelet.ports.set(7, { host: '127.0.0.1', port: (server.address() as AddressInfo).port });
  onTestFinished(() => void server.close());
}

function echo(socket: Socket) {
  socket.on('data', (chunk) => {
    socket.write(chunk);
    if (socket.bytesRead === ECHO_BYTES) socket.end();
  });
}

async function echoes(tunnel: Duplex) {
  const sent = randomBytes(ECHO_BYTES);
  tunnel.write(sent);
  return (await buffer(tunnel)).equals(sent);
}

test('kubectl, through the API server, takes the kubelet double for a SPDY server', async () => {
  await host.kubelet.speak('SPDY');
  await listen(echo);
  const kubeconfig = join(cluster.dir, 'kubeconfig');
  await writeFile(kubeconfig, cluster.kubeconfig);
  const args = ['port-forward', '--address=127.0.0.1', '--namespace', pod.namespace, pod.name, ':7'];
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: `${kubeconfig}.cache`, KUBECTL_PORT_FORWARD_WEBSOCKETS: 'false' };
  const kubectl = execa(join(await stackTools(), 'kubectl'), args, { env, reject: false });
  onTestFinished(() => void kubectl.kill());
  const [announcement] = await once(kubectl.stdout, 'data');
  const port = Number(/:(\d+) ->/.exec(announcement)?.[1]);
  expect(await echoes(connect(port, '127.0.0.1'))).toBe(true);
});

describe.each(PROTOCOLS)('port-forward over %s', (protocol) => {
  beforeEach(() => host.kubelet.speak(protocol));

  test('carries bytes both ways, and ends when the far end closes', async () => {
    await listen(echo);
    expect(await echoes(await portForward(client().transport, pod, 7))).toBe(true);
    await until(() => expect(host.kubelet.open).toBe(0));
  });

  test('holds little for a slow reader, and loses nothing', async () => {
    const size = 8_000_000;
    await listen((socket) => socket.end(Buffer.alloc(size)));
    let [received, mostHeld] = [0, 0];
    for await (const chunk of await portForward(client().transport, pod, 7)) {
      if (received === 0) await sleep(500);
      received += chunk.length;
      mostHeld = Math.max(mostHeld, chunk.length);
    }
    expect(received).toBe(size);
    expect(mostHeld).toBeLessThan(500_000);
  });

  test("fails with the kubelet's or the API server's own words", async () => {
    const { transport } = client();
    await expect(portForward(transport, pod, 9).then(buffer)).rejects.toThrow('port 9: connection refused');
    await expect(portForwardTls(transport, pod, 9, {})).rejects.toThrow('port 9: connection refused');
    const missing = portForward(transport, { ...pod, name: 'etcd-z' }, 2379);
    await expect(missing).rejects.toMatchObject({ status: 404, message: 'pods "etcd-z" not found' });
  });

  test('ends when the kubelet drops it', async () => {
    await listen(() => {});
    const received = buffer(await portForward(client().transport, pod, 7));
    host.kubelet.dropTunnels();
    expect(await received).toHaveLength(0);
  });

  test('reaches etcd', async () => {
    const { cert: caCert, key: caKey } = cluster.authorities.etcdCa;
    const tunnels = new EtcdTunnels(client().transport, { caCert, caKey });
    onTestFinished(() => tunnels.close());
    const members = await until(() => new GrpcEtcdClient(async () => tunnels.to('a')).members());
    expect(members).toMatchObject([{ id: host.member.id, name: 'a' }]);
  });
});

test("an API server's certificate is verified against the intermediate", async () => {
  const socket = await portForwardTls(client().transport, pod, 6443, {
    ca: cluster.authorities.ca.cert,
    servername: 'localhost',
  });
  expect(socket.authorized).toBe(true);
  socket.destroy();
});

test('each client asks first for the protocol that last worked', async () => {
  await listen(echo);
  const refusalsBefore = async ({ transport }: KubeClient) => {
    const { refused } = host.kubelet;
    (await portForward(transport, pod, 7)).destroy();
    return host.kubelet.refused - refused;
  };
  const kube = client();
  await host.kubelet.speak('SPDY');
  expect([await refusalsBefore(kube), await refusalsBefore(kube), await refusalsBefore(client())]).toEqual([1, 0, 1]);
  await host.kubelet.speak('WebSocket');
  expect([await refusalsBefore(kube), await refusalsBefore(kube)]).toEqual([1, 0]);
});

describe.each(['http', 'socks5'])('behind a proxy-url with the scheme %s', (scheme) => {
  async function proxied(password = 'open%20sesame') {
    const proxy = await startProxy(cluster.api.port, 'ali:open sesame');
    onTestFinished(proxy.stop);
    const kube = client({
      server: `https://${HIDDEN_HOST}:${cluster.api.port}`,
      'tls-server-name': 'localhost',
      'proxy-url': `${scheme}://ali:${password}@${proxy.address}`,
    });
    return { proxy, kube };
  }

  test('requests share a connection, and a watch hears of changes', async () => {
    const { proxy, kube } = await proxied();
    const metadata = { namespace: 'default', name: scheme };
    const selection = { namespace: 'default' };
    const { resourceVersion } = await kube.listing(ConfigMaps, selection);
    await kube.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata });
    expect(proxy.accepted).toBe(1);
    const watch = kube.watch(ConfigMaps, selection, {
      resourceVersion,
      seconds: 60,
      signal: new AbortController().signal,
    });
    expect((await watch.next()).value).toMatchObject({ type: 'ADDED', object: { metadata } });
    await watch.return(undefined);
  });

  test.each(PROTOCOLS)('a tunnel opens over %s', async (protocol) => {
    await host.kubelet.speak(protocol);
    await listen(echo);
    expect(await echoes(await portForward((await proxied()).kube.transport, pod, 7))).toBe(true);
  });

  test('a refused password is an error that does not repeat it', async () => {
    const failure = await (await proxied('barley')).kube.get(Pods, pod).catch(String);
    expect(failure).toMatch(/407|Authentication failed/);
    expect(failure).not.toContain('barley');
  });

  test('its silence ends a request and a tunnel', async () => {
    const { proxy, kube } = await proxied();
    proxy.silent = true;
    await Promise.all([
      expect(kube.get(Pods, pod)).rejects.toThrow('did not answer within'),
      expect(portForward(kube.transport, pod, 7)).rejects.toThrow('no tunnel to etcd-a opened within'),
    ]);
  });
});

test('a proxy-url of another scheme is refused, unquoted', () => {
  expect(() => client({ 'proxy-url': 'ftp://ali:barley@127.0.0.1' })).toThrow(/^the proxy-url for \S+ must be an http/);
});
