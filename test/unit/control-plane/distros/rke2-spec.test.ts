import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { redact } from '../../../../src/control-plane/observe/redact.js';
import { findingsOf, manifest } from '../../../support/check.js';
import { filled, specSchema, UPSTREAM } from '../../../support/crd-values.js';
import { rke2Site, SERVER_CONFIG } from '../../../support/rke2/snapshot.js';
import { find, planOf, set, stepOf, times } from '../../../support/snapshot.js';

const fieldsOf = (snapshot) => [...new Set(planOf(snapshot).outdated.flatMap(({ fields }) => fields))];
const each = (snapshot, kind, edit) => {
  for (const one of snapshot.management.filter((object) => object.kind === kind)) edit(one);
  return snapshot;
};

function leaves(value, path = '') {
  if (typeof value !== 'object') return [[path.slice(1), value]];
  return Object.entries(value).flatMap(([key, item]) => leaves(item, `${path}.${key}`));
}

describe.skipIf(!existsSync(UPSTREAM))("each field of upstream's CRD", () => {
  it('either replaces every Machine, by name, or is known to reach no host', { tags: 'heavy' }, () => {
    const { version, replicas, machineTemplate, ...made } = filled(specSchema('rke2controlplanes', 'v1beta2'), 'spec');
    const { rolloutStrategy, remediationStrategy, registrationMethod, registrationAddress, ...reaching } = made;
    expect(Object.keys(machineTemplate.spec)).toEqual(['deletion', 'infrastructureRef']);
    const recorded = (spec) =>
      each(rke2Site({ made: reaching, spec }), 'Machine', ({ metadata }) => {
        metadata.annotations['quorate.dev/manifests'] = '10s/10s';
      });
    expect(
      fieldsOf(recorded({ rolloutStrategy, remediationStrategy, registrationMethod, registrationAddress })),
    ).toEqual([]);

    // Of a reference to the manifests, the bootstrap provider reads these two.
    const fields = leaves(reaching).filter(([path]) => !/^manifestsConfigMapReference\.(?!name)/.test(path));
    expect(fields.length).toBeGreaterThan(150);
    for (const [path, value] of fields) {
      const other =
        path === 'agentConfig.format' ? 'ignition' : { string: 'other', boolean: false, number: 11 }[typeof value];
      const { outdated } = planOf(recorded({ [path]: other }));
      const field = `spec.${path.replace(/\.(\d+)/g, '[$1]').replace(/(?<=^manifestsConfigMapReference).*/, '')}`;
      expect(outdated, path).toEqual(['m1', 'm2', 'm3'].map((machine) => ({ machine, fields: [field] })));
    }
  });
});

describe('what makes an RKE2 Machine outdated', () => {
  it('is a new revision of the same Kubernetes version', () => {
    expect(fieldsOf(rke2Site({ spec: { version: 'v1.33.4+rke2r2' } }))).toEqual(['spec.version']);
  });

  it('is not the bare version that old releases gave a Machine', () => {
    const bare = (version) => each(rke2Site(), 'Machine', (machine) => set(machine, 'spec.version', version));
    expect([fieldsOf(bare('v1.33.4')), fieldsOf(bare('v1.33.3'))]).toEqual([[], ['spec.version']]);
  });

  it("is a new revision for such a Machine too, by its kubelet's word", () => {
    const snapshot = each(rke2Site({ spec: { version: 'v1.33.4+rke2r2' } }), 'Machine', (machine) => {
      machine.spec.version = 'v1.33.4';
      machine.status.nodeInfo = { kubeletVersion: 'v1.33.4+rke2r1' };
    });
    expect(fieldsOf(snapshot)).toEqual(['spec.version']);
  });

  it("is not a default, nor what upstream's encoder leaves out", () => {
    const spec = {
      serverConfig: { cni: 'canal', cniMultusEnable: false, tlsSan: [], etcd: { backupConfig: {} } },
      agentConfig: { loadBalancerPort: 0, airGapped: false },
    };
    const made = { serverConfig: { cni: 'canal', disableComponents: {} }, agentConfig: { format: 'cloud-config' } };
    expect(fieldsOf(rke2Site({ made, spec }))).toEqual([]);
  });

  it.each([
    ['privateRegistriesConfig.mirrors.hub', {}],
    ['agentConfig.nodeAnnotations.empty', ''],
    ['gzipUserData', false],
  ])('is %s, although its value is empty', (path, value) => {
    expect(fieldsOf(rke2Site({ spec: { [path]: value } }))).toEqual([`spec.${path}`]);
  });

  it.each([
    [undefined, []],
    ['{"cni":', ['spec.serverConfig']],
    ['null', ['spec.serverConfig.cni']],
  ])('with the server configuration recorded as %s is %j', (record, fields) => {
    const snapshot = each(rke2Site({ spec: { 'serverConfig.cni': 'canal' } }), 'Machine', ({ metadata }) => {
      metadata.annotations[SERVER_CONFIG] = record;
    });
    expect(fieldsOf(JSON.parse(JSON.stringify(snapshot)))).toEqual(fields);
  });

  it('is not what Rancher Turtles injects, where Turtles has marked the config', () => {
    const injected = (annotations, command = 'sh /opt/system-agent-install.sh') =>
      each(rke2Site({ made: { postRKE2Commands: ['mine'] } }), 'RKE2Config', (config) => {
        config.metadata.annotations = annotations;
        config.spec.postRKE2Commands.push(command);
        config.spec.files = [
          '/etc/rancher/agent/connect-info-config.json',
          '/etc/rancher/agent/config.yaml',
          '/opt/system-agent-install.sh',
        ].map((path) => ({ path, content: 'x' }));
      });
    const marked = { 'cluster-api.cattle.io/turtles-system-agent': 'true' };
    expect(fieldsOf(injected(marked))).toEqual([]);
    expect(fieldsOf(injected(marked, 'another'))).toEqual(['spec.postRKE2Commands']);
    expect(fieldsOf(injected({}))).toEqual(['spec.postRKE2Commands', 'spec.files']);
  });
});

describe('an RKE2 spec', () => {
  it.each([2, 4])('may ask for %i replicas', (replicas) => {
    expect(stepOf(rke2Site({ machines: times(replicas), spec: { replicas } }))).toBe('none');
  });

  it.each([
    [{ version: 'v1.33.4' }, 'spec.version'],
    [{ version: 'v1.35.0+rke2r1' }, 'skips a minor version'],
    [{ registrationMethod: 'address' }, 'spec.registrationAddress'],
    [{ 'remediationStrategy.retryPeriod': 'soon' }, 'spec.remediationStrategy.retryPeriod'],
    [{ 'serverConfig.externalDatastoreSecret.name': 'db' }, 'keeps its data in its own etcd'],
    [{ version: 'v1.34.3+rke2r1', futureField: 1 }, 'does not support spec.futureField'],
  ])('is blocked by %j', (spec, words) => {
    expect(planOf(rke2Site({ spec })).next).toMatchObject({
      action: 'blocked',
      reason: expect.stringContaining(words),
    });
  });

  it('keeps no secret in a snapshot, which gets the same plan', () => {
    const component = { extraArgs: ['key=SECRET'], extraEnv: { KEY: 'SECRET' } };
    const made = {
      files: [{ path: '/a', content: 'SECRET' }],
      preRKE2Commands: ['SECRET'],
      postRKE2Commands: ['SECRET'],
      agentConfig: { kubelet: component, additionalUserData: { config: 'SECRET', data: { users: 'SECRET' } } },
      privateRegistriesConfig: { mirrors: { hub: { endpoint: ['https://me:SECRET@hub.example'] } } },
      serverConfig: { kubeAPIServer: component, etcd: { customConfig: component } },
    };
    const snapshot = rke2Site({ made, spec: { 'serverConfig.kubeAPIServer.extraArgs.0': 'key=SECRET2' } });
    find(snapshot, 'Machine', 'm3').metadata.annotations[SERVER_CONFIG] = 'SECRET';
    find(snapshot, 'Node').metadata.annotations = { 'rke2.io/node-args': '["SECRET"]', 'rke2.io/node-env': 'SECRET' };
    const hidden = JSON.stringify(redact(snapshot));
    expect(hidden).not.toContain('SECRET');
    expect(fieldsOf(snapshot)).toEqual(['spec.serverConfig.kubeAPIServer.extraArgs[0]', 'spec.serverConfig']);
    expect(planOf(JSON.parse(hidden)).outdated).toEqual(planOf(snapshot).outdated);
  });
});

describe('quorate check', () => {
  const findings = (fields) =>
    findingsOf(
      manifest('controlplane.cluster.x-k8s.io/v1beta2', 'RKE2ControlPlane', 'cp', {
        spec: { version: 'v1.34.3+rke2r1', replicas: 3, rolloutStrategy: { type: 'RollingUpdate' } },
        'spec.machineTemplate.spec.infrastructureRef': { apiGroup: 'a.example', kind: 'HostTemplate', name: 'a' },
        ...fields,
      }),
    ).map(({ severity, field }) => `${severity} ${field}`);

  it.each([
    [{}],
    [{ 'spec.version': 'v1.34.3' }, 'error spec.version'],
    [{ 'spec.replicas': 2 }, 'warning spec.replicas'],
    [{ 'spec.rolloutStrategy': undefined }, 'error spec.rolloutStrategy'],
    [{ 'spec.serverConfig.cniMultusEnable': true }, 'error spec.serverConfig.cni'],
    [{ 'spec.serverConfig.tlsSANs': ['a'] }, 'warning spec.serverConfig.tlsSANs'],
    [{ 'spec.registrationMethod': 'dns' }, 'error spec.registrationMethod'],
    [{ 'spec.privateRegistriesConfig.configs.hub': {} }, 'error spec.privateRegistriesConfig.configs.hub'],
    [{ 'spec.privateRegistriesConfig.configs.hub.tls.insecureSkipVerify': true }],
    [
      { 'spec.agentConfig.format': 'ignition', 'spec.files': [{ path: '/a', encoding: 'gzip' }] },
      'error spec.files[0].encoding',
    ],
    [{ 'spec.machineTemplate.spec.readinessGates': [] }, 'error spec.machineTemplate.spec.readinessGates'],
    [{ 'metadata.annotations': { 'controlplane.cluster.x-k8s.io/legacy': '' } }, 'error undefined'],
  ])('on RKE2 with %j', (fields, ...expected) => {
    expect(findings(fields)).toEqual(expected);
  });
});
