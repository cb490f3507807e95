import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import { definitionOf } from '../../../src/standalone/crds/definition.js';

test('the CRD in deploy/ is the one that the schema gives', async () => {
  const heading =
    '# Derived from src/api/rollout-policy.ts by: npx vitest run test/unit/project/policy-crd.test.ts -u\n';
  const text = stringify(definitionOf(RolloutPolicies), { aliasDuplicateObjects: false, version: '1.1', lineWidth: 0 });
  await expect(heading + text).toMatchFileSnapshot('../../../deploy/policy/crd.yaml');
});
