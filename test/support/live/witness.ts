import { isDeepStrictEqual } from 'node:util';
import { causeOf } from '../../../src/api/cause.js';
import { Clusters } from '../../../src/api/cluster.js';
import { type Secret, Secrets } from '../../../src/api/core.js';
import { type KubeadmControlPlane, KubeadmControlPlanes } from '../../../src/api/kubeadm-control-plane.js';
import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation, HookPrefix, Label, secretName } from '../../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../../src/api/objects.js';
import { restoreClaimOf } from '../../../src/api/restore.js';
import type { DevFolder } from '../../../src/cli/demo/dev-folder.js';
import { Informer } from '../../../src/clients/kube/informer.js';
import { isFalse } from '../../../src/objects/conditions.js';
import { etcdMembers } from './etcdctl.js';

export const HOOK = `${HookPrefix.preTerminate}kcp-cleanup`;
const ETCD_DEADLINE_MS = 60_000;

/** The names of the Machines that each thing has happened to, in order. */
const noEvents = () => ({
  created: [] as string[],
  /** By a health check. */
  marked: [] as string[],
  deleted: [] as string[],
  released: [] as string[],
});

/** Watches the management cluster, and holds every change against the invariants that can be seen from outside. */
export class Witness {
  machines = noEvents();
  private readonly violations: string[] = [];
  private readonly inquiries: Promise<unknown>[] = [];
  private readonly stopping = new AbortController();
  private readonly lastSeen = new Map<string, Machine>();
  private readonly authorities = new Map<string, Secret['data']>();
  private readonly tamperings: Secret['data'][] = [];
  private mostMachines = Infinity;
  /** A restore destroys the old hosts with their votes. */
  private restoring = false;
  private askedForCas = false;

  constructor(
    private readonly dev: DevFolder,
    private readonly cluster: string,
  ) {
    const options = { selection: { namespace: 'default' }, signal: this.stopping.signal, onError: console.error };
    const connect = async () => dev.management;
    new Informer(connect, KubeadmControlPlanes, options).onChange(({ object }) => this.seePlane(object));
    const selection = { ...options.selection, labels: { [Label.controlPlane]: true } };
    new Informer(connect, Machines, { ...options, selection }).onChange(({ object, after }) =>
      this.seeMachine(object, !after),
    );
    new Informer(connect, Secrets, options).onChange(({ object, after }) => this.seeSecret(object, !after));
  }

  /** Forgets what has happened to Machines so far. */
  turnPage(): void {
    this.machines = noEvents();
  }

  /** A CA's Secret may take this data, since the story itself writes it. */
  excuse(data: Secret['data']): void {
    this.tamperings.push(data);
  }

  async verdict(): Promise<string[]> {
    await Promise.all(this.inquiries);
    return this.authorities.size > 0 ? this.violations : ['no CA was ever seen'];
  }

  stop(): void {
    this.stopping.abort();
  }

  private seePlane(plane: KubeadmControlPlane): void {
    const { spec } = plane;
    const claim = restoreClaimOf(plane);
    this.askedForCas = hasAnnotation(plane, Annotation.caRequest);
    this.restoring = claim !== undefined && !claim.restored;
    this.mostMachines = (spec.replicas ?? 1) + Number(spec.rollout?.strategy?.rollingUpdate?.maxSurge ?? 1);
  }

  private seeMachine(machine: Machine, gone: boolean): void {
    const { name } = machine.metadata;
    const before = this.lastSeen.get(name);
    if (gone) this.lastSeen.delete(name);
    else this.lastSeen.set(name, machine);
    const became = (is: (machine: Machine) => boolean) => is(machine) && !(before && is(before));

    if (!before) {
      this.machines.created.push(name);
      const { length } = [...this.lastSeen.values()].filter((seen) => !hasAnnotation(seen, Annotation.hostIsOff));
      if (length > this.mostMachines)
        this.violations.push(`${name} made ${length} Machines, where ${this.mostMachines} are allowed`);
    }
    if (became((seen) => isFalse(seen, 'HealthCheckSucceeded'))) this.machines.marked.push(name);
    if (became(isDeleting)) this.machines.deleted.push(name);
    if (before && hasAnnotation(before, HOOK) && (gone || !hasAnnotation(machine, HOOK))) {
      this.machines.released.push(name);
      if (!this.restoring) this.whileClusterStays(() => this.voteOf(machine));
    }
  }

  private async voteOf({ metadata: { name }, status }: Machine): Promise<string | undefined> {
    const { dev } = this;
    const members = await dev.until(`etcd to speak of ${name}`, ETCD_DEADLINE_MS, () => etcdMembers(dev.dir));
    const addresses = status?.addresses?.map(({ address }) => address) ?? [];
    const own = members.find((member) => member.name === name || addresses.includes(member.address));
    return own && !own.isLearner ? `the hook of ${name} was released while its member votes` : undefined;
  }

  private seeSecret({ metadata, data }: Secret, gone: boolean): void {
    const { name } = metadata;
    if (!(['ca', 'etcd', 'proxy', 'sa'] as const).some((purpose) => name === secretName(this.cluster, purpose))) return;
    if (!this.authorities.has(name)) this.authorities.set(name, data);
    if (hasAnnotation({ metadata }, Annotation.caPhase) && this.askedForCas) this.authorities.set(name, data);
    const allowed = [this.authorities.get(name), ...this.tamperings];
    if (!allowed.some((known) => isDeepStrictEqual(data, known))) this.violations.push(`Secret ${name} changed`);
    if (gone) this.whileClusterStays(async () => `Secret ${name} was deleted`);
  }

  /** A Cluster that is being deleted has no quorum and no CA to keep. */
  private whileClusterStays(findViolation: () => Promise<string | undefined>): void {
    const inquire = async () => {
      const cluster = await this.dev.management.get(Clusters, { namespace: 'default', name: this.cluster });
      return cluster && !isDeleting(cluster) ? findViolation() : undefined;
    };
    this.inquiries.push(
      inquire()
        .catch(causeOf)
        .then((violation) => violation && this.violations.push(violation)),
    );
  }
}
