import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type ConfigMap, ConfigMaps, CustomResourceDefinitions, Pods } from '../../src/api/core.js';
import { KubeClient } from '../../src/clients/kube/client.js';
import { Informer } from '../../src/clients/kube/informer.js';
import { selfContainedConfig } from '../../src/clients/kube/self-contained.js';
import { issueCertificate } from '../../src/clients/pki/authority.js';
import { createIntermediate } from '../support/intermediate-ca.js';
import { until, WorkloadCluster } from '../support/workload.js';

let cluster: WorkloadCluster;
const namespace = 'default';

beforeAll(async () => {
  cluster = await WorkloadCluster.reserve();
  // Its tls.crt is a chain: the intermediate, then the root.
  const { root, ...ca } = await createIntermediate('kubernetes');
  await cluster.boot({ ca: { ...ca, cert: ca.cert + root } });
});
afterEach(() => cluster.api.restore());
afterAll(() => cluster?.stop());

/** A client whose connections pass through the relay. */
function client() {
  const kube = new KubeClient(selfContainedConfig(cluster.kubeconfig, 'the test cluster'));
  onTestFinished(() => kube.close());
  return kube;
}

function put(name: string, group: string, data?: Record<string, string>) {
  const metadata = { namespace, name, labels: { group } };
  return cluster.kube.create(ConfigMaps, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
}

describe('requests', () => {
  test('only a definite "not found" is a value', async () => {
    const kube = client();
    expect(await kube.get(ConfigMaps, { namespace, name: 'absent' })).toBeUndefined();
    await kube.delete(ConfigMaps, { namespace, name: 'absent' });
    await kube.evict({ namespace, name: 'absent' });
    cluster.api.cut();
    await expect(kube.get(ConfigMaps, { namespace, name: 'absent' })).rejects.toThrow();
    await expect(kube.list(ConfigMaps, { namespace })).rejects.toThrow();
  });

  test('writes are conditional on UID and resource version', async () => {
    const kube = client();
    const { metadata } = await put('guarded', 'writes', { text: 'größer' });
    const patched = await kube.patch(ConfigMaps, metadata, { data: { more: '✓' } });
    expect(patched.data).toEqual({ text: 'größer', more: '✓' });
    const stranger = { namespace, name: 'guarded', uid: 'another' };
    await expect(kube.patch(ConfigMaps, metadata, { data: null })).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(kube.patch(ConfigMaps, stranger, { data: null })).rejects.toThrow(/uid/i);
    await expect(kube.delete(ConfigMaps, metadata)).rejects.toMatchObject({ reason: 'Conflict' });
    await expect(kube.delete(ConfigMaps, stranger)).rejects.toMatchObject({ reason: 'Conflict' });
    expect(await kube.get(ConfigMaps, metadata)).toEqual(patched);
    await kube.delete(ConfigMaps, patched.metadata);
    expect(await kube.get(ConfigMaps, metadata)).toBeUndefined();
  });

  test('an eviction takes only the pod that was meant', async () => {
    const kube = client();
    const spec = { containers: [{ name: 'main', image: 'pause' }] };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name: 'tenant' }, spec };
    const { metadata } = await kube.create(Pods, pod);
    await kube.patch(Pods, metadata, { status: { phase: 'Running' } }, { subresource: 'status' });
    await expect(kube.evict({ ...metadata, uid: 'another' })).rejects.toMatchObject({ reason: 'Conflict' });
    await kube.evict(metadata);
    expect(await kube.get(Pods, metadata)).toBeUndefined();
  });

  test('a list has every page, and its items say what they are', async () => {
    for (let batch = 0; batch < 51; batch++)
      await Promise.all(Array.from({ length: 10 }, (_, i) => put(`page-${batch}-${i}`, 'pages')));
    const listed = await client().list(ConfigMaps, { namespace, labels: { group: 'pages' } });
    expect(new Set(listed.map(({ metadata }) => metadata.name)).size).toBe(510);
    expect(listed.at(-1)).toMatchObject({ apiVersion: 'v1', kind: 'ConfigMap' });
  });

  test('names and selectors stay text', async () => {
    const kube = client();
    await put('plain', 'text');
    expect(await kube.get(ConfigMaps, { namespace, name: 'plain?x' })).toBeUndefined();
    expect(await kube.list(ConfigMaps, { fields: { 'metadata.name': 'plain' } })).toHaveLength(1);
    expect(await kube.list(ConfigMaps, { fields: { 'metadata.name': 'plain,metadata.namespace=default' } })).toEqual(
      [],
    );
    await expect(kube.list(ConfigMaps, { labels: { group: 'text,x' } })).rejects.toThrow('cannot be the value');
    await expect(kube.delete(ConfigMaps, { namespace, name: '' })).rejects.toThrow('empty name');
  });

  test('a refusal does not repeat the rejected value', async () => {
    const refusal = await put('leaky', 'hunter2 is the password').catch((error) => error);
    expect(refusal).toMatchObject({ status: 422, message: expect.stringContaining('metadata.labels: Invalid value') });
    expect(refusal.message).not.toContain('hunter2');
  });

  test('one connection serves request after request, and a read survives its loss', async () => {
    const kube = client();
    const { metadata } = await put('reused', 'connections');
    const before = cluster.api.accepted;
    for (let i = 0; i < 5; i++) {
      await kube.get(ConfigMaps, metadata);
      await kube.delete(ConfigMaps, { namespace, name: 'absent' });
    }
    expect(cluster.api.accepted).toBe(before + 1);
    cluster.api.cut();
    cluster.api.restore();
    expect((await kube.get(ConfigMaps, metadata))?.metadata.uid).toBe(metadata.uid);
  });

  test('a renewed client certificate is used at once, and open connections are not', async () => {
    const kube = client();
    const { metadata } = await put('renewed', 'connections');
    await kube.get(ConfigMaps, metadata);
    const { cert, key } = await issueCertificate(cluster.authorities.ca, {
      commonName: 'nobody',
      usages: ['client'],
      lifeMs: 3_600_000,
    });
    Object.assign(kube.transport.access.user, { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) });
    await expect(kube.get(ConfigMaps, metadata)).rejects.toThrow('User "nobody" cannot get');
  });

  test('behind a load balancer that drops connections silently, reads go on and a ping ends the watch', async () => {
    const [kube, writer, watcher] = [client(), client(), client()];
    const { resourceVersion } = await kube.listing(ConfigMaps, { labels: { group: 'silence' } });
    const { metadata } = await put('silent', 'silence');
    await Promise.all([kube, kube, kube, writer].map((one) => one.get(ConfigMaps, metadata)));
    const from = { resourceVersion, seconds: 600, signal: new AbortController().signal };
    const events = watcher.watch(ConfigMaps, { labels: { group: 'silence' } }, from);
    await events.next();
    cluster.api.silence();
    cluster.api.restore();
    const ended = expect(events.next()).rejects.toThrow('did not answer a ping');

    const before = cluster.api.accepted;
    expect((await kube.get(ConfigMaps, metadata))?.metadata.uid).toBe(metadata.uid);
    expect(cluster.api.accepted).toBe(before + 1);
    // By now the writer's connection has been idle for too long to be trusted with a write.
    expect((await writer.patch(ConfigMaps, metadata, { data: { a: 'b' } })).data).toEqual({ a: 'b' });
    await ended;
  });
});

describe('an informer', () => {
  function follow(group: string, kube = client()) {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const onError = vi.fn();
    const options = { selection: { labels: { group } }, signal: stop.signal, onError };
    const informer = new Informer<ConfigMap>(async () => kube, ConfigMaps, options);
    const heard: string[] = [];
    informer.onChange(({ object, before, after }) =>
      heard.push(`${before ? (after ? 'changed' : 'gone') : 'new'} ${object.metadata.name}`),
    );
    const hears = async (...expected: string[]) => {
      await until(() => expect(heard).toEqual(expected));
      heard.length = 0;
    };
    return { informer, hears, onError };
  }

  test('hears what changed while it was cut off, and nothing twice', async () => {
    for (const name of ['changed', 'deleted', 'kept', 'replaced']) await put(name, 'cut');
    const { informer, hears, onError } = follow('cut');
    await hears('new changed', 'new deleted', 'new kept', 'new replaced');
    await put('watched', 'cut');
    await hears('new watched');
    await cluster.kube.patch(ConfigMaps, { namespace, name: 'watched' }, { data: { a: 'b' } });
    await hears('changed watched');

    cluster.api.cut();
    await cluster.kube.patch(ConfigMaps, { namespace, name: 'changed' }, { data: { a: 'b' } });
    for (const name of ['deleted', 'replaced']) await cluster.kube.delete(ConfigMaps, { namespace, name });
    await put('replaced', 'cut');
    await until(() => expect(onError).toHaveBeenCalled());
    expect(informer.all()).toHaveLength(5);
    cluster.api.restore();
    // What changed during the gap may have been anything in between, so it is heard as new.
    await hears('gone deleted', 'new changed', 'gone replaced', 'new replaced');
  });

  test('tells what was there at the start from news, and keeps only what it is asked to', async () => {
    await put('old', 'start', { large: 'x' });
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const kube = client();
    const informer = new Informer<ConfigMap>(async () => kube, ConfigMaps, {
      selection: { labels: { group: 'start' } },
      keep: (object) => ({ ...object, data: undefined }),
      signal: stop.signal,
      onError() {},
    });
    const initial = new Map();
    informer.onChange((change) => initial.set(change.object.metadata.name, change.initial));
    await informer.tried;
    await put('young', 'start', { large: 'x' });
    await until(() => expect(Object.fromEntries(initial)).toEqual({ old: true, young: false }));
    expect(informer.all().map(({ data }) => data)).toEqual([undefined, undefined]);
  });

  test('outlives the API server, and lists again when its resource version has expired', async () => {
    const { metadata } = await put('early', 'restart');
    const old = await cluster.kube.listing(ConfigMaps, { labels: { group: 'restart' } });
    const survivor = follow('restart');
    await survivor.hears('new early');
    await cluster.kube.delete(ConfigMaps, metadata);
    await survivor.hears('gone early');

    await cluster.restartApiServer();
    await put('late', 'restart');
    await survivor.hears('new late');

    // The new server remembers nothing from before its start.
    const kube = client();
    const listing = vi.spyOn(kube, 'listing').mockResolvedValueOnce(old);
    const straggler = follow('restart', kube);
    await straggler.hears('new early', 'gone early', 'new late');
    expect(listing).toHaveBeenCalledTimes(2);
    expect(straggler.onError).not.toHaveBeenCalled();
  });
});

describe("a provider's kind", () => {
  const apiGroup = 'infrastructure.example.com';

  async function install(kind: string, plural: string, labels: Record<string, string>) {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const versions = ['v1alpha9', 'v1beta2', 'v1beta10'].map((name, i) => ({
      name,
      served: true,
      storage: !i,
      schema,
    }));
    const crd = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${apiGroup}`, labels },
      spec: { group: apiGroup, scope: 'Namespaced', names: { kind, plural }, versions },
    };
    await cluster.kube.create(CustomResourceDefinitions, crd);
  }

  test('is found once installed, at the latest version of the latest contract', async () => {
    const kube = client();
    expect(await kube.resolve({ apiGroup, kind: 'Chassis' })).toBeUndefined();
    await install('Chassis', 'chassises', {
      'cluster.x-k8s.io/v1beta1': 'v1alpha9',
      'cluster.x-k8s.io/v1beta2': 'v1beta10_v1beta2_v1alpha9',
    });
    await install('Rack', 'racks', { 'cluster.x-k8s.io/v1beta1': 'v1alpha9' });
    const resolves = (kind: string, expected: object) =>
      until(async () => expect(await kube.resolve({ apiGroup, kind })).toMatchObject(expected));
    await resolves('Chassis', { apiVersion: `${apiGroup}/v1beta10`, plural: 'chassises', contract: 'v1beta2' });
    await resolves('Rack', { apiVersion: `${apiGroup}/v1alpha9`, contract: 'v1beta1' });
    expect(await kube.resolve({ apiGroup, kind: 'Blade' })).toBeUndefined();
  });

  test('needs a contract label', async () => {
    const kube = client();
    await install('Shelf', 'shelves', {});
    await until(() => expect(kube.resolve({ apiGroup, kind: 'Shelf' })).rejects.toThrow('has no contract label'));
  });
});
