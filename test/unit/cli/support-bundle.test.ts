import { expect, test } from 'vitest';
import { shareable } from '../../../src/cli/support-bundle/shareable.js';
import { Paced, policyOf } from '../../support/policy.js';
import { planOf } from '../../support/snapshot.js';

function waiting() {
  const paced = new Paced(policyOf({ waves: [{ name: 'production', approval: true }] }));
  paced.look();
  return paced;
}

test('a ticket has one replacement in every part, and the snapshot gives the same plan', () => {
  const { present, policy, progress } = waiting();
  const { snapshot, objects, texts } = shareable({
    snapshot: present,
    objects: [policy],
    texts: [`It is ${progress.ticket}.`],
  });
  const [ticket] = texts[0].match(/[0-9a-f]{12}/);
  expect(ticket).not.toBe(progress.ticket);
  expect(JSON.stringify(snapshot)).toContain(ticket);
  expect(Object.keys(snapshot).filter((key) => !(key in present))).toEqual(['digests']);
  expect([snapshot.management.length, objects.length]).toEqual([present.management.length, 1]);
  const [before, after] = [planOf(present), planOf(snapshot)];
  expect([after.next.code, after.outdated]).toEqual([before.next.code, before.outdated]);
});

test('hashes that only the past or a backup knows are keyed too', () => {
  const hashes = ['0123456789ab', 'c0ffee00'.repeat(4), 'ab'.repeat(32), 'g2h4k5m6t7', 'feedf00d'];
  const [ticket, stamp, digest, suffix, changes] = hashes;
  const status = { chain: { digest: changes } };
  const backups = { apiVersion: 'quorate.dev/v1alpha1', kind: 'BackupStatus', metadata: { name: 'demo' }, status };
  const texts = { items: [{ cause: `--ticket ${ticket}, ${stamp}, sha256:${digest} and Secret login-${suffix}.` }] };
  const shared = JSON.stringify(shareable({ snapshot: waiting().present, objects: [backups], texts }));
  expect(shared).toMatch(/--ticket \w{12}, \w{32}, sha256:\w{64} and Secret login-\w{10}\./);
  expect(hashes.filter((hash) => shared.includes(hash))).toEqual([]);
});
