import { setImmediate as settle } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { createAuthority } from '../../../src/clients/pki/authority.js';
import { expiryOf } from '../../../src/clients/pki/inspect.js';
import { kubeadm } from '../../../src/control-plane/distros/kubeadm/kubeadm.js';
import { rke2 } from '../../../src/control-plane/distros/rke2/rke2.js';
import { pollExpiries } from '../../../workers/metrics/polled-expiries.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { find, site } from '../../support/snapshot.js';

const HOUR_MS = 3_600_000;

function polling(distro, snapshot, unlabelled = {}) {
  const plane = find(snapshot, distro.controlPlanes.kind);
  const clock = { now: 0 };
  const apiServerExpiry = vi.fn(async () => 1_000);
  const get = vi.fn(async (_, { name }) => unlabelled[name]);
  const poll = pollExpiries(
    { management: { get }, workloads: { connect: async () => ({ apiServerExpiry }) }, log: { debug() {} } },
    distro,
    {
      planes: { get: () => plane, onChange() {} },
      clusters: { get: () => find(snapshot, 'Cluster') },
      secrets: { get: ({ name }) => (name in unlabelled ? undefined : find(snapshot, 'Secret', name)) },
    },
    () => clock.now,
  );
  const machines = snapshot.management.filter(({ kind }) => kind === 'Machine');
  for (const { status } of machines) status.certificatesExpiryDate = undefined;
  /** What the second of two scrapes shows. */
  async function scrape(some = machines) {
    poll(plane, some);
    await settle();
    return Object.fromEntries(
      poll(plane, some).map(({ certificate, object, notAfter }) => [`${certificate} ${object}`, notAfter]),
    );
  }
  return { scrape, clock, apiServerExpiry, get, machines };
}

test("a CA in a Secret without the cluster's label is read, and no Secret that is watched", async () => {
  const { cert } = await createAuthority({ commonName: 'kubernetes', algorithm: 'ECDSA-P256' });
  const { scrape, get } = polling(kubeadm, site(), { 'site-etcd': { data: secretData({ 'tls.crt': cert }) } });
  expect(await scrape()).toEqual({ 'ca site-etcd': expiryOf(cert) });
  expect(get).toHaveBeenCalledTimes(1);
});

test("an RKE2 server's expiry follows its renewal, outlasts an outage, and goes with its Machine", async () => {
  const { scrape, clock, apiServerExpiry, machines } = polling(rke2, rke2Site());
  expect(await scrape()).toEqual({ 'machine m1': 1_000, 'machine m2': 1_000, 'machine m3': 1_000 });
  apiServerExpiry.mockResolvedValue(2_000);
  expect(await scrape()).toMatchObject({ 'machine m1': 1_000 });
  expect(apiServerExpiry).toHaveBeenCalledTimes(3);

  clock.now += HOUR_MS;
  expect(await scrape()).toMatchObject({ 'machine m1': 2_000 });
  clock.now += HOUR_MS;
  apiServerExpiry.mockRejectedValue(new Error('connection refused'));
  expect(await scrape(machines.slice(0, 1))).toEqual({ 'machine m1': 2_000 });
});

test('a recorded expiry is checked on the host once it is near', async () => {
  const { scrape, machines, apiServerExpiry } = polling(kubeadm, site());
  machines[0].status.certificatesExpiryDate = new Date(29 * 24 * HOUR_MS).toISOString();
  machines[1].status.certificatesExpiryDate = new Date(31 * 24 * HOUR_MS).toISOString();
  expect(await scrape()).toEqual({ 'machine m1': 1_000 });
  expect(apiServerExpiry.mock.calls).toEqual([['m1', 6443]]);
});
