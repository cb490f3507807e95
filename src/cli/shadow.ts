import { causeOf } from '../api/cause.js';
import type { ControlPlane } from '../api/control-plane.js';
import type { Kube } from '../clients/kube/kube.js';
import { droppedWarning } from '../control-plane/explain/dropped.js';
import { controllerFor, type Difference, differences } from '../control-plane/handover/shadow.js';
import { freshPlan, listPlanes, reportOn } from './fleet.js';
import { type KubeOptions, withManagement } from './management.js';
import type { OutputOptions } from './output.js';
import { type PlanSummary, summaryOf } from './plan.js';

type Finding = { controller: string } & ((PlanSummary & { differences: Difference[] }) | { error: string });

export async function shadowCommand(options: KubeOptions & OutputOptions & { selector?: string }): Promise<void> {
  await withManagement(options, async ({ kube }) => {
    const planes = await listPlanes(kube, options.namespace, options.selector);
    const findings = await reportOn(planes, options.output, (plane) => examine(kube, plane), describe);
    if (findings.some((finding) => 'error' in finding)) process.exitCode = 1;
  });
}

async function examine(kube: Kube, plane: ControlPlane): Promise<Finding> {
  try {
    const planned = await freshPlan(kube, plane);
    const controller = controllerFor(planned.state.plane);
    return { controller, ...summaryOf(planned), differences: differences(planned) };
  } catch (error) {
    return { controller: controllerFor(plane), error: causeOf(error) };
  }
}

function describe(finding: Finding): [string, ...string[]] {
  if ('error' in finding) return [`could not be read: ${finding.error}`];
  const { controller, next, outdated, housekeeping } = finding;
  return [
    `${next.action}: ${next.reason}`,
    `Controller: ${controller}`,
    ...outdated.map(({ machine, fields }) => `Outdated: ${machine}: ${fields.join(', ')}`),
    ...housekeeping.map(({ summary }) => `Housekeeping: ${summary}`),
    ...droppedWarning(finding.droppedByRollout),
    ...finding.differences.map(({ object, field, reported, quorate, message }) => {
      const why = message ? ` (${message.replaceAll('\n', '; ')})` : '';
      return `Differs: ${object} ${field} is ${reported}, and Quorate finds ${quorate}${why}`;
    }),
  ];
}
