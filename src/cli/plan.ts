import type { Snapshot } from '../api/snapshot.js';
import type { Step } from '../api/temporal/decision.js';
import { droppedWarning } from '../control-plane/explain/dropped.js';
import { holdSentence, pacingSentence } from '../control-plane/explain/pacing.js';
import { pacingIn } from '../control-plane/explain/standing.js';
import { droppedByRollout } from '../control-plane/handover/dropped.js';
import { observe } from '../control-plane/observe/observation.js';
import { snapshotFaults } from '../control-plane/observe/validate.js';
import { type Plan, plan } from '../control-plane/plan.js';
import { holdKeys } from '../objects/hold.js';
import { holdsOn } from '../rollout-policy/override.js';
import { nameOf, readDocuments } from './documents.js';
import { InputError } from './input-error.js';
import { type OutputOptions, print, printLines } from './output.js';

const MAX_FAULTS = 10;

export async function planCommand(options: OutputOptions & { snapshot: string }): Promise<void> {
  const planned = plan(observe(await readSnapshot(options.snapshot)));
  if (options.output === 'text') return printLines(describe(planned));
  const { hold } = holdKeys(holdsOn(planned.state));
  print({ ...summaryOf(planned), pacing: pacingIn(planned), hold, status: planned.status }, options.output);
}

export interface PlanSummary extends Pick<Plan, 'saga' | 'outdated' | 'mayUpdateInPlace'> {
  next: Step;
  housekeeping: { name: string; summary: string }[];
  /** Paths in kubeadm-config. */
  droppedByRollout: string[];
}

export function summaryOf({ state, saga, next, outdated, mayUpdateInPlace, housekeeping }: Plan): PlanSummary {
  const { action, machine, memberId, failureDomain, reason } = next;
  return {
    saga,
    // A long task changes no Machine and no membership.
    next: { action: action === 'startTask' ? 'wait' : action, machine, memberId, failureDomain, reason },
    outdated,
    mayUpdateInPlace,
    housekeeping: housekeeping.map(({ name, summary }) => ({ name, summary })),
    droppedByRollout: droppedByRollout(state),
  };
}

export async function readSnapshot(file: string): Promise<Snapshot> {
  const documents = await readDocuments(file);
  const faults =
    documents.length === 1
      ? snapshotFaults(documents[0])
      : [`expected one Snapshot, found ${documents.length} documents`];
  if (faults.length === 0) return documents[0] as Snapshot;
  const shown =
    faults.length > MAX_FAULTS
      ? [...faults.slice(0, MAX_FAULTS), `and ${faults.length - MAX_FAULTS} more faults`]
      : faults;
  throw new InputError(shown.map((fault) => `${nameOf(file)}: ${fault}`).join('\n'));
}

function describe(planned: Plan): string[] {
  const { state, saga, next, outdated, mayUpdateInPlace, housekeeping, status } = planned;
  const [{ plane, desired }, pacing] = [state, pacingIn(planned)];
  const { hold } = holdKeys(holdsOn(state));
  const rows = [
    [plane.kind, plane.metadata.name],
    ['Machines', `${status.replicas ?? 0} of ${desired.replicas}, ${status.readyReplicas ?? 0} ready`],
    ['Operation', saga ?? 'none'],
    ...outdated.map(({ machine, fields }) => ['Outdated', `${machine}: ${fields.join(', ')}`]),
    ...(mayUpdateInPlace ? [['May update in place', mayUpdateInPlace.join(', ')]] : []),
    ...housekeeping.map(({ summary }) => ['Housekeeping', summary]),
    ...(pacing ? [['Pacing', pacingSentence(pacing)]] : []),
    ...(hold === undefined ? [] : [['Hold', holdSentence(hold)]]),
    ['Next', `${next.action}: ${next.reason}`],
  ];
  return [
    ...rows.map(([label, text]) => `${`${label}:`.padEnd(21)}${text}`),
    ...droppedWarning(droppedByRollout(state)),
  ];
}
