import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Clusters } from '../../src/api/cluster.js';
import { CustomResourceDefinitions } from '../../src/api/core.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { LocalMachines } from '../../src/api/local.js';
import { KubeObject } from '../../src/api/meta.js';
import { namespaced } from '../../src/api/resource.js';
import { definitionOf } from '../../src/standalone/crds/definition.js';
import { installCrds, standaloneResources } from '../../src/standalone/crds/install.js';
import { startTestApiServer, type TestApiServer } from '../support/stack.js';
import { until } from '../support/workload.js';

let server: TestApiServer;
beforeAll(async () => {
  server = await startTestApiServer();
  // Two workers may start at once.
  await Promise.all([1, 2].map(() => installCrds(server.client, [...standaloneResources, LocalMachines])));
});
afterAll(() => server?.stop());

function plane(name: string, spec = {}) {
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name };
  return {
    apiVersion: KubeadmControlPlanes.apiVersion,
    kind: KubeadmControlPlanes.kind,
    metadata: { namespace: 'default', name, labels: { 'cluster.x-k8s.io/cluster-name': 'edge' } },
    spec: { version: 'v1.34.3', replicas: 1, machineTemplate: { spec: { infrastructureRef } }, ...spec },
  };
}

const apply = (object: object) => server.kubectl(['apply', '-f', '-'], JSON.stringify(object));

describe('a control plane', () => {
  test('keeps unknown keys at every depth of its bootstrap spec', async () => {
    const kubeadmConfigSpec = {
      ntp: { servers: ['time.example'] },
      files: [{ path: '/etc/motd', future: 1 }],
      clusterConfiguration: { apiServer: { extraEnvs: [{ name: 'A', value: 'b' }] }, featureGates: { Some: true } },
    };
    const stored = await server.client.create(KubeadmControlPlanes, plane('loose', { kubeadmConfigSpec }));
    expect(stored.spec.kubeadmConfigSpec).toEqual(kubeadmConfigSpec);
  });

  test.each([
    [{ replica: 3 }, 'unknown field "spec.replica"'],
    [{ replicas: 'three' }, 'spec.replicas in body must be of type integer'],
    [{ version: undefined }, 'spec.version: Required value'],
    [{ rollout: { after: 'tomorrow' } }, 'spec.rollout.after in body must be of type date-time'],
    [{ rollout: { before: { certificatesExpiryDays: 6 } } }, 'greater than or equal to 7'],
    [{ rollout: { strategy: { type: 'Recreate' } } }, 'supported values: "RollingUpdate"'],
    [{ rollout: { strategy: { rollingUpdate: { maxSurge: true } } } }, 'must be of type integer,string'],
    [{ kubeadmConfigSpec: { clusterConfiguration: { featureGates: { Some: 'yes' } } } }, 'must be of type boolean'],
  ])('is refused with %j', async (spec, complaint) => {
    await expect(apply(plane('bad', spec))).rejects.toThrow(complaint);
  });

  test.each([0, '1'])('takes %j for maxSurge', async (maxSurge) => {
    const rollout = { strategy: { rollingUpdate: { maxSurge } } };
    const stored = await server.client.create(KubeadmControlPlanes, plane(`surge-${maxSurge}`, { rollout }));
    expect(stored.spec.rollout).toEqual(rollout);
  });

  test('is scaled and listed by kubectl, and its status moves no generation', async () => {
    const { metadata } = await server.client.create(KubeadmControlPlanes, plane('shown'));
    const conditions = [{ type: 'Available', status: 'True' }];
    const status = { replicas: 2, readyReplicas: 1, upToDateReplicas: 0, conditions };
    const written = await server.client.patch(KubeadmControlPlanes, metadata, { status }, { subresource: 'status' });
    expect(written.metadata.generation).toBe(1);
    await server.kubectl(['scale', 'kcp', 'shown', '--replicas=3']);
    const row = await server.kubectl(['get', 'kcp', 'shown', '--no-headers']);
    expect(row.split(/\s+/).slice(0, -1)).toEqual(['shown', 'edge', 'True', '3', '2', '1', '0', 'v1.34.3']);
  });
});

test("a provider's kind is found by its contract label", async () => {
  const found = await server.client.resolve({ apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachine' });
  expect(found).toMatchObject({ apiVersion: LocalMachines.apiVersion, contract: 'v1beta2' });
});

test('a Cluster whose name fits no label is refused, and one that is already stored can still be deleted', async () => {
  const { apiVersion, kind } = Clusters;
  const cluster = (length: number) => {
    const metadata = { namespace: 'default', name: 'c'.repeat(length), finalizers: ['test.quorate.dev/held'] };
    return { apiVersion, kind, metadata, spec: { paused: true } };
  };
  const dryRun = (length: number) =>
    server.kubectl(['create', '--dry-run=server', '-f', '-'], JSON.stringify(cluster(length)));
  const crd = definitionOf(Clusters);
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/metadata/properties';
  await server.kubectl([
    'patch',
    'crd',
    crd.metadata.name,
    '--type=json',
    '-p',
    JSON.stringify([{ op: 'remove', path }]),
  ]);
  const { metadata } = await until(() => server.client.create(Clusters, cluster(70)));

  await server.client.patch(CustomResourceDefinitions, crd.metadata, { spec: crd.spec });
  await until(() => expect(dryRun(64)).rejects.toThrow(/metadata.name: Too long.* 63/));
  await dryRun(63);
  const key = { namespace: 'default', name: metadata.name };
  await server.kubectl(['delete', 'cluster', key.name, '--wait=false']);
  await server.client.patch(Clusters, key, { status: { observedGeneration: 1 } }, { subresource: 'status' });
  await server.client.patch(Clusters, key, { metadata: { finalizers: [] } });
  expect(await server.client.get(Clusters, key)).toBeUndefined();
});

test('current CRDs are not written', async () => {
  const requests = vi.spyOn(server.client.transport, 'json');
  await installCrds(server.client, standaloneResources);
  expect(new Set(requests.mock.calls.map(([{ method = 'GET' }]) => method))).toEqual(new Set(['GET']));
  requests.mockRestore();
});

test('a changed schema replaces the old one', async () => {
  const widgets = (shape) => namespaced('test.quorate.dev/v1', 'Widget', KubeObject.extend({ spec: z.object(shape) }));
  await installCrds(server.client, [widgets({ old: z.string() })]);
  await installCrds(server.client, [widgets({ fresh: z.boolean() })]);
  const crd = await server.client.get(CustomResourceDefinitions, { name: 'widgets.test.quorate.dev' });
  expect(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).toEqual({
    fresh: { type: 'boolean' },
  });
});

test("somebody else's CRD is left alone, and nothing is installed beside it", async () => {
  const [theirs, ours] = ['Gadget', 'Gizmo'].map((kind) => namespaced('test.quorate.dev/v1', kind, KubeObject));
  const crd = definitionOf(theirs);
  await server.client.create(CustomResourceDefinitions, { ...crd, metadata: { name: crd.metadata.name } });
  await expect(installCrds(server.client, [ours, theirs])).rejects.toThrow('run without --standalone');
  expect(await server.client.get(CustomResourceDefinitions, { name: 'gizmos.test.quorate.dev' })).toBeUndefined();
});
