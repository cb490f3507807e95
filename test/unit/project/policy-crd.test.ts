import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { BackupPolicies, BackupStatuses } from '../../../src/api/backup.js';
import { ClusterRestores } from '../../../src/api/restore.js';
import { RolloutApprovals } from '../../../src/api/rollout-approval.js';
import { RolloutPolicies } from '../../../src/api/rollout-policy.js';
import { definitionOf } from '../../../src/standalone/crds/definition.js';

test.each([
  ['policy/crd.yaml', 'rollout-policy', RolloutPolicies],
  ['policy/approval-crd.yaml', 'rollout-approval', RolloutApprovals],
  ['backup/policy-crd.yaml', 'backup', BackupPolicies],
  ['backup/status-crd.yaml', 'backup', BackupStatuses],
  ['backup/restore-crd.yaml', 'restore', ClusterRestores],
])('the CRD in deploy/%s is the one that the schema gives', async (file, source, resource) => {
  const heading = `# Derived from src/api/${source}.ts by: npx vitest run test/unit/project/policy-crd.test.ts -u\n`;
  const text = stringify(definitionOf(resource), { aliasDuplicateObjects: false, version: '1.1', lineWidth: 0 });
  await expect(heading + text).toMatchFileSnapshot(`../../../deploy/${file}`);
});
