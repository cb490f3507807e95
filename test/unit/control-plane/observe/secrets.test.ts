import { describe, expect, test } from 'vitest';
import { causeOf } from '../../../../src/api/cause.js';
import { Annotation } from '../../../../src/api/names.js';
import { unquoted } from '../../../../src/clients/kube/unquote.js';
import { apply } from '../../../../src/control-plane/forecast/apply.js';
import { shareable, withoutSecrets } from '../../../../src/control-plane/observe/export.js';
import { copies, kubeadmSecrets, leaksIn, marked, rke2Secrets } from '../../../support/planted.js';
import { rke2Site } from '../../../support/rke2/snapshot.js';
import { find, planOf, site } from '../../../support/snapshot.js';

const shared = (snapshot) => JSON.parse(JSON.stringify(shareable(snapshot)));
/** As the first release exported it. */
const unkeyed = (snapshot) => JSON.parse(JSON.stringify(withoutSecrets(snapshot)));

test.each(['', 'a', 'ab', 'abc'])('the search finds a mark after %j, plain or in base64', (before) => {
  const text = `${before}${marked('here')}`;
  expect([text, btoa(text), before].map((one) => leaksIn(one).length)).toEqual([1, 1, 0]);
});

// The first release put these stamps on Machines. Another value would replace every control plane.
describe.each([
  ['a bare kubeadm', () => site(), '865850c3c7a915b3de73518f22ec682c'],
  ['a kubeadm', () => site({ config: kubeadmSecrets() }), '34f81f4e6d55c1dbfe97265719d16d03'],
  ['an RKE2', () => rke2Site({ made: rke2Secrets() }), '9ba918fd0ddcf6efe1c92ac9d96a679b'],
])('%s control plane', (_, make, stamp) => {
  test('keeps its stamp, however often it is redacted', () => {
    const snapshots = [make(), unkeyed(make()), unkeyed(unkeyed(make()))];
    expect(snapshots.map((snapshot) => planOf(snapshot).state.stamp)).toEqual([stamp, stamp, stamp]);
  });

  test('has no secret in its snapshot, which gives the same plan', () => {
    const plain = make();
    for (const { metadata } of [...plain.management, ...plain.workload.objects])
      metadata.annotations = { ...metadata.annotations, ...copies() };
    plain.management[1].spec.machineTemplate.metadata = { annotations: { note: marked('handeddown') } };
    const outcome = (snapshot) => {
      const { next, outdated, status, housekeeping } = planOf(snapshot);
      return { next, outdated, status, housekeeping: housekeeping.map(({ summary }) => summary) };
    };
    expect(leaksIn(JSON.stringify(plain))).not.toEqual([]);
    expect(leaksIn(JSON.stringify([shared(plain), outcome(plain)]))).toEqual([]);
    expect(outcome(shared(plain))).toEqual(outcome(plain));
  });
});

test('an edit to a hidden argument in a snapshot outdates the Machines', () => {
  const annotations = { [Annotation.stamp]: planOf(site({ config: kubeadmSecrets() })).state.stamp };
  const snapshot = shared(site({ config: kubeadmSecrets(), machines: [{ annotations }] }));
  expect(planOf(snapshot).outdated).toEqual([]);
  find(snapshot, 'KubeadmControlPlane').spec.kubeadmConfigSpec.clusterConfiguration.scheduler.extraArgs[1].value = 'x';
  expect(planOf(snapshot).outdated).toEqual([
    { machine: 'm1', fields: ['spec.kubeadmConfigSpec.clusterConfiguration.scheduler.extraArgs[1].value'] },
  ]);
});

test('plan -f on a snapshot with plain digests names the one secret that changed, and no value', () => {
  const plain = site({ config: kubeadmSecrets() });
  const stored = find(plain, 'KubeadmControlPlane');
  stored.metadata.annotations = { note: marked('note') };
  const snapshot = unkeyed(plain);
  const manifest = structuredClone(stored);
  const { distro } = planOf(snapshot).state;
  const changes = () => apply(distro, find(snapshot, 'KubeadmControlPlane'), manifest).changes;
  expect(changes()).toEqual([]);
  manifest.spec.kubeadmConfigSpec.clusterConfiguration.scheduler.extraArgs[1].value = marked('edited');
  expect(changes()).toEqual([{ field: 'spec.kubeadmConfigSpec.clusterConfiguration.scheduler.extraArgs[1].value' }]);
});

test("kubeadm's older map of arguments is hidden in kubeadm-config", () => {
  const snapshot = site();
  find(snapshot, 'ConfigMap').data.ClusterConfiguration = `apiServer: {extraArgs: {harmless: ${marked('stored')}}}`;
  expect(leaksIn(JSON.stringify(shared(snapshot)))).toEqual([]);
});

describe('a refusal', () => {
  const verdict = 'admission webhook "policy.example" denied the request';
  const content = 'user=root\npassword=correcthorsebattery\npin a$b-1!c';
  const object = { metadata: { name: 'edge-1' }, spec: { files: [{ content }] }, data: { key: btoa('hunter22') } };

  test.each([
    ['a whole value', JSON.stringify(content), '"***"'],
    ['one word', 'correcthorsebattery', '***'],
    ['a word that it cut short', 'correcthors...', '***...'],
    ['short words and signs', 'a$b-1!c', '***'],
    ['a value in base64', btoa('correcthorsebattery!!'), '***'],
    ["a Secret's value, decoded", 'hunter22', '***'],
  ])('keeps its reason, without %s', (_, quoted, left) => {
    const saying = (text) => `${verdict}: spec.files[0].content of edge-1 holds ${text}, which is forbidden`;
    expect(unquoted(saying(quoted), [object])).toBe(saying(left));
  });

  test('says only who refused when the object cannot be read', () => {
    expect(unquoted(`${verdict}: hunter22`, undefined)).toBe(
      `${verdict} (its reason is left out, since it may quote a secret)`,
    );
  });
});

test.each([
  ['abcdef.0123456789abcdef has expired', 'abcdef.*** has expired'],
  ['no route to socks5://me:p@ss@proxy.test/x', 'no route to socks5://***@proxy.test/x'],
  ['bad -----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY----- here', 'bad *** here'],
])('the cause %j loses its secret', (message, cause) => {
  expect(causeOf(new Error(message))).toBe(cause);
});
