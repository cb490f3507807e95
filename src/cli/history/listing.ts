// Which of Temporal's runs belong to the control planes that were asked for.
import { Readable } from 'node:stream';
import type { Client } from '@temporalio/client';
import { causeOf } from '../../api/cause.js';
import type { ControlPlane } from '../../api/control-plane.js';
import { Namespaces } from '../../api/core.js';
import { Attribute } from '../../api/temporal/standing.js';
import { ignoring, type Reader } from '../../clients/kube/kube.js';
import { managementOf, taskQueueOf } from '../../sdk/address.js';
import { type Run, runsOf } from '../../sdk/runs.js';
import { shortened } from '../../sdk/workflow-id.js';
import { printWarning } from '../output.js';
import { refusalIn, within } from './temporal.js';
import { unlistedRuns } from './unlisted-runs.js';

export const LISTING_MS = 30_000;
const LONG_LISTING_MS = 120_000;

export interface Named {
  namespace: string;
  name: string;
  /** Absent when no such control plane exists now. */
  uid?: string;
  /** Absent for a user who may not read `kube-system`. */
  management?: string;
}

export interface Fleet {
  planes: ControlPlane[];
  /** Also the control planes that are gone from this namespace, or from any. No label can select those. */
  gone?: { namespace?: string; management?: string };
}

/** What stands for the management cluster in a workflow's ID. */
export async function readManagementId(kube: Reader): Promise<string | undefined> {
  const system = await kube.get(Namespaces, { name: 'kube-system' }).catch(ignoring('Forbidden'));
  return system?.metadata.uid && managementOf(taskQueueOf(system.metadata.uid));
}

export async function runsOfNamed(client: Client, subject: Named): Promise<Run[]> {
  const runs = await within(client, LISTING_MS, () => ownRuns(client, subject)).catch((error: unknown) =>
    within(client, LONG_LISTING_MS, () => instead(client, subject, error)),
  );
  return runs.map((run) => renamed(run, subject.uid && subject.name));
}

/** With one query, however many they are. */
export async function runsOfFleet(client: Client, { planes, gone }: Fleet): Promise<Run[]> {
  if (!gone && planes.length === 0) return [];
  const [only, other] = new Set(planes.map(({ metadata }) => metadata.namespace));
  const namespace = gone ? gone.namespace : other ? undefined : only;
  const listed: Run[] = await within(client, LONG_LISTING_MS, () =>
    Readable.from(runsOf(client, { namespace })).toArray(),
  );
  const uids = new Set(planes.map(({ metadata }) => metadata.uid));
  const present = listed.filter(({ address }) => uids.has(address.uid));
  // No other management cluster has an object with such a UID.
  const ours = gone && (gone.management ?? managementOf(present[0]?.address.taskQueue ?? ''));
  const names = new Map(planes.map(({ metadata: { name } }) => [shortened(name), name]));
  return (ours ? listed.filter(({ address }) => managementOf(address.taskQueue) === ours) : present).map((run) =>
    renamed(run, names.get(run.address.name)),
  );
}

/** A workflow's ID may have a long name shortened. */
function renamed(run: Run, name: string | undefined): Run {
  return name ? { ...run, address: { ...run.address, name } } : run;
}

async function ownRuns(client: Client, { namespace, name, uid, management }: Named): Promise<Run[]> {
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
async function instead(client: Client, { namespace, name, uid, management }: Named, error: unknown): Promise<Run[]> {
  if (!uid || !management) throw error;
  const runs = await unlistedRuns(client, { namespace, name, uid }, management);
  const cause = causeOf(refusalIn(error) ?? error);
  printWarning(
    `Temporal does not list workflows (${cause}), so runs from before this one's last restart are left out.`,
  );
  return runs;
}
