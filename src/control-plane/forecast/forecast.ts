import { BackupPolicies, BackupStatuses } from '../../api/backup.js';
import { Annotation } from '../../api/names.js';
import { isA } from '../../api/resource.js';
import { RolloutPolicies } from '../../api/rollout-policy.js';
import type { Snapshot } from '../../api/snapshot.js';
import type { Change, HousekeepingName, HousekeepingTask, Step } from '../../api/temporal/decision.js';
import type { Pacing, Saga, Tolerance } from '../../api/temporal/standing.js';
import { timestamp } from '../../objects/conditions.js';
import { hasHold, holdKeys } from '../../objects/hold.js';
import { isChange } from '../../objects/step.js';
import { holdsOn } from '../../rollout-policy/override.js';
import { pacingIn } from '../explain/standing.js';
import { isHeld } from '../model/due-change.js';
import { type Tally, tally } from '../model/quorum.js';
import { toleranceOf } from '../model/tolerance.js';
import { unusablePolicy } from '../model/unusable-policy.js';
import { observe } from '../observe/observation.js';
import { type Plan, plan } from '../plan.js';
import { inManagement, patching } from './edits.js';
import { afterChange, afterObservation } from './effects.js';
import { meanwhile } from './healthy-world.js';

/** Replacing a Machine takes four steps, in about eight reconciles. */
const MAX_STEPS = 100;
const MAX_ITERATIONS = 5 * MAX_STEPS;

/** Bookkeeping that comes with any Machine. */
const ROUTINE: HousekeepingName[] = [
  'addFinalizer',
  'annotateMachines',
  'annotateNodes',
  'clearLeftovers',
  'grantKubeadmRoles',
  'recordCertificateExpiry',
  'recordUpdate',
];

export interface ForecastStep extends Omit<Step, 'memberId'> {
  action: Change;
  saga?: Saga;
  /** The planner waits for this time first. */
  notBefore?: string;
  /** Once the step has taken effect. Absent with external etcd. */
  etcd?: Tolerance;
  /** Until then, where that is worse than both before and after. */
  etcdMeanwhile?: Tolerance;
}

export interface Forecast {
  /** Before the first step. Absent with external etcd, and while etcd cannot be read. */
  etcd?: Tolerance;
  /** The steps are listed as if this policy had nothing against them. */
  pacing?: Pacing;
  /** The reason of a hold, which is not taken to end. */
  hold?: string;
  /** An extension may update these. Until it has said so, the steps replace them. Absent where there are none. */
  mayUpdateInPlace?: string[];
  steps: ForecastStep[];
  housekeeping: Pick<HousekeepingTask, 'name' | 'summary'>[];
  /** `waiting` is for something that may never come, such as a recovery. `unfinished` is a forecast that was cut short. */
  end: { state: 'settled' | 'waiting' | 'blocked' | 'unfinished'; reason?: string; message: string };
}

/** Asks the production planner again and again, in a world where each step succeeds. It knows no rule of its own. */
export function forecast(present: Snapshot): Forecast {
  const steps: ForecastStep[] = [];
  const housekeeping = new Map<string, HousekeepingName>();
  const first = plan(observe(present));
  let snapshot = unpaced(backedUp(present), first);
  let planned = plan(observe(snapshot));
  const etcd = toleranceAt(planned);
  const ending = (end: Forecast['end']): Forecast => ({
    etcd,
    pacing: pacingIn(first),
    hold: holdKeys(holdsOn(first.state)).hold,
    mayUpdateInPlace: first.mayUpdateInPlace,
    steps,
    housekeeping: [...housekeeping].map(([summary, name]) => ({ name, summary })),
    end,
  });

  let notBefore: string | undefined;
  let stalled = false;
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const { state: s, saga, next } = planned;
    for (const { name, summary } of planned.housekeeping) if (!ROUTINE.includes(name)) housekeeping.set(summary, name);
    snapshot = afterObservation(snapshot, planned);
    let now = s.now + 1_000;

    if (isChange(next)) {
      if (steps.length === MAX_STEPS) break;
      const { action, failureDomain, reason } = next;
      // No real name has a #, and the real one is random.
      const number = steps.filter((step) => step.action === 'createMachine').length + 1;
      const machine = next.machine ?? (action === 'createMachine' ? `new#${number}` : undefined);
      steps.push({ action, machine, failureDomain, reason, saga, notBefore });
      if (action === 'updateMachine' && s.etcd?.known) noteUpdate(steps, tally(s.etcd.value));
      snapshot = afterChange(snapshot, s, { ...next, machine });
      [notBefore, stalled] = [undefined, false];
    } else {
      const later = meanwhile(snapshot, planned);
      const alarm = later ? undefined : alarmOf(planned);
      // The status that was just written may itself end a wait, so the planner is asked once more.
      if (stalled && !later && !alarm) return ending(endOf(planned));
      stalled = !later && !alarm && !planned.housekeeping.some(({ name }) => name === 'recordUpdate');
      snapshot = later ?? snapshot;
      if (alarm) [now, notBefore] = [alarm, timestamp(alarm)];
    }

    snapshot = { ...snapshot, takenAt: new Date(now).toISOString() };
    planned = plan(observe(snapshot));
    noteTolerance(steps, etcd, toleranceAt(planned));
  }
  return ending({ state: 'unfinished', message: `The forecast stops after ${steps.length} steps.` });
}

/** A backup is taken to succeed, as each step is. */
function backedUp(present: Snapshot): Snapshot {
  const management = present.management.filter(
    (object) => !isA(BackupPolicies, object) && !isA(BackupStatuses, object),
  );
  return { ...present, management };
}

/** When its turn comes depends on other clusters and on people. Without a usable policy, none comes. */
function unpaced(present: Snapshot, { state: s }: Plan): Snapshot {
  if (s.policies.length === 0 || unusablePolicy(s) || (isHeld(s) && s.policies.some(hasHold))) return present;
  const management = present.management.filter((object) => !isA(RolloutPolicies, object));
  const forgotten = patching(s.plane, { metadata: { annotations: { [Annotation.progress]: null } } });
  return inManagement({ ...present, management }, [forgotten]);
}

/** The time that a wait ends at, or that the spec asks for a rollout at. A blocked plan needs a person, not more time. */
function alarmOf({ next, state: { now, desired } }: Plan): number | undefined {
  const at = next.action === 'none' ? desired.rolloutAfter : next.action === 'wait' ? next.until : undefined;
  return at !== undefined && Number.isFinite(at) && at > now ? at : undefined;
}

function endOf({ next: { action, code, reason } }: Plan): Forecast['end'] {
  // With its housekeeping done, the planner's `none` is what `Settled` means.
  const state = action === 'none' ? 'settled' : action === 'wait' ? 'waiting' : 'blocked';
  return { state, reason: code, message: reason };
}

function toleranceAt({ state: { etcd } }: Plan): Tolerance | undefined {
  return etcd?.known ? toleranceOf(tally(etcd.value)) : undefined;
}

function noteTolerance(steps: ForecastStep[], first: Tolerance | undefined, latest: Tolerance | undefined): void {
  const step = steps.at(-1);
  if (!step) return;
  const [before, between] = [steps.length > 1 ? steps.at(-2)?.etcd : first, step.etcd];
  if (before && between && latest && between.canLose < Math.min(before.canLose, latest.canLose))
    step.etcdMeanwhile = between;
  step.etcd = latest;
}

/** The member may be down at any time during its update, which no observation of a healthy world shows. */
function noteUpdate(steps: ForecastStep[], { alive, voters }: Tally): void {
  const step = steps.at(-1);
  if (step) step.etcdMeanwhile = toleranceOf({ alive: alive - 1, voters });
}
