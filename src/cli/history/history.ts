import { Readable } from 'node:stream';
import { Client, Connection, isGrpcServiceError } from '@temporalio/client';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Namespaces } from '../../api/core.js';
import { Attribute } from '../../api/temporal/standing.js';
import { table } from '../../api/text.js';
import { ignoring } from '../../clients/kube/kube.js';
import { timestamp } from '../../objects/conditions.js';
import { type Address, isKubernetesName, managementOf, taskQueueOf } from '../../sdk/address.js';
import { type Run, runsOf } from '../../sdk/runs.js';
import { shortened } from '../../sdk/workflow-id.js';
import { ageOf } from '../duration.js';
import { findPlane, NoControlPlane } from '../fleet.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, printAs, printWarning } from '../output.js';
import { type TemporalOptions, temporalTarget } from '../temporal-settings.js';
import { operationsOf, type PastOperation } from './operations.js';
import { recordOf } from './run-record.js';
import { unlistedRuns } from './unlisted-runs.js';

const FIRST_ANSWER_MS = 5_000;
const LISTING_MS = 30_000;
const READING_MS = 120_000;
const AT_ONCE = 8;

type Options = KubeOptions & TemporalOptions & OutputOptions;

interface Subject {
  namespace: string;
  name: string;
  /** Absent when no such control plane exists now. */
  uid?: string;
  /** Absent for a user who may not read `kube-system`. */
  management?: string;
}

interface Item extends PastOperation, Pick<Address, 'uid' | 'workflowId'> {
  /** Up to now, for one that has not ended. */
  durationSeconds: number;
  /** It belongs to an object that had this name, and not to the one that has it now. */
  earlierObject: boolean;
}

export async function historyCommand(name: string, options: Options): Promise<void> {
  const target = temporalTarget(options);
  const subject = await subjectOf(name, options);
  // Without the client's own retries, a refused connection fails at once.
  const connection = Connection.lazy({ ...target.connection, interceptors: [] });
  const client = new Client({ connection, namespace: target.namespace });
  try {
    const { config } = await client.withDeadline(Date.now() + FIRST_ANSWER_MS, () =>
      client.workflowService.describeNamespace({ namespace: target.namespace }),
    );
    const retentionSeconds = Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0);
    const runs = await client
      .withDeadline(Date.now() + LISTING_MS, () => ownRuns(client, subject))
      .catch((error: unknown) => client.withDeadline(Date.now() + READING_MS, () => instead(client, subject, error)));
    const items = await client.withDeadline(Date.now() + READING_MS, () => itemsOf(client, subject, runs));
    const { namespace, uid } = subject;
    const kept = `Temporal keeps a run for ${ageOf(retentionSeconds * 1_000)} after it has ended`;
    if (!uid && items.length === 0)
      throw new Error(`namespace ${namespace} has no control plane ${name}, and no history of one. ${kept}.`);
    const answer = { namespace, name: subject.name, uid, retentionSeconds, items };
    printAs(options, answer, () => [...linesOf(subject, items), '', `${kept}.`]);
  } catch (error) {
    const failure = [error, (error as Error).cause].find(isGrpcServiceError);
    if (!failure) throw error;
    throw new Error(
      `cannot read the history from Temporal at ${target.connection.address}: ${causeOf(failure.details)}\nThe commands status, explain and wait need only Kubernetes.`,
    );
  } finally {
    await connection.close();
  }
}

async function subjectOf(name: string, options: KubeOptions): Promise<Subject> {
  return withManagement(options, async ({ kube, namespace }) => {
    for (const text of [namespace, name])
      if (!isKubernetesName(text)) throw new InputError(`${JSON.stringify(text)} is not a name in Kubernetes`);
    const system = await kube.get(Namespaces, { name: 'kube-system' }).catch(ignoring('Forbidden'));
    const management = system?.metadata.uid && managementOf(taskQueueOf(system.metadata.uid));
    // One that was deleted has a history too, but only the management cluster's identity can tell it from another of that name.
    const plane: ControlPlane | undefined = await findPlane(kube, namespace, name).catch((error: unknown) =>
      management && error instanceof NoControlPlane ? undefined : Promise.reject(error),
    );
    return { namespace, name: plane?.metadata.name ?? name, uid: plane?.metadata.uid, management };
  });
}

/** Oldest first. */
async function itemsOf(client: Client, subject: Subject, all: Run[]): Promise<Item[]> {
  const workflows = new Map<string, Run[]>();
  for (const run of all.toSorted((a, b) => a.info.startTime.getTime() - b.info.startTime.getTime())) {
    const { workflowId } = run.info;
    workflows.set(workflowId, [...(workflows.get(workflowId) ?? []), run]);
  }
  const items: Item[] = [];
  for (const [workflowId, runs] of workflows) {
    const uid = runs[0]?.address.uid ?? '';
    const records = Readable.from(runs).map(({ info }: Run) => recordOf(client, info), { concurrency: AT_ONCE });
    for (const operation of operationsOf(await records.toArray())) {
      const { startedAt, endedAt } = operation;
      const ms = (endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt);
      const durationSeconds = Math.max(0, Math.round(ms / 1_000));
      items.push({ ...operation, durationSeconds, earlierObject: uid !== subject.uid, uid, workflowId });
    }
  }
  return items.sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt));
}

async function ownRuns(client: Client, { namespace, name, uid, management }: Subject): Promise<Run[]> {
  // The name of one that is gone may be its Cluster's.
  const listed: Run[] = await Readable.from(runsOf(client, { namespace, name: uid ? name : undefined })).toArray();
  const cluster = { name: Attribute.cluster, type: 'KEYWORD' } as const;
  const named = listed.filter(
    ({ address, info }) =>
      [name, shortened(name)].includes(address.name) || info.typedSearchAttributes.get(cluster) === name,
  );
  const ids = new Set(named.map(({ address }) => address.workflowId));
  // No other management cluster has an object with this UID.
  const ours = management ?? managementOf(listed.find(({ address }) => address.uid === uid)?.address.taskQueue ?? '');
  return listed.filter(
    ({ address }) => ours && ids.has(address.workflowId) && managementOf(address.taskQueue) === ours,
  );
}

/** When Temporal's visibility store fails, the current control plane's workflow can still be found by its ID. */
async function instead(client: Client, { namespace, name, uid, management }: Subject, error: unknown): Promise<Run[]> {
  if (!uid || !management) throw error;
  const runs = await unlistedRuns(client, { namespace, name, uid }, management);
  const cause = causeOf([error, (error as Error).cause].find(isGrpcServiceError)?.details ?? error);
  printWarning(
    `Temporal does not list workflows (${cause}), so runs from before this one's last restart are left out.`,
  );
  return runs;
}

function linesOf({ namespace, name, uid: present }: Subject, items: Item[]): string[] {
  const tableOf = (uid: string): string[] => {
    const rows = items
      .filter((item) => item.uid === uid)
      .map(({ startedAt, saga, generation, durationSeconds, outcome, supersededBy, cause }) => [
        timestamp(Date.parse(startedAt)),
        saga,
        String(generation),
        ageOf(durationSeconds * 1_000),
        supersededBy ? `gave way to ${supersededBy}` : outcome,
        cause ?? '-',
      ]);
    return rows.length > 0
      ? table([['STARTED', 'OPERATION', 'GENERATION', 'DURATION', 'OUTCOME', 'CAUSE'], ...rows])
      : [`Temporal holds no operation of ${namespace}/${name}.`];
  };
  const earlier = [...new Set(items.filter(({ earlierObject }) => earlierObject).map(({ uid }) => uid))];
  const sections = earlier.map((uid) => [`An earlier control plane of this name (UID ${uid}):`, ...tableOf(uid)]);
  if (present) sections.push([...(earlier.length > 0 ? ['The current one:'] : []), ...tableOf(present)]);
  return sections.flatMap((lines) => ['', ...lines]).slice(1);
}
