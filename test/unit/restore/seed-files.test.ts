import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { seedFiles } from '../../../src/restore/seed-files.js';
import { find, planOf, site } from '../../support/snapshot.js';

const DELIVERY = {
  urls: { database: "https://s3.example/it's?a=1&b=$2", report: 'https://s3.example/r', start: 'https://s3.example/s' },
  key: 'ab'.repeat(32),
  sha256: 'cd'.repeat(32),
  token: 'ef'.repeat(32),
};

function filesFor(config = {}, delivery = {}) {
  const snapshot = site({ config });
  const desired = planOf(snapshot).state.distro.resolveSpec(find(snapshot, 'KubeadmControlPlane'));
  const files = seedFiles(desired, find(snapshot, 'Cluster'), { ...DELIVERY, ...delivery });
  const [cluster, init] = parseAllDocuments(files['kubeadm.yaml']).map((document) => document.toJS());
  return { cluster, init, script: files['restore.sh'], text: files['kubeadm.yaml'] };
}

describe("a seed's kubeadm configuration", () => {
  test('accepts the filled folder, overwrites nothing restored, and cuts the raft log early', () => {
    const { cluster, init } = filesFor();
    expect(cluster).toMatchObject({ kubernetesVersion: 'v1.33.4', controlPlaneEndpoint: 'api.example:6443' });
    expect(cluster.etcd.local.extraArgs).toEqual([
      { name: 'snapshot-count', value: '100' },
      { name: 'initial-cluster-token', value: expect.stringMatching(/^[0-9a-f]{16}$/) },
    ]);
    expect(init.skipPhases).toEqual(['upload-config', 'bootstrap-token', 'addon', 'show-join-command']);
    expect(init.nodeRegistration.ignorePreflightErrors).toEqual(['DirAvailable--var-lib-etcd']);
  });

  test('has a cluster token of its own, which does not show the signal to start', () => {
    const [one, other] = [filesFor(), filesFor({}, { token: '01'.repeat(32) })];
    expect(one.cluster.etcd).not.toEqual(other.cluster.etcd);
    expect(one.text).not.toContain(DELIVERY.token.slice(0, 16));
  });

  test("keeps the spec's own settings, except its tokens and the flags that it needs", () => {
    const quota = { name: 'quota-backend-bytes', value: '8000000000' };
    const { cluster, init, script } = filesFor({
      verbosity: 5,
      clusterConfiguration: {
        etcd: { local: { dataDir: '/mnt/etcd', extraArgs: [{ name: 'snapshot-count', value: '5000' }, quota] } },
      },
      initConfiguration: {
        bootstrapTokens: [{ token: 'abcdef.0123456789abcdef' }],
        skipPhases: ['addon/kube-proxy', 'addon'],
        nodeRegistration: { name: '{{ ds.meta_data.hostname }}', ignorePreflightErrors: ['Swap'] },
      },
    });
    expect(cluster.etcd.local).toMatchObject({ dataDir: '/mnt/etcd', extraArgs: [quota, { value: '100' }, {}] });
    expect(init.bootstrapTokens).toBeUndefined();
    expect(init.skipPhases.join()).toBe('addon/kube-proxy,addon,upload-config,bootstrap-token,show-join-command');
    expect(init.nodeRegistration).toEqual({
      name: '{{ ds.meta_data.hostname }}',
      ignorePreflightErrors: ['Swap', 'DirAvailable--mnt-etcd'],
    });
    expect(script).toContain("data='/mnt/etcd'\n");
    expect(script).toContain('\nkubeadm init --config /run/kubeadm/kubeadm.yaml --v 5 || fail');
  });

  test.each(['all', 'All'])('adds no preflight error beside %s', (all) => {
    const { init } = filesFor({ initConfiguration: { nodeRegistration: { ignorePreflightErrors: [all] } } });
    expect(init.nodeRegistration.ignorePreflightErrors).toEqual([all]);
  });

  test('follows the join where the spec has no init', () => {
    const shared = { nodeRegistration: { criSocket: 'unix:///cri' }, patches: { directory: '/patches' } };
    const controlPlane = { localAPIEndpoint: { bindPort: 7443 } };
    const { init } = filesFor({ joinConfiguration: { ...shared, controlPlane, skipPhases: ['check-etcd'] } });
    expect(init).toMatchObject({ ...shared, ...controlPlane });
    expect(init.skipPhases).not.toContain('check-etcd');
  });
});

describe("a seed's script", () => {
  const PEM = '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----';

  test.each([undefined, PEM, `# O'Brien's {{ CA }} {% {#\n${PEM}\nissuer={#1}\n${PEM}`])(
    'is sound shell in which cloud-init finds no Jinja, whatever the CA: %#',
    async (ca) => {
      const { script } = filesFor({}, { ca });
      expect((await execa('sh', ['-n'], { input: script, reject: false })).stderr).toBe('');
      expect(script).not.toMatch(/\{[{%#]/);
      expect(script.includes('--cacert')).toBe(ca !== undefined);
      expect(script.split(PEM).length).toBe((ca ?? '').split(PEM).length);
    },
  );
});
