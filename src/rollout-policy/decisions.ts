// What people and their jobs decide about a wave. Each decision names tickets, and any later change gets a new one.
import { Prefix } from '../api/names.js';
import { annotationOf } from '../api/objects.js';
import type { AuditEntry } from '../api/records.js';
import type { WaveDecision } from '../api/rollout-approval.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { type Annotations, auditing, concerning } from '../objects/audit.js';
import { awaitsApproval, changeOf, type PolicyMember } from './members.js';
import { Order } from './order.js';
import { wavesOf } from './rules.js';
import { isApproved } from './turn.js';
import { FAILED, gateTicketOf } from './wave-gate.js';

export interface Question extends Pick<WaveDecision, 'action' | 'wave'> {
  /** The change or the gate's ticket that was reviewed. */
  expected?: string;
}

export interface Proposal {
  tickets: string[];
  /** Whom it is about. */
  members: PolicyMember[];
  /** Of an approval. */
  change?: string;
}

function membersIn(policy: RolloutPolicy, all: PolicyMember[], wave: string): PolicyMember[] {
  const index = wavesOf(policy).findIndex(({ name }) => name === wave);
  return all.filter((member) => member.wave === index);
}

function ticketsOf(members: PolicyMember[]): string[] {
  return members.flatMap(({ progress }) => progress?.ticket ?? []);
}

function approvedAmong(policy: RolloutPolicy, members: PolicyMember[], wave: string): PolicyMember[] {
  return members.filter(({ progress }) => progress?.left && isApproved(policy, wave, progress));
}

/** What a decision would be about, if it were taken now. */
export function propose(
  policy: RolloutPolicy,
  all: PolicyMember[],
  { action, wave, expected }: Question,
  now: number,
): Proposal | { refusal: string } {
  const names = wavesOf(policy).map(({ name }) => name);
  if (!names.includes(wave)) return { refusal: `it has no wave ${JSON.stringify(wave)}, only ${names.join(', ')}` };
  const members = membersIn(policy, all, wave);
  if (action === 'revoke') {
    const approved = approvedAmong(policy, members, wave);
    return approved[0]
      ? { tickets: ticketsOf(approved), members: approved }
      : { refusal: `no rollout in wave ${wave} is approved and has Machines left` };
  }
  if (action === 'approve') {
    const [change, waiting] = [changeOf(members), members.filter(awaitsApproval)];
    if (!change) return { refusal: `no rollout in wave ${wave} waits for approval` };
    const stale = waiting.find(({ unseen }) => unseen);
    if (stale) return { refusal: `the latest change to ${stale.key} has not been observed yet` };
    if (expected !== undefined && expected !== change)
      return { refusal: `wave ${wave} now waits with change ${change}, not ${JSON.stringify(expected)}` };
    return { tickets: ticketsOf(waiting), members: waiting, change };
  }
  const gate = new Order(policy, all, now).waves[names.indexOf(wave)]?.gate;
  if (!gate) return { refusal: `wave ${wave} has no ${members[0] ? 'gate' : 'control plane'}` };
  // A job may find the fault that keeps the wave from passing.
  if (!gate.ticket && action === 'openGate') return { refusal: `wave ${wave} has not finished and soaked yet` };
  const ticket = gateTicketOf(members);
  return expected === undefined || expected === ticket
    ? { tickets: [ticket], members }
    : { refusal: `wave ${wave} has changed since ticket ${JSON.stringify(expected)}` };
}

/** What a decision writes to its policy. Undefined where it is so already, or what it was about has changed since. */
export function deciding(
  policy: RolloutPolicy,
  all: PolicyMember[],
  { action, wave, tickets, ...signature }: WaveDecision & Partial<Pick<AuditEntry, 'id' | 'at'>>,
  now: number,
): Annotations | undefined {
  const members = membersIn(policy, all, wave);
  const writing = (annotations: Annotations, concerned: PolicyMember[]): Annotations => {
    const entry = { action, subject: wave, ...signature, ...concerning(concerned.map(({ plane }) => plane)) };
    return { ...annotations, ...auditing(policy, [entry], now) };
  };
  if (action === 'openGate' || action === 'failGate') {
    const [key, ticket] = [Prefix.gate + wave, gateTicketOf(members)];
    const value = action === 'openGate' ? ticket : ticket + FAILED;
    const applies = members[0] && tickets.includes(ticket) && annotationOf(policy, key) !== value;
    return applies ? writing({ [key]: value }, members) : undefined;
  }
  const named = new Set(tickets);
  const isNamed = ({ progress }: PolicyMember): boolean => named.has(progress?.ticket ?? '');
  const before = new Set(approvedAmong(policy, members, wave));
  const changed = members.filter((member) => isNamed(member) && before.has(member) === (action === 'revoke'));
  const after = members.filter((member) => (isNamed(member) ? action === 'approve' : before.has(member)));
  return changed[0] && writing({ [Prefix.approved + wave]: ticketsOf(after).join() || null }, changed);
}
