import { PacedWait } from '../../src/api/names.js';
import type { RolloutPolicy, WaveStatus } from '../../src/api/rollout-policy.js';
import { isTrue } from '../../src/objects/conditions.js';
import { hasHold } from '../../src/objects/hold.js';
import { type Definition, type Sample, secondsOf } from './gauges.js';
import { heldSince } from './holds.js';

/** A RolloutPolicy at one scrape. */
export interface ScrapedPolicy {
  policy: RolloutPolicy;
  now: number;
}

function ofWaves(
  read: (wave: WaveStatus, policy: RolloutPolicy, index: number) => Sample[],
): Definition<ScrapedPolicy>['read'] {
  return ({ policy }) =>
    (policy.status?.waves ?? []).flatMap((wave, index) =>
      read(wave, policy, index).map(([value, labels]): Sample => [value, { wave: wave.name, ...labels }]),
    );
}

export const POLICY_GAUGES: Definition<ScrapedPolicy>[] = [
  {
    name: 'quorate_policy_halted',
    help: 'Whether a RolloutPolicy has halted later waves',
    read: ({ policy }) => [[Number(isTrue(policy, 'Halted'))]],
  },
  {
    name: 'quorate_policy_paused',
    help: 'Whether a RolloutPolicy has a hold',
    read: ({ policy }) => [[Number(hasHold(policy))]],
  },
  {
    name: 'quorate_policy_held_since_timestamp_seconds',
    help: 'When each hold on a RolloutPolicy was placed',
    labels: ['hold'],
    read: ({ policy, now }) => heldSince(policy, now),
  },
  {
    name: 'quorate_wave_position',
    help: 'The place of a wave in its RolloutPolicy, from 1',
    labels: ['wave'],
    read: ofWaves((_wave, _policy, index) => [[index + 1]]),
  },
  {
    name: 'quorate_wave_control_planes',
    help: "A wave's control planes, each in one stage",
    labels: ['wave', 'stage'],
    read: ofWaves(({ counts }) => Object.entries(counts ?? {}).map(([stage, count]) => [count, { stage }])),
  },
  {
    name: 'quorate_wave_waiting',
    help: '1 while a wave has something left to do, with what is most in its way',
    labels: ['wave', 'reason'],
    read: ofWaves(({ reason }) => (reason ? [[1, { reason }]] : [])),
  },
  {
    name: 'quorate_wave_approvals_pending',
    help: 'Rollouts in a wave that have not been approved yet',
    labels: ['wave'],
    read: ofWaves(({ awaitingApproval = 0 }) => [[awaitingApproval]]),
  },
  {
    name: 'quorate_wave_approval_pending_since_timestamp_seconds',
    help: 'Since when nothing but approval has kept rollouts in a wave waiting',
    labels: ['wave'],
    read: ofWaves(({ awaitingApprovalSince }) => [[secondsOf(awaitingApprovalSince)]]),
  },
  {
    name: 'quorate_wave_gate',
    help: "Always 1, with the name and the state of a wave's gate",
    labels: ['wave', 'gate', 'state'],
    read: ofWaves(({ gate }) => (gate ? [[1, { gate: gate.name, state: gate.state }]] : [])),
  },
  {
    name: 'quorate_wave_gate_rollouts_waiting',
    help: "Rollouts in later waves that wait for a wave's gate",
    labels: ['wave', 'gate'],
    read: ofWaves((wave, policy) => (wave.gate ? [[waitingFor(wave, policy), { gate: wave.gate.name }]] : [])),
  },
];

/** The gate of an idle wave is shut too, and is in nobody's way. All that wait for a gate wait for the first shut one. */
function waitingFor(wave: WaveStatus, { status }: RolloutPolicy): number {
  if (wave !== status?.waves?.find(({ gate }) => gate && gate.state !== 'open')) return 0;
  return (status.queue ?? [])
    .filter(({ reason }) => reason === PacedWait.waveGate)
    .reduce((sum, { controlPlanes }) => sum + controlPlanes.length, 0);
}
