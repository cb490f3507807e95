// `history` for a namespace, for all, or for a selection.
import { causeOf } from '../../api/cause.js';
import { refOf } from '../../api/objects.js';
import { MachineDeployments } from '../../api/pool.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { listIfInstalled } from '../../clients/kube/installed.js';
import { listPlanes, selectionOf } from '../fleet.js';
import { type Operations, operationsIn } from './items.js';
import { readManagementId, runsOfFleet } from './listing.js';
import type { Question, Report, Trail } from './report.js';
import type { Audit } from './step.js';
import { auditTable, operationTable, paragraphs, stepSections } from './text.js';
import { policiesFor, Trails } from './trails.js';

export async function fleetReport(
  kube: KubeClient,
  { namespace, selector }: { namespace?: string; selector?: string },
  { steps, since }: Question,
): Promise<Report<Trail & { namespace?: string }, Operations>> {
  const [isSelected, all, management] = await Promise.all([
    selectionOf(kube, namespace, selector),
    listPlanes(kube, namespace),
    readManagementId(kube),
  ]);
  const [planes, trails] = [all.filter(isSelected), new Trails(since)];
  const warnings: string[] = [];
  let audit: Map<string, Audit[]> | undefined;
  if (steps) {
    const [{ policies, subjectOf, warnings: unread }, pools] = await Promise.all([
      policiesFor(kube, namespace),
      listIfInstalled(kube, MachineDeployments, { namespace }).catch((error: unknown) => {
        warnings.push(`the holds of worker pools are left out: ${causeOf(error)}`);
        return [];
      }),
    ]);
    warnings.push(...unread);
    audit = new Map(planes.map((plane) => [refOf(plane).uid, trails.about(subjectOf(plane), policies)]));
    const isAll = namespace === undefined && selector === undefined;
    for (const object of [...pools.filter(isSelected), ...(isAll ? policies : [])]) trails.of(object);
  }
  const gone = selector === undefined ? { namespace, management } : undefined;
  return {
    known: { namespace, ...(steps && { audit: trails.all(), notes: trails.notes() }) },
    warnings,
    read: async ({ client }) =>
      operationsIn(client, await runsOfFleet(client, { planes, gone }), { planes, since, audit }),
    lines(known, recorded) {
      const trail = auditTable(known.audit ?? [], true);
      if (!recorded) return trail;
      const { items } = recorded;
      return paragraphs(
        trail,
        steps ? stepSections(recorded) : operationTable(items, namespace ? ['name'] : ['namespace', 'name']),
        items[0] ? [] : ['Temporal holds no such operation.'],
      );
    },
  };
}
