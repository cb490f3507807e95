import type { Secret } from '../api/core.js';
import { timestamp } from '../objects/conditions.js';
import type { Answer, Finding } from './answer.js';
import { standingOf, type Token } from './token.js';

/** A Cluster API Machine that has no Node, or a MachinePool, with the token in its boot data. */
export interface Joiner {
  kind: string;
  name: string;
  token: Token;
  stored?: Secret;
  /** Its Cluster or its bootstrap config is paused. */
  paused: boolean;
}

export function diagnoseJoiner({ kind, name, token, stored, paused }: Joiner, now: number): Answer {
  const { state, text, expiresAt } = standingOf(token, stored, now);
  const findings: Finding[] = [];
  if (paused && (expiresAt !== undefined || state === 'gone'))
    findings.push({
      reason: 'Paused',
      message: 'No token is renewed while its Cluster or its config is paused. Resume it.',
    });
  if (state !== 'accepted') findings.push({ reason: 'TokenDead', message: fix(kind, state === 'expired') });
  return {
    verdict: state === 'accepted' ? 'canJoin' : 'cannotJoin',
    summary: `Token ${token.id} ${text}.`,
    token: { id: token.id, source: 'inline', expires: expiresAt === undefined ? undefined : timestamp(expiresAt) },
    waiting: kind === 'Machine' ? [name] : [],
    findings,
  };
}

function fix(kind: string, renewable: boolean): string {
  if (kind !== 'Machine')
    return 'The kubeadm bootstrap controller should replace it. Check that it runs and reaches the cluster.';
  return renewable
    ? 'The kubeadm bootstrap controller can still extend it. Check that it runs and reaches the cluster.'
    : "Upstream never replaces a Machine's token. Delete the Machine, so that its owner makes another.";
}
