import { generateIdentity } from 'age-encryption';
import { describe, expect, it } from 'vitest';
import { backupRefusalsIn } from '../../../../src/backup/check.js';
import { check } from '../../../../src/control-plane/check/check.js';
import { objectsIn, sentenceOf } from '../../../../src/control-plane/check/objects.js';
import { findingsOf, manifest, plane } from '../../../support/check.js';
import { backupPolicy, manifestsOf, OWN, rolloutPolicy } from '../../../support/fleet-manifests.js';

const said = (findings) => findings.map(({ severity, field, message }) => `${severity} ${field}: ${message}`);
const window = (timeZone) => ({ start: '22:00', end: '05:00', timeZone });

describe("check of Quorate's own kinds", () => {
  it.each([
    [
      { 'spec.windows': [window('UTC'), window('Europe/Berln')] },
      'error spec.windows[1].timeZone: "Europe/Berln" is no',
    ],
    [{ 'spec.clusterSelector': undefined }, 'error spec: needs a selector or a clusterSelector'],
    [{ 'spec.maxConcurent': 2 }, 'error spec.maxConcurent: is not a field'],
    [{ 'spec.selector': { fleet: 'edge' } }, 'error spec.selector.fleet: is not a field'],
    [{ 'spec.soak': '2d' }, 'error spec.soak: must be a duration in whole h, m and s'],
    [{ 'spec.soak': 600 }, 'error spec.soak: must be a duration'],
    [{ 'spec.selector.matchLabels': { canary: true } }, 'error spec.selector.matchLabels.canary: is read as a boolean'],
    [{ 'spec.selector.matchLabels': { 'a=b': 'c' } }, 'error spec.selector.matchLabels: "a=b" is not a valid key'],
    [{ 'spec.selector.matchLabels': { a: 'b,c' } }, "error spec.selector.matchLabels.a: is not a label's value"],
    [
      { 'spec.waves': [{ name: 'a', selector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }] },
      'error spec.waves[0].selector.matchExpressions[0].values: must not be empty',
    ],
    [{ 'spec.waves': [{ name: 'a' }, { name: 'b' }] }, 'error spec.waves: wave a has no selector'],
    [{ kind: 'RolloutPolicies' }, 'error kind: quorate.dev has no such kind'],
    [{ apiVersion: 'quorate.dev/v1' }, 'error apiVersion: expected quorate.dev/v1alpha1'],
    [{ apiVersion: 'quorate.io/v1alpha1' }, 'error apiVersion: expected quorate.dev/v1alpha1'],
    [{ 'metadata.namespace': 'edge' }, 'warning metadata.namespace: has no effect'],
  ])('names the field of a RolloutPolicy with %j', (fields, finding) => {
    expect(said(findingsOf(rolloutPolicy(fields)))).toEqual([expect.stringContaining(finding)]);
  });

  it("leaves alone another project's BackupPolicy, an export and a generated name", () => {
    const theirs = manifest('dataprotection.kubeblocks.io/v1alpha1', 'BackupPolicy', 'db', { spec: { a: 1 } });
    const exported = rolloutPolicy({ 'metadata.managedFields': [{ manager: 'a' }], 'status.waves': [] });
    const spec = { policy: 'fleet', action: 'approve', wave: 'a', tickets: ['0123456789ab'] };
    const approval = manifest(OWN, 'RolloutApproval', undefined, { 'metadata.generateName': 'a-', spec });
    expect(findingsOf(theirs, exported, approval)).toEqual([]);
  });

  it('refuses two RolloutPolicies for one control plane, by its labels or by those of its Cluster', () => {
    const [a, b] = [manifestsOf('a'), manifestsOf('b')];
    const objects = [a.cluster(), a.plane({ 'metadata.labels': { gpu: 'yes' } }), b.cluster(), b.plane()];
    const gpu = rolloutPolicy({ 'metadata.name': 'gpu', spec: { selector: { matchLabels: { gpu: 'yes' } } } });
    expect(findingsOf(...objects, rolloutPolicy(), gpu).map(sentenceOf)).toEqual([
      'a.yaml: RolloutPolicy gpu: spec.selector: selects KubeadmControlPlane a/cp, and so does RolloutPolicy fleet in a.yaml. No rollout goes on under two policies',
    ]);
    expect(findingsOf(...objects, rolloutPolicy(), rolloutPolicy())).toEqual([]);
  });

  it('warns of two BackupPolicies only within a namespace', () => {
    const second = (namespace) => backupPolicy({ metadata: { name: 'daily', namespace } });
    expect(said(findingsOf(plane(), backupPolicy(), second()))).toEqual([
      expect.stringMatching(/^warning .*older policy/),
    ]);
    expect(findingsOf(plane(), backupPolicy(), second('other'))).toEqual([]);
  });

  it('says what the backup role would refuse of the Secrets and control planes in the files, and quotes no value', async () => {
    const refusals = async (...objects) => {
      const { manifests } = objectsIn('a.yaml', [backupPolicy(), ...objects]);
      return said(check(manifests, await backupRefusalsIn(manifests)).findings);
    };
    const secret = (name, stringData, more = {}) => manifest('v1', 'Secret', name, { stringData, ...more });
    const store = { endpoint: 'https://s3.example', accessKeyId: 'id', secretAccessKey: 'hunter2' };
    expect(await refusals(secret('store', store), secret('key', { 'key.txt': await generateIdentity() }))).toEqual([]);
    expect(await refusals(secret('key', { 'key.txt': 'ENC[a]' }, { sops: { version: '3' } }))).toEqual([]);
    expect(
      await refusals(secret('store', { ...store, endpoint: 'hunter2/a' }), secret('key', { 'key.txt': 'hunter2' })),
    ).toEqual([
      'error spec.store.secretName: endpoint in Secret store must be like https://HOST[:PORT], with no path',
      'error spec.keySecretName: key.txt in Secret key is not a key file of age-keygen, in UTF-8 and with no passphrase',
    ]);
    const external = { endpoints: ['https://etcd:2379'], caFile: '/a', certFile: '/b', keyFile: '/c' };
    expect(await refusals(plane({ 'spec.kubeadmConfigSpec.clusterConfiguration.etcd.external': external }))).toEqual([
      expect.stringMatching(/^warning spec.selector: .*external etcd/),
    ]);
  });
});
