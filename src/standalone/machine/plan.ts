import { Machines } from '../../api/machine.js';
import { Finalizer, Label } from '../../api/names.js';
import { asController, controllerOf, isDeleting } from '../../api/objects.js';
import { during, newCondition } from '../../objects/conditions.js';
import { guardParts, isOrphaning, keepMarker, releaseOrphaning, unguard } from '../cascade.js';
import { asLastingOwner, claim, edit } from '../ownership.js';
import { claimPart, isDone } from '../part.js';
import { type Effect, pauseOf, type RolePlan, type RoleStep, step } from '../plan.js';
import { departureOf } from './departure.js';
import { nodeSetup } from './node-setup.js';
import { machineStatus } from './status.js';
import { type MachineView, nodeOf } from './view.js';

export function planMachine(view: MachineView): RolePlan<'machine'> {
  const { machine, cluster } = view;
  const pause = pauseOf(machine, cluster);
  if (pause.status === 'True') {
    const finalizer = claim(Machines, machine, { finalizer: Finalizer.machine });
    const claiming = step<'machine'>('Claim', 'Add the finalizer', keepMarker(machine, view), finalizer);
    return { desiredConditions: [pause], step: claiming, state: pause.message };
  }
  if (isOrphaning(machine, Finalizer.machine, view)) return leaveBehind(view);

  const departure = isDeleting(machine) ? departureOf(view) : undefined;
  const deleting = during('Deleting', departure !== undefined, departure?.message, departure?.reason);
  const { status, desiredConditions, state, deadlines } = machineStatus(view, deleting);
  return {
    status: { ...status, ...(departure && { deletion: departure.startTimes }) },
    desiredConditions: [...desiredConditions, pause],
    // A host that is already booting may still bring a Node, which only its provider ID can find.
    step: departure ? (takeHost(view) ?? ownConfig(view) ?? departure.step) : arrival(view),
    state: departure?.message ?? state,
    deadlines: departure?.deadlines ?? deadlines,
  };
}

/** No drain and no hook: the host keeps running, with its Node and any etcd member. */
function leaveBehind(view: MachineView): RolePlan<'machine'> {
  const { machine, config, host } = view;
  const state = 'Nothing more is deleted with the Machine.';
  const effects = [unguard(host), unguard(config), ...releaseOrphaning(Machines, machine, Finalizer.machine, view)];
  return {
    desiredConditions: [newCondition('Deleting', true, 'Orphaning', state)],
    step: step('Release', 'Remove the finalizer', ...effects),
    state,
  };
}

function arrival(view: MachineView): RoleStep<'machine'> | undefined {
  const { machine, cluster, config, host } = view;
  const { clusterName } = machine.spec;
  // After a restore, a Machine that names its control plane or its set is about to be adopted by it.
  const { labels = {} } = machine.metadata;
  const standsAlone = !controllerOf(machine) && !(Label.controlPlaneName in labels) && !(Label.setName in labels);
  const owner = standsAlone ? asLastingOwner(cluster) : undefined;
  const joining = claim(Machines, machine, { clusterName, owner, finalizer: Finalizer.machine });
  const summary = `Join Cluster ${clusterName}, and add the finalizer`;
  const claiming = step<'machine'>('Claim', summary, keepMarker(machine, view), joining);
  if (claiming || !cluster) return claiming;

  const node = nodeOf(view);
  const parts = [config, host].filter((part) => part?.object);
  const belonging = { clusterName, owner: asController(machine), maker: controllerOf(machine) };
  const owning = parts.map((part) => claimPart(part, belonging));
  // In a foreground deletion the garbage collector would otherwise destroy the host at once, before any drain or hook.
  const guarding = guardParts(cluster, view, parts, cluster);
  return (
    step('OwnParts', `Own ${parts.map((part) => part?.title).join(' and ')}`, ...owning) ??
    step('OwnParts', 'Guard the host and the config against a foreground deletion', ...guarding) ??
    takeBootData(view) ??
    takeHost(view) ??
    (node && step('SetUpNode', `Label and taint Node ${node.metadata.name}`, nodeSetup(machine, node)))
  );
}

/** After a restore, only a config that has its Machine again owns its boot data, and takes that with it. */
function ownConfig({ machine, config }: MachineView): RoleStep<'machine'> | undefined {
  if (!machine.spec.bootstrap.dataSecretName || !config?.object || controllerOf(config.object)) return undefined;
  return step('OwnParts', `Own ${config.title}`, claimPart(config, { owner: asController(machine) }));
}

function takeBootData(view: MachineView): RoleStep<'machine'> | undefined {
  const { machine, config } = view;
  const dataSecretName = config?.object?.status?.dataSecretName;
  if (machine.spec.bootstrap.dataSecretName || !dataSecretName || !isDone(config, 'dataSecretCreated'))
    return undefined;
  const summary = `Hand the boot data in Secret ${dataSecretName} to the host`;
  return step('TakeBootData', summary, setSpec(view, { bootstrap: { dataSecretName } }));
}

function takeHost(view: MachineView): RoleStep<'machine'> | undefined {
  const { machine, host } = view;
  const providerID = host.object?.spec?.providerID;
  if (machine.spec.providerID || !providerID || !isDone(host, 'provisioned')) return undefined;
  return step('TakeHost', `Record that host ${providerID} is up`, setSpec(view, { providerID }));
}

function setSpec({ machine }: MachineView, spec: object): Effect {
  return edit(Machines, machine, { spec });
}
