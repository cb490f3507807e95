// Why a rollout may not begin yet, whatever room there is for it.
import type { ControlPlane } from '../api/control-plane.js';
import { PacedWait } from '../api/names.js';
import type { Progress } from '../api/records.js';
import type { RolloutPolicy, WaveGate } from '../api/rollout-policy.js';
import { isTrue } from '../objects/conditions.js';
import { holdsOf, resumeCommand } from '../objects/hold.js';
import { byVersion, withPrefix } from '../objects/versions.js';
import { isDone, type PolicyMember } from './members.js';
import { landsAt, wavesOf } from './rules.js';
import { gateOf } from './wave-gate.js';
import { workerFault } from './workers.js';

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
  /** Of the first member that has passed, and whose workers are not well now. */
  fault?: string;
  gate?: WaveGate;
  /** For each kind of control plane that it has, the versions that have passed. */
  versions: Map<string, Set<string>>;
}

export class Order {
  readonly failed: PolicyMember[];
  /** The first wave with a failure, once there are enough of them, or with a gate that has failed. */
  readonly haltedAt: number;
  /** The changes that have cut a rollout short, and may still be on their way to others. */
  private readonly corrections: Progress[];
  readonly waves: Wave[];

  constructor(
    private readonly policy: RolloutPolicy,
    members: PolicyMember[],
    private readonly now: number,
  ) {
    this.failed = members.filter(({ deadline }) => deadline <= now);
    this.corrections = members.flatMap(({ progress }) =>
      progress?.supersedes && now < landsAt(policy, progress) ? progress : [],
    );
    this.waves = wavesOf(policy).map((wave, index) => {
      const own = members.filter((member) => member.wave === index).sort((a, b) => a.key.localeCompare(b.key));
      const versions: Wave['versions'] = new Map(own.map(({ plane }) => [plane.kind, new Set()]));
      for (const { plane } of own.filter(isDone))
        if (plane.status?.version && isTrue(plane, 'Available')) versions.get(plane.kind)?.add(plane.status.version);
      const pending = own.some((member) => !isDone(member) && member.deadline > now);
      const unwell = own.filter(isDone).find(({ cluster }) => workerFault(cluster, now));
      return {
        name: wave.name,
        pending,
        empty: own.length === 0 && !wave.optional,
        held: own.find(({ held }) => held),
        fault: unwell && `${unwell.key}: ${workerFault(unwell.cluster, now)}`,
        gate: gateOf(policy, wave, own, !pending && !unwell),
        versions,
      };
    });
    const tooMany = this.failed.length >= (policy.spec.haltAfterFailures ?? 1);
    this.haltedAt = Math.min(
      ...(tooMany ? this.failed.map(({ wave }) => wave) : []),
      ...this.waves.flatMap(({ gate }, index) => (gate?.state === 'failed' ? index : [])),
    );
  }

  /** Undefined while the policy has not halted. */
  get haltCause():
    | { reason: 'GateFailed' | 'TooManyFailures'; wave: string; text: string; remedy: string }
    | undefined {
    const { name: wave, gate } = this.waves[this.haltedAt] ?? {};
    if (!wave) return undefined;
    return gate?.state === 'failed'
      ? {
          reason: 'GateFailed',
          wave,
          text: `gate ${gate.name} of wave ${wave} has failed`,
          remedy: 'Fix or revert the change in that wave, or open the gate.',
        }
      : {
          reason: 'TooManyFailures',
          wave,
          text: `a rollout in wave ${wave} has missed its deadline`,
          remedy: 'Fix or revert that one.',
        };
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
    const message = `Waiting for wave ${name}, in which ${held.key} is held. To go on, run: ${resumeCommand(held.plane, holdsOf(held.plane)[0])}`;
    return { reason: PacedWait.wave, message };
  }

  /** One that has failed keeps its turn: without it, its deadline would stop and the halt would end. */
  halt({ wave, progress, deadline }: Candidate): Obstacle | undefined {
    const spared = progress.renewal || deadline <= this.now || (progress.begun && wave === this.haltedAt);
    if (spared || wave < this.haltedAt) return undefined;
    const message = `RolloutPolicy ${this.policy.metadata.name} has halted, because ${this.haltCause?.text}. ${this.haltCause?.remedy}`;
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
    const unwell = earlier.find(({ fault }) => fault);
    if (unwell) return waiting(`Waiting for wave ${unwell.name} to be healthy. In it is ${unwell.fault}.`);

    // However late a new version reaches the canaries, they run it first.
    const wanted = withPrefix(plane.spec.version);
    const behind = earlier.find((one) => !hasPassedVersion(one, plane));
    if (behind)
      return waiting(`Waiting for wave ${behind.name} to have an available control plane on ${wanted} or later.`);
    const shut = earlier.find(({ gate }) => gate && gate.state !== 'open');
    if (shut) return this.gateObstacle(shut);
    return this.now < landsAt(this.policy, progress)
      ? waiting("Waiting out the policy's landingTime, in case the change has yet to reach earlier waves.")
      : undefined;
  }

  gateObstacle({ name, gate }: Wave): Obstacle {
    const command = `quorate gate open ${this.policy.metadata.name} ${name} --ticket ${gate?.ticket}`;
    return {
      reason: PacedWait.waveGate,
      message: `Waiting for gate ${gate?.name} of wave ${name}. Its job runs: ${command}`,
    };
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
