import { restoreClaimOf } from '../../src/api/restore.js';
import type { BackupActivities, BackupDecision } from '../../src/api/temporal/backup.js';
import { writeRecord } from '../../src/backup/record.js';
import { awaitsBackup, holdsData, nextBackup, refusalOf, type Subject } from '../../src/backup/schedule.js';
import { BACKUP_SILENT_MS, isBackupRunning } from '../../src/control-plane/model/backup.js';
import { liveTask } from '../../src/control-plane/model/task.js';
import { same } from '../../src/objects/compare.js';
import { timestamp } from '../../src/objects/conditions.js';
import type { Ports } from '../ports.js';
import { attemptBackup, failureOf } from './attempt.js';
import { earlierBackups } from './earlier.js';
import { ensureSubject, readSubject } from './subject.js';

/** For one worker. A namespace gets a second only while there is little else to do, so its slow store holds up no other. */
const AT_ONCE = { all: 6, shared: 2, urgentOfOne: 3 };
/** An event may be lost while a watch is broken, and an upgrade's backup goes stale with no event. */
const RECHECK_MS = { idle: 3_600_000, awaited: 60_000, task: 10_000 };

export function backupActivities(ports: Ports): BackupActivities {
  const { management } = ports;
  const namespaces: string[] = [];
  return {
    async observeBackup(ref) {
      const subject = await ensureSubject(management, ref);
      if (subject === 'noCluster')
        return {
          summary: 'Wait for a Cluster to refer to it',
          due: false,
          urgent: false,
          recheckMs: RECHECK_MS.awaited,
        };
      return subject ? decide({ ...subject, status: await reconcileRecord(ports, subject) }, ports.now()) : null;
    },

    async takeBackup(ref) {
      const subject = await readSubject(management, ref);
      const decision = subject && decide(subject, ports.now());
      if (!subject || !decision?.due) return 'superseded';
      const own = namespaces.filter((namespace) => namespace === ref.namespace).length;
      const hasTurn = own === 0 || namespaces.length < AT_ONCE.shared || (decision.urgent && own < AT_ONCE.urgentOfOne);
      if (!hasTurn || namespaces.length >= AT_ONCE.all) return 'busy';
      namespaces.push(ref.namespace);
      try {
        return await attemptBackup(ports, subject, nextBackup(subject, ports.now()).reason);
      } finally {
        namespaces.splice(namespaces.indexOf(ref.namespace), 1);
      }
    },
  };
}

async function reconcileRecord(ports: Ports, subject: Subject): Promise<Subject['status']> {
  const { plane, policy, status } = subject;
  const record = status.status ?? {};
  const refusal = refusalOf(plane);
  const isLost = record.running !== undefined && !isBackupRunning(record, ports.now());
  const endsChain = !policy.spec.continuous && Boolean(record.chain ?? record.chainFailure);
  const earlier = holdsData(plane) ? undefined : await earlierBackups(ports.management, subject);
  const stands = record.policy === policy.metadata.name && record.refusal === refusal && same(record.earlier, earlier);
  if (stands && !isLost && !endsChain) return status;
  // One that was lost while it pruned had been verified.
  const hasFailed = isLost && record.running?.id !== record.last?.id;
  return writeRecord(ports.management, status, {
    policy: policy.metadata.name,
    refusal: refusal ?? null,
    earlier: earlier ?? null,
    ...(isLost && { running: null }),
    ...(hasFailed && {
      failure: failureOf(ports, subject, `its worker stopped in the phase ${record.running?.phase}`),
    }),
    ...(endsChain && { chain: null, chainFailure: null }),
  });
}

function decide(subject: Subject, now: number): BackupDecision {
  const { plane, status } = subject;
  const record = status.status ?? {};
  const waiting = (summary: string, recheckMs = RECHECK_MS.idle): BackupDecision => ({
    summary,
    due: false,
    urgent: false,
    recheckMs: Math.min(recheckMs, awaitsBackup(plane) ? RECHECK_MS.awaited : RECHECK_MS.idle),
  });
  const refusal = refusalOf(plane);
  if (refusal) return waiting(`No backup is taken: ${refusal}`);
  if (!holdsData(plane))
    return waiting(
      'Wait for the cluster to be initialised',
      record.earlier?.failure ? RECHECK_MS.task : RECHECK_MS.awaited,
    );
  if (record.running) {
    const silentAt = Math.min(now, Date.parse(record.running.heartbeatAt)) + BACKUP_SILENT_MS;
    return waiting(`Wait for backup ${record.running.id}`, silentAt - now);
  }
  const { reason, at } = nextBackup(subject, now);
  if (at > now) return waiting(`Wait for the next backup, at ${timestamp(at)}`, at - now);
  const restore = restoreClaimOf(plane);
  if (restore && !restore.restored && reason !== 'Requested') return waiting(`Wait for ClusterRestore ${restore.name}`);
  if (liveTask({ plane, now })) return waiting("Wait for etcd's maintenance", RECHECK_MS.task);
  return { summary: `Back up etcd (${reason})`, due: true, urgent: reason === 'Requested' || awaitsBackup(plane) };
}
