import { KubeadmConfigs } from '../../../src/api/kubeadm-config.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { controllerOf, isDeleting } from '../../../src/api/objects.js';
import { type MachineDeployment, MachineDeployments, MachineSets } from '../../../src/api/pool.js';
import { ModelMachines } from '../world/manifests.js';
import { boundsOf } from './bounds.js';
import type { PoolWorld } from './world.js';

/** Each part of a Machine: what the pool's template asks of it, what it holds, and its name. */
const PARTS = [
  {
    resource: Machines,
    wanted: ({ version }) => version,
    held: ({ version }) => version,
    of: ({ metadata }) => metadata,
  },
  {
    resource: ModelMachines,
    wanted: ({ infrastructureRef }) => infrastructureRef.name,
    held: ({ image }) => image,
    of: ({ spec }) => spec.infrastructureRef,
  },
  {
    resource: KubeadmConfigs,
    wanted: ({ bootstrap }) => bootstrap.configRef.name,
    held: ({ preKubeadmCommands }) => preKubeadmCommands[0],
    of: ({ spec }) => spec.bootstrap.configRef,
  },
];

export function isHeld({ metadata }: MachineDeployment): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => /^(quorate\.dev\/hold$|hold\.quorate\.dev\/)/.test(key));
}

/** A held pool replaces no Machine for a rollout, and makes none of the new template. */
export class HoldInvariants {
  /** Every template that the pool has had, oldest first. */
  private readonly templates: object[];
  /** How many of them came before the holds that stand. */
  private beforeHold = Infinity;
  /** A restore loses which MachineSet is the older one. */
  private restored = false;

  constructor(private readonly world: PoolWorld) {
    this.templates = [world.pool.spec.template.spec];
    world.management.onChange((object) => {
      this.restored ||= world.restoring;
      if (object.kind !== MachineDeployments.kind) return;
      const pool = object as MachineDeployment;
      if (pool.spec.template.spec !== this.templates.at(-1)) this.templates.push(pool.spec.template.spec);
      const begun = isHeld(pool) && (world.restoring || world.management.list(MachineSets).length > 0);
      this.beforeHold = begun ? Math.min(this.beforeHold, this.templates.length) : Infinity;
    });
  }

  /** What is wrong with making this object. */
  onCreate({ kind, metadata, spec }): string | undefined {
    const part = PARTS.find(({ resource }) => resource.kind === kind);
    if (!part || this.beforeHold === Infinity) return undefined;
    const [history, value] = [this.templates.map(part.wanted), part.held(spec)];
    const running = this.live.flatMap(
      (machine) => this.world.management.get(part.resource, part.of(machine).name) ?? [],
    );
    const since = history.indexOf(value);
    const isNewer = !this.restored && running.some((other) => history.lastIndexOf(part.held(other.spec)) < since);
    return since >= this.beforeHold || isNewer
      ? `${kind} ${metadata.name} brings ${value} into a held pool`
      : undefined;
  }

  /** What is wrong with deleting a Machine that serves, and that nobody has marked or chosen. */
  onDelete(victim: Machine, staying: Machine[]): string | undefined {
    const { pool, setup } = this.world;
    const sets = new Set([victim, ...staying].map((machine) => controllerOf(machine)?.name));
    const size = sets.size > 1 && setup.strategy !== 'OnDelete' ? boundsOf(pool).most : pool.spec.replicas;
    return isHeld(pool) && staying.length < size ? `${victim.metadata.name} is replaced in a held pool` : undefined;
  }

  private get live(): Machine[] {
    return this.world.machines.filter((machine) => !isDeleting(machine));
  }
}
