// A member without quorum still serves a snapshot, but only over a tunnel that was open before.

import { Annotation } from '../../src/api/names.js';
import { annotationOf } from '../../src/api/objects.js';
import { restoreClaimOf } from '../../src/api/restore.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import { timelineOf } from '../../src/backup/format.js';
import type { Subject } from '../../src/backup/schedule.js';
import type { EtcdStream, StreamStatus } from '../../src/clients/etcd/stream.js';
import { isBackupRunning } from '../../src/control-plane/model/backup.js';
import type { Ports } from '../ports.js';
import { attemptBackup } from './attempt.js';
import { readSubject } from './subject.js';

/** An election takes less, and so does a leader's stepping down under RKE2's timing. */
const WATCH = { looks: 12, pauseMs: 1_000, leaderless: 3 };
const CLAIMS = 3;

/** For a cluster whose API has just stopped answering. It closes the streams. */
export async function takeLastSnapshot(ports: Ports, plane: EntityRef, streams: EtcdStream[]): Promise<void> {
  const stop = new AbortController();
  try {
    // A dead member is silent for 10 s, and the API server that carries a survivor's tunnel is soon restarted.
    const { etcd, status } = await Promise.any(streams.map((one) => survivor(ports, one, stop.signal))).catch(
      () => ({}) as Partial<Survivor>,
    );
    for (let claim = 0; etcd && status && claim < CLAIMS; claim++) {
      const subject = await readSubject(ports.management, plane);
      const uid = subject && annotationOf(subject.plane, Annotation.clusterUid);
      if (!subject || !uid || !isWorthTaking(subject, status.revision, ports.now())) return;
      const source = { etcd, timeline: timelineOf(uid, status.clusterId), etcdVersion: status.version };
      if ((await attemptBackup(ports, subject, 'QuorumLost', source)) === 'done') return;
    }
  } finally {
    stop.abort();
    for (const stream of streams) stream.close();
  }
}

interface Survivor {
  etcd: EtcdStream;
  status: StreamStatus;
}

async function survivor({ sleep }: Ports, etcd: EtcdStream, signal: AbortSignal): Promise<Survivor> {
  for (let [looks, leaderless] = [0, 0]; looks < WATCH.looks; looks++) {
    const status = await etcd.status(signal);
    if (status.isCorrupt) break;
    leaderless = status.hasLeader ? 0 : leaderless + 1;
    if (leaderless === WATCH.leaderless) return { etcd, status };
    await sleep(WATCH.pauseMs);
  }
  throw new Error(`${etcd.member} has a leader, or cannot be trusted`);
}

/** It becomes the newest backup, so it must have all that the store has. Stored changes that go further follow it. */
function isWorthTaking({ plane, status }: Subject, revision: number, now: number): boolean {
  const record = status.status ?? {};
  const { last, chain, running } = record;
  // One that has its snapshot is left to finish. Any other can no longer get one.
  const isFinishing = isBackupRunning(record, now) && running?.phase !== 'Prepare';
  return (
    !restoreClaimOf(plane) && !isFinishing && revision > (last?.revision ?? 0) && revision >= (chain?.revision ?? 0)
  );
}
