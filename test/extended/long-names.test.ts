import { afterAll, beforeAll, expect, test } from 'vitest';
import { Clusters } from '../../src/api/cluster.js';
import { KubeadmConfigTemplates } from '../../src/api/kubeadm-config.js';
import { KubeadmControlPlanes } from '../../src/api/kubeadm-control-plane.js';
import { Machines } from '../../src/api/machine.js';
import { MachineDeployments } from '../../src/api/pool.js';
import { conditionOf } from '../../src/objects/conditions.js';
import { QUICK_KEYS, VERSION } from '../support/site/cluster.js';
import { MetalMachineTemplates } from '../support/site/metal.js';
import { type Site, startSite } from '../support/site.js';
import { checkOf, objectOf, poolOf, reference } from '../support/standalone.js';
import { until } from '../support/workload.js';

const LONGEST = 'p'.repeat(253);
const planeSpec = (template: string) => ({
  version: VERSION,
  replicas: 1,
  machineTemplate: { spec: { infrastructureRef: reference(MetalMachineTemplates, template) } },
  kubeadmConfigSpec: { clusterConfiguration: QUICK_KEYS },
});

let site: Site;
beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site?.stop());

test('a cluster with the longest legal names comes up, gets a worker, and is deleted', async () => {
  const edge = await site.cluster('c'.repeat(63));
  const key = { namespace: edge.name, name: LONGEST };
  const metadata = { name: LONGEST };
  for (const templates of [MetalMachineTemplates, KubeadmConfigTemplates])
    await edge.create(templates, { metadata, spec: { template: { spec: {} } } });
  await edge.create(KubeadmControlPlanes, { metadata, spec: planeSpec(LONGEST) });
  await edge.create(Clusters, { spec: { controlPlaneRef: reference(KubeadmControlPlanes, LONGEST) } });
  await edge.setEndpoint();
  await until(async () =>
    expect(conditionOf(await site.management.get(KubeadmControlPlanes, key), 'Settled')).toMatchObject({
      status: 'True',
    }),
  );

  const clusterName = edge.name;
  const template = { clusterName, infrastructureRef: reference(MetalMachineTemplates, LONGEST) };
  await site.management.create(MachineDeployments, poolOf(LONGEST, { metadata: key, spec: { clusterName }, template }));
  const check = { ...checkOf(LONGEST, { clusterName }), metadata: key };
  await site.kubectl(['create', '-f', '-'], JSON.stringify(check));
  await until(async () => {
    const machines = await site.management.list(Machines, { namespace: edge.name });
    expect(machines.map(({ spec }) => Boolean(spec.bootstrap.dataSecretName))).toEqual([true, true]);
  });
  await until(async () => {
    const ids = (await site.workflows()).map(({ workflowId }) => workflowId);
    const shortened = ids.filter((id) => id.includes('~')).map((id) => id.split('/')[0]);
    expect(shortened).toEqual(expect.arrayContaining(['controlPlane', 'pool', 'health']));
    expect(ids.filter((id) => id.length > 255)).toEqual([]);
  });
  await edge.delete();
  expect(await site.workerLog()).not.toMatch(/is invalid|unable to parse/);
});

test('a stored Cluster whose name fits no label blocks its control plane, and can be deleted', async () => {
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/metadata/properties';
  const lenient = JSON.stringify([{ op: 'remove', path }]);
  await site.kubectl(['patch', 'crd', 'clusters.cluster.x-k8s.io', '--type=json', '-p', lenient]);
  const plane = objectOf(KubeadmControlPlanes, 'plane', { spec: planeSpec('any') });
  const spec = { controlPlaneRef: reference(KubeadmControlPlanes, 'plane') };
  const cluster = objectOf(Clusters, 'c'.repeat(70), { spec });
  await site.management.create(KubeadmControlPlanes, plane);
  await until(() => site.management.create(Clusters, cluster));
  const stored = () => site.management.get(KubeadmControlPlanes, plane.metadata);
  const blocked = { status: 'True', reason: 'InvalidSpec', message: expect.stringContaining('has 70 characters') };
  await until(async () => expect(conditionOf(await stored(), 'Blocked')).toMatchObject(blocked));
  await site.management.delete(Clusters, cluster.metadata);
  await until(async () => expect(await site.management.get(Clusters, cluster.metadata)).toBeUndefined());
  expect(await stored()).toBeUndefined();
});
