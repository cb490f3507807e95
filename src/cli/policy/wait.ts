import { setTimeout as sleep } from 'node:timers/promises';
import { causeOf } from '../../api/cause.js';
import { type PolicyStatus, RolloutPolicies, type RolloutPolicy } from '../../api/rollout-policy.js';
import { timestamp } from '../../objects/conditions.js';
import { wavesOf } from '../../rollout-policy/rules.js';
import type { PolicyView } from '../../rollout-policy/view.js';
import { ageOf } from '../duration.js';
import { isRefusal } from '../follow.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, print, printLines, printWarning } from '../output.js';
import { findPolicy } from '../target.js';
import { readView } from './explain.js';

const POLL_MS = 2_000;

interface Options extends KubeOptions, OutputOptions {
  generation?: number;
  timeout?: number;
  whileBlocked?: boolean;
  wave?: string;
}

type Outcome = 'settled' | 'blocked' | 'gone' | 'timeout';
type Seen = NonNullable<PolicyStatus['summary']> & Pick<PolicyStatus, 'waves'>;

export async function waitForPolicy(name: string, options: Options): Promise<void> {
  await withManagement(options, async ({ kube }) => {
    const deadline = Date.now() + (options.timeout ?? Infinity);
    const first = await findPolicy(kube, name);
    const title = `${options.wave === undefined ? '' : `Wave ${options.wave} of `}RolloutPolicy ${first.metadata.name}`;
    if (options.wave !== undefined && !wavesOf(first).some((wave) => wave.name === options.wave))
      throw new InputError(`RolloutPolicy ${first.metadata.name} has no wave ${JSON.stringify(options.wave)}`);
    let [view, told, warned] = [await readView(kube, first), '', false];

    /** Its status follows a change to a member by seconds, so only the members themselves end the wait. */
    async function look(policy: RolloutPolicy | undefined, fresh?: PolicyView): Promise<Outcome | undefined> {
      if (policy?.metadata.uid !== first.metadata.uid || !policy) return 'gone';
      const stored = policy.status?.summary && { ...policy.status.summary, waves: policy.status.waves };
      const going = !fresh && stored && !outcomeOf(stored, options) ? stored : undefined;
      if (!going) view = fresh ?? (await readView(kube, policy));
      const seen = going ?? view;
      const line = lineOf(seen);
      if (options.output === 'text' && line !== told) printLines([`${timestamp(Date.now())}  ${line}`]);
      told = line;
      return (policy.metadata.generation ?? 0) < (options.generation ?? 0) ? undefined : outcomeOf(seen, options);
    }

    let [outcome, latest] = [await look(first, view), first];
    while (!outcome && Date.now() < deadline) {
      await sleep(Math.min(POLL_MS, deadline - Date.now()));
      try {
        const policy = await kube.get(RolloutPolicies, first.metadata);
        [outcome, latest, warned] = [await look(policy), policy ?? latest, false];
      } catch (error) {
        if (isRefusal(error)) throw error;
        if (!warned) printWarning(`quorate: the policy cannot be read, and is tried again: ${causeOf(error)}`);
        warned = true;
      }
    }

    if (options.output !== 'text') {
      const last = outcome ? view : await readView(kube, latest).catch(() => view);
      print({ outcome: outcome ?? 'timeout', ...last }, options.output);
    } else if (outcome === 'settled') printLines([`${title} has no rollout left.`]);
    if (outcome === 'gone') throw new Error(`RolloutPolicy ${first.metadata.name} was deleted`);
    if (outcome === 'blocked') throw new Error(`${title} is blocked: ${view.message}`);
    if (!outcome) throw new Error(`${title} has not finished after ${ageOf(options.timeout ?? 0)}: ${told}`);
  });
}

/** A wave's own gate is not waited for: its job may be what waits here. */
function outcomeOf(
  { state, counts, wave: stoppedAt, waves = [] }: Seen,
  { wave, whileBlocked }: Options,
): Outcome | undefined {
  const indexOf = (wanted: string | undefined): number => waves.findIndex(({ name }) => name === wanted);
  const beforeHalt = wave !== undefined && indexOf(wave) < indexOf(stoppedAt);
  if (state === 'Invalid' || (state === 'Halted' && !beforeHalt)) return whileBlocked ? undefined : 'blocked';
  const own = wave === undefined ? counts : waves[indexOf(wave)]?.counts;
  return own && own.rolling + own.soaking + own.waiting + own.failed === 0 ? 'settled' : undefined;
}

function lineOf({ counts, state, wave, reason, soakEndsAt, message }: Seen): string {
  const figures = (['done', 'rolling', 'soaking', 'waiting', 'failed'] as const).map(
    (stage) => `${counts[stage]} ${stage}`,
  );
  const why =
    message && `${wave ? `Wave ${wave}: ` : ''}${message}${soakEndsAt ? ` The soak ends at ${soakEndsAt}.` : ''}`;
  return [figures.join(', '), reason ? `${state} (${reason})` : state, ...(why ? [why] : [])].join('  ');
}
