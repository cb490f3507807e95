import { Clusters } from '../../../src/api/cluster.js';
import { Secrets } from '../../../src/api/core.js';
import { MachinePools, Machines } from '../../../src/api/machine.js';
import { Annotation, Finalizer, HookPrefix } from '../../../src/api/names.js';
import { asController } from '../../../src/api/objects.js';
import { timestamp } from '../../../src/plan/conditions.js';
import { CLUSTER, configNamed, ENDPOINT, healthCheck, OF_CLUSTER, objectOf } from '../world/manifests.js';
import { addSecret } from '../world/running-cluster.js';
import type { Store } from '../world/store.js';
import { joinWorker, workerSpec } from '../world/worker.js';
import type { World } from '../world/world.js';

import { blow, duration, type Event, type Stage } from './stage.js';

export const OTHER_HOOK = `${HookPrefix.preTerminate}backup`;

function edit({ world }: Stage, spec: object): void {
  world.management.update(world.flavour.planes, world.flavour.planeName, { spec });
}

function annotate({ world }: Stage, name: string, annotation: string, value: string | null = ''): void {
  world.management.update(Machines, name, { metadata: { annotations: { [annotation]: value } } });
}

function storeOf(world: World, kind: string): Store {
  return ['Node', 'Pod', 'ClusterRoleBinding'].includes(kind) ? world.workload : world.management;
}

/** What people and other controllers do to objects. */
export const EDITS: Event[] = [
  [/^set version (\S+)$/, (stage, version) => edit(stage, { version: stage.world.flavour.version(version) })],
  [/^set cni (\S+)$/, (stage, cni) => edit(stage, { serverConfig: { cni: cni === 'original' ? null : cni } })],
  [/^set replicas (\d+)$/, (stage, count) => edit(stage, { replicas: Number(count) })],
  [
    /^set maxSurge (\d)$/,
    (stage, count) => edit(stage, stage.world.flavour.withStrategy({ rollingUpdate: { maxSurge: Number(count) } })),
  ],
  [
    /^set template (\S+)$/,
    (stage, name) => edit(stage, { machineTemplate: { spec: { infrastructureRef: { name } } } }),
  ],
  [
    /^set config (\S+)$/,
    (stage, name) => edit(stage, stage.world.flavour.withConfig(configNamed(name === 'original' ? undefined : name))),
  ],
  [
    /^set rollout after (\S+)$/,
    (stage, time) => edit(stage, { rollout: { after: timestamp(stage.world.clock.now + duration(time)) } }),
  ],
  [/^set spec (\{.*\})$/, (stage, patch) => edit(stage, JSON.parse(patch))],
  [
    /^set the endpoint$/,
    ({ world }) => world.management.update(Clusters, CLUSTER, { spec: { controlPlaneEndpoint: ENDPOINT } }),
  ],
  [
    /^(pause|resume) the cluster$/,
    ({ world }, verb) => world.management.update(Clusters, CLUSTER, { spec: { paused: verb === 'pause' } }),
  ],
  [
    /^patch (\w+) (\S+) (\{.*\})$/,
    ({ world }, kind, name, patch) => storeOf(world, kind).update({ kind }, name, JSON.parse(patch)),
  ],
  [/^delete ([A-Z]\w+) (\S+)$/, ({ world }, kind, name) => storeOf(world, kind).delete({ kind }, { name })],
  [
    /^add a worker (Machine|MachinePool) (\S+)$/,
    ({ world }, kind, name) => {
      const spec = workerSpec(name);
      world.management.create(
        objectOf(kind === 'Machine' ? Machines : MachinePools, { name, labels: OF_CLUSTER }, { spec }),
      );
    },
  ],
  [
    /^give secret (\S+) to the config of (\S+)$/,
    ({ world: { management, flavour } }, purpose, name) => {
      const owner = management.get(flavour.configs, name);
      management.update(Secrets, `${CLUSTER}-${purpose}`, {
        metadata: { ownerReferences: owner && [asController(owner)] },
      });
    },
  ],
  [
    /^start worker (\S+) with a boot of (\S+)$/,
    ({ world }, name, time) => void joinWorker(world, name, duration(time)),
  ],
  [/^create the cluster again$/, ({ world }) => world.beginAgain()],
  [/^add a health check$/, ({ world }) => world.management.create(healthCheck())],
  [
    /^delete the cluster$/,
    (stage) => {
      stage.world.management.update(Clusters, CLUSTER, { metadata: { finalizers: [Finalizer.cluster] } });
      stage.world.management.delete(Clusters, { name: CLUSTER });
      blow(stage);
    },
  ],
  [
    /^delete machine (.+)$/,
    (stage, names) => {
      for (const name of names.split(' ')) stage.world.management.delete(Machines, { name });
      blow(stage);
    },
  ],
  [
    /^delete secret (\S+)$/,
    ({ world }, purpose) => world.management.delete(Secrets, { name: `${CLUSTER}-${purpose}` }),
  ],
  [/^restore secret (ca|kubeconfig)$/, ({ world }, purpose) => addSecret(world, purpose as 'ca')],
  [/^choose (\S+) to leave$/, (stage, name) => annotate(stage, name, Annotation.deleteMachine)],
  [/^ask to remediate (\S+)$/, (stage, name) => annotate(stage, name, Annotation.remediateMachine)],
  [
    /^(add|remove) another party's hook on (\S+)$/,
    (stage, verb, name) => {
      annotate(stage, name, OTHER_HOOK, verb === 'add' ? '' : null);
      stage.world.lastBlowAt = stage.world.clock.now;
    },
  ],
];
