import { describe, expect, it } from 'vitest';
import { fromV1beta1 } from '../../../../src/control-plane/distros/kubeadm/v1beta1.js';
import { findingsOf, manifest, plane, template } from '../../../support/check.js';

const BOOTSTRAP = 'spec.kubeadmConfigSpec';
const CLUSTER = `${BOOTSTRAP}.clusterConfiguration`;
const HEALTH_TIMEOUT = 'timeouts.controlPlaneComponentHealthCheckSeconds';
const PAUSED = { 'cluster.x-k8s.io/paused': 'quorate' };
const brief = (...objects) => findingsOf(...objects).map(({ severity, field }) => `${severity} ${field}`);

describe('checking a control plane', () => {
  it.each([
    ['v1beta2', 'spec.replicas', 2],
    ['v1beta2', 'spec.replicas', '3'],
    ['v1beta2', 'spec.version', '1.34'],
    ['v1beta2', 'spec.version', undefined],
    ['v1beta2', 'spec.replcas', 3],
    ['v1beta2', 'spec.rolout', {}],
    ['v1beta2', 'spec.constructor', { a: 1 }],
    ['v1beta2', 'spec.rolloutStrategy', { type: 'RollingUpdate' }],
    ['v1beta2', 'spec.rollout.strategy.rollingUpdate.maxSurge', 2],
    ['v1beta2', 'spec.rollout.before.certificatesExpiryDays', 365],
    ['v1beta2', 'spec.machineNaming.template', 'fixed'],
    ['v1beta2', 'spec.machineNaming.template', 'a-{{.random}}'],
    ['v1beta2', 'spec.machineTemplate.metadata.annotations', PAUSED],
    ['v1beta2', `${CLUSTER}.dns.imageTag`, 'latest'],
    ['v1beta2', `${CLUSTER}.dns.imageTag`, 'v1.12.0+site.1'],
    ['v1beta2', `${CLUSTER}.etcd.local.imageTag`, '3.6.4-0@sha256:00'],
    ['v1beta2', `${BOOTSTRAP}.ignition`, { containerLinuxConfig: { strict: true } }],
    ['v1beta2', `${BOOTSTRAP}.joinConfiguration.${HEALTH_TIMEOUT}`, 60],
    ['v1beta2', `${CLUSTER}.apiServer.extraArgs`, { v: '2' }],
    ['v1beta2', 'replicas', 3],
    ['v1beta2', 'metadata.name', undefined],
    ['v1beta2', 'apiVersion', 'controlplane.cluster.x-k8s.io/v1alpha4'],
    ['v1beta2', 'apiVersion', 'cluster.x-k8s.io/v1beta2'],
    ['v1beta2', 'kind', 'KubeadmControlplane'],
    ['v1beta1', 'spec.rollout', { after: '2026-01-01T00:00:00Z' }],
    ['v1beta1', 'spec.rolloutAfter', 'noon'],
    ['v1beta1', 'spec.rolloutStrategy.rollingUpdate.maxSurge', 2],
    ['v1beta1', 'spec.rolloutStrategy.rolingUpdate', { maxSurge: 1 }],
    ['v1beta1', 'spec.remediationStrategy.retryPeriod', 30],
    ['v1beta1', 'spec.remediationStrategy.retryPeriodSeconds', 30],
    ['v1beta1', 'spec.machineNamingStrategy.template', 'fixed'],
    ['v1beta1', 'spec.machineTemplate.nodeDrainTimeout', '1d'],
    ['v1beta1', 'spec.machineTemplate.infrastructureRef', undefined],
    ['v1beta1', 'spec.machineTemplate.infrastructureRef.apiVersion', undefined],
    ['v1beta1', 'spec.machineTemplate.infrastructureRef.apiVersion', 'v1'],
    ['v1beta1', `${CLUSTER}.apiServer.extraArgs`, [{ name: 'v', value: '2' }]],
  ])('names, as %s spells it, %s set to %j', (version, field, value) => {
    expect(brief(plane({ [field]: value }, version))).toEqual([`error ${field}`]);
  });

  it.each([
    ['v1beta2', 'spec.version', 'v1.35.0'],
    ['v1beta2', 'spec.version', 'v1.19.8-eks-1'],
    ['v1beta2', 'spec.kubeadmConfigSpec.preKubeadmCommand', ['true']],
    ['v1beta2', `${CLUSTER}.apiServer.certSans`, ['a']],
    ['v1beta1', `${CLUSTER}.networking`, { podSubnet: '10.0.0.0/8' }],
  ])('only warns, in %s, of %s set to %j', (version, field, value) => {
    expect(brief(plane({ [field]: value }, version))).toEqual([`warning ${field}`]);
  });

  it('names a misspelt field beside the one that it leaves missing', () => {
    const found = brief(plane({ 'spec.version': undefined, 'spec.verison': 'v1.34.3' }));
    expect(found).toEqual(['error spec.verison', 'error spec.version']);
  });

  it("refuses what Cluster API's webhooks would", () => {
    const files = [{ path: '/a' }, { path: '/a' }];
    const surge = 'spec.rollout.strategy.rollingUpdate.maxSurge';
    expect(brief(plane({ 'spec.replicas': 1, [surge]: 0, 'spec.kubeadmConfigSpec.files': files }))).toEqual([
      `error ${surge}`,
      'error spec.kubeadmConfigSpec.files[1].path',
    ]);
  });

  it.each(['v1.12.0', '1.12', 'v1.11.3_vmware.1', 'v1.11.4-eks-1-33-7'])('accepts the CoreDNS tag %s', (tag) => {
    expect(brief(plane({ [`${CLUSTER}.dns.imageTag`]: tag }))).toEqual([]);
  });

  it('asks for the same health timeout at init and at join', () => {
    const [init, join] = ['init', 'join'].map((step) => `${BOOTSTRAP}.${step}Configuration.${HEALTH_TIMEOUT}`);
    expect(brief(plane({ [init]: 60 }))).toEqual([`error ${join}`]);
    expect(brief(plane({ [init]: 60, [join]: 60 }))).toEqual([]);
    expect(brief(plane({ [`${CLUSTER}.apiServer.timeoutForControlPlane`]: '4m' }, 'v1beta1'))).toEqual([]);
  });

  it('refuses with Ignition what only cloud-init can do', () => {
    const spec = {
      bootCommands: ['true'],
      files: [
        { path: '/a', encoding: 'base64' },
        { path: '/b', encoding: 'gzip+base64' },
      ],
      users: [
        { name: 'a', inactive: false },
        { name: 'b', inactive: true },
      ],
      diskSetup: {
        partitions: [{ tableType: 'gpt' }, { tableType: 'mbr' }],
        filesystems: [{ partition: 'auto' }, { replaceFS: 'ntfs' }, { label: 'etcd' }],
      },
    };
    expect(brief(plane({ [BOOTSTRAP]: spec }))).toEqual([]);
    expect(brief(plane({ [BOOTSTRAP]: { ...spec, format: 'ignition' } }))).toEqual(
      [
        'bootCommands',
        'files[1].encoding',
        'users[1].inactive',
        'diskSetup.partitions[1].tableType',
        'diskSetup.filesystems[0].partition',
        'diskSetup.filesystems[1].replaceFS',
      ].map((field) => `error ${BOOTSTRAP}.${field}`),
    );
  });

  it('refuses a disk that is shared out more than once', () => {
    const partitions = [40, 41].map((percentage) => ({ diskLayout: [{ percentage: 60 }, { percentage }] }));
    expect(brief(plane({ [`${BOOTSTRAP}.diskSetup.partitions`]: partitions }))).toEqual([
      `error ${BOOTSTRAP}.diskSetup.partitions[1].diskLayout`,
    ]);
  });

  it('takes an empty template from v1beta2 on', () => {
    expect(brief({ ...template(), spec: undefined })).toEqual([]);
    expect(brief({ ...template({}, 'v1beta1'), spec: undefined })).toEqual(['error spec.template']);
  });

  it('refuses a kind that is not served, by name', () => {
    expect(findingsOf(plane({ kind: 'TalosControlPlane' }))).toMatchObject([
      { severity: 'error', object: 'TalosControlPlane cp', message: expect.stringContaining('not serve Talos') },
    ]);
  });

  it('converts durations, arguments and references from v1beta1', () => {
    const old = plane(
      {
        'spec.machineTemplate.nodeDrainTimeout': '1h0m30.9s',
        'spec.remediationStrategy.retryPeriod': '4.35m',
        [`${CLUSTER}.apiServer`]: { extraArgs: { v: '2' }, timeoutForControlPlane: '4m' },
      },
      'v1beta1',
    );
    const timeouts = { controlPlaneComponentHealthCheckSeconds: 240 };
    expect(fromV1beta1(old).remarks).toEqual([]);
    expect(old.spec).toEqual(
      plane({
        'spec.machineTemplate.spec.deletion.nodeDrainTimeoutSeconds': 3630,
        'spec.remediation.retryPeriodSeconds': 261,
        'spec.kubeadmConfigSpec': { initConfiguration: { timeouts }, joinConfiguration: { timeouts } },
        [`${CLUSTER}.apiServer.extraArgs`]: [{ name: 'v', value: '2' }],
      }).spec,
    );
  });
});

describe.each([
  ['v1beta1', 'ref', 'class'],
  ['v1beta2', 'templateRef', 'classRef.name'],
])('checking a %s ClusterClass', (version, reference, classField) => {
  const core = (kind, fields) => manifest(`cluster.x-k8s.io/${version}`, kind, 'site', fields);
  const clusterClass = (fields = {}) =>
    core('ClusterClass', {
      [`spec.controlPlane.${reference}`]: { kind: 'KubeadmControlPlaneTemplate', name: 'shape' },
      ...fields,
    });
  const cluster = (fields = {}) =>
    core('Cluster', { [`spec.topology.${classField}`]: 'site', 'spec.topology.version': 'v1.33.4', ...fields });
  const withClass = (fields, spec = {}) => brief(cluster(fields), clusterClass(), template(spec, version));

  it("judges a Cluster's version and replicas by its template", () => {
    const even = { 'spec.topology.controlPlane.replicas': 2 };
    const external = { endpoints: ['https://etcd.example'], caFile: 'a', certFile: 'b', keyFile: 'c' };
    expect(withClass({})).toEqual([]);
    expect(withClass(even)).toEqual(['error spec.topology.controlPlane.replicas']);
    expect(withClass(even, { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external } } } })).toEqual([]);
    expect(withClass({ 'spec.topology.version': 'v1.36.0' })).toEqual(['warning spec.topology.version']);
  });

  it("names a template's fault once, on the template", () => {
    expect(withClass({}, { replicas: 3, typo: 1 })).toEqual([
      'error spec.template.spec.replicas',
      'error spec.template.spec.typo',
    ]);
  });

  it('refuses the handover annotation where Machines would get it', () => {
    const field = 'spec.topology.controlPlane.metadata.annotations';
    expect(withClass({ [field]: PAUSED })).toEqual([`error ${field}`]);
  });

  it('says what it could not check', () => {
    const definitions = [{ selector: { kind: 'KubeadmControlPlaneTemplate' } }];
    expect(brief(cluster())).toEqual([`warning spec.topology.${classField}`]);
    expect(brief(clusterClass({ 'spec.patches': [{}, { definitions }] }))).toEqual([
      `warning spec.controlPlane.${reference}`,
      'warning spec.patches[1]',
    ]);
  });

  it('refuses a Cluster whose control plane is of a kind that is not served', () => {
    const managed = core('Cluster', { 'spec.controlPlaneRef': { kind: 'AWSManagedControlPlane', name: 'a' } });
    expect(brief(managed)).toEqual(['error spec.controlPlaneRef.kind']);
  });
});

it.each([
  [63, []],
  [64, ['error metadata.name']],
])('a Cluster name of %i characters gives %j', (length, findings) => {
  const { kind, metadata } = plane();
  const fields = { 'spec.controlPlaneRef': { kind, name: metadata.name } };
  expect(brief(plane(), manifest('cluster.x-k8s.io/v1beta2', 'Cluster', 'c'.repeat(length), fields))).toEqual(findings);
});
