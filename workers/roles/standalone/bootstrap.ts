import { Clusters } from '../../../src/api/cluster.js';
import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Label } from '../../../src/api/names.js';
import { controllerOf, refersTo } from '../../../src/api/objects.js';
import { isLeaving } from '../../../src/standalone/bootstrap/token.js';
import { isControlPlaneMachine } from '../../../src/standalone/ownership.js';
import type { Watching } from '../../role.js';
import { follow, onRelevantChange } from './events.js';
import { clusterFields, metadataFields } from './fields.js';

export function watchBootstrapConfigs(watching: Watching): void {
  const configs = watching.informer(KubeadmConfigs);
  const wake = follow(watching, 'bootstrap', configs, (config) => [metadataFields(config), config.spec]);

  const machineFields = (machine: Machine): unknown => [
    machine.spec.version,
    machine.status?.nodeRef,
    isLeaving(machine),
    isControlPlaneMachine(machine),
    controllerOf(machine)?.kind,
  ];
  const machines = watching.informer(Machines);
  onRelevantChange(machines, machineFields, (machine) =>
    wake(machine, (config) => refersTo(machine.spec.bootstrap.configRef, config)),
  );
  // The init lock is free once its holder is gone.
  machines.onChange(({ object, after }) => {
    if (!after && isControlPlaneMachine(object)) wake(object, ({ status }) => !status?.dataSecretName);
  });
  onRelevantChange(watching.informer(Clusters), clusterFields, (cluster) =>
    wake(cluster, ({ metadata }) => metadata.labels?.[Label.clusterName] === cluster.metadata.name),
  );
}
