import { expect } from 'vitest';
import { Nodes, Secrets } from '../../../src/api/core.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { Machines } from '../../../src/api/machine.js';
import { CLUSTER_SECRET_TYPE, Label, secretName } from '../../../src/api/names.js';
import { referenceTo } from '../../../src/api/objects.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { createAuthority, createServiceAccountKey } from '../../../src/clients/pki/authority.js';
import { until } from '../workload.js';
import { QUICK_KEYS, type TestCluster, VERSION } from './cluster.js';
import { MetalMachines } from './metal.js';

const algorithm = 'ECDSA-P256';

/** Running control plane Machines and their CAs, as another controller left them: with no owner and no stamp. */
export async function ownerlessMachines(cluster: TestCluster, count: number) {
  const labels = { [Label.clusterName]: cluster.name };
  for (const purpose of ['ca', 'etcd', 'proxy', 'sa'] as const) {
    const { cert, key } = await (purpose === 'sa'
      ? createServiceAccountKey(algorithm)
      : createAuthority({ commonName: 'kubernetes', algorithm }));
    await cluster.create(Secrets, {
      metadata: { name: secretName(cluster.name, purpose), labels },
      type: CLUSTER_SECRET_TYPE,
      data: secretData({ 'tls.crt': cert, 'tls.key': key }),
    });
  }

  const names = Array.from({ length: count }, (_, index) => `${cluster.name}-${index}`);
  for (const name of names) {
    const metadata = { name, labels: { ...labels, [Label.controlPlane]: '' } };
    const clusterConfiguration = { ...QUICK_KEYS, featureGates: { ControlPlaneKubeletLocalMode: true } };
    const role = name === names[0] ? {} : { joinConfiguration: { controlPlane: {} } };
    const config = await cluster.create(KubeadmConfigs, { metadata, spec: { clusterConfiguration, ...role } });
    const host = await cluster.create(MetalMachines, { metadata, spec: {} });
    await cluster.create(Machines, {
      metadata,
      spec: {
        clusterName: cluster.name,
        version: VERSION,
        bootstrap: { configRef: referenceTo(config), dataSecretName: name },
        infrastructureRef: referenceTo(host),
      },
    });
    await until(() => cluster.workload.kube.get(Nodes, { name }).then((node) => expect(node).toBeDefined()));
  }
  return names;
}
