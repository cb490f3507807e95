// The join guard on the boot data and tokens of upstream's kubeadm bootstrap controller.
import { expect, onTestFinished, test } from 'vitest';
import { KUBEADM_PROVIDERS } from '../../bench/upstream/managers.js';
import { plainCluster, VERSION } from '../../bench/upstream/manifests.js';
import { Secrets } from '../../src/api/core.js';
import { secretText } from '../../src/clients/kube/secret-data.js';
import { kubeadmTokenIn } from '../../src/join-guard/boot-data.js';
import { MetalMachines } from '../support/site/metal.js';
import { eventually, InMemoryCluster } from '../support/upstream/cluster.js';
import { besideUpstream } from '../support/upstream/site.js';

const namespace = 'guarded';
const metadata = { namespace, name: 'slow', labels: { guarded: 'yes' } };

/** No controller serves its host, so it waits for good. */
const SLOW_MACHINE = [
  {
    apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta2',
    kind: 'KubeadmConfig',
    metadata,
    spec: { format: 'cloud-config' },
  },
  { apiVersion: MetalMachines.apiVersion, kind: MetalMachines.kind, metadata, spec: {} },
  {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'Machine',
    metadata,
    spec: {
      clusterName: namespace,
      version: VERSION.old,
      bootstrap: { configRef: { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'KubeadmConfig', name: 'slow' } },
      infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: MetalMachines.kind, name: 'slow' },
    },
  },
];

besideUpstream(KUBEADM_PROVIDERS, (site) => {
  test('a Machine that waits is reported once its token has gone, under the account of shadow mode', async () => {
    const cluster = new InMemoryCluster(site(), namespace);
    onTestFinished(() => cluster.stopWatching());
    await cluster.create([...plainCluster(namespace), ...SLOW_MACHINE]);
    const report = () => site().quorate(['join-guard', '-l', 'guarded=yes'], 'shadow');
    const { id } = await eventually(async () => {
      const { items } = await report();
      expect(items).toMatchObject([{ kind: 'Machine', name: 'slow', verdict: 'canJoin' }]);
      return items[0].token;
    });
    expect(kubeadmTokenIn(secretText(await site().kube.get(Secrets, metadata), 'value') ?? '')?.id).toBe(id);

    await cluster.workload((kube) => kube.delete(Secrets, { namespace: 'kube-system', name: `bootstrap-token-${id}` }));
    const { exitCode, stdout } = await report().catch((failure) => failure);
    expect(exitCode).toBe(1);
    expect(JSON.parse(stdout).items).toMatchObject([{ verdict: 'cannotJoin', summary: `Token ${id} has gone.` }]);
  });
});
