import { MachineDeployments } from '../../api/pool.js';
import { isA } from '../../api/resource.js';
import type { KubeClient } from '../../clients/kube/client.js';
import { ignoring } from '../../clients/kube/kube.js';
import { isKubernetesName } from '../../sdk/address.js';
import { findPlane, NoControlPlane } from '../fleet.js';
import { InputError } from '../input-error.js';
import { checkNamespace, type KubeOptions, withManagement } from '../management.js';
import { type OutputOptions, printAs, printWarning } from '../output.js';
import { findGroup, findPolicy, isPolicyName } from '../target.js';
import { type TemporalOptions, temporalTarget } from '../temporal-settings.js';
import { readManagementId } from './listing.js';
import { fleetReport } from './of-fleet.js';
import { planeReport } from './of-plane.js';
import { policyReport } from './of-policy.js';
import { poolReport } from './of-pool.js';
import { linesOf, type Question, type Report, recordedFor, type Trail } from './report.js';

interface Options extends KubeOptions, TemporalOptions, OutputOptions, Partial<Question> {
  allNamespaces?: boolean;
  selector?: string;
}

export async function historyCommand(name: string | undefined, options: Options): Promise<void> {
  const { allNamespaces, selector, steps, since = -Infinity } = options;
  if (name !== undefined && (allNamespaces || selector !== undefined))
    throw new InputError('give a name, or else --selector, --all-namespaces or both');
  const target = temporalTarget(options);
  const report = await withManagement(options, ({ kube, namespace }): Promise<Report<Trail, object>> => {
    checkNamespace(namespace);
    return name === undefined
      ? fleetReport(kube, { namespace: allNamespaces ? undefined : namespace, selector }, { steps, since })
      : namedReport(kube, namespace, name, { steps, since });
  });
  const { known, warnings } = report;
  for (const warning of warnings) printWarning(`quorate: ${warning}`);
  const recorded = await recordedFor(report, target).catch((error: unknown) => {
    if (known.audit?.[0]) printAs(options, known, () => linesOf(report, known));
    throw error;
  });
  printAs(options, { ...known, ...recorded }, () => linesOf(report, known, recorded));
}

async function namedReport(
  kube: KubeClient,
  namespace: string,
  name: string,
  question: Question,
): Promise<Report<Trail, object>> {
  if (isPolicyName(name)) return policyReport(kube, await findPolicy(kube, name), question);
  const group = name.includes('/') ? await findGroup(kube, namespace, name) : undefined;
  if (group && isA(MachineDeployments, group)) return poolReport(group, question);
  if (!group && !isKubernetesName(name)) throw new InputError(`${JSON.stringify(name)} is not a name in Kubernetes`);

  const management = await readManagementId(kube);
  try {
    const plane = group ?? (await findPlane(kube, namespace, name));
    const { name: own, uid } = plane.metadata;
    return await planeReport(kube, { namespace, name: own, uid, management }, plane, question);
  } catch (error) {
    if (!(error instanceof NoControlPlane)) throw error;
    const pool = await kube.get(MachineDeployments, { namespace, name }).catch(ignoring('Forbidden'));
    if (pool) return poolReport(pool, question);
    // One that was deleted has a history too, but only the management cluster's identity can tell it from another of that name.
    if (!management) throw error;
    return planeReport(kube, { namespace, name, management }, undefined, question);
  }
}
