// From the management cluster's objects, through the read, to the plan: a planner cannot heed what the read drops.
import { describe, expect, test } from 'vitest';
import { Label } from '../../../../src/api/names.js';
import { KubeError } from '../../../../src/clients/kube/kube.js';
import { secretData } from '../../../../src/clients/kube/secret-data.js';
import { createAuthority } from '../../../../src/clients/pki/authority.js';
import { distroOf } from '../../../../src/control-plane/distros/distros.js';
import { shareable } from '../../../../src/control-plane/observe/export.js';
import { readManagement } from '../../../../src/control-plane/read/management.js';
import { rke2Site, worker } from '../../../support/rke2/snapshot.js';
import { ago, find, marked, object, planOf, site, stepOf, times } from '../../../support/snapshot.js';

const OF_CLUSTER = { [Label.clusterName]: 'site' };

/** The snapshot as it would be taken, were its management objects all that there is. */
async function read(snapshot, forbiddenKind?: string) {
  const selects = (labels, { metadata }) =>
    Object.entries(labels ?? {}).every(([key, value]) =>
      value === true ? key in (metadata.labels ?? {}) : metadata.labels?.[key] === value,
    );
  const kube = {
    get: async ({ kind }, { name }) => find({ management: snapshot.management }, kind, name),
    list: async ({ kind }, { labels } = {}) => {
      if (kind === forbiddenKind) throw new KubeError(403, 'Forbidden', 'it is forbidden');
      return snapshot.management.filter((one) => one.kind === kind && selects(labels, one));
    },
    resolve: async (kind) => kind,
  };
  const plane = snapshot.management.find(distroOf);
  const { objects, unread } = await readManagement(kube, distroOf(plane), plane);
  return JSON.parse(JSON.stringify(shareable({ ...snapshot, management: objects, unread })));
}

const DISTROS = [
  ['kubeadm', site, ''],
  ['RKE2', rke2Site, '+rke2r1'],
];

const [authority, other] = await Promise.all(
  ['one', 'other'].map((commonName) => createAuthority({ commonName, algorithm: 'ECDSA-P256' })),
);

function withSoundSecrets(snapshot) {
  for (const secret of snapshot.management.filter(({ kind }) => kind === 'Secret'))
    secret.data = secretData({ 'tls.crt': authority.cert, 'tls.key': authority.key });
  return snapshot;
}

describe.each(DISTROS)('the CAs of %s', (_, make) => {
  /** m1 still votes, and is due for a repair. */
  function withSecret(name, values, machines = [marked, {}, {}]) {
    const snapshot = withSoundSecrets(make({ machines }));
    find(snapshot, 'Secret', name).data = secretData(values);
    return snapshot;
  }

  test.each([
    ['a key that is cut short', { 'tls.crt': authority.cert, 'tls.key': authority.key.slice(0, 100) }, 'is cut short'],
    ["another CA's key", { 'tls.crt': authority.cert, 'tls.key': other.key }, 'does not match its tls.crt'],
    ['a certificate that is cut short', { 'tls.crt': authority.cert.slice(0, 200) }, 'is no certificate'],
  ])('with %s cost no live voter, and the Secret is named', async (_, values, fault) => {
    for (const name of ['site-ca', 'site-etcd']) {
      const { next } = planOf(await read(withSecret(name, values)));
      expect(next).toMatchObject({ action: 'blocked', code: 'SecretUnusable' });
      expect(next.reason).toMatch(new RegExp(`^m1 stays .* Secret ${name} cannot be used: .*${fault}`));
    }
  });

  test.each([
    ['its key', { 'tls.crt': authority.cert, 'tls.key': authority.key }],
    ['no key', { 'tls.crt': authority.cert }],
    ['an empty key', { 'tls.crt': authority.cert, 'tls.key': '' }],
    ['the rest of its chain', { 'tls.crt': authority.cert + other.cert, 'tls.key': authority.key }],
  ])('may be supplied with %s', async (_, values) => {
    for (const name of ['site-ca', 'site-etcd']) {
      expect(stepOf(await read(withSecret(name, values)))).toBe('deleteMachine m1');
      expect(stepOf(await read(withSecret(name, values, times(2))))).toBe('createMachine');
    }
  });
});

describe.each(DISTROS)('an upgrade of %s to v1.34', (_, make, suffix) => {
  const running = (name, pool, version, { kubeletVersion = version, ...metadata } = {}) => {
    const labels = { ...OF_CLUSTER, ...(pool && { [Label.deploymentName]: pool }) };
    const machine = worker(name, { labels, ...metadata }, { nodeRef: { name }, nodeInfo: { kubeletVersion } });
    return { ...machine, spec: { ...machine.spec, version } };
  };
  const machinePool = (name, version) =>
    object('cluster.x-k8s.io/v1beta2', 'MachinePool', name, {
      metadata: { labels: OF_CLUSTER },
      spec: { clusterName: 'site', template: { spec: { version } } },
    });
  function beside(workers, version = 'v1.34.3') {
    const snapshot = withSoundSecrets(make({ spec: { version: version + suffix } }));
    return { ...snapshot, management: [...snapshot.management, ...workers] };
  }

  test.each([
    ['pool gpu (v1.30.9)', [running('a', 'web', 'v1.33.4'), running('b', 'gpu', 'v1.30.9')]],
    ['pool half-done (v1.30.9)', ['v1.31.2', 'v1.30.9', 'v1.31.2'].map((v, i) => running(`w${i}`, 'half-done', v))],
    ['pool old-image (v1.30.9)', [running('a', 'old-image', 'v1.33.4', { kubeletVersion: 'v1.30.9' })]],
    ['pool spot (v1.30.9)', [machinePool('spot', 'v1.30.9')]],
    ['Machine pet (v1.30.9)', [running('pet', undefined, 'v1.30.9')]],
  ])('is held by %s', async (named, workers) => {
    const { next } = planOf(await read(beside(workers)));
    expect(next).toMatchObject({ action: 'blocked', code: 'WorkerVersionSkew' });
    expect(next.reason).toContain(`would leave ${named} more than 3 minor versions behind`);
  });

  test.each([
    ['three minor versions behind', [running('a', 'web', 'v1.31.0'), machinePool('spot', 'v1.31.0')]],
    ['being deleted', [running('a', 'web', 'v1.30.9', { deletionTimestamp: ago(60) })]],
    ['of another cluster', [running('a', 'web', 'v1.30.9', { labels: { [Label.clusterName]: 'other' } })]],
  ])('goes on beside workers that are %s', async (_, workers) => {
    expect(stepOf(await read(beside(workers)))).toBe('createMachine');
  });

  test('waits while the MachinePools cannot be read, which a patch release does not', async () => {
    expect(stepOf(await read(beside([]), 'MachinePool'))).toBe('wait WorkersUnread');
    expect(stepOf(await read(beside([], 'v1.33.5'), 'MachinePool'))).toBe('createMachine');
  });

  test('reads one running worker of each pool into the snapshot', async () => {
    const workers = times(200).map((_, index) => running(`w${index}`, `pool-${index % 2}`, 'v1.33.4'));
    const { management } = await read(beside(workers));
    const pools = management.flatMap(({ metadata }) => metadata.labels?.[Label.deploymentName] ?? []);
    expect(pools.sort()).toEqual(['pool-0', 'pool-1']);
  });
});

test.each(DISTROS)('a %s control plane is blocked by a Cluster name that fits no label', async (_, make) => {
  const snapshot = make({ machines: [] });
  const name = 'c'.repeat(64);
  find(snapshot, 'Cluster').metadata.name = name;
  snapshot.management.find(distroOf).metadata.ownerReferences[0].name = name;
  // The API server refuses a selector with such a value.
  const { next, housekeeping } = planOf(await read(snapshot, 'Machine'));
  expect(next).toMatchObject({
    action: 'blocked',
    code: 'InvalidSpec',
    reason: expect.stringContaining('64 characters'),
  });
  expect(housekeeping.filter(({ name }) => name !== 'addFinalizer')).toEqual([]);
});
