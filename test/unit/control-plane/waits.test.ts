// No wait lasts for ever unseen: it ends at a time of its own, stands still on purpose, or becomes a block.
import { readFileSync } from 'node:fs';
import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { PacedWait } from '../../../src/api/names.js';
import { OVERDUE_AFTER_MS } from '../../../src/control-plane/model/overdue.js';
import { ago, booting, draining, MINUTE, planOf, site, stepOf, times } from '../../support/snapshot.js';

const NEVER_OVERDUE = {
  CaApproval: 'a person has to allow the next phase',
  CaTokens: 'the tokens expire',
  CaWorkers: "the workers are a person's to replace, or have their own rollout",
  EarlierStep: 'the intent expires',
  EtcdUnread: 'it becomes DeadVoter after the grace period',
  JoinAddress: 'the next status withdraws the address, and joiners get twenty minutes',
  MemberRemoval: 'Quorate removes the member itself after ten seconds',
  RetryPeriod: "the spec's retry period ends",
  EtcdAlarm: 'a recovery from NOSPACE ends, or becomes a block',
  Task: 'it has a timeout',
  Unreachable: 'it becomes a block after the grace period',
  [PacedWait.soak]: 'the soak ends',
  [PacedWait.window]: 'the window opens',
  LeftoverNode: 'it ends after a minute',
  Paused: 'a person has paused it',
  [PacedWait.held]: 'a person has held it',
  [PacedWait.approval]: 'the policy asks for a person',
  [PacedWait.gate]: "the policy asks for the operator's job",
  [PacedWait.waveGate]: 'the same, at the end of an earlier wave',
  [PacedWait.halted]: 'the policy reports the failure that halted it',
  [PacedWait.wave]: 'the earlier wave has its own deadline',
};

const SOURCE = globSync('src/control-plane/**/*.ts')
  .map((file) => readFileSync(file, 'utf8'))
  .join('\n');

/** The reasons that a first argument of `wait` stands for. */
function reasonsIn(argument: string): string[] {
  // The policy's own word on a control plane's place.
  if (argument === 'told.reason') return Object.values(PacedWait);
  const reason = argument.match(/^'(\w+)'$/)?.[1] ?? PacedWait[argument.match(/^PacedWait\.(\w+)$/)?.[1]];
  if (!reason) throw new Error(`cannot tell the reason of wait(${argument}, ...)`);
  return [reason];
}

test('every wait has a time limit, or a reason to have none', () => {
  const calls = [...SOURCE.matchAll(/(?<!function )\bwait\(\s*([^,]+),/g)];
  // Status makes this one, of a step that keeps failing.
  const reasons = new Set(['StepFailing', ...calls.flatMap(([, argument]) => reasonsIn(argument))]);
  expect([...reasons].sort()).toEqual([...Object.keys(OVERDUE_AFTER_MS), ...Object.keys(NEVER_OVERDUE)].sort());
});

describe('a wait that is overdue', () => {
  test.each([
    ['Join', 60, (age) => site({ machines: [{}, {}, { ...booting, age }] })],
    ['Drain', 30, (deletedFor) => site({ machines: [{ ...draining, deletedFor }, ...times(3)] })],
  ])('for %s becomes a block after %i minutes, with the same advice', (reason, minutes, after) => {
    const [patient, overdue] = [after(minutes * MINUTE - 1), after(minutes * MINUTE)];
    expect([stepOf(patient), stepOf(overdue)]).toEqual([`wait ${reason}`, `blocked ${reason}`]);
    expect(planOf(overdue).next.reason).toBe(`This has taken over ${minutes} min. ${planOf(patient).next.reason}`);
    expect(planOf(patient).recheckAt).toBe(Date.parse(ago(-1)));
  });

  test('is timed by its condition where no object says when it began, and stays a block', () => {
    const snapshot = site({ machines: [{ failing: 'kube-scheduler' }, {}, {}] });
    const steps = [0, 29, 30, 31].map((minutes) => {
      snapshot.takenAt = ago(-minutes * MINUTE);
      const step = stepOf(snapshot);
      snapshot.management[1].status = JSON.parse(JSON.stringify(planOf(snapshot).status));
      return step;
    });
    expect(steps).toEqual([...times(2, 'wait MachineHealth'), ...times(2, 'blocked MachineHealth')]);
  });
});
