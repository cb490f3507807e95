import { MachineDeployments } from '../api/pool.js';
import { isA } from '../api/resource.js';
import type { BackupStanding } from '../backup/standing.js';
import { explanationOf } from '../control-plane/explain/explanation.js';
import { asText } from '../control-plane/explain/render.js';
import { holdOf } from '../control-plane/explain/standing.js';
import { quorateHasBegun } from '../control-plane/handover/takeover.js';
import { type Plan, plan } from '../control-plane/plan.js';
import { isHandoverLost, lossSentence } from '../control-plane/status/lost-handover.js';
import { writtenFailures } from '../control-plane/status/step-failures.js';
import { conditionOf, isTrue } from '../objects/conditions.js';
import { backupLines, readStandings } from './backup/standing.js';
import { ageOf } from './duration.js';
import { explainPool } from './explain-pool.js';
import { freshPlan, NOT_OURS } from './fleet.js';
import { type KubeOptions, withManagement } from './management.js';
import { type OutputOptions, printAs } from './output.js';
import { explainPolicy } from './policy/explain.js';
import { wayBack } from './restore/way-back.js';
import { findGroup, isPolicyName } from './target.js';

/** Only the workflow knows of these, and it has written them down. */
const FROM_WORKFLOW = ['StepFailing', 'ObservationRefused', 'Handover'];

export async function explainCommand(name: string, options: KubeOptions & OutputOptions): Promise<void> {
  if (isPolicyName(name)) return explainPolicy(name, options);
  await withManagement(options, async ({ kube, namespace }) => {
    const plane = await findGroup(kube, namespace, name);
    if (isA(MachineDeployments, plane)) return explainPool(kube, plane, options);
    const [fresh, backupOf] = await Promise.all([freshPlan(kube, plane), readStandings(kube, namespace)]);
    const { answer, lines } = explained(fresh, backupOf(plane));
    printAs(options, answer, () => lines);
  });
}

/** As of the plan's own time. */
export function explained(
  { state, housekeeping }: Plan,
  backup: BackupStanding | undefined,
): { answer: object; lines: string[] } {
  const { plane, now } = state;
  const written = holdOf(plane);
  const explanation = explanationOf(
    plan(state, writtenFailures(plane, housekeeping)),
    FROM_WORKFLOW.includes(written?.reason ?? '') ? written : undefined,
    quorateHasBegun(plane),
  );
  if (isHandoverLost(plane)) explanation.warnings.unshift(lossSentence(plane));
  if (isTrue(plane, 'TemporalUnavailable'))
    explanation.warnings.unshift(conditionOf(plane, 'TemporalUnavailable')?.message ?? '');
  else if (!quorateHasBegun(plane)) explanation.warnings.unshift(NOT_OURS);
  const [{ since }, recovery] = [explanation, wayBack(state, backup, now)];
  return {
    answer: { ...explanation, backup, recovery },
    lines: [
      ...asText(explanation, since && ageOf(now - Date.parse(since))),
      ...(backup ? backupLines(backup) : []),
      ...(recovery ? ['', 'Recovery', ...recovery.map((line) => `  ${line}`)] : []),
    ],
  };
}
