// Why a rollout may not begin yet, whatever room there is for it.
import type { ControlPlane } from '../api/control-plane.js';
import { PacedWait } from '../api/names.js';
import type { Progress } from '../api/records.js';
import type { RolloutPolicy } from '../api/rollout-policy.js';
import { isTrue } from '../objects/conditions.js';
import { byVersion, withPrefix } from '../objects/versions.js';
import { resumeCommand } from './hold.js';
import type { PolicyMember } from './members.js';
import { landsAt, wavesOf } from './rules.js';

/** A message has no count and no time in it, since each new one costs every control plane in the wave a reconcile. */
export interface Obstacle {
  reason: string;
  message: string;
}

export type Candidate = PolicyMember & { progress: Progress };

interface Wave {
  name: string;
  pending: boolean;
  /** It has no member, and the policy does not say that it may have none. */
  empty: boolean;
  held?: PolicyMember;
  /** For each kind of control plane that it has, the versions that have passed. */
  versions: Map<string, Set<string>>;
}

export class Order {
  readonly failed: PolicyMember[];
  /** The first wave with a failure, once there are enough of them. */
  readonly haltedAt: number;
  /** The changes that have cut a rollout short, and may still be on their way to others. */
  private readonly corrections: Progress[];
  private readonly waves: Wave[];

  constructor(
    private readonly policy: RolloutPolicy,
    members: PolicyMember[],
    private readonly now: number,
  ) {
    this.failed = members.filter(({ deadline }) => deadline <= now);
    const halted = this.failed.length >= (policy.spec.haltAfterFailures ?? 1);
    this.haltedAt = halted ? Math.min(...this.failed.map(({ wave }) => wave)) : Infinity;
    this.corrections = members.flatMap(({ progress }) =>
      progress?.supersedes && now < landsAt(policy, progress) ? progress : [],
    );
    this.waves = wavesOf(policy).map(({ name, optional }, index) => {
      const own = members.filter(({ wave }) => wave === index);
      const isDone = ({ unseen, progress }: PolicyMember): boolean =>
        !unseen && (!progress || Boolean(progress.renewal));
      const versions: Wave['versions'] = new Map(own.map(({ plane }) => [plane.kind, new Set()]));
      for (const { plane } of own.filter(isDone))
        if (plane.status?.version && isTrue(plane, 'Available')) versions.get(plane.kind)?.add(plane.status.version);
      return {
        name,
        pending: own.some((member) => !isDone(member) && member.deadline > now),
        empty: own.length === 0 && !optional,
        held: own.filter(({ held }) => held).sort((a, b) => a.key.localeCompare(b.key))[0],
        versions,
      };
    });
  }

  /** Why a rollout in this wave has no canaries to follow. A typo in a selector must not put production first. */
  emptyWaveBefore(wave: number): string | undefined {
    const empty = this.waves.slice(0, wave).find((one) => one.empty);
    return (
      empty &&
      `Wave ${empty.name} of RolloutPolicy ${this.policy.metadata.name} has no control plane, so later waves wait. Correct its selector or the labels, or set optional: true on that wave.`
    );
  }

  /** A person who holds a canary doubts its change, so this also stops what has begun, as a halt does. */
  earlierHold({ wave, progress, deadline }: Candidate): Obstacle | undefined {
    const { name, held } = this.waves.slice(0, wave).find((one) => one.held) ?? {};
    if (!held || progress.renewal || deadline <= this.now) return undefined;
    const message = `Waiting for wave ${name}, in which ${held.key} is held. To go on, run: ${resumeCommand(held.plane)}`;
    return { reason: PacedWait.wave, message };
  }

  /** One that has failed keeps its turn: without it, its deadline would stop and the halt would end. */
  halt({ wave, progress, deadline }: Candidate): Obstacle | undefined {
    const spared = progress.renewal || deadline <= this.now || (progress.begun && wave === this.haltedAt);
    if (spared || wave < this.haltedAt) return undefined;
    const message = `RolloutPolicy ${this.policy.metadata.name} has halted, because a rollout in wave ${this.waves[this.haltedAt]?.name} has missed its deadline. Fix or revert that one.`;
    return { reason: PacedWait.halted, message };
  }

  earlierWaves(candidate: Candidate): Obstacle | undefined {
    const { wave, plane, progress } = candidate;
    const earlier = this.waves.slice(0, wave).filter(({ versions }) => versions.size > 0);
    if (progress.renewal) return undefined;
    const empty = this.emptyWaveBefore(wave);
    if (empty) return { reason: PacedWait.emptyWave, message: empty };
    if (earlier.length === 0) return undefined;
    const waiting = (message: string): Obstacle => ({ reason: PacedWait.wave, message });
    const pending = earlier.find((one) => one.pending);
    if (pending) return waiting(`Waiting for wave ${pending.name} to finish and soak.`);

    // However late a new version reaches the canaries, they run it first.
    const wanted = withPrefix(plane.spec.version);
    const behind = earlier.find((one) => !hasPassedVersion(one, plane));
    if (behind)
      return waiting(`Waiting for wave ${behind.name} to have an available control plane on ${wanted} or later.`);
    return this.now < landsAt(this.policy, progress)
      ? waiting("Waiting out the policy's landingTime, in case the change has yet to reach earlier waves.")
      : undefined;
  }

  /** A revert frees turns as it lands, and they must not go to those that it has not reached. */
  correction({ progress }: Candidate): Obstacle | undefined {
    const superseded =
      !progress.renewal && !progress.supersedes && this.corrections.some(({ since }) => since > progress.since);
    const message = "Waiting out the policy's landingTime, because a newer change has cut another rollout short.";
    return superseded ? { reason: PacedWait.wave, message } : undefined;
  }

  approval({ approved, wave }: Candidate): Obstacle | undefined {
    const command = `quorate approve ${this.policy.metadata.name} ${this.waves[wave]?.name}`;
    return approved ? undefined : { reason: PacedWait.approval, message: `Waiting for approval. Run: ${command}` };
  }
}

/** A control plane is compared with its own kind. In a wave that has none, with the other kind, without regard to the build. */
function hasPassedVersion({ versions }: Wave, { kind, spec, status }: ControlPlane): boolean {
  const [wanted, own] = [withPrefix(spec.version), versions.get(kind)];
  const least = own ? wanted : wanted.replace(/\+.*/, '');
  const passed = own ? [...own] : [...versions.values()].flatMap((others) => [...others]);
  return passed.some((version) => wanted === status?.version || byVersion(version, least) >= 0);
}
