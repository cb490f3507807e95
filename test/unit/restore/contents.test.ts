import { describe, expect, test } from 'vitest';
import { build } from '../../../src/backup/database.js';
import { contentsOf, etcdMinorOf, staleData } from '../../../src/restore/contents.js';
import { boltFile, databaseOf, entry, namesIn, SYSTEM, scratchFile } from '../../support/backup/database.js';

const UID = '59c93f6f-554a-4ee9-a8ac-e6366f8c08d7';
const PEM = '-----BEGIN CERTIFICATE-----\nMIIB+/==\n-----END CERTIFICATE-----';
const CONFIG = '/registry/configmaps/kube-system/kubeadm-config';

const podsOn = (node: string) =>
  ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(
    (name) => `/pods/kube-system/${name}-${node}`,
  );
const nodeKeys = (node: string) => ['minions', 'csinodes', 'leases/kube-node-lease'].map((at) => `/${at}/${node}`);

async function built(snapshot, webhooks?: string[]) {
  const target = await scratchFile();
  await build(snapshot, new Map(), 1_000, target, { leftOut: staleData(webhooks) });
  return namesIn(target);
}
const kept = async (keys: string[], webhooks?: string[]) =>
  built(await databaseOf(Object.fromEntries(keys.map((key) => [key, '']))), webhooks);

describe('a seed starts without', () => {
  test.each(['/registry', '/clusters/a', ''])("the old control plane's keys, under the prefix '%s'", async (prefix) => {
    const stale = [
      ...nodeKeys('cp-1.example'),
      ...podsOn('cp-1.example'),
      ...nodeKeys('joining'),
      podsOn('joining')[1],
      ...podsOn('deleted'),
      '/leases/kube-system/kube-scheduler',
      '/leases/kube-system/kube-controller-manager',
    ];
    const others = [
      '/namespaces/kube-system',
      '/example.io/namespaces/kube-system',
      ...nodeKeys('worker'),
      '/pods/kube-system/kube-proxy-worker',
      '/pods/default/etcd-worker',
      '/pods/kube-system/etcd-0',
      '/example.io/minions/cp-1.example',
      '/leases/kube-system/cert-manager',
    ].map((key) => prefix + key);
    expect(await kept([...stale.map((key) => prefix + key), ...others])).toEqual(others);
  });

  test('no worker that has the name of an earlier control plane host', async () => {
    const [node, pod] = ['/registry/minions/host', '/registry/pods/kube-system/etcd-host'];
    const key = [entry(2, SYSTEM, ''), entry(3, pod, ''), entry(4, pod), entry(5, node, '')];
    expect(await built(await boltFile({ key }))).toEqual([SYSTEM, node]);
  });

  test('the webhook configurations that are named, of either kind', async () => {
    const [validating, mutating] = ['validating', 'mutating'].map((kind) => `/registry/${kind}webhookconfigurations/`);
    const keys = [SYSTEM, `${validating}both`, `${mutating}both`, `${mutating}one`, `${validating}other`];
    expect(await kept(keys, ['both', 'one'])).toEqual([SYSTEM, `${validating}other`]);
    await expect(kept(keys, ['othe'])).rejects.toThrow('the data has no webhook configuration othe');
  });
});

describe('the contents', () => {
  const config = 'controlPlaneEndpoint: "[fd00::1]:6443"\nkubernetesVersion: v1.35.0-rc.1+x';

  test.each([
    ['protobuf', (...texts: string[]) => `k8s\0\n${texts.map((text) => `\x12\n${text}`).join('')}\x1a\0"\0`],
    ['JSON', (...texts: string[]) => JSON.stringify(texts.map((text) => `kind: Some\n${text}`))],
  ])('are found in %s', async (_, encode) => {
    const database = await databaseOf({
      '/registry/example.io/namespaces/kube-system': encode(UID.replaceAll('5', '1')),
      [SYSTEM]: encode(UID, UID.replaceAll('5', '2')),
      [CONFIG]: encode('controlPlaneEndpoint: applied:6443\nkubernetesVersion: v1.30.0\n', config),
      '/registry/configmaps/kube-system/kube-root-ca.crt': encode(`${PEM}\n${PEM}\n`),
    });
    expect(await contentsOf(database)).toEqual({
      clusterUid: UID,
      kubernetesVersion: 'v1.35.0-rc.1+x',
      endpoint: '[fd00::1]:6443',
      rootCas: [PEM, PEM],
    });
  });

  test('are absent where they are encrypted, empty or not there', async () => {
    const database = await databaseOf({
      [SYSTEM]: 'k8s:enc:aescbc:v1:key:\xfe',
      [CONFIG]: 'controlPlaneEndpoint: ""\n',
    });
    expect(await contentsOf(database)).toEqual({});
  });

  test("include etcd's version, unless Quorate built the file", async () => {
    const cluster = [{ key: Buffer.from('clusterVersion'), value: Buffer.from('3.10.0') }];
    expect(await etcdMinorOf(await boltFile({ cluster }))).toBe('3.10');
    expect(await etcdMinorOf(await databaseOf({}))).toBeUndefined();
  });
});
