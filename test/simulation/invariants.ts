import { Clusters } from '../../src/api/cluster.js';
import type { ControlPlane } from '../../src/api/control-plane.js';
import { Nodes, Secrets } from '../../src/api/core.js';
import { isGuard } from '../../src/api/deletion-guard.js';
import { type Machine, Machines } from '../../src/api/machine.js';
import type { KubeObject } from '../../src/api/meta.js';
import { Annotation, HookPrefix, Label } from '../../src/api/names.js';
import { annotationOf, hasAnnotation, isControlledBy, isDeleting } from '../../src/api/objects.js';
import { isA } from '../../src/api/resource.js';
import { type ClusterRestore, ClusterRestores } from '../../src/api/restore.js';
import type { Decision, StepReport } from '../../src/api/temporal/decision.js';
import { conditionOf, isFalse, isTrue } from '../../src/objects/conditions.js';
import type { Outcome } from '../../workflows/engine/engine.js';
import { noReplacement, revisionOfMachine, unallowedMachine, unallowedWrite } from './allowed-changes.js';
import { beyondCaches } from './cached-writes.js';
import { MINUTE } from './clock.js';
import { joinAddressInUse, wrongAddress } from './join-addresses.js';
import type { Attempt } from './quorate/attempt.js';
import { isSeedMachine, RestoreInvariants } from './restore-invariants.js';
import { SpaceInvariants } from './space-invariants.js';
import { untruth } from './truth.js';
import {
  growsBesideUpdate,
  isHandedToCore,
  restsOnUpdate,
  unallowedUpdate,
  unsafeUpdate,
} from './update-invariants.js';
import type { ModelMember } from './world/etcd.js';
import { CANARY, maxSurgeOf, SERVER_CONFIG } from './world/flavour.js';
import type { Host } from './world/host.js';
import { CLUSTER, ModelMachines, revisionOf } from './world/manifests.js';
import { asksForRemoval } from './world/rke2-servers.js';
import { SeedHost } from './world/seed-host.js';
import type { World } from './world/world.js';

const HEALTH = [
  'APIServerPodHealthy',
  'ControllerManagerPodHealthy',
  'SchedulerPodHealthy',
  'EtcdPodHealthy',
  'EtcdMemberHealthy',
  'AgentHealthy',
];

/** Judges each effect of Quorate's by the world's true state, as it happens. The numbers are the design's. */
export class Invariants {
  violation?: string;
  /** Hosts that something has been done to, whose health may rightly be in doubt. */
  readonly harmed = new Set<string>();
  /** When the reads began on which each Machine was released. */
  private readonly releasedAt = new Map<string, number>();
  private readonly toldToStop = new Set<ModelMember>();
  /** Machines made like a sibling. Where a webhook has altered one, no stamp may show that a revert has made it current. */
  private readonly copies = new Set<string>();
  private initialisedBy?: Host;
  /** When the reads began on which Quorate last set about removing each member. */
  private readonly askedToRemove = new Map<ModelMember, number>();
  pausedAt = Infinity;

  readonly space: SpaceInvariants;
  readonly restore: RestoreInvariants;

  constructor(private readonly world: World) {
    this.space = new SpaceInvariants(world, (invariant, what) => this.fail(invariant, what));
    this.restore = new RestoreInvariants(world, (invariant, what) => this.fail(invariant, what));
  }

  fail(invariant: string, what: string): void {
    if (this.violation) return;
    this.violation = `${invariant}: ${what}`;
    this.world.note('VIOLATION', this.violation);
    this.world.clock.halt();
  }

  private report(breach: [string, string] | undefined): void {
    if (breach) this.fail(...breach);
  }

  onWrite(attempt: Attempt, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const object = after ?? before;
    if (!object || before === after) return;
    if (attempt.onCaches) this.report(beyondCaches(attempt, before, after));
    if (isA(ClusterRestores, object)) this.restore.onRecord(attempt, before as ClusterRestore, object);
    // A seed's Secret is no CA, and a restore that has ended clears up during a pause too.
    if ([object, ...(object.metadata.ownerReferences ?? [])].some(({ kind }) => kind === ClusterRestores.kind)) return;
    if (
      this.pausedAt < attempt.startedAt &&
      (!before || !after || before.metadata.deletionTimestamp !== after.metadata.deletionTimestamp)
    )
      this.fail('pause', `${object.kind} ${object.metadata.name} is made or deleted while the cluster is paused`);
    if (['ConfigMap', 'DaemonSet', 'Deployment'].includes(object.kind) && this.isForeseeable(attempt.startedAt))
      this.report(unallowedWrite(this.world, before, object));
    if (isA(this.world.flavour.configs, object) && before && isMarked(object) && !isMarked(before))
      this.onUpdateBegun(attempt, object);
    if (isA(this.world.flavour.planes, object)) this.onPlane(attempt, before as ControlPlane, object);
    else if (isA(Machines, object))
      this.onMachine(attempt, before as Machine | undefined, after as Machine | undefined);
    else if (
      isA(this.world.flavour.configs, object) &&
      !before &&
      (object.spec.preKubeadmCommands ?? object.spec.preRKE2Commands)?.[0] !== CANARY
    )
      this.fail('13 (passed through)', 'a bootstrap config does not have the commands of the spec');
    else if (isA(Nodes, object) && asksForRemoval(object) && !asksForRemoval(before)) this.onRequest(attempt, object);
    else if (
      isA(Secrets, object) &&
      !before &&
      !isGuard(object) &&
      this.initialisedBy &&
      !/(kubeconfig|ca-rotation)$/.test(object.metadata.name)
    )
      this.fail('7 (one CA)', `${object.metadata.name} was made for a cluster that has held data`);
  }

  private onUpdateBegun(attempt: Attempt, { metadata: { name } }: KubeObject): void {
    const plane = this.claimOf(attempt, `the update of ${name} begins`);
    if (!plane) return;
    this.world.updatesBegun.add(`${name} ${revisionOf(plane)}`);
    this.report(unallowedUpdate(plane, name));
  }

  onInit(host: Host): void {
    // A first Machine may be replaced until anybody could have known that it had come up.
    const earlier = this.initialisedBy;
    if (earlier && !this.releasedAt.has(earlier.name))
      this.fail('7 (one init)', `${host.name} initialises a cluster that has held data`);
    this.initialisedBy = host;
  }

  onRemoveMember(attempt: Attempt, id: string): void {
    const { etcd, hosts, management, drained } = this.world;
    const member = etcd.members.find((candidate) => candidate.id === id);
    const host = [...hosts.values()].find((candidate) => candidate.member === member);
    if (!member || !host) return;
    const what = `the member of ${host.name} is removed`;
    this.claimOf(attempt, what);
    this.restore.onRemoveMember(member);
    const machine = management.get(Machines, host.name);
    // A released Machine may go between the reads and the removal, while its Node lingers.
    const gone = !host.node || this.releasedAt.has(host.name);
    const nobodys = !machine && !etcd.isConnected(member) && gone;
    if (!(machine && isDeleting(machine)) && !nobodys && this.isForeseeable(attempt.startedAt))
      this.fail('3 (whose member)', `${what}, but is neither leaving nor nobody's`);
    if (!this.isForeseeable(attempt.startedAt)) return;
    if (!member.isLearner && !this.canSpare(member))
      this.fail('1 (quorum)', `${what}, which leaves no quorum of sound voters`);
    if (
      attempt.voters.includes(member) &&
      etcd.isSound(member) &&
      member.connectedAt < attempt.startedAt &&
      !this.toldToStop.has(member)
    )
      this.onVoterLeaving(attempt, host, what);
    if (
      machine &&
      hasAnnotation(machine, this.world.flavour.hook) &&
      (!drained.has(host.name) || otherHooks(machine, this.world.flavour.hook))
    )
      this.fail('4 (order)', `${what} before the drain and the other hooks are done`);
    const leaving = this.askedToLeave(host);
    if (leaving) this.fail('1 (one change)', `${what} while RKE2 is asked to remove ${leaving.name}`);
    this.needsNoJoiner(host, what);
    const askable =
      !attempt.unlucky && !this.harmed.has(host.name) && host.registeredAt < attempt.startedAt && host.node;
    // One that has been told to stop may be elected again in its last moments.
    if (etcd.leader === member && attempt.leader === member && askable && !this.toldToStop.has(member))
      this.fail('4 (order)', `${what} while it leads`);
  }

  onDefragment(attempt: Attempt, member: ModelMember): void {
    const { etcd, plane } = this.world;
    const what = `${member.name} is defragmented`;
    if (!hasAnnotation(plane, Annotation.task)) this.fail('long task', `${what} without a claim`);
    if (etcd.members.some((other) => other.defragmenting)) this.fail('1 (quorum)', `${what} while one still is`);
    this.space.onDefragment(attempt, member);
    if (!this.isForeseeable(attempt.startedAt)) return;
    const hasSuccessor = attempt.soundVoters > 1 && !attempt.unlucky && this.world.setup.metrics;
    const full = attempt.wasFull || etcd.isFull;
    if ((full ? hasSuccessor : etcd.voters.length > 1) && etcd.leader === member && attempt.leader === member)
      this.fail('4 (order)', `${what} while it leads`);
    // An etcd that is full is not working, and no join or repair ends before it has room.
    if (full) return;
    if (this.world.machines.some(isHandedToCore)) this.fail('1 (one change)', `${what} during an in-place update`);
    if (!etcd.members.every(etcd.isSound)) this.fail('1 (quorum)', `${what} while another member is down`);
    if (etcd.voters.length < 3) this.fail('1 (quorum)', `${what}, but etcd cannot spare it`);
    if (this.joiners().length > 0) this.fail('1 (one change)', `${what} during a join`);
  }

  /** Quorate does not ask an external etcd. */
  private get showsAlarm(): boolean {
    return this.world.etcd.hasAlarm && !this.world.setup.externalEtcd;
  }

  private canSpare(member: ModelMember | undefined, deadJoiners = 0): boolean {
    const { voters, isSound } = this.world.etcd;
    const rest = voters.filter((voter) => voter !== member);
    return rest.filter(isSound).length > (rest.length + deadJoiners) / 2;
  }

  private onVoterLeaving(attempt: Attempt, host: Host, what: string): void {
    const { world } = this;
    const plane = attempt.claimed;
    // Without the leader's metrics, one that cannot be asked may as well be dead.
    const unasked = attempt.unlucky || host.registeredAt >= attempt.startedAt || this.harmed.has(host.name);
    if (!plane || (!world.setup.metrics && unasked)) return;
    this.report(restsOnUpdate(world, host.member, what));
    const joiner = this.joiners().find((other) => other !== host);
    const unseen = joiner && !joiner.member && !joiner.node && joiner.stage !== 'start';
    if (joiner && !(unseen && this.canSpare(host.member, 1)))
      this.fail('1 (one change)', `${what} while ${joiner.name} joins`);
    // An RKE2 server stops when its Node is deleted, whatever Quorate does.
    if (this.releasedAt.has(host.name) || (host.node && isDeleting(host.node))) return;
    const staying = this.machinesOf(plane).filter((other) => !isDeleting(other)).length;
    const hostless = this.machinesOf(plane).filter(
      (other) => !isDeleting(other) && !world.hosts.has(other.metadata.name),
    );
    const obstacle =
      staying < plane.spec.replicas
        ? noReplacement(world, plane)
        : staying - hostless.length < plane.spec.replicas && world.spoiledSecrets.size > 0 && 'a CA is not usable';
    if (obstacle) this.fail('14 (replacement)', `${what}, although ${obstacle}`);
    // Nothing shows that a voter without a Node is alive while the leader cannot be asked.
    const leaderIsDeaf =
      attempt.leader && [...world.deafKubelets].some((name) => world.hosts.get(name)?.member === attempt.leader);
    if (leaderIsDeaf && !host.node) return;
    if (world.etcd.voters.length < plane.spec.replicas && staying < plane.spec.replicas)
      this.fail('14 (successor)', `${what} before the last one to leave has a successor`);
  }

  onDestroy(host: Host): void {
    const { etcd, plane } = this.world;
    const releasedAt = this.releasedAt.get(host.name);
    if (!plane || isDeleting(plane) || releasedAt === undefined || !this.isForeseeable(releasedAt)) return;
    const survivors = etcd.voters.filter((voter) => voter !== host.member && etcd.isConnected(voter));
    const known = hasAnnotation(plane, Annotation.initialized);
    if (known && etcd.hasQuorum() && survivors.length <= etcd.voters.length / 2)
      this.fail('1 (quorum)', `${host.name} is destroyed with a vote that etcd needs`);
  }

  onPayload(summary: string, outcome: Outcome<unknown>): void {
    const value = outcome.ok ? (outcome.value as Partial<Decision & StepReport> | null) : undefined;
    if (`${summary}${outcome.ok ? (value?.decision ?? value)?.next?.reason : outcome.cause}`.includes('canary'))
      this.fail('10 (secrets)', 'a payload holds a secret');
  }

  /** Nothing has broken since the reads began, so they showed all there was to know. */
  private isForeseeable(readAt: number): boolean {
    return this.world.lastBlowAt < readAt;
  }

  /** The servers may carry a request out at once, so it is judged as the removal itself. */
  private onRequest(attempt: Attempt, node: KubeObject): void {
    const { member } = this.world.hostOf(node.metadata.name) ?? {};
    if (!member) return;
    this.onRemoveMember(attempt, member.id);
    this.toldToStop.add(member);
    const { voters, isConnected } = this.world.etcd;
    const others = voters.filter((voter) => voter !== member && isConnected(voter));
    if (others.length <= voters.length / 2 && this.isForeseeable(attempt.startedAt))
      this.fail('1 (quorum)', `${node.metadata.name} is told to stop with a vote that etcd needs`);
  }

  private askedToLeave(except?: Host): Host | undefined {
    const { hosts, etcd } = this.world;
    return [...hosts.values()].find(
      (host) => host !== except && !host.destroyed && etcd.members.includes(host.member) && asksForRemoval(host.node),
    );
  }

  private needsNoJoiner(host: Host, what: string): void {
    const joiner = this.harmed.has(host.name) ? undefined : joinAddressInUse(this.world, host);
    if (joiner) this.fail('join addresses', `${what} while ${joiner} joins through it`);
  }

  private joiners(): Host[] {
    return [...this.world.hosts.values()].filter(
      (host) =>
        host.stage &&
        !(host instanceof SeedHost) &&
        !this.restore.exempts(host.name) &&
        (host.member?.isLearner ?? true) &&
        // A member that has started cannot come back once it is removed.
        !(host.member?.name && !this.world.etcd.members.includes(host.member)) &&
        !this.releasedAt.has(host.name) &&
        this.world.management.get(Machines, host.name),
    );
  }

  private claimOf({ claimed, now }: Attempt, what: string): ControlPlane | undefined {
    const { plane } = this.world;
    const intent = JSON.parse((claimed && annotationOf(claimed, Annotation.intent)) ?? '{}');
    if (!(Date.parse(intent.expiresAt) > now())) this.fail('5 (intent)', `${what} without a live intent`);
    const busy = this.world.etcd.members.find(({ defragmenting }) => defragmenting);
    // The task's own timeout counts from its reads.
    const held = busy && this.world.clock.now < this.world.defragmentation.beganAt.get(busy) + 9 * MINUTE;
    if (held && plane && !isDeleting(plane)) this.fail('long task', `${what} while ${busy.name} is defragmented`);
    return claimed ?? plane;
  }

  private onPlane(attempt: Attempt, before: ControlPlane, plane: ControlPlane): void {
    if (before.status === plane.status) return;
    for (const type of ['Waiting', 'Blocked']) {
      const { status, message, lastTransitionTime } = conditionOf(plane, type) ?? {};
      if (status === 'True' && !(message && lastTransitionTime))
        this.fail('11 (waits)', `${type} does not say for what, or since when`);
      if (message?.includes('canary')) this.fail('10 (secrets)', 'a condition holds a secret');
    }
    // A pass on caches may not touch the addresses at all.
    const wrong =
      isDeleting(plane) || attempt.onCaches ? undefined : wrongAddress(this.world, before, plane, attempt.startedAt);
    if (wrong) this.fail('join addresses', wrong);
    const lie = this.isForeseeable(attempt.startedAt) && !this.world.restoring && untruth(this.world, plane, attempt);
    if (lie) this.fail('15 (status)', lie);
    const { observedGeneration, replicas, upToDateReplicas } = plane.status ?? {};
    const old = this.machinesOf(plane).find(
      // Only its host object says which template a Machine came from.
      ({ metadata: { name } }) =>
        this.world.madeFrom.get(name) !== revisionOf(plane) && this.world.management.get(ModelMachines, name),
    );
    if (
      old &&
      observedGeneration === plane.metadata.generation &&
      replicas &&
      upToDateReplicas === replicas &&
      replicas === this.machinesOf(plane).length &&
      this.isForeseeable(attempt.startedAt) &&
      !this.world.restoring
    )
      this.fail('status', `all Machines are called up to date, but ${old.metadata.name} is not`);
  }

  private onMachine(attempt: Attempt, before: Machine | undefined, after: Machine | undefined): void {
    if (!before && after) this.onCreate(attempt, after);
    else if (before && (!after || (isDeleting(after) && !isDeleting(before)))) this.onDelete(attempt, before);
    else if (
      before &&
      after &&
      hasAnnotation(before, this.world.flavour.hook) &&
      !hasAnnotation(after, this.world.flavour.hook)
    )
      this.onRelease(attempt, after);
    else if (before && after && isHandedToCore(after) && !isHandedToCore(before)) {
      this.claimOf(attempt, `${after.metadata.name} is updated in place`);
      this.report(unsafeUpdate(this.world, attempt, after, this.isForeseeable(attempt.startedAt)));
    } else if (before && after) this.onConditions(attempt, before, after);
    const member = after && this.world.hosts.get(after.metadata.name)?.member;
    if (member && attempt.claimed && annotationOf(attempt.claimed, Annotation.intent)?.includes('removeMember'))
      this.askedToRemove.set(member, attempt.startedAt);
  }

  private onConditions(attempt: Attempt, before: Machine, after: Machine): void {
    const { name } = before.metadata;
    if (isDeleting(after) || this.harmed.has(name) || !this.world.hosts.get(name)?.joined) return;
    for (const type of HEALTH) {
      if (!isTrue(before, type) || isTrue(after, type)) continue;
      if (type === 'EtcdMemberHealthy' && this.world.etcd.hasAlarm) continue;
      const graceHasPassed = this.world.firstTroubleAt + 5 * MINUTE - 1_000 <= this.world.clock.now;
      if (isFalse(after, type) ? this.isForeseeable(attempt.startedAt) : !graceHasPassed)
        this.fail('2 (unknown)', `${type} of the healthy ${name} became ${conditionOf(after, type)?.status}`);
    }
  }

  private onCreate(attempt: Attempt, machine: Machine): void {
    const { world } = this;
    const what = `${machine.metadata.name} is created`;
    const plane = this.claimOf(attempt, what);
    if (!plane) return;
    const isSeed = isSeedMachine(machine);
    world.madeFrom.set(machine.metadata.name, isSeed ? revisionOf(plane) : revisionOfMachine(world, plane, machine));
    if (world.madeFrom.get(machine.metadata.name) !== revisionOf(plane)) this.copies.add(machine.metadata.name);
    const most = (plane.spec.replicas ?? 1) + maxSurgeOf(plane);
    const machines = world.machines;
    if (machines.length > most)
      this.fail('5 (surge)', `${what} as one of ${machines.length}, where ${most} are allowed`);
    this.restore[isSeed ? 'onCreateSeed' : 'onCreate'](attempt, machine);
    if (isSeed) return;
    const founder = this.initialisedBy;
    if (machines.length === 1 && founder && !this.releasedAt.has(founder.name))
      this.fail('7 (one init)', `${what} to initialise a cluster that has held data`);
    if (machines.length === 1 || !this.isForeseeable(attempt.startedAt)) return;
    if (!world.management.get(Clusters, CLUSTER)?.status?.initialization?.controlPlaneInitialized)
      this.fail('7 (one init)', `${what} while the bootstrap provider would give it another init`);
    const serving = machines.filter((other) => other.metadata.name !== machine.metadata.name && !isDeleting(other));
    const current = serving.filter(
      (other) =>
        !isSeedMachine(other) &&
        !world.cas?.isOfEarlierPhase(other.metadata.name) &&
        world.madeFrom.get(other.metadata.name) === revisionOf(plane),
    );
    if (current.length >= (plane.spec.replicas ?? 1) && !plane.spec.rollout?.after)
      this.fail('6 (rollouts end)', `${what}, although enough Machines are current`);
    if (serving.length >= (plane.spec.replicas ?? 1) && this.showsAlarm)
      this.fail('rollout', `${what} for a rollout while etcd has an alarm`);
    const broken = serving.filter(({ metadata }) => {
      const host = world.hosts.get(metadata.name);
      return host?.defect === 'apiServer' && world.madeFrom.get(host.name) === revisionOf(plane);
    });
    // A surge Machine replaces one that a person has chosen to leave. Only those that stay have to be healthy.
    const isReplaced = broken.length === 1 && hasAnnotation(broken[0], Annotation.deleteMachine);
    if (serving.length >= (plane.spec.replicas ?? 1) && broken.length > 0 && !isReplaced && !plane.spec.rollout?.after)
      this.fail('rollout', `${what} for a rollout while ${broken[0].metadata.name} is unhealthy`);
    const unbooted = machines.find(
      ({ metadata }) =>
        metadata.name !== machine.metadata.name && !world.hosts.has(metadata.name) && !metadata.deletionTimestamp,
    );
    const joiner =
      unbooted?.metadata.name ??
      this.joiners().find((host) => !world.setup.externalEtcd || host.stage !== 'mark')?.name;
    if (joiner) this.fail('1 (one change)', `${what} while ${joiner} joins`);
    const stale = world.etcd.members.find((member) =>
      machines.every(({ metadata }) => world.hosts.get(metadata.name)?.member !== member),
    );
    if (stale) this.fail('3 (orphans first)', `${what} while member ${stale.name || stale.id} has no Machine`);
    const leaving = this.askedToLeave();
    if (leaving) this.fail('1 (one change)', `${what} while RKE2 is asked to remove ${leaving.name}`);
    if (world.servers && !annotationOf(machine, SERVER_CONFIG)?.includes(CANARY))
      this.fail('13 (passed through)', `${what} without the server configuration of the spec`);
    this.report(growsBesideUpdate(world, what) ?? unallowedMachine(world, plane, machine));
  }

  private onDelete(attempt: Attempt, machine: Machine): void {
    const { world } = this;
    const { name, creationTimestamp = '' } = machine.metadata;
    const plane = this.claimOf(attempt, `${name} is deleted`);
    if (plane && !isDeleting(plane)) this.restore.onDelete(attempt, machine);
    if (!plane || isDeleting(plane) || this.restore.exempts(name) || !this.isForeseeable(attempt.startedAt)) return;
    const active = this.machinesOf(plane).filter((other) => !isDeleting(other) && other.metadata.name !== name);
    const outdated =
      isSeedMachine(machine) ||
      world.cas?.isOfEarlierPhase(name) ||
      hasAnnotation(world.management.get(world.flavour.configs, name) ?? machine, Annotation.inPlaceUpdate) ||
      world.madeFrom.get(name) !== revisionOf(plane) ||
      (world.setup.webhook && this.copies.has(name)) ||
      creationTimestamp < (plane.spec.rollout?.after ?? '') ||
      plane.spec.rollout?.before;
    const surplus = active.length >= (plane.spec.replicas ?? 1);
    if (
      !outdated &&
      !surplus &&
      !isFalse(machine, 'HealthCheckSucceeded') &&
      !hasAnnotation(machine, Annotation.deleteMachine)
    )
      this.fail('2 (reasons)', `${name} is deleted, but is current, wanted and not marked`);
    if (isHandedToCore(machine) && !isFalse(machine, 'HealthCheckSucceeded'))
      this.fail('2 (reasons)', `${name} is deleted in the middle of its in-place update`);
    const { etcd } = world;
    const member = world.hosts.get(name)?.member;
    const unforced =
      world.hosts.get(name)?.joined &&
      world.hosts.get(name)?.servesApi &&
      !isFalse(machine, 'HealthCheckSucceeded') &&
      !this.harmed.has(name);
    if (outdated && !surplus && unforced && !this.joiners().length && this.showsAlarm)
      this.fail('rollout', `${name} is replaced while etcd has an alarm`);
    const rest = etcd.voters.filter((voter) => voter !== member);
    if (hasAnnotation(plane, Annotation.initialized) && rest.length < etcd.voters.length && !this.canSpare(member))
      this.fail('1 (quorum)', `${name} is deleted, but etcd cannot spare it`);
    const node = world.hosts.get(name)?.node;
    // An RKE2 server whose Node is being deleted is about to stop, whatever Quorate does.
    const votes = rest.length < etcd.voters.length && etcd.isSound(member) && node && !isDeleting(node);
    const obstacle = votes && !surplus && hasAnnotation(plane, Annotation.initialized) && noReplacement(world, plane);
    if (obstacle && (world.setup.metrics || !this.harmed.has(name)))
      this.fail('14 (replacement)', `${name} is deleted with a live vote, although ${obstacle}`);
  }

  private onRelease(attempt: Attempt, machine: Machine): void {
    const { name } = machine.metadata;
    const plane = this.claimOf(attempt, `${name} is released`);
    if (this.restore.exempts(name)) return;
    this.releasedAt.set(name, attempt.startedAt);
    const member = this.world.hosts.get(name)?.member;
    if (!plane || isDeleting(plane) || !hasAnnotation(plane, Annotation.initialized)) return;
    const host = this.world.hosts.get(name);
    if (host) this.needsNoJoiner(host, `${name} is released`);
    // After a removal whose outcome could not be read, the others have to be able to bear a dead voter.
    const bearable =
      (attempt.unanswered || attempt.unlucky) &&
      this.askedToRemove.has(member) &&
      (this.canSpare(member, 1) || !this.isForeseeable(this.askedToRemove.get(member)));
    // Nothing ties a dead member to a Machine that has neither a Node nor an address. It goes as an orphan.
    const nameless =
      !this.world.setup.addresses && !hasTellingNode(host) && member && !this.world.etcd.isConnected(member);
    if (
      !nameless &&
      member?.name &&
      this.world.etcd.voters.includes(member) &&
      member.connectedAt < attempt.startedAt - 20_000 &&
      !bearable
    )
      this.fail('4 (order)', `${name} is released while it has a vote`);
  }

  private machinesOf(plane: KubeObject): Machine[] {
    return this.world.machines.filter((machine) => isControlledBy(machine, plane));
  }
}

function otherHooks({ metadata }: Machine, ours: string): boolean {
  return Object.keys(metadata.annotations ?? {}).some((key) => key.startsWith(HookPrefix.preTerminate) && key !== ours);
}

/** One without a provider ID, the control plane label or its Machine's name might be any worker's. */
function hasTellingNode(host: Host | undefined): boolean {
  const { metadata, spec } = host?.node ?? {};
  return Boolean(
    metadata &&
      (spec?.providerID || Label.controlPlaneNode in (metadata.labels ?? {}) || metadata.name.startsWith(host.name)),
  );
}

function isMarked(object: KubeObject): boolean {
  return hasAnnotation(object, Annotation.updateInProgress);
}
