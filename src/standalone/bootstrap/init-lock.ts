import { type ConfigMap, ConfigMaps } from '../../api/core.js';
import { Label } from '../../api/names.js';
import { asOwner } from '../../api/objects.js';
import { edit, isControlPlaneMachine } from '../ownership.js';
import { type Effect, type RoleStep, step } from '../plan.js';
import type { BootstrapView, Sources } from './view.js';

const KEY = 'lock-information';

export function lockName(clusterName: string): string {
  return `${clusterName}-lock`;
}

/** Undefined when this Machine holds the lock, and so is the one to run `kubeadm init`. */
export function awaitInitLock(
  { config, machine, cluster }: BootstrapView,
  { lock, machines }: Sources,
): { message: string; step?: RoleStep<'bootstrap'> } | undefined {
  const { namespace, name: clusterName } = cluster.metadata;
  const { name } = machine.metadata;
  const { initConfiguration, joinConfiguration } = config.spec ?? {};
  // A restore drops the Cluster's status and perhaps the lock. A second `kubeadm init` would make a second cluster.
  const meantToJoin = !isControlPlaneMachine(machine) || (joinConfiguration?.controlPlane && !initConfiguration);
  if (meantToJoin) return { message: `Waiting for the control plane of Cluster ${clusterName} to be initialised.` };
  const others = machines.filter(({ metadata }) => metadata.name !== name);
  const first =
    others.find((other) => isControlPlaneMachine(other) && other.spec.bootstrap.dataSecretName) ??
    others.find(({ metadata }) => metadata.name === holderOf(lock));
  if (first)
    return {
      message: `Waiting for Machine ${first.metadata.name} to initialise the control plane. If it never will, delete it.`,
    };
  if (holderOf(lock) === name) return undefined;

  const data = { [KEY]: JSON.stringify({ machineName: name }) };
  const labels = { [Label.clusterName]: clusterName };
  const metadata = { namespace, name: lockName(clusterName), labels, ownerReferences: [asOwner(cluster)] };
  const object: ConfigMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
  const taking: Effect = lock ? edit(ConfigMaps, lock, { data }) : { verb: 'create', resource: ConfigMaps, object };
  return { message: 'Taking the init lock.', step: step('TakeInitLock', `Take the init lock for ${name}`, taking) };
}

export function holderOf(lock: ConfigMap | undefined): string | undefined {
  return lock?.data?.[KEY]?.match(/"machineName":\s*"([^"]*)"/)?.[1];
}
