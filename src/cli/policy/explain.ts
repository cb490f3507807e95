import { subjectsUnder } from '../../../activities/pacing/requests.js';
import type { RolloutPolicy } from '../../api/rollout-policy.js';
import { table } from '../../api/text.js';
import type { Kube } from '../../clients/kube/kube.js';
import { signed } from '../../objects/audit.js';
import { holdTitle } from '../../objects/hold.js';
import { type MemberView, type PolicyView, viewOf } from '../../rollout-policy/view.js';
import { ageOf } from '../duration.js';
import { type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, printAs } from '../output.js';
import { findPolicy } from '../target.js';

const MAX_MEMBERS = 10;

export async function explainPolicy(name: string, options: KubeOptions & OutputOptions): Promise<void> {
  await withManagement(options, async ({ kube }) => {
    const view = await readView(kube, await findPolicy(kube, name));
    printAs(options, view, () => linesOf(view, Date.now()));
  });
}

export async function readView(kube: Kube, policy: RolloutPolicy): Promise<PolicyView> {
  return viewOf(policy, await subjectsUnder(kube, policy, 'person'), Date.now());
}

export function waveTable(waves: PolicyView['waves'], now: number): string[] {
  const gated = waves.some(({ gate }) => gate);
  const rows = waves.map(({ name, counts, soakEndsAt, gate, reason }) => [
    name,
    ...[counts?.done, counts?.rolling, counts?.soaking, counts?.waiting, counts?.failed].map(String),
    soakEndsAt ? `${soakEndsAt} (${ageOf(Date.parse(soakEndsAt) - now)})` : '-',
    ...(gated ? [gate ? `${gate.name}: ${gate.state === 'notDue' ? 'not due' : gate.state}` : '-'] : []),
    reason ?? '-',
  ]);
  const headings = [
    'WAVE',
    'DONE',
    'ROLLING',
    'SOAKING',
    'WAITING',
    'FAILED',
    'SOAK ENDS',
    ...(gated ? ['GATE'] : []),
    'WAITS FOR',
  ];
  return table([headings, ...rows]);
}

function linesOf(
  { name, state, reason, message, holds = [], nextWindow, warnings, waves }: PolicyView,
  now: number,
): string[] {
  // The table has what a wave waits for.
  const own = ['Halted', 'Paused', 'Invalid'].includes(state);
  const answers = [
    ['State:', `${state}${reason ? ` (${reason})` : ''}`],
    ...(own ? [['', message ?? '']] : []),
    ...holds.map((hold) => ['Hold:', `The ${holdTitle({ ...hold, policy: undefined })}${signed(hold)}`]),
    ...(nextWindow ? [['Next window:', nextWindow]] : []),
    ...warnings.map((warning) => ['Attention:', warning]),
  ];
  const details = waves.flatMap((wave) => {
    const members = wave.members.filter(
      ({ stage, place, hold }) => hold !== undefined || (stage !== 'done' && !(place && stage === 'waiting')),
    );
    if (!wave.message && members.length === 0) return [];
    const more =
      members.length > MAX_MEMBERS ? [`And ${members.length - MAX_MEMBERS} more. -o json has them all.`] : [];
    const shown = members
      .toSorted((a, b) => Number(b.stage === 'failed') - Number(a.stage === 'failed'))
      .slice(0, MAX_MEMBERS);
    const lines = [...table(shown.map(cellsOf)), ...more];
    return ['', `${wave.name}: ${wave.message ?? 'No rollout is left.'}`, ...lines.map((line) => `  ${line}`)];
  });
  return [`RolloutPolicy ${name}`, '', ...table(answers), '', ...waveTable(waves, now), ...details];
}

function cellsOf({
  controlPlane,
  stage,
  runningVersion = '?',
  version,
  soakEndsAt,
  hold,
  message,
}: MemberView): string[] {
  const note = message ?? (hold !== undefined ? `Held: ${JSON.stringify(hold)}` : soakEndsAt && `Until ${soakEndsAt}.`);
  return [controlPlane, stage, runningVersion === version ? version : `${runningVersion} -> ${version}`, note ?? ''];
}
