import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { bootstrapSpec } from '../../src/control-plane/distros/kubeadm/bootstrap-spec.js';
import { KUBERNETES_VERSIONS, kubernetesTools } from '../../src/local/tools.js';
import { initDocuments, joinDocument } from '../../src/standalone/bootstrap/kubeadm-documents.js';
import { scratchDir } from '../support/stack.js';
import { runningCluster } from '../support/standalone.js';

const dir = scratchDir();
afterAll(() => rm(dir, { recursive: true }));

const component = {
  extraArgs: [
    { name: 'profiling', value: 'off' },
    { name: 'v', value: '010' },
  ],
  extraEnvs: [{ name: 'NOTE', value: 'a: "b" #c' }],
};
const extraVolumes = [{ name: 'logs', hostPath: '/logs', mountPath: '/logs', readOnly: true, pathType: 'Directory' }];
// kubeadm would otherwise look for this host's address and container runtime.
const localAPIEndpoint = { advertiseAddress: '192.0.2.10', bindPort: 6444 };
const node = {
  nodeRegistration: {
    name: 'one',
    criSocket: `unix://${dir}/absent.sock`,
    taints: [],
    kubeletExtraArgs: [{ name: 'cloud-provider', value: 'external' }],
    ignorePreflightErrors: ['Swap'],
    imagePullPolicy: 'Never',
    imagePullSerial: false,
  },
  skipPhases: ['preflight'],
  patches: { directory: '/patches' },
  timeouts: {
    controlPlaneComponentHealthCheckSeconds: 300,
    kubeletHealthCheckSeconds: 2,
    kubernetesAPICallSeconds: 3,
    etcdAPICallSeconds: 4,
    tlsBootstrapSeconds: 5,
    discoverySeconds: 6,
  },
};
const token = 'abcdef.0123456789abcdef';
const bootstrapToken = { token, apiServerEndpoint: 'edge.example:6443', caCertHashes: [`sha256:${'0'.repeat(64)}`] };
const joinConfiguration = { ...node, caCertPath: '/pki/ca.crt', discovery: { bootstrapToken } };
const everyField = {
  clusterConfiguration: {
    apiServer: { ...component, extraVolumes, certSANs: ['edge.example'] },
    controllerManager: { ...component, extraVolumes },
    scheduler: { ...component, extraVolumes },
    etcd: {
      local: { ...component, imageTag: '3.5.21-0', dataDir: '/etcd', serverCertSANs: ['a'], peerCertSANs: ['b'] },
    },
    dns: { imageRepository: 'images.example/dns', imageTag: 'v1.12.0' },
    certificatesDir: '/pki',
    imageRepository: 'images.example',
    certificateValidityPeriodDays: 30,
    caCertificateValidityPeriodDays: 365,
    encryptionAlgorithm: 'ECDSA-P256',
  },
  initConfiguration: {
    ...node,
    localAPIEndpoint,
    bootstrapTokens: [{ token, ttlSeconds: 0, usages: ['signing', 'authentication'], description: 'first' }],
  },
  joinConfiguration: { ...joinConfiguration, controlPlane: { localAPIEndpoint } },
};
const clusterNetwork = {
  pods: { cidrBlocks: ['10.1.0.0/16', 'fd01::/56'] },
  services: { cidrBlocks: ['10.2.0.0/16', 'fd02::/112'] },
  serviceDomain: 'edge.local',
};
const cluster = runningCluster({ spec: { clusterNetwork } });

describe.each(KUBERNETES_VERSIONS)('kubeadm %s', (version) => {
  async function kubeadm(text, ...args) {
    const path = join(dir, 'config.yaml');
    await writeFile(path, text);
    return (await execa(join(await kubernetesTools(version), 'kubeadm'), ['config', ...args, path])).stdout;
  }
  const validate = (text) => kubeadm(text, 'validate', '--config');
  const init = (spec) => initDocuments(bootstrapSpec(spec, version, 'init'), cluster, version);

  test('accepts every field of an init, and reads the values that were meant', async () => {
    expect(await validate(init(everyField))).toBe('ok');
    const read = parseAllDocuments(await kubeadm(init(everyField), 'migrate', '--old-config'), { version: '1.1' });
    expect(Object.assign({}, ...read.map((document) => document.toJS()))).toMatchObject({
      clusterName: 'edge',
      kubernetesVersion: version,
      controlPlaneEndpoint: 'edge.example:6443',
      networking: { podSubnet: '10.1.0.0/16,fd01::/56', dnsDomain: 'edge.local' },
      apiServer: component,
      certificateValidityPeriod: '720h0m0s',
      // `migrate` prints controlPlaneComponentHealthCheck as zero, whatever it is given.
      timeouts: { etcdAPICall: '4s', discovery: '6s' },
      bootstrapTokens: [{ ttl: '0s' }],
      nodeRegistration: { taints: [] },
    });
  });

  test('accepts external etcd', async () => {
    const external = { endpoints: ['https://etcd.example:2379'], caFile: '/ca', certFile: '/cert', keyFile: '/key' };
    expect(await validate(init({ ...everyField, clusterConfiguration: { etcd: { external } } }))).toBe('ok');
  });

  test('accepts the join of a control plane Machine and of a worker', async () => {
    expect(await validate(joinDocument(everyField.joinConfiguration, true))).toBe('ok');
    expect(await validate(joinDocument(joinConfiguration, false))).toBe('ok');
  });

  test('would notice a field that was not converted', async () => {
    const unconverted = init(everyField).replace('discovery: 6s', 'discoverySeconds: 6');
    await expect(validate(unconverted)).rejects.toThrow(/discoverySeconds/);
  });
});
