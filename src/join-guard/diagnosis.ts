import { KubeOneAnnotation } from '../api/kubeone.js';
import { annotationOf, hasAnnotation, isDeleting } from '../api/objects.js';
import { REVIVED_FOR } from '../api/temporal/join-guard.js';
import { timestamp } from '../objects/conditions.js';
import { type Answer, type Finding, plainly, type Verdict } from './answer.js';
import { obstaclesTo, outdated, unrendered } from './osm.js';
import { type Pool, waitingIn } from './pool.js';
import { holds, standingOf } from './token.js';

/** OSM renews a token with under 30 minutes left. Half of that allows for clocks that differ. */
export const RENEW_WITHIN_MS = 15 * 60_000;

export type Remedy = 'Nudge' | 'ResetKubeconfig' | 'ReviveToken';

export interface Diagnosis {
  answer: Answer;
  /** The safe step that would help, if there is one. */
  remedy?: Remedy;
  /** When the token that works now stops working. */
  expiresAt?: number;
  /** Servers are started, and get a token that does not work. */
  servesDeadToken?: boolean;
}

/** Could a new node of a KubeOne pool join right now? */
export function diagnose(pool: Pool, now: number): Diagnosis {
  const { deployment, offer, stored, labelled } = pool;
  if (isDeleting(deployment)) return { answer: plainly('skipped', 'The pool is being deleted.') };
  if (!annotationOf(deployment, KubeOneAnnotation.profile) && !pool.provisioning)
    return { answer: plainly('unknown', 'The pool names no OS profile, so its boot data does not come from OSM.') };
  if (offer.credential === 'other')
    return { answer: plainly('unknown', "A node's credential is no bootstrap token, and cannot be checked.") };

  const { source, credential: token } = offer;
  const standing = token && standingOf(token, stored, now);
  const waiting = waitingIn(pool).map(({ metadata }) => metadata.name);
  const obstacles = obstaclesTo(pool, now);
  const [osmToken] = labelled;
  const osmKeepsIt = osmToken !== undefined && holds(osmToken, token);
  // OSM writes the kubeconfig only when that is missing or the token is new, so it never fixes this.
  const mismatched = source === 'download' && pool.kubeconfig !== undefined && labelled.length === 1 && !osmKeepsIt;
  const nextReconcileHelps = obstacles.length === 0 && (osmKeepsIt || (source === 'download' && !mismatched));
  const findings = [...(mismatched ? [mismatch(osmToken?.metadata.name)] : []), ...obstacles, ...outdated(pool)];

  const said = token ? `Token ${token.id} ${standing?.text}.` : "The kubelet's kubeconfig holds no token.";
  const expires = standing?.expiresAt === undefined ? undefined : timestamp(standing.expiresAt);
  const answer = (verdict: Verdict, summary: string): Answer => ({
    verdict,
    summary,
    token: token && { id: token.id, source, expires },
    waiting,
    findings,
  });

  const gap = unrendered(pool);
  const servesDeadToken = pool.userData !== undefined && standing?.state !== 'accepted';
  if (gap)
    return { answer: answer('cannotJoin', gap), servesDeadToken, remedy: obstacles.length === 0 ? 'Nudge' : undefined };

  if (standing?.state === 'accepted') {
    const { expiresAt } = standing;
    const due = waiting.length > 0 && expiresAt !== undefined && expiresAt - now <= RENEW_WITHIN_MS;
    return { answer: answer('canJoin', said), expiresAt, remedy: due && nextReconcileHelps ? 'Nudge' : undefined };
  }

  // Growing the pool changes the MachineDeployment, which is what makes OSM renew the token.
  if (source === 'download' && nextReconcileHelps && waiting.length === 0)
    return { answer: answer('idle', `${said} No Machine waits, and OSM fixes it when the pool grows.`) };

  const dead = { answer: answer('cannotJoin', said), servesDeadToken };
  if (mismatched) return { ...dead, remedy: obstacles.length === 0 ? 'ResetKubeconfig' : undefined };
  if (waiting.length === 0) return dead;
  if (nextReconcileHelps) return { ...dead, remedy: 'Nudge' };
  // A Secret that somebody else made is theirs, even when it has expired.
  const free =
    standing?.state === 'gone' || (standing?.state === 'expired' && stored && hasAnnotation(stored, REVIVED_FOR));
  return { ...dead, remedy: source === 'inline' && free ? 'ReviveToken' : undefined };
}

function mismatch(osmToken: string | undefined): Finding {
  return {
    reason: 'TokenMismatch',
    message: `OSM renews ${osmToken}, which is not what nodes download. Delete the kubeconfig Secret, and change a label of the pool.`,
  };
}
