import { setTimeout as sleep } from 'node:timers/promises';
import { Clusters } from '../api/cluster.js';
import { type Machine, Machines } from '../api/machine.js';
import { Label } from '../api/names.js';
import { controllerOf, isControlledBy } from '../api/objects.js';
import { MachineDeployments, MachineSets } from '../api/pool.js';
import { isA } from '../api/resource.js';
import { argument } from '../api/text.js';
import { type Kube, KubeError } from '../clients/kube/kube.js';
import { distroFor } from '../control-plane/check/control-plane.js';
import { type Group, machinesBy } from '../control-plane/explain/summary.js';
import { poolRestartRequest } from '../control-plane/forecast/pool-restart.js';
import { type Request, replaceRequest, restartRequest } from '../control-plane/forecast/request.js';
import { type WorkerContext, workerRequest } from '../control-plane/forecast/worker-request.js';
import type { Annotations } from '../objects/audit.js';
import { auditing } from '../objects/audit.js';
import { presentOf } from './fleet.js';
import { forecastLines } from './forecast-text.js';
import { resourceFor } from './hold/targets.js';
import { InputError } from './input-error.js';
import { type KubeOptions, withManagementToChange } from './management.js';
import { isPolicyName, isPoolName, objectName } from './names.js';
import { type OutputOptions, printAs } from './output.js';
import { checkReason, type ReasonOptions, record, sign } from './signature.js';
import { findGroup } from './target.js';

/** Status is written often while a control plane changes, and each write makes ours conflict. */
const MAX_TRIES = 8;

interface Options extends KubeOptions, OutputOptions, ReasonOptions {
  dryRun?: boolean;
}

export function restartCommand(name: string, options: Options): Promise<void> {
  return ask('restart', name, options, async (kube, namespace) => {
    const owner = await findGroup(kube, namespace, name);
    if (!isA(MachineDeployments, owner)) return { ...restartRequest(await presentOf(kube, owner)), owner };
    // The name may have been meant for a control plane that has gone, or that this person may not see.
    if (!isPoolName(name))
      throw new InputError(
        `${name} is a worker pool. To set its spec.rollout.after, run: quorate restart -n ${argument(namespace)} pool/${name}`,
      );
    const [cluster, machines] = await Promise.all([
      kube.get(Clusters, { namespace, name: owner.spec.clusterName }),
      kube.list(Machines, { namespace, labels: { [Label.clusterName]: owner.spec.clusterName } }),
    ]);
    return { ...poolRestartRequest(owner, cluster, machinesBy(machines)(owner), Date.now()), owner };
  });
}

export function replaceCommand(name: string, options: Options): Promise<void> {
  return ask('replace', name, options, async (kube, namespace) => {
    if (isPoolName(name) || isPolicyName(name))
      throw new InputError(`replace takes a Machine's name. See: quorate explain ${name}`);
    const machine = await kube.get(Machines, { namespace, name: objectName(name) });
    if (!machine) throw new Error(`namespace ${namespace} has no Machine ${name}`);
    const owner = controllerOf(machine);
    const planes = owner && distroFor(owner.kind)?.controlPlanes;
    const plane = planes && (await kube.get(planes, { namespace, name: owner.name }));
    if (plane) return { ...replaceRequest(await presentOf(kube, plane), name), owner: plane };
    if (machine.metadata.labels?.[Label.controlPlane] !== undefined)
      return { refusal: 'it is a control plane Machine, and no control plane that Quorate runs owns it' };
    const context = await workerContextOf(kube, machine);
    return { ...workerRequest(machine, context), owner: context.pool };
  });
}

async function workerContextOf(kube: Kube, machine: Machine): Promise<WorkerContext> {
  const { namespace, name } = machine.metadata;
  const ofCluster = { namespace, labels: { [Label.clusterName]: machine.spec.clusterName } };
  const [cluster, sets, pools, machines] = await Promise.all([
    kube.get(Clusters, { namespace, name: machine.spec.clusterName }),
    kube.list(MachineSets, { namespace }),
    kube.list(MachineDeployments, { namespace }),
    kube.list(Machines, ofCluster),
  ]);
  const set = sets.find((candidate) => isControlledBy(machine, candidate));
  const pool = set && pools.find((candidate) => isControlledBy(set, candidate));
  const family = sets.filter((candidate) => candidate === set || (pool && isControlledBy(candidate, pool)));
  const others = machines.filter(
    (other) => other.metadata.name !== name && family.some((owner) => isControlledBy(other, owner)),
  );
  return { cluster, set, pool, others };
}

/**
 * The write is conditional on the object as it was checked, and after a conflict it is checked again. So it is after
 * throttling, since the check also depends on other Machines, which may have failed in the meantime.
 */
async function ask(
  action: 'restart' | 'replace',
  name: string,
  options: Options,
  evaluate: (kube: Kube, namespace: string) => Promise<Request & { owner?: Group }>,
): Promise<void> {
  checkReason(options);
  await withManagementToChange(options, async ({ kube, namespace }) => {
    const signature = options.dryRun ? {} : await sign(kube, options);
    for (let tries = 1; ; tries++) {
      kube.transport.serves = 'command';
      const request = await evaluate(kube, namespace);
      if ('refusal' in request) throw new Error(`cannot ${action} ${name}: ${request.refusal}`);
      const { write } = options.dryRun ? { write: undefined } : request;
      kube.transport.serves = 'worker';
      try {
        const entry = { action, subject: action === 'replace' ? name : undefined, ...signature };
        if (write?.verb === 'patch' && request.owner) {
          const { annotations: asked } = (write.patch.metadata ?? {}) as { annotations?: Annotations };
          const annotations = { ...asked, ...auditing(write.object, [entry], Date.now()) };
          await kube.patch(resourceFor(request.owner), write.object.metadata, {
            ...write.patch,
            metadata: { annotations },
          });
        } else if (write) {
          await kube.delete(Machines, write.object.metadata);
          if (request.owner) await record(kube, resourceFor(request.owner), request.owner, entry);
        }
        return report(request, write !== undefined, options);
      } catch (error) {
        if (!(error instanceof KubeError) || tries === MAX_TRIES) throw error;
        if (error.status === 429) await sleep(error.retryAfterMs);
        else if (error.reason !== 'Conflict') throw error;
      }
    }
  });
}

function report(request: Exclude<Request, { refusal: string }>, written: boolean, options: Options): void {
  const { machines, message, forecast } = request;
  printAs(options, { machines, written, message, ...forecast }, () => [
    message,
    ...(forecast ? ['', ...forecastLines(forecast)] : []),
    ...(options.dryRun ? ['', 'This was a dry run, and nothing was written.'] : []),
  ]);
}
