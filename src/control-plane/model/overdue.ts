import { PacedWait } from '../../api/names.js';
import { waitOrBlock } from '../../objects/conditions.js';
import type { Next } from '../../objects/step.js';
import type { ControlPlaneState } from './model.js';

const [SHORT, LONG] = [30 * 60_000, 60 * 60_000];

/**
 * How long each wait may last before it needs a person. Bare metal takes long to come and to go. Any other wait ends
 * at a time of its own, or is stopped on purpose.
 */
export const OVERDUE_AFTER_MS: Record<string, number> = {
  Backup: SHORT,
  BackupsUnread: SHORT,
  CaPhase: SHORT,
  Cluster: SHORT,
  ClusterDeletion: LONG,
  ClusterStatus: SHORT,
  DeadVoter: SHORT,
  Drain: SHORT,
  Endpoint: LONG,
  EndpointInUse: SHORT,
  ExtensionsUnread: SHORT,
  ExtensionAnswer: SHORT,
  Fence: SHORT,
  FirstMachine: LONG,
  Handover: SHORT,
  HostDeletion: LONG,
  HostsUnread: SHORT,
  Infrastructure: LONG,
  InPlaceUpdate: LONG,
  Join: LONG,
  JoinInFlight: SHORT,
  MachineHealth: SHORT,
  OneAtATime: LONG,
  Orphaning: SHORT,
  OtherHooks: SHORT,
  PolicyUnread: SHORT,
  [PacedWait.emptyWave]: SHORT,
  [PacedWait.turn]: SHORT,
  Restore: LONG,
  StepFailing: SHORT,
  Successor: LONG,
  TemplateUnread: SHORT,
  TopologyVersion: LONG,
  UnknownMember: SHORT,
  UnknownNode: SHORT,
  VoterDisconnected: SHORT,
  Workers: LONG,
  WorkersUnread: SHORT,
};

/** A wait becomes a block, with the same reason and advice. Quorate still goes on by itself as soon as it can. */
export function unlessOverdue({ plane, now }: ControlPlaneState, next: Next): Next {
  const limitMs = OVERDUE_AFTER_MS[next.code ?? ''];
  // A place in a queue is no fault, however long it is kept.
  if (next.action !== 'wait' || !limitMs || (next.code === PacedWait.turn && !next.since)) return next;
  const shown = waitOrBlock(plane);
  const same = shown?.status === 'True' && shown.reason === next.code;
  const shownSince =
    same && shown.type === 'Blocked' ? -Infinity : Date.parse((same && shown.lastTransitionTime) || '');
  const overdueAt = (next.since || shownSince || now) + limitMs;
  if (now < overdueAt) return { ...next, overdueAt };
  return { ...next, action: 'blocked', reason: `This has taken over ${limitMs / 60_000} min. ${next.reason}` };
}
