import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Annotation } from '../../../../src/api/names.js';
import { objectsIn } from '../../../../src/control-plane/check/objects.js';
import { Rke2Annotation } from '../../../../src/control-plane/distros/rke2/names.js';
import { forecast } from '../../../../src/control-plane/forecast/forecast.js';
import { planeIn, propose } from '../../../../src/control-plane/forecast/proposal.js';
import { droppedByRollout } from '../../../../src/control-plane/handover/dropped.js';
import { shareable, withoutSecrets } from '../../../../src/control-plane/observe/export.js';
import { kubeadmSecrets, rke2Secrets } from '../../../support/planted.js';
import { rke2Site } from '../../../support/rke2/snapshot.js';
import { find, planOf, site, times } from '../../../support/snapshot.js';

const shared = (snapshot) => JSON.parse(JSON.stringify(shareable(snapshot)));
const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const hashesOf = (snapshot) => JSON.stringify(snapshot).match(/[0-9a-f]{32,}/g) ?? [];

const BOOTSTRAP = 'spec.kubeadmConfigSpec';
const arg = (name: string, value: string) => ({ name, value });
const CONFIG = {
  preKubeadmCommands: ['login hunter2'],
  clusterConfiguration: { apiServer: { extraArgs: [arg('audit-log-maxage', '30'), arg('v', '2')] } },
};

function stamped(make) {
  const snapshot = make();
  for (const { kind, metadata } of snapshot.management)
    if (kind === 'Machine')
      metadata.annotations = { ...metadata.annotations, [Annotation.stamp]: planOf(make()).state.stamp };
  return snapshot;
}

function manifestOf(snapshot) {
  const { apiVersion, kind, metadata, spec } = structuredClone(planeIn(snapshot));
  return { apiVersion, kind, metadata: { name: metadata.name, labels: metadata.labels }, spec };
}

function proposal(snapshot, manifest) {
  const { manifests } = objectsIn('new.yaml', [manifest]);
  const { changes, notComparable, snapshot: after } = propose(snapshot, manifests[0], manifests);
  return { changes: changes.map(({ field }) => field), notComparable, steps: forecast(after).steps, after };
}

describe.each([
  ['kubeadm', () => site({ config: kubeadmSecrets() }), `${BOOTSTRAP}.preKubeadmCommands[0]`, 'v1.34.3'],
  ['RKE2', () => rke2Site({ made: rke2Secrets() }), 'spec.preRKE2Commands[0]', 'v1.34.3+rke2r1'],
])('the snapshot of a %s control plane', (_, make, command, version) => {
  test('shares no digest and no stamp with the cluster, nor with another export', () => {
    const plain = stamped(make);
    const [live, one, other] = [withoutSecrets(plain), shared(plain), shared(plain)].map(hashesOf);
    expect(live).toContain(planOf(plain).state.stamp);
    expect(one.length).toBeGreaterThan(20);
    expect(one.filter((hash) => live.includes(hash) || other.includes(hash))).toEqual([]);
  });

  test('has stamps that match its spec, also when it is exported again', () => {
    for (const snapshot of [shared(stamped(make)), shared(shared(stamped(make)))])
      expect(find(snapshot, 'Machine').metadata.annotations[Annotation.stamp]).toBe(planOf(snapshot).state.stamp);
  });

  test('finds no change in its own manifest, and says what it could not compare', () => {
    const found = proposal(shared(make()), manifestOf(make()));
    expect(found).toMatchObject({ changes: [], steps: [], notComparable: expect.arrayContaining([command]) });
  });

  test('forecasts an upgrade as the cluster itself does', () => {
    const manifest = manifestOf(make());
    manifest.spec.version = version;
    const [live, offline] = [make(), shared(make())].map((snapshot) => proposal(snapshot, manifest));
    expect([live.changes, offline.changes, live.notComparable]).toEqual([['spec.version'], ['spec.version'], []]);
    expect(offline.steps).toEqual(live.steps);
  });
});

describe('a manifest against a keyed snapshot', () => {
  const make = (config = CONFIG) => site({ config: structuredClone(config) });
  function edited(edit, snapshot = shared(make())) {
    const manifest = manifestOf(make());
    edit(manifest.spec.kubeadmConfigSpec);
    return proposal(snapshot, manifest);
  }

  test('gets the same answer for a wrong guess as for the right one', () => {
    const snapshot = shared(make());
    const guess = (word) => edited((spec) => spec.preKubeadmCommands.fill(`login ${word}`), snapshot);
    expect(guess('wrong')).toEqual(guess('hunter2'));
    expect(JSON.stringify(snapshot)).not.toContain(sha256('login hunter2'));
  });

  test('changes a list that gains an item', () => {
    const { changes, steps } = edited((spec) => spec.preKubeadmCommands.push('reboot'));
    expect(changes).toEqual([`${BOOTSTRAP}.preKubeadmCommands`]);
    expect(steps).toHaveLength(12);
  });

  test('drops no argument from kubeadm-config that it has moved, or has taken in', () => {
    const plain = make();
    const extraArgs = [...CONFIG.clusterConfiguration.apiServer.extraArgs, arg('by-hand', 'yes')];
    find(plain, 'ConfigMap').data.ClusterConfiguration = JSON.stringify({ apiServer: { extraArgs } });
    const dropped = (edit) => droppedByRollout(planOf(edited(edit, shared(plain)).after).state);
    expect(dropped(() => {})).toEqual(['apiServer.extraArgs.by-hand']);
    expect(dropped((spec) => spec.clusterConfiguration.apiServer.extraArgs.unshift(arg('by-hand', 'yes')))).toEqual([]);
  });

  test('outdates no Machine by going back to what the Machines have', () => {
    const plain = make();
    planeIn(plain).spec.kubeadmConfigSpec = { ...CONFIG, preKubeadmCommands: ['one', 'two'] };
    expect(planOf(plain).outdated).toHaveLength(3);
    expect(edited(() => {}, shared(plain))).toMatchObject({ changes: [`${BOOTSTRAP}.preKubeadmCommands`], steps: [] });
  });

  test("cannot confirm a checksum in a label, or kustomize's in the name of a Secret", () => {
    const users = [{ name: 'admin', passwdFrom: { secret: { name: 'login-8mbdf7882g', key: 'password' } } }];
    const plain = site({ config: { users } });
    const labels = { 'checksum/values': sha256('hunter2').slice(0, 10), built: '20300101' };
    Object.assign(planeIn(plain).metadata, { labels: { ...planeIn(plain).metadata.labels, ...labels } });
    const snapshot = shared(plain);
    expect(JSON.stringify(snapshot)).not.toMatch(new RegExp(`8mbdf7882g|${labels['checksum/values']}`));
    expect(planeIn(snapshot).metadata.labels.built).toBe(labels.built);
    const name = `${BOOTSTRAP}.users[0].passwdFrom.secret.name`;
    const manifest = manifestOf(plain);
    const notComparable = ['metadata.labels.checksum/values', name];
    expect(proposal(snapshot, manifest)).toMatchObject({ changes: [], steps: [], notComparable });
    manifest.spec.kubeadmConfigSpec.users[0].passwdFrom.secret.name = 'other-8mbdf7882g';
    expect(proposal(snapshot, manifest).changes).toEqual([name]);
  });
});

test('a stamp that only an old message still holds is keyed too', () => {
  const plain = site();
  const [stamp, ticket] = [sha256('stamp').slice(0, 32), sha256('ticket').slice(0, 12)];
  const message = `Set ${Annotation.allowRepair}=${stamp}, or gate.quorate.dev/backup=${ticket}.`;
  find(plain, 'Cluster').status.conditions = [{ type: 'ScalingUp', status: 'True', reason: 'ScalingUp', message }];
  expect(JSON.stringify(shared(plain))).not.toMatch(new RegExp(`${stamp}|${ticket}`));
});

test('a stamp still ends the rollout of Machines that a webhook has altered, also after a revert', () => {
  const plain = stamped(() => site({ config: CONFIG }));
  for (const config of plain.management.filter(({ kind }) => kind === 'KubeadmConfig'))
    config.spec = { ...config.spec, postKubeadmCommands: ['added'] };
  expect(planOf(shared(structuredClone(plain))).outdated).toEqual([]);
  const manifest = manifestOf(plain);
  planeIn(plain).spec = { ...manifest.spec, version: 'v1.34.3' };
  expect(proposal(shared(plain), manifest)).toMatchObject({ changes: ['spec.version'], steps: [] });
});

test("Rancher's agent in a config still outdates no Machine", () => {
  const plain = rke2Site({ machines: times(3) });
  for (const config of plain.management.filter(({ kind }) => kind === 'RKE2Config')) {
    config.metadata.annotations = { [Rke2Annotation.turtlesAgent]: 'true' };
    config.spec = { ...config.spec, postRKE2Commands: ['sh /opt/system-agent-install.sh'] };
  }
  expect(planOf(shared(plain)).outdated).toEqual([]);
});

test('a snapshot that the planner fails on is exported all the same, and keyed', () => {
  const plain = stamped(() => site({ config: CONFIG }));
  const live = hashesOf(withoutSecrets(plain));
  const broken = { ...plain, management: plain.management.filter((object) => object !== planeIn(plain)) };
  expect(() => planOf(broken)).toThrow();
  expect(hashesOf(shared(broken)).filter((hash) => live.includes(hash))).toEqual([]);
});
