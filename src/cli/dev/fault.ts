import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { folderName } from '../../../activities/local/object.js';
import { type LocalMachine, LocalMachines, POWERED_OFF } from '../../api/local.js';
import { Machines } from '../../api/machine.js';
import { refOf } from '../../api/objects.js';
import { groupOf } from '../../api/resource.js';
import type { Key, Kube } from '../../clients/kube/kube.js';
import { Box } from '../../local/box.js';
import { conditionOf, isTrue } from '../../objects/conditions.js';
import { InputError } from '../input-error.js';
import { type KubeOptions, withManagementToChange } from '../management.js';
import { printLines } from '../output.js';

export type Fault = 'power-off' | 'power-on' | 'cut-off' | 'heal';
type Options = KubeOptions & { dir: string; timeout: number };

const POLL_MS = 250;

/** Acts on the host itself and not through an object, as a real fault does. The provider notices what it can. */
export async function faultCommand(fault: Fault, name: string, options: Options): Promise<void> {
  const dir = resolve(options.dir);
  if (!options.kubeconfig && !existsSync(join(dir, 'env')))
    throw new InputError(`no quorate dev is running in ${dir}. Source the env file of one, or pass its --dir.`);
  // KUBECONFIG may well point at the workload cluster, for a person who is watching its Nodes.
  const kubeconfig = options.kubeconfig ?? join(dir, 'management', 'kubeconfig');
  await withManagementToChange({ ...options, kubeconfig }, async ({ kube, namespace }) => {
    const machine = { namespace, name };
    const local = await localMachineOf(kube, machine);
    const box = new Box(dir, folderName(refOf(local)));
    if (box.state() === 'absent') throw new Error(`Machine ${name} has no host in ${dir}. ${whyHostless(local)}`);
    const outcome = await act(fault, box);
    if (fault === 'power-off' || fault === 'power-on') {
      const deadline = Date.now() + options.timeout;
      while (!(await conditionsShow(kube, machine, local, fault === 'power-off'))) {
        if (Date.now() >= deadline)
          throw new Error(
            `the host of Machine ${name} ${outcome}, but its conditions do not say so yet. See the logs in ${dir}.`,
          );
        await sleep(POLL_MS);
      }
    }
    printLines([`The host of Machine ${namespace}/${name} ${outcome}.`]);
  });
}

async function localMachineOf(kube: Kube, { namespace, name }: Key): Promise<LocalMachine> {
  const machine = await kube.get(Machines, { namespace, name });
  if (!machine) throw new Error(`namespace ${namespace} has no Machine ${name}`);
  const host = machine.spec.infrastructureRef;
  if (host.kind !== LocalMachines.kind || host.apiGroup !== groupOf(LocalMachines))
    throw new InputError(`Machine ${name} is not a local machine: its host is ${host.kind} ${host.name}`);
  const local = await kube.get(LocalMachines, { namespace, name: host.name });
  if (!local) throw new Error(`Machine ${name} has no host: LocalMachine ${host.name} does not exist`);
  return local;
}

function whyHostless(local: LocalMachine): string {
  if (isTrue(local, 'Ready')) return 'Is that the folder of this management cluster?';
  return conditionOf(local, 'Ready')?.message ?? 'It has not been made yet.';
}

/** Resolves with the end of a sentence about the host. */
async function act(fault: Fault, box: Box): Promise<string> {
  const wasOff = box.state() === 'poweredOff';
  const wasCutOff = box.isCutOff();
  switch (fault) {
    case 'power-off':
      await box.powerOff();
      return wasOff ? 'was already powered off' : 'is powered off';
    case 'power-on':
      await box.powerOn();
      return `${wasOff ? 'is powered on' : 'was already on'}${wasCutOff ? ', and is still cut off' : ''}`;
    case 'cut-off':
      await box.plug(false);
      return wasCutOff ? 'was already cut off' : 'is cut off from its network';
    case 'heal':
      await box.plug(true);
      return `${wasCutOff ? 'is connected again' : 'was not cut off'}${wasOff ? ', and is still powered off' : ''}`;
  }
}

/** An object that has gone shows nothing, and nobody updates a Machine that is paused. */
async function conditionsShow(kube: Kube, key: Key, { metadata }: LocalMachine, off: boolean): Promise<boolean> {
  const [local, machine] = await Promise.all([kube.get(LocalMachines, metadata), kube.get(Machines, key)]);
  const conditions = [
    local && conditionOf(local, 'Ready'),
    machine && !isTrue(machine, 'Paused') ? conditionOf(machine, 'InfrastructureReady') : undefined,
  ];
  return conditions.every((condition) => !condition || (condition.reason === POWERED_OFF) === off);
}
