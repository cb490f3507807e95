import type { PolicyStatus } from '../../api/rollout-policy.js';
import type { Pacing } from '../../api/temporal/standing.js';
import { argument, listed, markdown, table } from '../../api/text.js';
import { signed } from '../../objects/audit.js';

/** Temporal keeps 20,000 bytes of details. */
const MAX_LINES = 12;

const APPROVAL = {
  pending: 'It is not approved yet',
  approved: 'It was approved',
  revoked: 'Its approval was revoked',
};

export function pacingSentence(pacing: Pacing): string {
  const { policy, wave, phase, place, windowOpenUntil, nextWindow, approval, failed, haltsPolicy } = pacing;
  return [
    `RolloutPolicy ${policy}, wave ${wave}`,
    place ? `, place ${place} in the queue.` : phase === 'proving' ? ', soaking.' : '.',
    approval && ` ${APPROVAL[approval.state]}${signed(approval)}.`,
    windowOpenUntil && ` The window is open until ${windowOpenUntil}.`,
    nextWindow && ` The next window opens at ${nextWindow}.`,
    failed && ' Its rollout is past its deadline.',
    haltsPolicy &&
      ` ${failed ? 'That' : "The failure of its wave's gate"} has halted the policy. See: quorate explain policy/${argument(policy)}`,
  ]
    .filter(Boolean)
    .join('');
}

export function holdSentence(reason: string): string {
  return `Held${reason && `: ${JSON.stringify(reason)}`}. No rollout goes on here or in later waves until quorate resume.`;
}

/** What the Temporal UI shows of a policy's workflow. */
export function policyAsMarkdown(status: PolicyStatus): string {
  const { waves = [], grants = [], queue = [], nextWindow, conditions = [] } = status;
  const said = (label: string, text: string | undefined): string[] =>
    text ? [`**${label}:** ${markdown(text)}`, ''] : [];
  const rows = waves.map(({ name, controlPlanes, queued, rolling, proving, stopped, failed }) =>
    [name, controlPlanes, queued, rolling, proving, stopped, failed?.length ?? 0].map(String),
  );
  let last = 0;
  const places = queue.slice(0, MAX_LINES).map(({ wave, message, controlPlanes }) => {
    const first = last + 1;
    last += controlPlanes.length;
    const range = first === last ? `Place ${last}` : `Places ${first} to ${last}`;
    return `- ${markdown(`${range}, wave ${wave}: ${listed(controlPlanes)}. ${message}`)}`;
  });
  const approvals = waves.flatMap(({ name, change }) =>
    change ? `    ${JSON.stringify({ wave: name, change })}` : [],
  );
  return [
    ...conditions.flatMap(({ reason, message }) => said(reason === 'NotHalted' ? 'Failures' : (reason ?? ''), message)),
    ...said('Paused', status.summary?.state === 'Paused' ? status.summary.message : undefined),
    ...said('Their turn', listed(grants.map(({ controlPlane }) => controlPlane))),
    ...said('Held', listed(waves.flatMap(({ held = [] }) => held))),
    ...said('Next window', nextWindow),
    ...table([['WAVE', 'SIZE', 'QUEUED', 'ROLLING', 'PROVING', 'STOPPED', 'FAILED'], ...rows]).map(
      (line) => `    ${line}`,
    ),
    '',
    ...(approvals.length ? ['To approve a wave, send the update `approve` with its line:', '', ...approvals, ''] : []),
    ...places,
  ]
    .join('\n')
    .trimEnd();
}
