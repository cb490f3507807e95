import { expect, test } from 'vitest';
import { Paced, policyOf } from '../../support/policy.js';

const ARGS = 'kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs';

function shown(spec, config = {}, approval = true) {
  const paced = new Paced(policyOf({ waves: [{ name: 'all', approval }] }), { spec, config });
  paced.look();
  return paced.progress.changes;
}

test('an approver is shown versions, templates and images, from and to', () => {
  const spec = {
    version: 'v1.33.5',
    'machineTemplate.spec.infrastructureRef.name': 'large',
    'kubeadmConfigSpec.clusterConfiguration.etcd.local.imageTag': '3.5.21-0',
  };
  expect(shown(spec)).toEqual([
    { field: 'spec.version', from: 'v1.33.4', to: 'v1.33.5' },
    { field: 'spec.machineTemplate.spec.infrastructureRef.name', from: 'small', to: 'large' },
    { field: 'spec.kubeadmConfigSpec.clusterConfiguration.etcd.local.imageTag', to: '3.5.21-0' },
  ]);
  expect(shown(spec, {}, false)).toBeUndefined();
});

test('an argument that comes, goes or changes is named, and neither its value nor a digest of it is shown', () => {
  const args = (...pairs) => pairs.map(([name, value]) => ({ name, value }));
  const config = {
    clusterConfiguration: { apiServer: { extraArgs: args(['kept', '1'], ['edited', 'hunter2'], ['gone', '2']) } },
  };
  const added = args(['kept', '1'], ['edited', 'hunter3'], ['new', '3'], ['newer', '4']);
  expect(shown({ [ARGS]: added }, config)).toEqual([
    { field: `spec.${ARGS}[edited].value`, from: '(hidden)', to: '(hidden)' },
    { field: `spec.${ARGS}[new].value`, to: '(hidden)' },
    { field: `spec.${ARGS}[newer].value`, to: '(hidden)' },
    { field: `spec.${ARGS}[gone].value`, from: '(hidden)' },
  ]);
  const edited = args(['kept', '1'], ['edited', 'hunter3'], ['gone', '2']);
  expect(shown({ [ARGS]: edited }, config)).toEqual([
    { field: `spec.${ARGS}[edited].value`, from: '(hidden)', to: '(hidden)' },
  ]);
});

test('a very large change is cut, and says so', () => {
  const files = Array.from({ length: 45 }, (_, index) => ({ path: `/etc/${index}`, content: 'x' }));
  expect(shown({ 'kubeadmConfigSpec.files': files }).slice(39)).toEqual([
    expect.anything(),
    { field: '5 more fields' },
  ]);
});
