// `check` against a real API server that holds the CRDs of deploy/.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { BackupPolicies } from '../../src/api/backup.js';
import { ClusterRestores } from '../../src/api/restore.js';
import { RolloutApprovals } from '../../src/api/rollout-approval.js';
import { RolloutPolicies } from '../../src/api/rollout-policy.js';
import { KubeError } from '../../src/clients/kube/kube.js';
import { findingsOf, manifest, root } from '../support/check.js';
import { backupPolicy, OWN } from '../support/fleet-manifests.js';
import { startTestApiServer, type TestApiServer } from '../support/stack.js';

const CRDS = ['policy/crd.yaml', 'policy/approval-crd.yaml', 'backup/policy-crd.yaml', 'backup/restore-crd.yaml'];
const RESOURCES = [RolloutPolicies, RolloutApprovals, BackupPolicies, ClusterRestores];

let server: TestApiServer;
beforeAll(async () => {
  server = await startTestApiServer();
  await server.kubectl(['apply', ...CRDS.flatMap((file) => ['-f', join(root, 'deploy', file)])]);
  await server.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
});
afterAll(() => server?.stop());

const expressions = [{ key: 'site', operator: 'In', values: ['a'] }];
const policy = parse(readFileSync(join(root, 'examples/rollout-policy.yaml'), 'utf8'));
policy.metadata.labels = { team: 'sre' };
Object.assign(policy.spec, {
  landingTime: '5m',
  waves: [{ name: 'a', gate: 'smoke', optional: true, clusterSelector: { matchExpressions: expressions } }],
});
const SAMPLES = [
  policy,
  backupPolicy({ 'spec.store.prefix': 'a/b', 'spec.retention': { last: 1, daily: 0 }, 'spec.continuous': true }),
  manifest(OWN, 'RolloutApproval', 'one', {
    spec: { policy: 'fleet', action: 'approve', wave: 'a', tickets: ['0123456789ab'], by: 'me', reason: 'why' },
  }),
  manifest(OWN, 'ClusterRestore', 'one', {
    spec: {
      controlPlane: { name: 'cp', uid: 'u' },
      destroyMachines: ['m1'],
      policy: 'p',
      backup: 'b',
      at: '2026-12-01T12:00:00Z',
    },
  }),
];
const WRONG = [undefined, '', 'Not so', '2026-12-01T12:00Z', 'a'.repeat(300), 0, 1.5, 1_001, true, [], {}];

/** A copy for each wrong value in each place, and for an unknown key in each map. */
function* mutations(value: unknown, path = ''): Generator<[string, unknown]> {
  if (typeof value !== 'object' || value === null) return;
  const withKey = (key: string, item: unknown) =>
    Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: item });
  if (!Array.isArray(value)) yield [`${path}.extra`, withKey('extra', 'a')];
  for (const [key, item] of Object.entries(value)) {
    if (path === '' && ['apiVersion', 'kind'].includes(key)) continue;
    if (Array.isArray(value) && key !== '0') continue;
    for (const wrong of WRONG) yield [`${path}.${key} = ${JSON.stringify(wrong)?.slice(0, 20)}`, withKey(key, wrong)];
    for (const [what, inner] of mutations(item, `${path}.${key}`)) yield [what, withKey(key, inner)];
  }
}

function serverTakes(body: { kind: string }): Promise<boolean> {
  const { plural, namespaced } = RESOURCES.find(({ kind }) => kind === body.kind);
  const path = `/apis/${OWN}/${namespaced ? 'namespaces/default/' : ''}${plural}`;
  return server.client.transport
    .json({ method: 'POST', path, query: { dryRun: 'All', fieldValidation: 'Strict' }, body })
    .then(
      () => true,
      (error) => (error instanceof KubeError && [400, 422].includes(error.status) ? false : Promise.reject(error)),
    );
}

/** No CRD sees these. The last is a quirk: the API server takes an empty list for a time. */
const BEYOND_THE_CRD =
  /no time zone|not a valid key|not a label's value|with the operator|either a backup or an upload|expected string, received array/;

test.each(SAMPLES)(
  'check refuses of a $kind what the API server does, and beyond that only faults of meaning',
  async (sample) => {
    expect([await serverTakes(sample), findingsOf(sample)]).toEqual([true, []]);
    const [disagreements, verdicts] = [[], new Set()];
    for (const [what, mutated] of mutations(sample)) {
      const object = JSON.parse(JSON.stringify(mutated));
      const errors = findingsOf(object).filter(({ severity }) => severity === 'error');
      const taken = await serverTakes(object);
      verdicts.add(taken);
      const agrees = taken ? errors.every(({ message }) => BEYOND_THE_CRD.test(message)) : errors.length > 0;
      if (!agrees) disagreements.push(`${what}: ${taken ? errors[0].message : 'only the server refuses it'}`);
    }
    expect([disagreements, verdicts.size]).toEqual([[], 2]);
  },
);
