// A runtime extension that updates Machines in place, and core's calls of its hook UpdateMachine.
import { ConfigMaps, Nodes } from '../../../src/api/core.js';
import { ExtensionConfigs } from '../../../src/api/extension-config.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../../src/api/objects.js';
import { ExtensionUnreachable } from '../../../src/clients/kube/extension.js';
import { revisionOfMachine } from '../allowed-changes.js';
import { SECOND } from '../clock.js';
import { flagOf, ModelMachines, OLD_IMAGE, objectOf, revisionOf } from './manifests.js';
import type { World } from './world.js';

export const UPDATER_MODES = ['work', 'decline', 'fail', 'go down', 'hang', 'skip the kubelet'] as const;

const encoded = (patch: unknown) => ({ patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) });

export class Updater {
  mode: (typeof UPDATER_MODES)[number] = 'work';
  /** It declines these Machines, whatever its mode. */
  readonly declined = new Set<string>();
  /** Each Machine with each revision that it has offered for it. */
  readonly offers = new Set<string>();
  /** The Machines that it is working on. */
  readonly busy = new Set<string>();
  private status?: object;

  constructor(private readonly world: World) {}

  install(failurePolicy: string): void {
    const { management, plane } = this.world;
    const handlers = [{ name: 'can-update.updater', requestHook: { hook: 'CanUpdateMachine' }, failurePolicy }];
    management.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: plane.metadata.namespace } });
    management.create(objectOf(ExtensionConfigs, { name: 'updater' }));
    this.status = { handlers };
    this.discover();
  }

  /** Core does so again after a restore has dropped the status. */
  discover(): void {
    if (this.status) this.world.management.update(ExtensionConfigs, 'updater', { status: this.status });
  }

  /** It can change a version, a flag and an image, but no file. */
  canUpdate({ current, desired }): object {
    if (this.mode === 'go down') throw new ExtensionUnreachable('the connection was refused');
    if (this.mode === 'fail') throw new Error('it did not answer with Success');
    const { name } = current.machine.metadata;
    const [config, host] = [desired.bootstrapConfig.spec, desired.infrastructureMachine.spec];
    const isOld = [current.infrastructureMachine.spec.image, host.image].includes(OLD_IMAGE);
    if (this.mode === 'decline' || this.declined.has(name) || isOld) return {};
    const set = (path: string, value: unknown) => encoded([{ op: value ? 'add' : 'remove', path, value }]);
    if (config.files?.[0]?.path === current.bootstrapConfig.spec.files?.[0]?.path)
      this.offers.add(`${name} ${revisionOf(this.world.plane, desired.machine.spec.version, host.image, config)}`);
    return {
      machinePatch: set('/spec/version', desired.machine.spec.version),
      bootstrapConfigPatch: set('/spec/clusterConfiguration', config.clusterConfiguration),
      infrastructureMachinePatch: set('/spec/image', host.image),
    };
  }

  /** Core calls it once all three objects have the mark, and the Machine has the pending hook. */
  reconcile(machine: Machine): void {
    const { management, flavour } = this.world;
    const { name } = machine.metadata;
    if (!hasAnnotation(machine, Annotation.pendingHooks) || this.busy.has(name) || isDeleting(machine)) return;
    const parts = [machine, management.get(flavour.configs, name), management.get(ModelMachines, name)];
    if (!parts.every((part) => part && hasAnnotation(part, Annotation.updateInProgress))) return;
    this.busy.add(name);
    void this.update(machine).finally(() => this.busy.delete(name));
  }

  private async update(machine: Machine): Promise<void> {
    const { world } = this;
    const { clock, management, workload, flavour, random } = world;
    const { name } = machine.metadata;
    const [host, revision] = [world.hosts.get(name), revisionOfMachine(world, world.plane, machine)];
    const isWanted = (): boolean =>
      Boolean(world.plane) && !host.destroyed && !isDeleting(management.get(Machines, name) ?? machine);
    await clock.sleep(random?.between(SECOND, 20 * SECOND) ?? 5 * SECOND);
    while (isWanted() && (!host.reachable || ['hang', 'fail', 'go down'].includes(this.mode)))
      await clock.sleep(20 * SECOND);
    if (!isWanted()) return;
    const restart = (restarting: boolean): void => {
      world.invariants.harmed.add(name);
      world.lastBlowAt = clock.now;
      world.firstTroubleAt = Math.min(world.firstTroubleAt, clock.now);
      world.note('extension', `${name} ${restarting ? 'goes down' : 'is back'}`);
      host.set({ restarting });
    };
    const stored = workload.get(ConfigMaps, 'kubeadm-config')?.data?.ClusterConfiguration ?? '';
    const flag = flagOf(management.get(flavour.configs, name)?.spec.clusterConfiguration);
    if (!stored.includes(machine.spec.version) || !stored.includes(flag ?? ''))
      world.invariants.fail('housekeeping', `${name} is updated while kubeadm-config is that of another spec`);
    restart(true);
    await clock.sleep(random?.between(2 * SECOND, 70 * SECOND) ?? 30 * SECOND);
    restart(false);
    if (this.mode !== 'skip the kubelet') {
      host.kubeletVersion = machine.spec.version;
      workload.update(Nodes, host.nodeName, { status: { nodeInfo: { kubeletVersion: host.kubeletVersion } } });
    }
    host.certifiedAt = clock.now;
    await clock.sleep(5 * SECOND);
    world.madeFrom.set(name, revision);
    const annotations = { [Annotation.updateInProgress]: null, [Annotation.pendingHooks]: null };
    for (const kind of [Machines, ModelMachines, flavour.configs])
      management.update(kind, name, { metadata: { annotations } });
  }
}
