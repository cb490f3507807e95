import type { Machine } from '../../src/api/machine.js';
import { Annotation } from '../../src/api/names.js';
import { hasAnnotation, isDeleting } from '../../src/api/objects.js';
import { type ClusterRestore, ClusterRestores, hasEnded, restoreClaimOf } from '../../src/api/restore.js';
import { isTrue } from '../../src/objects/conditions.js';
import { SECOND } from './clock.js';
import type { Attempt } from './quorate/attempt.js';
import type { ModelMember } from './world/etcd.js';
import type { Host } from './world/host.js';
import { SeedHost } from './world/seed-host.js';
import type { World } from './world/world.js';

/** An election, and the infrastructure's report of a host's power, take up to this long. */
const NEWS_MS = 5 * SECOND;

export const isSeedMachine = (machine: Machine): boolean => hasAnnotation(machine, Annotation.seed);

const requestOf = ({ metadata, spec }: ClusterRestore): string => JSON.stringify([metadata.name, spec]);

/** Invariant 18, and where it makes an exception to the others. */
export class RestoreInvariants {
  /** The members whose hash has been asked for. */
  readonly compared = new Set<ModelMember>();
  /** The Machines that there were at a fence, but for its own seeds. */
  private readonly condemned = new Set<string>();
  /** By UID, each request as Quorate first saw it. */
  private readonly requests = new Map<string, string>();
  private readonly fenced = new Set<string>();
  /** The UID under which each request's data has served. */
  private readonly served = new Map<string, string>();
  /** The UID of the restore that each seed was made for. */
  private readonly seeds = new Map<string, string>();
  /** Seeds from which a cluster has been let grow. */
  private readonly confirmed = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly fail: (invariant: string, what: string) => void,
  ) {}

  /** It goes without a drain, and whatever etcd would lose. */
  exempts(name: string): boolean {
    const { etcd, hosts } = this.world;
    const hasPeers = etcd.members.length > 1 && etcd.members.includes(hosts.get(name)?.member);
    return this.condemned.has(name) || (this.seeds.has(name) && !this.confirmed.has(name) && !hasPeers);
  }

  onRecord(attempt: Attempt, before: ClusterRestore | undefined, after: ClusterRestore): void {
    const { world } = this;
    const { uid, name } = after.metadata;
    if (!before) this.fail('18 (consent)', `Quorate has created ${name}`);
    if (after.status?.id && !this.requests.has(uid)) this.requests.set(uid, requestOf(after));
    if (after.status?.fencedAt && !before?.status?.fencedAt) this.onFence(attempt, after);
    if (before && hasEnded(before) && before.status.phase !== after.status.phase)
      this.fail('18 (once)', `${name} goes on after it has ended`);
    for (const machine of after.status?.verified ?? []) {
      if (before?.status?.verified?.includes(machine)) continue;
      this.confirmed.add(machine);
      if (!world.etcd.restored?.holds(world.hosts.get(machine)?.member))
        this.fail('18 (proof)', `${machine} is said to hold the restored data, but does not`);
    }
    const blamed = isTrue(after, 'Blocked') && after.status.message.match(/^The seed (\w+) failed/)?.[1];
    const host = blamed && world.hosts.get(blamed);
    if (blamed && (!host || (host.stage === 'boot' && !host.isFaulty && !world.invariants.harmed.has(blamed))))
      this.fail('advice', `${blamed} is said to have failed, but has not`);
    if (after.status?.phase !== 'Done' || hasEnded(before)) return;
    if (this.served.get(this.requests.get(uid)) !== uid) this.fail('18 (proof)', `${name} is done, but never served`);
    this.needsProof(attempt, `${name} is done`);
  }

  private onFence(attempt: Attempt, restore: ClusterRestore): void {
    const { world } = this;
    const { spec, metadata, status } = restore;
    const what = `${metadata.name} passes its fence`;
    const request = this.requests.get(metadata.uid);
    if (isDeleting(restore) || request !== requestOf(restore)) this.fail('18 (consent)', `${what}, but was withdrawn`);
    if (this.served.has(request)) this.fail('18 (once)', `${what}, but has run before`);
    const old = world.machines.filter(({ metadata: { name } }) => this.seeds.get(name) !== metadata.uid);
    const unnamed = old.find((machine) => !spec.destroyMachines.includes(machine.metadata.name));
    if (unnamed && !isSeedMachine(unnamed))
      this.fail('18 (consent)', `${what}, but does not name ${unnamed.metadata.name}`);

    const isNews = world.lastBlowAt >= attempt.startedAt - NEWS_MS;
    const holders = [...world.hosts.values()].filter(
      (host) => host instanceof SeedHost && host.database?.restore === metadata.uid && (isNews || host.stage),
    );
    if (!spec.fenceFirst && holders.length === 0) this.fail('18 (disks)', `${what} while no new host holds the data`);
    if (world.etcd.hasQuorum() && !isNews && !spec.evenWithQuorum && attempt.soundVoters > attempt.voters.length / 2)
      this.fail('18 (consent)', `${what}, although the cluster has quorum`);
    if (world.linked && world.apiIsUp && !isNews && !attempt.unlucky && attempt.leader && !status.backupBefore)
      this.fail('18 (disks)', `${what} with no backup of a cluster that answers`);

    this.fenced.add(metadata.uid);
    for (const { metadata } of old) {
      this.condemned.add(metadata.name);
      world.invariants.harmed.add(metadata.name);
    }
    world.firstTroubleAt = Math.min(world.firstTroubleAt, world.clock.now);
  }

  onCreateSeed({ claimed }: Attempt, machine: Machine): void {
    const { name } = machine.metadata;
    const uid = claimed && restoreClaimOf(claimed)?.uid;
    if (!this.requests.has(uid)) this.fail('18 (consent)', `the seed ${name} is created without a ClusterRestore`);
    this.seeds.set(name, uid);
  }

  /** Of any Machine but a seed. */
  onCreate(attempt: Attempt, { metadata: { name } }: Machine): void {
    const { restored } = this.world.etcd;
    if (restored && !restored.isCut) this.fail('18 (raft log)', `${name} is created before the seed has cut its log`);
    if (this.isGrowing) this.needsProof(attempt, `${name} is created`);
  }

  onDelete(attempt: Attempt, { metadata: { name } }: Machine): void {
    const { hosts, invariants, etcd } = this.world;
    const host = hosts.get(name);
    if (this.condemned.has(name) || !(host instanceof SeedHost) || host.isFaulty || invariants.harmed.has(name)) return;
    if (this.exempts(name) && host.joined) this.fail('18 (disks)', `the seed ${name} is deleted, although it serves`);
    if (this.isGrowing && etcd.members.includes(host.member)) this.needsProof(attempt, `the seed ${name} is deleted`);
  }

  onRemoveMember(member: ModelMember): void {
    const { etcd } = this.world;
    const isProved = (one: ModelMember): boolean =>
      etcd.restored.holds(one) && (one === etcd.restored.seed || this.compared.has(one));
    if (this.isGrowing && !etcd.members.some((other) => other !== member && isProved(other)))
      this.fail('18 (proof)', `${member.name} is removed, and no other member is shown to hold the restored data`);
  }

  onServe(seed: SeedHost): void {
    const { world } = this;
    const what = `${seed.name} serves restored data`;
    const { restore: uid } = seed.database;
    const isGone = (host: Host): boolean => host.destroyed || world.offForGood.has(host.name);
    // One that only waits is checked in its turn.
    const isIdle = (host: Host): boolean => host instanceof SeedHost && !host.member;
    const old = [...world.hosts.values()].find((host) => !isGone(host) && !isIdle(host));
    if (old) this.fail('18 (fence)', `${what} while the host of ${old.name} is there`);
    if (!this.fenced.has(uid)) this.fail('18 (consent)', `${what} for a restore that has not passed its fence`);
    const request = this.requests.get(uid);
    if ((this.served.get(request) ?? uid) !== uid) this.fail('18 (once)', `${what} for a request that has run before`);
    if (world.etcd.restored && [...this.confirmed].some((name) => this.seeds.get(name) === uid))
      this.fail('18 (once)', `${what} that its restore has brought back already`);
    this.served.set(request, uid);
  }

  /** A restore is adding members to its seed. */
  get isGrowing(): boolean {
    const { management, plane } = this.world;
    const claimed = management
      .list(ClusterRestores)
      .find(({ metadata }) => metadata.uid === restoreClaimOf(plane)?.uid);
    return claimed?.status?.verified !== undefined && !hasEnded(claimed);
  }

  private needsProof({ voters }: Attempt, what: string): void {
    const { etcd, hosts, machines } = this.world;
    for (const machine of machines.filter((one) => !isDeleting(one))) {
      const { member } = hosts.get(machine.metadata.name) ?? {};
      if (!voters.includes(member) || !etcd.members.includes(member) || member === etcd.restored?.seed) continue;
      if (!this.compared.has(member) || !etcd.restored?.holds(member))
        this.fail('18 (proof)', `${what} before ${machine.metadata.name} is shown to hold the restored data`);
    }
  }
}
