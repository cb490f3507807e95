import { parse } from 'yaml';
import { Clusters } from '../../../src/api/cluster.js';
import { ConfigMaps, Secrets } from '../../../src/api/core.js';
import { MachinePools, Machines } from '../../../src/api/machine.js';
import { Annotation, Finalizer, HookPrefix, Label } from '../../../src/api/names.js';
import { asController } from '../../../src/api/objects.js';
import { secretData } from '../../../src/clients/kube/secret-data.js';
import { timestamp } from '../../../src/objects/conditions.js';
import {
  CLUSTER,
  configNamed,
  ENDPOINT,
  healthCheck,
  OF_CLUSTER,
  objectOf,
  templateNamed,
} from '../world/manifests.js';
import { addSecret, KEYS } from '../world/running-cluster.js';
import type { Store } from '../world/store.js';
import { joinWorker, workerSpec } from '../world/worker.js';
import type { World } from '../world/world.js';

import { blow, duration, type Event, type Stage } from './stage.js';

export const BY_HAND = 'by-hand.example';
export const OTHER_HOOK = `${HookPrefix.preTerminate}backup`;

function edit({ world }: Stage, spec: object): void {
  world.management.update(world.flavour.planes, world.flavour.planeName, { spec });
}

function annotate({ world }: Stage, name: string, annotation: string, value: string | null = ''): void {
  world.management.update(Machines, name, { metadata: { annotations: { [annotation]: value } } });
}

function annotatePlane({ world }: Stage, annotation: string, value: string | null): void {
  world.management.update(world.flavour.planes, world.flavour.planeName, {
    metadata: { annotations: { [annotation]: value } },
  });
}

function configure(stage: Stage, clusterConfiguration: object): void {
  edit(stage, { kubeadmConfigSpec: { clusterConfiguration } });
}

function storeOf(world: World, kind: string): Store {
  return ['Node', 'Pod', 'ClusterRoleBinding', 'ConfigMap'].includes(kind) ? world.workload : world.management;
}

/** What people and other controllers do to objects. */
export const EDITS: Event[] = [
  [/^defragment$/, (stage) => annotatePlane(stage, Annotation.defragment, String(stage.world.clock.now))],
  [/^defragment as (\S+)$/, (stage, request) => annotatePlane(stage, Annotation.defragment, request)],
  [
    /^leave a task from a clock that is (\S+) ahead$/,
    (stage, time) => {
      const at = timestamp(stage.world.clock.now + duration(time));
      const task = {
        id: '1',
        saga: 'defragmentation',
        summary: 'Defragment.',
        phase: 'running',
        at,
        timeoutMs: 600_000,
      };
      annotatePlane(stage, Annotation.task, JSON.stringify(task));
    },
  ],
  [/^cancel the defragmentation$/, (stage) => annotatePlane(stage, Annotation.defragment, null)],
  [
    /^defragmenting takes (\S+)$/,
    ({ world }, time) => Object.assign(world.defragmentation, { takesMs: duration(time) }),
  ],
  [/^fill the disk of (\S+)$/, ({ world }, name) => world.defragmentation.fullDisks.add(name)],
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
  [
    /^set flag (\S+)$/,
    (stage, name) =>
      configure(stage, { apiServer: name === 'original' ? null : { extraArgs: [{ name, value: '1' }] } }),
  ],
  [/^set dns (\S+)$/, (stage, imageTag) => configure(stage, { dns: { imageTag } })],
  [
    /^(hold|resume) rollouts$/,
    (stage, verb) => {
      annotatePlane(stage, Annotation.hold, verb === 'hold' ? 'freeze' : null);
      stage.world.lastBlowAt = stage.world.clock.now;
    },
  ],
  [/^annotate the control plane with (\S+?)=(.*)$/, (stage, name, value) => annotatePlane(stage, name, value || null)],
  [
    /^edit kubeadm-config by hand$/,
    ({ world: { workload } }) => {
      const stored = parse(workload.get(ConfigMaps, 'kubeadm-config')?.data?.ClusterConfiguration ?? '{}');
      const edited = { ...stored, apiServer: { ...stored.apiServer, certSANs: [BY_HAND] } };
      workload.update(ConfigMaps, 'kubeadm-config', { data: { ClusterConfiguration: JSON.stringify(edited) } });
    },
  ],
  [
    /^run a pool of (\S+)$/,
    (stage, version) => {
      const { management } = stage.world;
      const metadata = { name: 'pool-1', labels: { ...OF_CLUSTER, [Label.deploymentName]: 'pool' } };
      const status = { nodeRef: { name: metadata.name }, nodeInfo: { kubeletVersion: version } };
      management.update(Machines, metadata.name, { metadata: { finalizers: [] } });
      management.delete(Machines, metadata);
      management.create(objectOf(Machines, metadata, { spec: { ...workerSpec(metadata.name), version }, status }));
      stage.world.lastBlowAt = stage.world.clock.now;
    },
  ],
  [
    /^(delete|restore) template (\S+)$/,
    (stage, verb, name) => {
      const [{ management }, template] = [stage.world, templateNamed(name)];
      management.delete(template, { name });
      if (verb === 'restore') management.create(template);
      blow(stage);
    },
  ],
  [
    /^make the key of (\S+) (cut short|mismatched|empty|sound)$/,
    (stage, purpose, how) => {
      const { management, spoiledSecrets } = stage.world;
      if (!management.get(Secrets, `${CLUSTER}-${purpose}`)) return;
      management.update(Secrets, `${CLUSTER}-${purpose}`, { data: secretData({ 'tls.key': KEYS[how] }) });
      spoiledSecrets[how === 'sound' ? 'delete' : 'add'](purpose);
      blow(stage);
    },
  ],
  [
    /^add a host$/,
    ({ world }) => {
      world.hostLimit++;
      world.changed();
    },
  ],
  [
    /^(block|allow) the drain of (\S+)$/,
    ({ world }, verb, name) => {
      world.stuckDrains[verb === 'block' ? 'add' : 'delete'](name);
      world.changed();
    },
  ],
  [/^set spec (\{.*\})$/, (stage, patch) => edit(stage, JSON.parse(patch))],
  [
    /^set the endpoint$/,
    ({ world }) => world.management.update(Clusters, CLUSTER, { spec: { controlPlaneEndpoint: ENDPOINT } }),
  ],
  [
    /^(pause|resume) the cluster$/,
    ({ world }, verb) => {
      world.management.update(Clusters, CLUSTER, { spec: { paused: verb === 'pause' } });
      world.invariants.pausedAt = verb === 'pause' ? world.clock.now : Infinity;
    },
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
      stage.world.management.delete(Machines, { name: 'pool-1' });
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
    (stage, purpose) => {
      stage.world.management.delete(Secrets, { name: `${CLUSTER}-${purpose}` });
      if (purpose !== 'kubeconfig') stage.world.spoiledSecrets.add(purpose);
      blow(stage);
    },
  ],
  [
    /^restore secret (\S+)$/,
    ({ world }, purpose) => {
      world.management.delete(Secrets, { name: `${CLUSTER}-${purpose}` });
      world.spoiledSecrets.delete(purpose);
      addSecret(world, purpose as 'ca');
    },
  ],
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
