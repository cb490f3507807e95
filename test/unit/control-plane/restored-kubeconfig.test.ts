import { describe, expect, it } from 'vitest';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { createAuthority, issueCertificate } from '../../../src/clients/pki/authority.js';
import { renderKubeconfig } from '../../../src/clients/pki/kubeconfig.js';
import { inspectSecrets } from '../../../src/control-plane/read/secrets.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { DAY, find, object, planOf, site, without } from '../../support/snapshot.js';

const algorithm = 'ECDSA-P256';
const labels = { 'cluster.x-k8s.io/cluster-name': 'site' };
const [ca, other] = await Promise.all([1, 2].map(() => createAuthority({ commonName: 'kubernetes', algorithm })));

/** The chores for a cluster whose kubeconfig Secret has no type and no owner, and a day left. */
async function tasksFor(snapshot, { commonName = 'kubernetes-admin', metadata = { labels }, ...admin } = {}) {
  const request = { commonName, organization: 'system:masters', usages: ['client'], lifeMs: DAY * 1000, algorithm };
  const client = await issueCertificate(ca, request);
  const value = renderKubeconfig({ cluster: 'site', server: 'https://api.example', caCert: ca.cert, client, ...admin });
  const [, kubeconfig] = inspectSecrets('site', [
    { ...find(snapshot, 'Secret', 'site-ca'), data: secretData({ 'tls.crt': ca.cert }) },
    object('v1', 'Secret', 'site-kubeconfig', { metadata, type: 'Opaque', data: secretData({ value }) }),
  ]);
  const rest = without(snapshot, 'site-kubeconfig');
  kubeconfig.metadata.annotations['quorate.dev/not-after'] = snapshot.takenAt;
  return planOf({ ...rest, management: [...rest.management, kubeconfig] }).housekeeping.map(({ name }) => name);
}

describe('a kubeconfig that has lost its owner', () => {
  it("is taken back and renewed when it is as RKE2's controller makes it", async () => {
    expect(await tasksFor(rke2Site())).toEqual(expect.arrayContaining(['issueKubeconfig', 'syncMetadata']));
  });

  it.each([
    ['another identity', () => ({ commonName: 'operator' })],
    ['other names', () => ({ cluster: 'mine' })],
    ["a proxy's CA as well", () => ({ caCert: `${ca.cert}\n${other.cert}` })],
    ['no label', () => ({ metadata: {} })],
  ])("is a person's when it has %s", async (_, traits) => {
    expect(await tasksFor(rke2Site(), traits())).not.toContain('issueKubeconfig');
  });

  it("is a person's under kubeadm, whose controller gives its own a type", async () => {
    expect(await tasksFor(site())).not.toContain('issueKubeconfig');
  });
});
