import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../../src/package-root.js';

// Helm reads nothing outside the chart, and npm packs no symbolic link.
test.each([
  ['monitoring/alerts.yaml', 'alerts.yaml'],
  ['monitoring/pod-monitor.yaml', 'pod-monitor.yaml'],
  ['policy/crd.yaml', 'rollout-policy-crd.yaml'],
  ['policy/approval-crd.yaml', 'rollout-approval-crd.yaml'],
  ['policy/approver.yaml', 'approver.yaml'],
  ['backup/policy-crd.yaml', 'backup-policy-crd.yaml'],
  ['backup/status-crd.yaml', 'backup-status-crd.yaml'],
  ['backup/restore-crd.yaml', 'cluster-restore-crd.yaml'],
])('the chart has the present deploy/%s', async (source, copy) => {
  const heading = `# Copied from deploy/${source} by: npx vitest run test/unit/project/${basename(import.meta.url)} -u\n`;
  const text = readFileSync(join(PACKAGE_ROOT, 'deploy', source), 'utf8').replace(/^(#.*\n)+/, '');
  await expect(heading + text).toMatchFileSnapshot(`../../../deploy/chart/generated/${copy}`);
});

// JSON has no comment in which to say so.
test('the chart has the present deploy/monitoring/dashboard.json', async () => {
  const text = readFileSync(join(PACKAGE_ROOT, 'deploy/monitoring/dashboard.json'), 'utf8');
  await expect(text).toMatchFileSnapshot('../../../deploy/chart/generated/dashboard.json');
});
