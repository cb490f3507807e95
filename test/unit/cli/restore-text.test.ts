import { describe, expect, test } from 'vitest';
import { previewLines } from '../../../src/cli/restore/preview-text.js';
import { wayBack } from '../../../src/cli/restore/way-back.js';
import { rke2Site } from '../../support/rke2/snapshot.js';
import { ago, dead, planOf, site, times } from '../../support/snapshot.js';

const NOW = Date.parse(ago(0));

describe('the preview', () => {
  const PLAIN = {
    cluster: 'site',
    recoveryPoint: { time: ago(300), revision: 4_711, kubernetesVersion: 'v1.33.4' },
    quorum: 'lost',
    unreachableSince: ago(290),
    machines: [
      { name: 'm1', host: 'metal://1' },
      { name: 'm2', host: 'metal://2', down: 'PoweredOff' },
      { name: 'm3', down: 'NotReady' },
    ],
    changedFields: [],
    workers: { total: 4, unknownToData: [], tooNew: [] },
    missingSecrets: [],
    spec: { backup: '20270301-070000-000', withChanges: true },
  };
  const text = (more = {}) => previewLines({ ...PLAIN, ...more }, NOW).join('\n');

  test('shows the point, the loss, the hosts and the workers', () => {
    expect(text()).toMatchInlineSnapshot(`
      "Restore of site. The cluster has lost its quorum. If a host that is off can be powered on, that is the better cure: it loses nothing.

      Recovery point
        2027-03-01T07:55:00Z: backup 20270301-070000-000 and its changes, at revision 4711, Kubernetes v1.33.4.

      Lost
        Every write after that time, which is 5m ago. The cluster has not answered since 2027-03-01T07:55:10Z.
        Pods made since then are killed, and deleted ones return. Volumes and cloud objects do not roll back.

      Hosts to be destroyed, with their disks
        m1   metal://1
        m2   metal://2   down (PoweredOff)
        m3               down (NotReady)
        They go only once a new host holds the data. Until then, deleting the ClusterRestore cancels it.

      Workers
        4 keep running, and reconnect by themselves."
    `);
  });

  test('shows all that needs a second look', () => {
    const more = {
      quorum: 'held',
      unreachableSince: undefined,
      changedFields: ['spec.version'],
      workers: { total: 4, unknownToData: ['w3', 'w4'], tooNew: ['w4'] },
      missingSecrets: ['site-ca'],
      spec: { backup: PLAIN.spec.backup, at: ago(60), backUpFirst: true, fenceFirst: true },
    };
    expect(text(more)).toMatchInlineSnapshot(`
      "Restore of site. The cluster has quorum.

      Recovery point
        2027-03-01T07:55:00Z: backup 20270301-070000-000 and its changes, at revision 4711, Kubernetes v1.33.4.
        Nothing later is known to be stored up to 2027-03-01T07:59:00Z.
        Secret site-ca will be created from the backup.

      Lost
        Every write after that time, which is 5m ago.
        Pods made since then are killed, and deleted ones return. Volumes and cloud objects do not roll back.

      Hosts to be destroyed, with their disks
        m1   metal://1
        m2   metal://2   down (PoweredOff)
        m3               down (NotReady)
        The cluster is backed up first.
        They go first, before any new host holds the data (--fence-first).
        The new Machines follow the present spec, which differs in spec.version.

      Workers
        4 keep running, and reconnect by themselves.
        These joined later, lose their Node and have to be replaced: w3 and w4.
        These are newer than v1.33.4: w4."
    `);
  });

  test('of a file, in a management cluster that knows no Machine', () => {
    const recoveryPoint = { revision: 9, kubernetesVersion: 'v1.33.4' };
    const workers = { ...PLAIN.workers, total: 0 };
    expect(text({ recoveryPoint, machines: [], workers, spec: { upload: {} } })).toMatchInlineSnapshot(`
      "Restore of site. It has no control plane Machines.

      Recovery point
        the file, at revision 9, Kubernetes v1.33.4.

      Lost
        Every write since the file was copied.
        Pods made since then are killed, and deleted ones return. Volumes and cloud objects do not roll back.

      Hosts to be destroyed, with their disks
        None is known. Be sure that no old control plane host can come back behind the endpoint.
        Also if this is cancelled: the control plane keeps the backup's CAs and identity. To use it for any other cluster, delete the Cluster and create it again.

      Workers
        No worker Machine is known."
    `);
  });

  test('claims no changes for a snapshot alone, and no gap for a time that was reached', () => {
    expect(text({ spec: { backup: 'ID' } })).toContain('backup ID, at revision 4711');
    expect(text({ spec: { backup: 'ID', at: ago(295) } })).not.toContain('Nothing later');
    expect(text({ quorum: 'unknown' })).toContain('may be well behind a partition');
  });
});

describe("explain's way back", () => {
  const off = { conditions: { InfrastructureReady: 'False PoweredOff' } };
  const BACKUP = { policy: 'hourly', recoveryPoint: ago(300) };
  const silent = (snapshot) => ({ ...snapshot, workload: { error: 'refused', unreachableSince: ago(290) } });
  const lines = (snapshot, backup = BACKUP) => wayBack(planOf(snapshot).state, backup, NOW);

  test('is absent where there is quorum, or no cluster yet', () => {
    expect(lines(site({ machines: [{}, {}, dead] }))).toBeUndefined();
    expect(lines(site({ machines: [], initialized: false }))).toBeUndefined();
  });

  test('puts powering on first, and then the command and its loss', () => {
    expect(lines(silent(site({ machines: [{}, off, off] })))).toMatchInlineSnapshot(`
      [
        "Best: power on m2 and m3, which the infrastructure reports as down. Once most members run, nothing is lost.",
        "If the hosts are gone for good: quorate restore -n default site",
        "That destroys every control plane host. Writes after 2027-03-01T07:55:00Z (5m ago) may be lost. It shows the exact point, and asks first.",
      ]
    `);
  });

  test('has each flag that the command would ask for', () => {
    expect(lines(silent(site({ machines: times(4) })), { policy: 'hourly' })).toMatchInlineSnapshot(`
      [
        "Best: find out whether the hosts run, and can be reached. Once most members do, nothing is lost.",
        "If the hosts are gone for good: quorate restore -n default site --from-file FILE --even-with-quorum --fence-first",
        "That destroys every control plane host. No backup is known, so copy /var/lib/etcd/member/snap/db from one first. It needs a BackupPolicy for its store.",
      ]
    `);
  });

  test('names what rules a restore out', () => {
    const ignition = site({ machines: times(3, off), config: { format: 'ignition' } });
    expect(lines(silent(ignition)).slice(1)).toEqual([
      'Quorate cannot restore it: its hosts boot with Ignition, and only cloud-config can carry a restore.',
    ]);
  });

  test("gives RKE2's own procedure", () => {
    expect(lines(silent(rke2Site({ machines: [{}, off, off] })))).toMatchInlineSnapshot(`
      [
        "Best: power on m2 and m3, which the infrastructure reports as down. Once most members run, nothing is lost.",
        "If the hosts are gone for good, use RKE2's own procedure. Quorate restores no RKE2 cluster. Writes after 2027-03-01T07:55:00Z (5m ago) may be lost.",
        "1. quorate backup get -n default site --with-changes --output-file snapshot.db --secrets-file secrets.json",
        "2. Pause the Cluster, and stop rke2-server on every server. Copy snapshot.db to one of them.",
        "3. There, take any line "server:" out of /etc/rancher/rke2/config.yaml. Its token must be the one in secrets.json.",
        "4. rke2 server --cluster-reset --cluster-reset-restore-path=snapshot.db --etcd-s3=false, then start rke2-server.",
        "5. Delete the other servers' Machines and Nodes, and resume the Cluster.",
      ]
    `);
  });
});
