// `history NAME`
import type { ControlPlane } from '../../api/control-plane.js';
import { refOf } from '../../api/objects.js';
import type { Reader } from '../../clients/kube/kube.js';
import { type Operations, operationsIn } from './items.js';
import { type Named, runsOfNamed } from './listing.js';
import type { Question, Report, Trail } from './report.js';
import { operationTable, paragraphs, retentionOf, stepTable } from './text.js';
import { policiesFor, Trails } from './trails.js';

type Known = Omit<Named, 'management'> & Trail;

/** `plane` is absent when it has been deleted, and its trail with it. */
export async function planeReport(
  kube: Reader,
  subject: Named,
  plane: ControlPlane | undefined,
  { steps, since }: Question,
): Promise<Report<Known, Operations>> {
  const { namespace, name, uid } = subject;
  const trails = new Trails(since);
  const under = steps && plane ? await policiesFor(kube, namespace) : undefined;
  const audit = new Map(
    plane && under ? [[refOf(plane).uid, trails.about(under.subjectOf(plane), under.policies)]] : [],
  );
  return {
    known: { namespace, name, uid, ...(steps && { audit: trails.all(), notes: trails.notes() }) },
    warnings: under?.warnings ?? [],
    async read({ client, retentionSeconds }) {
      const runs = await runsOfNamed(client, subject);
      const wanted = { planes: plane ? [plane] : [], since, audit: steps ? audit : undefined };
      const operations = await operationsIn(client, runs, wanted);
      const isUnknown = since > -Infinity ? runs.length === 0 : operations.items.length === 0;
      if (!plane && isUnknown)
        throw new Error(
          `namespace ${namespace} has no control plane ${name}, and no history of one. ${retentionOf(retentionSeconds)}`,
        );
      return operations;
    },
    lines: linesOf,
  };
}

function linesOf({ namespace, name, uid: present, audit = [] }: Known, recorded?: Operations): string[] {
  if (!recorded) return stepTable([], audit);
  const { items, entries } = recorded;
  const none = [`Temporal holds no operation of ${namespace}/${name}.`];
  const tableOf = (uid: string): string[] => {
    const own = items.filter((item) => item.uid === uid);
    const outside = entries?.filter(({ controlPlane }) => controlPlane.uid === uid);
    return [...(outside ? stepTable(own, outside) : operationTable(own)), ...(own[0] ? [] : none)];
  };
  const earlier = [...new Set(items.filter(({ earlierObject }) => earlierObject).map(({ uid }) => uid))];
  const sections = earlier.map((uid) => [`An earlier control plane of this name (UID ${uid}):`, ...tableOf(uid)]);
  if (present) sections.push([...(earlier.length > 0 ? ['The current one:'] : []), ...tableOf(present)]);
  return sections[0] ? paragraphs(...sections) : none;
}
