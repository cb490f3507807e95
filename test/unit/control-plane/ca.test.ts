import { X509Certificate } from 'node:crypto';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { olderWorkers } from '../../../activities/control-plane/ca/clients.js';
import { certificateRefusal, pinRefusal } from '../../../activities/control-plane/ca/keys.js';
import { Annotation, Label } from '../../../src/api/names.js';
import { createAuthority, issueCertificate, renewAuthority } from '../../../src/clients/pki/authority.js';
import { publicKeyPins } from '../../../src/clients/pki/inspect.js';
import { joinWithBundle, withoutBundle, withSigner } from '../../../src/control-plane/distros/kubeadm/ca-bundle.js';
import { releaseMove } from '../../../src/control-plane/handover/release.js';
import { caRefusal } from '../../../src/control-plane/operations/ca/refusal.js';
import { backupPolicy } from '../../support/fleet-manifests.js';
import { createIntermediate } from '../../support/intermediate-ca.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import {
  ago,
  booting,
  dead,
  find,
  MINUTE,
  marked,
  object,
  planOf,
  site,
  stepOf,
  times,
} from '../../support/snapshot.js';

const planeOf = (snapshot) => find(snapshot, 'KubeadmControlPlane');
const tasksOf = (snapshot) => planOf(snapshot).housekeeping.map(({ name }) => name);

function asked(upTo, progress?, options = {}, cluster = 'uid-kube-system') {
  const snapshot = site(options);
  snapshot.workload.objects.push(object('v1', 'Namespace', 'kube-system'));
  Object.assign(planeOf(snapshot).metadata.annotations, {
    [Annotation.clusterUid]: 'uid-kube-system',
    [Annotation.caRequest]: JSON.stringify({ id: 'r', cluster, upTo }),
    ...(progress && { [Annotation.caProgress]: JSON.stringify({ id: 'r', since: ago(MINUTE), ...progress }) }),
  });
  return snapshot;
}

describe('a phase', () => {
  const done = (phase) => ({ phase, stage: 'done' });
  const joining = { machines: [{}, {}, booting] };
  test.each([
    ['begins on request', asked('trust'), true],
    ["does not, by another cluster's request", asked('trust', undefined, {}, 'other'), false],
    ['does not while a Machine joins', asked('trust', undefined, joining), false],
    ['does not beyond the request', asked('trust', done('trust')), false],
    ['does not before the last has ended', asked('drop', { phase: 'sign', stage: 'workers' }), false],
    ['does not again once the rotation has ended', asked('drop', done('drop')), false],
    ['goes back while a Machine joins', asked('dropNew', { phase: 'sign', stage: 'controlPlane' }, joining), true],
    ['does not go back from the drop', asked('dropNew', { phase: 'drop', stage: 'controlPlane' }), false],
  ])('%s', (_, snapshot, begins) => expect(tasksOf(snapshot).includes('beginCaPhase')).toBe(begins));

  test('outdates each Machine, and a repair goes first', () => {
    const rolling = { phase: 'sign', stage: 'controlPlane' };
    expect(stepOf(asked('sign', rolling))).toBe('createMachine');
    expect(stepOf(asked('sign', rolling, { machines: [{}, {}, { ...dead, ...marked }] }))).toBe('deleteMachine m3');
  });

  test('rolls no workers under a hold', () => {
    const clients = { at: ago(20 * MINUTE), workers: 1, names: 'w1' };
    const snapshot = asked('sign', { phase: 'sign', stage: 'workers', replacedAt: ago(30 * MINUTE), clients });
    const { annotations } = planeOf(snapshot).metadata;
    annotations[Annotation.caRequest] = annotations[Annotation.caRequest].replace('}', ',"replaceWorkers":true}');
    expect(tasksOf(snapshot)).toContain('rollWorkerPools');
    annotations[Annotation.hold] = '';
    expect([stepOf(snapshot), tasksOf(snapshot).includes('rollWorkerPools')]).toEqual(['wait RolloutHeld', false]);
  });

  test.each([
    ['sign', { workers: 1 }, 'checkCaClients'],
    ['sign', { workers: 0, tokensUntil: ago(MINUTE) }, 'checkCaClients'],
    ['sign', { workers: 0 }, 'recordCaProgress'],
    ['drop', { workers: 1 }, 'checkCaClients'],
    ['drop', { workers: 0 }, 'forgetUnusedCas'],
  ])('%s, having found %j, goes on with %s', (phase, found, task) => {
    const clients = { at: ago(20 * MINUTE), ...found };
    const snapshot = asked(phase, { phase, stage: 'workers', replacedAt: ago(30 * MINUTE), clients });
    expect(tasksOf(snapshot).filter((name) => /Ca|Pools/.test(name))).toEqual([task]);
  });

  test('does not begin under a policy that cannot be used', () => {
    const snapshot = asked('trust');
    const spec = { selector: {}, windows: [{ start: '01:00', end: '02:00', timeZone: 'Mars/Olympus' }] };
    snapshot.management.push(object('quorate.dev/v1alpha1', 'RolloutPolicy', 'all', { spec }));
    expect([stepOf(snapshot), tasksOf(snapshot).includes('beginCaPhase')]).toEqual(['blocked PolicyInvalid', false]);
  });

  test('that waits for a person keeps no upgrade from its CoreDNS', () => {
    const dns = { imageTag: 'v1.12.0' };
    const snapshot = asked('trust', done('trust'), { spec: { 'kubeadmConfigSpec.clusterConfiguration.dns': dns } });
    expect(stepOf(snapshot)).toBe('wait CaApproval');
    const containers = [{ name: 'coredns', image: 'registry.k8s.io/coredns/coredns:v1.11.3' }];
    snapshot.workload.objects.push(
      object('apps/v1', 'Deployment', 'coredns', { spec: { template: { spec: { containers } } } }),
    );
    expect(tasksOf(snapshot)).toContain('updateCoreDns');
  });

  test.each([
    ['v1.33.4', 'wait Backup'],
    ['r.trust', 'wait Backup'],
    ['r.sign', 'wait CaPhase'],
  ])('with the waiver %s, has to %s', (waiver, step) => {
    const snapshot = asked('sign', { phase: 'sign', stage: 'backup', backupAfter: ago(MINUTE) });
    snapshot.management.push(object('quorate.dev/v1alpha1', 'BackupPolicy', 'all', { spec: backupPolicy().spec }));
    planeOf(snapshot).metadata.annotations['quorate.dev/skip-backup'] = waiver;
    expect(stepOf(snapshot)).toBe(step);
  });

  test('whose record is lost needs attention', () => {
    const snapshot = site();
    find(snapshot, 'Secret', 'site-ca').metadata.labels = { [Label.caBundle]: 'true' };
    const { conditions } = planOf(snapshot).status;
    expect(conditions.find(({ type }) => type === 'NeedsAttention').message).toContain('did not end');
  });

  test('keeps release waiting', () => {
    const plane = planeOf(asked('trust', done('trust')));
    plane.metadata.annotations[Annotation.paused] = 'quorate';
    expect(releaseMove(plane, 0)).toMatchObject({ action: 'refuse', reasons: [expect.stringContaining('CAs')] });
  });
});

describe('what is refused', () => {
  const refusalOf = (snapshot, phase = 'trust') => caRefusal(planOf(snapshot).state, phase);

  test('a supplied CA', () => {
    const snapshot = site();
    Object.assign(find(snapshot, 'Secret', 'site-proxy'), { type: 'Opaque' }).metadata.ownerReferences = [];
    expect(refusalOf(snapshot, 'renew')).toContain('Secret site-proxy was supplied');
  });

  test("a CA that was supplied in a Secret of Cluster API's type", async () => {
    const refusalWith = (cert) => {
      const snapshot = site();
      const context = { snapshot, plan: planOf(snapshot) };
      for (const purpose of ['ca', 'etcd', 'proxy'])
        find(snapshot, 'Secret', `site-${purpose}`).data['tls.crt'] = btoa(cert);
      return certificateRefusal(context, 'trust');
    };
    const made = async (commonName) => (await createAuthority({ commonName, algorithm: 'ECDSA-P256' })).cert;
    const byHand = await execa`openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=kubernetes`;
    for (const cert of [byHand.stdout, await made('Example Ltd'), (await createIntermediate('kubernetes')).cert])
      expect(refusalWith(cert)).toContain('Secret site-ca was supplied');
    for (const name of ['kubernetes', 'kubernetes-2027-01-02-ab12cd'])
      expect(refusalWith(await made(name))).toBeUndefined();
  });

  test.each(['renew', 'trust'])('the phase %s of RKE2, by name', (phase) =>
    expect(refusalOf(rke2Site(), phase)).toContain('RKE2ControlPlane'),
  );

  test.each([
    [{ format: 'ignition' }, 'Ignition'],
    [
      { clusterConfiguration: { apiServer: { extraArgs: [{ name: 'client-ca-file', value: '/x' }] } } },
      'client-ca-file',
    ],
    [
      {
        clusterConfiguration: {
          controllerManager: { extraArgs: [{ name: 'cluster-signing-cert-file', value: '/x' }] },
        },
      },
      'cluster-signing-cert-file',
    ],
    [{ joinConfiguration: { discovery: { bootstrapToken: { caCertHashes: ['sha256:0'] } } } }, 'names the CA'],
  ])('a rotation of %j, but not a renewal', (config, word) => {
    expect(refusalOf(site({ config }))).toContain(word);
    expect(refusalOf(site({ config }), 'renew')).toBeUndefined();
  });
});

test("kubeadm's additions come off again, and leave a person's own", () => {
  const join = {
    files: [{ path: '/own' }],
    preKubeadmCommands: ['own'],
    joinConfiguration: { skipPhases: ['preflight'] },
  };
  expect(withoutBundle(joinWithBundle(join))).toEqual(join);
  const config = { certificatesDir: '/pki', controllerManager: { extraArgs: [{ name: 'v', value: '2' }] } };
  const signing = withSigner(withSigner(config, true), true);
  expect(signing.controllerManager.extraArgs.map(({ value }) => value)).toEqual(['2', '/pki/ca-signer.crt']);
  expect(withSigner(signing, false)).toEqual(config);
});

test('a worker is older by its Machine, or after a move by its Node', async () => {
  const made = (kind, name, age, more = {}, metadata = {}) =>
    object('v1', kind, name, { metadata: { creationTimestamp: ago(age * MINUTE), ...metadata }, spec: {}, ...more });
  const machine = (name, age) => made('Machine', name, age, { status: { nodeRef: { name } } });
  const machines = [machine('old', 20), machine('new', 5), machine('moved', 5), made('Machine', 'booting', 11)];
  const nodes = [
    ...Object.entries({ old: 1, new: 10.5, moved: 20, stray: 11 }).map(([name, age]) => made('Node', name, age)),
    made('Node', 'left', 90, {}, { labels: { [Label.controlPlaneNode]: '' } }),
    made('Node', 'vouched', 90, {}, { annotations: { [Annotation.caPhase]: 'r.sign' } }),
  ];
  machines.push(made('Machine', 'unreported', 1, { spec: { providerID: 'p://1' } }));
  nodes.push(made('Node', 'its-node', 20, { spec: { providerID: 'p://1' } }));
  const progress = { id: 'r', phase: 'sign', replacedAt: ago(10 * MINUTE) };
  const { state } = planOf(site({ machines: times(1) }));
  const older = await olderWorkers({ list: async () => machines }, { list: async () => nodes }, state, progress);
  expect(older.map(({ name }) => name)).toEqual(['old', 'moved', 'stray', 'unreported', 'booting']);
});

test.each(['ECDSA-P256', 'RSA-2048'])(
  'a renewed %s CA lasts longer, and vouches for what it has signed',
  async (algorithm) => {
    const old = await createAuthority({ commonName: 'kubernetes', algorithm, days: 30 });
    const leaf = new X509Certificate(
      (await issueCertificate(old, { commonName: 'admin', lifeMs: 60_000, usages: ['client'] })).cert,
    );
    const renewed = new X509Certificate((await renewAuthority(old)).cert);
    expect([renewed.ca, leaf.checkIssued(renewed), leaf.verify(renewed.publicKey)]).toEqual([true, true, true]);
    expect(new Date(renewed.validTo).getFullYear() - new Date().getFullYear()).toBeGreaterThanOrEqual(9);
  },
);

test('the drop is refused while a MachinePool pins only the old CA', async () => {
  const [fresh, old] = await Promise.all(
    times(2).map(() => createAuthority({ commonName: 'ca', algorithm: 'ECDSA-P256' })),
  );
  const snapshot = asked('drop', { phase: 'sign', stage: 'done' });
  const context = { snapshot, plan: planOf(snapshot) };
  find(snapshot, 'Secret', 'site-ca').data['tls.crt'] = btoa(fresh.cert + old.cert);
  const config = (name, kind, pem) =>
    object('v1', 'KubeadmConfig', name, {
      metadata: { creationTimestamp: ago(90 * MINUTE), ownerReferences: [{ kind }] },
      spec: { joinConfiguration: { discovery: { bootstrapToken: { caCertHashes: publicKeyPins(pem) } } } },
    });
  const configs = [
    config('stale', 'MachinePool', old.cert),
    config('both', 'MachinePool', old.cert + fresh.cert),
    config('spent', 'Machine', old.cert),
  ];
  expect(await pinRefusal({ list: async () => configs }, context, 'drop')).toContain('with KubeadmConfig stale, whose');
});
