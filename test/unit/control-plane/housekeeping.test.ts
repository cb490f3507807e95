import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import {
  ago,
  booting,
  DAY,
  drained,
  find,
  HOOK,
  MINUTE,
  object,
  planOf,
  set,
  site,
  times,
  without,
} from '../../support/snapshot.js';

const CLUSTER = 'kubeadmConfigSpec.clusterConfiguration';
const taskOf = (snapshot, name) => planOf(snapshot).housekeeping.find((task) => task.name === name);
const adviceOf = (snapshot) => planOf(snapshot).status.conditions.find(({ type }) => type === 'NeedsAttention').message;
const annotate = (snapshot, annotations) => set(snapshot, 'management.1.metadata.annotations', annotations);

function running(kind, name, image, options) {
  const snapshot = site(options);
  snapshot.workload.objects.push(
    object('apps/v1', kind, name, { spec: { template: { spec: { containers: [{ name, image }] } } } }),
  );
  return snapshot;
}

function writesOf(snapshot, moment, name) {
  // As the activity does, from the plain objects.
  const desired = planOf(snapshot).state.distro.resolveSpec(structuredClone(find(snapshot, 'KubeadmControlPlane')));
  const { tasks } = desired.workloadUpdates(snapshot.workload.objects, {
    moment,
    stamp: 'new',
    changing: moment === 'beforeJoin',
  });
  return tasks.find((task) => task.name === name)?.writes;
}

describe('credentials', () => {
  it('makes the CAs of a new cluster before its first Machine', () => {
    const snapshot = without(site({ machines: [], initialized: false }), 'site-ca', 'site-sa', 'site-kubeconfig');
    expect(taskOf(snapshot, 'createCertificates')).toMatchObject({ prerequisite: true });
  });

  it.each(['site-ca', 'site-etcd', 'site-proxy', 'site-sa'])('halts when a running cluster loses %s', (name) => {
    const snapshot = without(site(), name);
    expect(planOf(snapshot).next).toMatchObject({ action: 'blocked', reason: expect.stringContaining(name) });
    expect(taskOf(snapshot, 'createCertificates')).toBeUndefined();
  });

  const expiring = (days) => {
    const snapshot = site();
    find(snapshot, 'Secret', 'site-kubeconfig').metadata.annotations['quorate.dev/not-after'] = ago(-days * DAY);
    return snapshot;
  };

  it('renews the kubeconfig from half way through its life', () => {
    expect([183, 182, -1].map((days) => Boolean(taskOf(expiring(days), 'issueKubeconfig')))).toEqual([
      false,
      true,
      true,
    ]);
  });

  it("only warns about a user's kubeconfig", () => {
    const snapshot = expiring(10);
    const secret = find(snapshot, 'Secret', 'site-kubeconfig');
    secret.type = 'Opaque';
    secret.metadata.ownerReferences = [];
    expect(taskOf(snapshot, 'issueKubeconfig')).toBeUndefined();
    expect(adviceOf(snapshot)).toContain(`site-kubeconfig expires at ${ago(-10 * DAY)}`);
  });

  it("takes a CA from a Machine's config", () => {
    const snapshot = site();
    Object.assign(find(snapshot, 'Secret', 'site-ca').metadata.ownerReferences[0], {
      kind: 'KubeadmConfig',
      name: 'm1',
      uid: 'uid-m1',
    });
    const { patch } = taskOf(snapshot, 'syncMetadata').effects.find((write) => write.object.kind === 'Secret');
    expect(patch.metadata.ownerReferences).toMatchObject([{ name: 'cp', controller: true }]);
  });
});

describe('before a change', () => {
  it('stores the finalizer', () => {
    expect(planOf(set(site(), 'management.1.metadata.finalizers', [])).housekeeping[0]).toMatchObject({
      name: 'addFinalizer',
      prerequisite: true,
    });
  });

  it('hooks a Machine that is about to be deleted', () => {
    const snapshot = site({ machines: times(3, { annotations: { [HOOK]: undefined } }), spec: { replicas: 1 } });
    expect(taskOf(snapshot, 'syncMetadata').prerequisite).toBe(true);
  });

  it("writes kubeadm's configuration and roles for a join, once", () => {
    const extraArgs = [{ name: 'profiling', value: 'off' }];
    const snapshot = site({ spec: { version: 'v1.34.3', [`${CLUSTER}.apiServer.extraArgs`]: extraArgs } });
    const stored = find(snapshot, 'ConfigMap');
    stored.data.ClusterConfiguration += '\nclusterName: site';
    const names = ['updateKubeadmConfig', 'grantKubeadmRoles'];
    expect(names.map((name) => taskOf(snapshot, name).prerequisite)).toEqual([true, true]);

    const [[{ patch }], bindings] = names.map((name) => writesOf(snapshot, 'beforeJoin', name));
    expect(parse(patch.data.ClusterConfiguration, { version: '1.1' })).toMatchObject({
      clusterName: 'site',
      kubernetesVersion: 'v1.34.3',
      apiServer: { extraArgs },
    });
    expect(bindings.map((write) => write.object.metadata.name)).toContain('kubeadm:apiserver-kubelet-client');

    stored.data = patch.data;
    snapshot.workload.objects.push(...bindings.map((write) => write.object));
    expect(names.map((name) => taskOf(snapshot, name))).toEqual([undefined, undefined]);
  });

  it('revokes the token of a joiner as soon as it is deleted', () => {
    const revokes = (joiner) =>
      Boolean(taskOf(site({ machines: [{}, { ...booting, ...joiner }], spec: { replicas: 2 } }), 'revokeToken'));
    expect([revokes({}), revokes({ ...drained, deletedFor: 1 })]).toEqual([false, true]);
  });
});

describe('kube-proxy', () => {
  const proxy = (options) => running('DaemonSet', 'kube-proxy', 'registry.k8s.io/kube-proxy:v1.33.1', options);

  it('follows the version once the control plane has settled', () => {
    expect(taskOf(proxy(), 'updateKubeProxy').summary).toContain('registry.k8s.io/kube-proxy:v1.33.4');
    expect(taskOf(proxy({ spec: { version: 'v1.34.3' } }), 'updateKubeProxy')).toBeUndefined();
  });

  it('is left alone on request', () => {
    expect(
      taskOf(annotate(proxy(), { 'controlplane.cluster.x-k8s.io/skip-kube-proxy': '' }), 'updateKubeProxy'),
    ).toBeUndefined();
  });
});

describe('CoreDNS', () => {
  const IMAGE = 'registry.k8s.io/coredns/coredns';
  const coreDns = (suffix, dns) =>
    running('Deployment', 'coredns', IMAGE + suffix, { spec: { [`${CLUSTER}.dns`]: dns } });

  it.each([
    [{ imageTag: 'v1.12.1' }, `${IMAGE}:v1.12.1`],
    [{ imageRepository: 'mirror.example/dns/' }, 'mirror.example/dns/coredns:v1.11.3'],
  ])('takes %j', (dns, image) => {
    const writes = writesOf(coreDns(':v1.11.3', dns), 'settled', 'updateCoreDns');
    expect(writes.at(-1).patch.spec.template.spec.containers).toEqual([{ name: 'coredns', image }]);
    expect(taskOf(coreDns(':v1.11.3', dns), 'updateCoreDns')).toBeDefined();
  });

  it.each([
    [':v1.11.3', {}, /^$/],
    [':v1.11.3', { imageRepository: 'registry.k8s.io' }, /^$/],
    [':v1.11.3', { imageTag: 'v1.10.1' }, /migration/],
    [':1.6.7', { imageTag: 'v1.11.3' }, /migration/],
    [':v1.11.3', { imageTag: 'nightly' }, /migration/],
    ['@sha256:0a1b', { imageRepository: 'mirror.example' }, /no tag/],
  ])('stays at %s given %j', (suffix, dns, advice) => {
    expect(taskOf(coreDns(suffix, dns), 'updateCoreDns')).toBeUndefined();
    expect(adviceOf(coreDns(suffix, dns))).toMatch(advice);
  });

  it('is left alone on request', () => {
    const snapshot = annotate(coreDns(':v1.11.3', { imageTag: 'v1.12.1' }), {
      'controlplane.cluster.x-k8s.io/skip-coredns': '',
    });
    expect(taskOf(snapshot, 'updateCoreDns')).toBeUndefined();
  });
});

it('drops a label that the template has dropped, and no other', () => {
  const annotations = { 'quorate.dev/propagated': JSON.stringify({ labels: ['tier'], annotations: [] }) };
  const snapshot = site({ machines: times(3, { annotations }) });
  Object.assign(find(snapshot, 'Machine').metadata.labels, { tier: 'gold', rack: '7' });
  const { labels } = taskOf(snapshot, 'syncMetadata').effects[0].patch.metadata;
  expect([labels.tier, labels.rack]).toEqual([null, undefined]);
});

it('clears the host of a Machine that was never made, unless its creation may still go on', () => {
  const snapshot = site();
  const { ownerReferences } = find(snapshot, 'Machine').metadata;
  const metadata = { ownerReferences, annotations: { 'quorate.dev/stamp': 'any' } };
  snapshot.management.push(object('infrastructure.cluster.x-k8s.io/v1beta2', 'Host', 'half', { metadata }));
  expect(taskOf(snapshot, 'clearLeftovers').effects).toMatchObject([
    { verb: 'delete', object: { metadata: { name: 'half' } } },
  ]);
  annotate(snapshot, {
    'quorate.dev/intent': JSON.stringify({ action: 'createMachine', machine: 'half', expiresAt: ago(-MINUTE) }),
  });
  expect(taskOf(snapshot, 'clearLeftovers')).toBeUndefined();
});

it('leaves readiness gates alone that differ only in their order', () => {
  const snapshot = site();
  const writesToMachines = () =>
    taskOf(snapshot, 'syncMetadata')?.effects.filter(({ object }) => object.kind === 'Machine') ?? [];
  for (const { object, patch } of writesToMachines())
    Object.assign(find(snapshot, 'Machine', object.metadata.name).spec, patch.spec);
  const { spec } = find(snapshot, 'Machine');
  spec.readinessGates = spec.readinessGates.toReversed();
  expect(writesToMachines().filter(({ patch }) => patch.spec)).toEqual([]);
  spec.readinessGates = spec.readinessGates.slice(1);
  expect(writesToMachines().filter(({ patch }) => patch.spec)).toHaveLength(1);
});
