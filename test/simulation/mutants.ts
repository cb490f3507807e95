/** A safety rule, and the edit of the source that disables it. */
export interface Mutant {
  rule: string;
  edits: [file: string, text: string, replacement: string][];
  /** The seeds and scenarios that are to catch it, if not those of one control plane. */
  stories?: 'pools' | 'space' | 'restore' | 'in-place' | 'ca';
  /** Words from the title of the one scripted story that is to catch it instead. */
  story?: string;
}

const mutant = (rule: string, ...edits: Mutant['edits']): Mutant => ({ rule, edits });
const ofPool = (rule: string, ...edits: Mutant['edits']): Mutant => ({
  rule: `Pools: ${rule}`,
  edits,
  stories: 'pools',
});
const ofFleet = (rule: string, story: string, ...edits: Mutant['edits']): Mutant => ({
  rule: `Fleet: ${rule}`,
  edits,
  story,
});
const ofHeldPool = (rule: string, story: string, ...edits: Mutant['edits']): Mutant => ({
  ...ofPool(rule, ...edits),
  story,
});
const ofSpace = (rule: string, ...edits: Mutant['edits']): Mutant => ({
  rule: `Space: ${rule}`,
  edits,
  stories: 'space',
});
const ofRestore = (rule: string, ...edits: Mutant['edits']): Mutant => ({
  rule: `Restore: ${rule}`,
  edits,
  stories: 'restore',
});
const ofUpdate = (rule: string, ...edits: Mutant['edits']): Mutant => ({
  rule: `In place: ${rule}`,
  edits,
  stories: 'in-place',
});
const UPDATE = 'src/control-plane/machines/in-place/update.ts';
const ofCas = (rule: string, ...edits: Mutant['edits']): Mutant => ({ rule: `CAs: ${rule}`, edits, stories: 'ca' });
const CA = 'src/control-plane/operations/ca/ca.ts';
const CA_PUBLISH = 'activities/control-plane/ca/publish.ts';
const PROOF = 'src/control-plane/model/restore.ts';
const SEED = 'activities/restore/seed.ts';
const MOVES = 'src/standalone/pool/moves.ts';
const TOKEN = 'src/standalone/bootstrap/token.ts';
const REMOVE = 'src/control-plane/machines/remove.ts';
const FLEET = 'src/rollout-policy/fleet.ts';
const ORDER = 'src/rollout-policy/order.ts';
const TURN = 'src/rollout-policy/turn.ts';
const WORKERS = 'src/rollout-policy/workers.ts';
const OVERRIDE = 'src/rollout-policy/override.ts';
const POLICY_RULES = 'src/rollout-policy/rules.ts';
const APPROVALS = 'activities/pacing/approvals.ts';
const WAKE_UPS = 'workers/roles/pacing.ts';
const HOLD = 'src/objects/hold.ts';
const ALLOWED = 'src/control-plane/model/allowed-spec.ts';
const PROGRESS = 'src/control-plane/operations/pacing/progress.ts';
const PACING = 'src/control-plane/operations/pacing/pacing.ts';
const DRAIN = 'src/control-plane/machines/drain.ts';
const ROLLOUT = 'src/control-plane/operations/rollout.ts';
const SETTLED = 'src/control-plane/model/settled.ts';
const UPKEEP = 'src/control-plane/distros/kubeadm/workload-updates.ts';
const DEFRAGMENTATION = 'src/control-plane/operations/defragmentation';
const NO_SPACE = 'src/control-plane/model/no-space.ts';
const RULES = 'src/control-plane/order.ts';

const OBSERVER = 'activities/control-plane/observer.ts';
const RECONCILER = 'workers/watcher/status-reconciler.ts';

export const MUTANTS: Mutant[] = [
  mutant(
    'Caches: a step never acts on a cached read',
    [OBSERVER, 'const REUSE_MS', 'const cache = new Map<string, StepContext | undefined>();\nconst REUSE_MS'],
    [OBSERVER, 'if (context) this.distros.set(', 'cache.set(ref.uid, context);\nif (context) this.distros.set('],
    [
      OBSERVER,
      'let before = await this.read(ref, { ...known, peersOnDoubt });',
      `const last = cache.get(ref.uid);
      const isRecent = last && Math.abs(this.ports.now() - last.plan.state.now - 10_000) <= 10_000;
      const workload = isRecent && last.workload && { ...last, workload: await this.ports.workloads.connect({ ...ref, name: 'edge' }) };
      let before = await this.read(ref, { ...known, workload: workload || undefined });`,
    ],
  ),
  mutant('Caches: they never call a cluster settled', [
    RECONCILER,
    '!isPlannedOnCaches({ ...plane, status })',
    'false',
  ]),
  mutant('Caches: they never count Machines, or give out an address', [
    RECONCILER,
    '!same(facts(status), facts(plane.status))',
    'false',
  ]),
  mutant(
    'Caches: they never say how far a rollout is',
    [RECONCILER, 'ready|available|unavailable', 'ready|available|upToDate|unavailable'],
    [RECONCILER, "isTrue({ status }, 'RollingOut')", 'false'],
  ),
  mutant("Caches: a Machine's conditions rest on a fresh read of its cluster", [
    RECONCILER,
    '!isFresh && changesMachines(context)',
    'false',
  ]),
  mutant('Caches: they never raise a block', [RECONCILER, 'stall !== earlier', 'false']),
  mutant('Caches: they never write an annotation', [RECONCILER, 'Object.keys(annotations).length > 0', 'false']),
  mutant('A Machine that may be made once more is not released', [
    'src/control-plane/machines/intent.ts',
    'const made = s.active.find(',
    'if (intent.action === "createMachine" && s.replicas.some(({ name }) => name === intent.machine)) return true;\nconst made = s.active.find(',
  ]),
  mutant('A removal leaves a quorum', [REMOVE, 'if (!quorate) return', 'if (false) return']),
  mutant('A deletion that would cost too much is held', [REMOVE, '  if (cost) {\n', '  if (false) {\n']),
  mutant('A voter leaves only while nobody joins', [REMOVE, 'if (votes && joiner) {', 'if (false) {']),
  mutant('Nobody is added while another joins', [RULES, 'if (s.joining[0]) return', 'if (false) return']),
  mutant('Unknown is never a vote', [
    'src/control-plane/model/quorum.ts',
    "'unknown' && connected === true",
    "'unknown'",
  ]),
  mutant('Only a marked Machine is repaired', [
    'src/control-plane/operations/remediation.ts',
    'candidates\n    .filter(needsRemediation)',
    'candidates.filter((replica) => needsRemediation(replica) || hasDeadVoter(replica))',
  ]),
  mutant('Last-known status stands for the grace period', [
    'src/objects/last-known.ts',
    'if (now - since >= grace.conditionsMs)',
    'if (true)',
  ]),
  mutant('A failed list is never an empty one', [
    'src/control-plane/read/read.ts',
    'kube.list(Pods, STATIC_PODS),',
    'kube.list(Pods, STATIC_PODS).catch(() => []),',
  ]),
  mutant('A dead voter leaves before any Machine is added', [RULES, 'repair(s, dead), ', '']),
  mutant('An unwanted Machine is not waited for', [RULES, ', dropUnwanted(s)]', ']']),
  mutant('Orphan members are removed', [RULES, '{ next: removeOrphan },', '']),
  mutant('No orphan is removed during a join', [
    'src/control-plane/operations/orphans.ts',
    ' || s.joining.length > 0',
    '',
  ]),
  mutant('An orphan is disconnected and has no Node', [
    'src/control-plane/operations/orphans.ts',
    "!node && disconnected && member.health !== 'healthy' && ",
    '',
  ]),
  mutant('Nothing changes beside a member that is unaccounted for', [RULES, 'if (unmatched) return unmatched;', '']),
  mutant('The drain comes before the member', [
    DRAIN,
    "if (deleting?.status !== 'True' || deleting.reason !== 'WaitingForPreTerminateHook')",
    'if (false)',
  ]),
  mutant("Other parties' hooks come before the member", [DRAIN, 'if (hooks.length === 0)', 'if (true)']),
  mutant('The leader is moved first', [
    'src/control-plane/housekeeping/housekeeping.ts',
    'moveLeaderFrom(s, next.memberId)',
    '[]',
  ]),
  mutant('The member goes before the hook', [REMOVE, 'if (member && s.etcd?.known && !persists) {', 'if (false) {']),
  mutant('A Machine that may still join is held', [REMOVE, 'if (joining) return {', 'if (false) return {']),
  mutant('No more than replicas + maxSurge', [
    'src/control-plane/machines/add.ts',
    'if (s.replicas.length >= desired.replicas + desired.maxSurge)',
    'if (false)',
  ]),
  mutant('A claim is made by resource version', [
    'activities/control-plane/intent.ts',
    '    plane.metadata,\n',
    '    { ...plane.metadata, resourceVersion: undefined },\n',
  ]),
  mutant('A change waits for a live intent', [
    'src/control-plane/machines/intent.ts',
    'if (!intent || !(',
    'if (true || !(',
  ]),
  mutant('A retry makes the Machine of the same name', [
    'src/control-plane/machines/intent.ts',
    'return { ...next, machine: intent.machine };',
    'return next;',
  ]),
  mutant('A write needs fresh reads', ['activities/control-plane/context.ts', 'if (ports.now() >', 'if (0 >']),
  mutant('A step acts only if it is planned again', [
    'activities/control-plane/control-plane.ts',
    'if (!sameStep({ ...step, action }, next))',
    'context.plan.next = { ...step, action };\n      if (false)',
  ]),
  mutant('A matching stamp means current', [
    'src/control-plane/model/up-to-date.ts',
    'stamped ? [] : [...different]',
    '[...different]',
  ]),
  mutant('Nothing is replaced under an etcd alarm', [
    'src/control-plane/model/alarms.ts',
    'alarmed.length === 0',
    'true',
  ]),
  mutant('A cluster that has held data is not initialised again', [
    'src/control-plane/operations/initialize.ts',
    'if (s.initialized)',
    "if (true) return addMachine(s, 'it initialises the cluster');\n  if (s.initialized)",
  ]),
  mutant('A CA is made once', [
    'src/control-plane/model/credentials.ts',
    'if (s.holdsData || s.replicas.length + s.unowned.length > 0) return [];',
    '',
  ]),
  mutant('The second Machine waits for the Cluster to be initialised', [
    'src/control-plane/machines/add.ts',
    'if (s.replicas.length > 0 && !cluster',
    'if (false && !cluster',
  ]),
  mutant('No secret is in a payload', [
    'activities/control-plane/decision.ts',
    'failureDomain, reason },',
    'failureDomain, reason: reason + JSON.stringify(plane.spec) },',
  ]),
  mutant('RKE2: an address leaves status with its server', [
    'src/control-plane/distros/rke2/registration.ts',
    '.filter(isHealthy)',
    '',
  ]),
  mutant('RKE2: a server stays for those that join through it', [REMOVE, 'if (needed) return', 'if (false) return']),
  mutant('RKE2: a server is told to stop only if etcd can bear that', [REMOVE, 'return tolerable ?', 'return true ?']),
  mutant("RKE2: the servers' answer is checked against etcd", [
    REMOVE,
    '  const until = request.askedAt',
    "  if (request.answered) return { action: 'releaseMachine', machine: name, reason: '' };\n  const until = request.askedAt",
  ]),
  mutant('RKE2: a request that is not answered is carried out', [
    REMOVE,
    'request.answered || s.now >= until',
    'request.answered',
  ]),
  mutant('A settled cluster causes no write', [
    'src/objects/conditions.ts',
    'const since = stands &&',
    'const since = false &&',
  ]),
  mutant('A pause stops every change', ['src/control-plane/model/pause.ts', 'if (cluster?.spec.paused)', 'if (false)']),
  mutant('A rollout waits for the Machines that stay to be healthy', [
    ROLLOUT,
    ' ?? awaitRemainingHealth(s, departing)',
    '',
  ]),
  mutant('Nothing changes beside a long task', [RULES, '{ next: awaitTask },', '']),
  mutant('A defragmentation needs every voter', [
    `${DEFRAGMENTATION}/member-task.ts`,
    ' || obstacle(s)) return',
    ') return',
  ]),
  mutant('A sole member is not defragmented', [`${DEFRAGMENTATION}/safety.ts`, 's.desired.replicas >= 3', 'true']),
  mutant('The leader steps down before it is defragmented', [
    `${DEFRAGMENTATION}/member-task.ts`,
    'moveLeaderFrom(s, next.memberId)',
    '[]',
  ]),
  mutant('A defragmentation without a result lasts until the member answers', [
    `${DEFRAGMENTATION}/member-task.ts`,
    'if (!liveTask(s)) return true;',
    "if (!liveTask(s) || task.phase === 'failed') return true;",
  ]),
  ofSpace('a full etcd is recovered', [RULES, '  spaceRecovery,\n', '']),
  ofSpace(
    'nothing is disarmed beside CORRUPT',
    [NO_SPACE, ' || hasOtherAlarm(s)) return', ') return'],
    ['activities/control-plane/space-recovery.ts', "alarm !== 'NOSPACE'", 'false'],
  ),
  ofSpace('NOSPACE stays while a member is too large', [NO_SPACE, 'if (full.length === 0)', 'if (true)']),
  ofSpace('NOSPACE stays while a running voter does not answer', [
    NO_SPACE,
    'if (!node || !pods.etcd',
    'if (true || !pods.etcd',
  ]),
  ofSpace('an alarm that comes back waits for a pause', [NO_SPACE, 's.now >= retryAt ?', 'true ?']),
  ofSpace('a database that is too large is left alone until something is deleted', [
    NO_SPACE,
    'revision === record.revision ?',
    'false ?',
  ]),
  ofSpace('every member has compacted before the first is defragmented', [
    'activities/control-plane/space-recovery.ts',
    'votersIn(context).map(',
    'votersIn(context).slice(0, 1).map(',
  ]),
  ofSpace('a member is defragmented unasked only where that pays', [
    `${DEFRAGMENTATION}/automatic.ts`,
    ' || !isFragmented(replica.member)',
    '',
  ]),
  ofSpace('a member rests for hours after an unasked defragmentation', [
    `${DEFRAGMENTATION}/automatic.ts`,
    ' + INTERVAL_MS',
    '',
  ]),
  ofSpace('every member rests after an unasked defragmentation has failed', [
    `${DEFRAGMENTATION}/automatic.ts`,
    ', ...afterFailures',
    '',
  ]),
  ofSpace('a recovery that keeps failing is tried ever less often', [
    NO_SPACE,
    'doubled(AFTER_FAILURE_MS, failedAttempts)',
    'doubled(PAUSE_MS, failedAttempts)',
  ]),
  ofSpace('a hold stops an unasked defragmentation', [
    `${DEFRAGMENTATION}/automatic.ts`,
    'holdsOn(s).length > 0 || ',
    '',
  ]),
  ofRestore('the seed starts only once every old host is gone', [
    'src/control-plane/operations/restore/fence.ts',
    'if (left) {',
    'if (false) {',
  ]),
  ofRestore("no member joins before the seed's raft snapshots", [
    'activities/restore/grow.ts',
    '(await etcd.raftSnapshots()) < RAFT_SNAPSHOTS',
    'false',
  ]),
  ofRestore(
    'no old disk is destroyed before the seed holds the data',
    [SEED, ".report(staged.serial)) === 'ready';", ".report(staged.serial)) !== 'never';"],
    [SEED, '!(await answersNow(before, staged))', 'false'],
  ),
  ofRestore(
    'quorum is checked again at the fence',
    [SEED, 'lacksConsent(s, restore.spec) ?? ', ''],
    [SEED, "quorumOf(s) === 'held' && !hadQuorum", 'false'],
  ),
  ofRestore('each member is compared before the next comes', [
    'src/control-plane/machines/add.ts',
    'awaitProof(s) ?? ',
    '',
  ]),
  ofRestore('the last member that is shown to hold the data stays', [REMOVE, ' ?? keepLastProved(s, replica)', '']),
  ofRestore('a deleted seed with its whole raft log gets no successor', [
    PROOF,
    'SeedStage.started && !isReleased(s, replica)',
    'SeedStage.started && !replica.deleting',
  ]),
  mutant('A lost quorum blocks', [RULES, '{ next: withoutQuorum },', '']),
  mutant('A Node needs no provider ID to be found', [
    'src/control-plane/observe/nodes.ts',
    'of SIGNS)',
    'of SIGNS.slice(0, 1))',
  ]),
  mutant('No Machine is released beside a voter that may be its own', [REMOVE, 'if (unexplained)', 'if (false)']),
  mutant('A member that may be its own counts before a Machine is deleted', [
    REMOVE,
    'replica.member ?? memberThatMayBeItsOwn(s, replica)?.member',
    'replica.member',
  ]),
  mutant('A dead voter on an unlinked Node holds a joiner', [
    'src/control-plane/model/unclaimed.ts',
    'node !== undefined &&',
    'false &&',
  ]),
  mutant("An earlier Machine's Node ends no join", [
    'src/control-plane/observe/replicas.ts',
    'suspect.length > 0',
    'false',
  ]),
  mutant("A health check of an earlier Machine's Node is no reason to repair", [
    'src/control-plane/operations/remediation.ts',
    'return doubted &&',
    'return false &&',
  ]),
  mutant('A live voter is deleted only if it can be replaced', [
    REMOVE,
    'irreplaceable(s, replica, member, spec) ?? {',
    '{',
  ]),
  mutant('A deleted voter stays until it can be replaced', [
    REMOVE,
    'const obstacle = irreplaceable(s, replica, member) ?? ',
    'const obstacle = ',
  ]),
  mutant('A CA is checked as it is read', ['src/control-plane/read/secrets.ts', '...(fault &&', '...(false &&']),
  mutant('A successor joins before a second voter leaves', [REMOVE, '!votes || !isShortOfVoters(s)', 'true']),
  mutant('A corrupt member is no survivor', ['src/control-plane/model/quorum.ts', ' && !isCorrupt(member)', '']),
  mutant('Another cluster counts as unreachable', [
    'src/control-plane/observe/identity.ts',
    'return isOther ?',
    'return false ?',
  ]),
  mutant('A confirmed removal is released without a read', [RULES, '{ next: releaseRemoved },', '']),
  mutant('After a lost reply, the survivors must bear a dead voter', [
    'src/control-plane/machines/removal-record.ts',
    'survivors.length > removal.voters / 2 && ',
    '',
  ]),
  mutant('A joiner without a host holds up no removal', [REMOVE, '(other.deleting || !awaitsHost(s, other))', 'true']),
  mutant('A learner shows that a joiner has a host', [
    'src/control-plane/model/infrastructure.ts',
    ' && !signOfJoin(o)',
    '',
  ]),
  mutant('No Machine is made like one whose join was given up', [ALLOWED, '!isGivenUp(s, replica)', 'true']),
  mutant('An intent from the future is cut short', [
    'src/control-plane/machines/intent.ts',
    'return intent && isFuture',
    'return false && isFuture',
  ]),
  mutant('A stuck drain holds up no repair', [RULES, 'if (s.now < slowAt)', 'if (true)']),
  mutant('A wait that lasts becomes a block', [
    'src/control-plane/model/overdue.ts',
    'if (now < overdueAt)',
    'if (true)',
  ]),
  mutant('Settled needs healthy Machines', [SETTLED, 'if (problem) return', 'if (false) return']),
  mutant('Settled needs current kubelets', [SETTLED, 'return old ?', 'return false ?']),
  mutant('kube-proxy goes by the kubelets that run', [UPKEEP, 'oldKubelet ?? version', 'version']),
  mutant('A repair or growth brings in no held change', [ALLOWED, 'if (!changeWaits(s))', 'if (true)']),
  mutant('CoreDNS waits under a hold', [
    RULES,
    '{ next: pacedAddOn }',
    "{ next: () => ({ action: 'none', reason: '' }) }",
  ]),
  mutant('kubeadm-config is rewritten only for a change', [
    UPKEEP,
    '(writtenFor ? writtenFor !== stamp : changing)',
    'true',
  ]),
  mutant('kubeadm-config is rewritten for a revert', [
    UPKEEP,
    '(writtenFor ? writtenFor !== stamp : changing)',
    'changing',
  ]),
  mutant('An upgrade leaves no worker four minor versions behind', [ROLLOUT, 'if (skew) return skew;', '']),
  mutant('Running workers reach the planner', [
    'src/control-plane/read/management.ts',
    'const oldest = oldestOfEachPool(',
    'const oldest = (() => [])(',
  ]),
  mutant("RKE2: metrics are read from etcd's own ports", [
    'src/control-plane/distros/rke2/rke2.ts',
    'etcdMetricsPorts:',
    'unused:',
  ]),
  ofPool('a rollout keeps its floor', [
    'src/standalone/pool/spec.ts',
    'count(maxUnavailable, Math.floor)',
    'count(maxUnavailable, Math.ceil)',
  ]),
  ofPool('a Machine that is being deleted counts against the surge', [
    MOVES,
    'surge - workers.length',
    'surge - poolState.live.length',
  ]),
  ofPool('nothing is deleted unseen', [MOVES, '!poolState.nodes.known && poolState.limits.replicas > 0', 'false']),
  ofPool('status stands for the grace period', [
    'src/objects/last-known.ts',
    'if (now - since >= grace.conditionsMs)',
    'if (true)',
  ]),
  ofPool('status turns Unknown after the grace period', [
    'src/objects/last-known.ts',
    'if (now - since >= grace.conditionsMs)',
    'if (false)',
  ]),
  ofPool('a new generation never has the old count', [
    'src/standalone/pool/status.ts',
    'workers.filter(({ outdated }) => outdated.length === 0).length',
    "count('UpToDate')",
  ]),
  ofPool('a token always has its life ahead of it', [TOKEN, '(tokenTtlMs * 7) / 6', '(tokenTtlMs * 2) / 3']),
  ofPool('a token that has gone stays gone', [TOKEN, 'if (replaceable && (', 'if (false && (']),
  ofPool('a token that has gone is reported', ['src/standalone/bootstrap/plan.ts', 'care.gone ?', 'false ?']),
  ofPool('boot data waits for its token', [
    'src/standalone/bootstrap/plan.ts',
    'if (care.step || care.obstacle) return',
    'if (choosing) return',
  ]),
  ofPool('a token is revoked once its Node exists', [
    TOKEN,
    "ours && { ...inWorkload, verb: 'delete'",
    "undefined && { verb: 'delete'",
  ]),
  ofPool('no summary holds a token', [TOKEN, "step('IssueToken', ", "step('IssueToken', token.secret + "]),
  ofHeldPool('a hold stops a rollout', 'a hold in the middle of a rollout', [MOVES, ' && !hasHold(pool) && ', ' && ']),
  ofHeldPool('a held pool makes no MachineSet', 'a held pool is repaired and grows', [
    'src/standalone/pool/sets.ts',
    'if (hasHold(pool))',
    'if (false)',
  ]),
  ofHeldPool('a held pool grows its oldest MachineSet', 'a hold in the middle of a rollout', [
    'src/standalone/pool/sets.ts',
    '    timeOf(set.metadata.creationTimestamp),\n',
    '-revisionOf(set),',
  ]),
  ofHeldPool("a held pool's Machines are made from their set's templates", 'a held pool is repaired and grows', [
    'activities/standalone/pool.ts',
    ' || hasHold(pool)',
    '',
  ]),
  ofFleet('no more than maxConcurrent', 'limits hold through', [
    FLEET,
    'others.length >= (spec.maxConcurrent ?? 1)',
    'false',
  ]),
  ofFleet('no more than the limit for each site', 'limits hold through', [
    FLEET,
    'spec.maxConcurrentPerLabel ?? {}',
    '{}',
  ]),
  ofFleet('a wave waits for those before it', 'limits hold through', [
    ORDER,
    'if (pending) return',
    'if (false) return',
  ]),
  ofFleet('the canaries run a version first', 'reaches the canaries hours late', [ORDER, 'if (behind)', 'if (false)']),
  ofFleet('a change has time to land', 'a new CoreDNS image', [
    ORDER,
    'this.now < landsAt(this.policy, progress)',
    'false',
  ]),
  ofFleet('a revert frees no turn for the change that it reverts', 'a revert halfway', [
    ORDER,
    'return superseded ?',
    'return false ?',
  ]),
  ofFleet('failures halt', 'stops at the canaries, with every other', [FLEET, '      order.halt(candidate) ??\n', '']),
  ofFleet('a wave waits for approval', 'select by the Clusters', [FLEET, 'order.approval(candidate) ??', '']),
  ofFleet('an approval is for one change', 'a revert halfway', [
    TURN,
    `.includes(\`,\${ticket},\`)`,
    ' !== ",undefined,"',
  ]),
  ofFleet('a hold stops a rollout', 'stack, and each person', [PACING, 'if (isHeld(s)) return', 'if (false) return']),
  ofFleet("a canary's hold stops later waves", 'a hold on a canary that soaks', [
    FLEET,
    '      order.earlierHold(candidate) ??\n',
    '',
  ]),
  ofFleet("a canary's hold stops what has begun", 'a hold on a canary that soaks', [
    FLEET,
    ' ?? order.earlierHold(candidate) ?? ',
    ' ?? ',
  ]),
  ofFleet('an empty wave stops later waves', 'a wave that selects nothing', [
    ORDER,
    'if (empty) return',
    'if (false) return',
  ]),
  ofFleet('a rollout outlasts its policy', 'a rollout whose policy', [
    PACING,
    ': missingPolicy(s, progress);',
    ': step;',
  ]),
  ofFleet('a rollout outlasts a move', 'a rollout whose policy', [PROGRESS, 'mayLackMachines(s) ?', 'false ?']),
  ofFleet('a repair outlasts the policy', 'a rollout whose policy', [
    ALLOWED,
    ' || Boolean(progressOf(s.plane)?.left)',
    '',
  ]),
  ofFleet('each Machine soaks', 'a hold on a canary that soaks', [PACING, 'soak(s, policy, progress) ??', '']),
  ofFleet('each wave soaks', 'a new CoreDNS image', [PROGRESS, 'proofMs(policy, s, progress)))', '0))']),
  ofFleet('no Machine is begun outside a window', 'RKE2 and kubeadm keep to one policy', [
    PACING,
    'return open ? undefined :',
    'return true ? undefined :',
  ]),
  ofFleet('a rollout waits for its gates', 'nothing begins before its gate', [
    PACING,
    '    gate(s, policy, progress)\n',
    'undefined',
  ]),
  ofFleet('a soak waits for the workers', 'a soak starts once the pools', [
    PROGRESS,
    'return followed && hasSoaked',
    'return hasSoaked',
  ]),
  ofFleet('a soak waits for workers that are outdated', 'a bad worker image', [
    WORKERS,
    "if (isTrue(cluster, 'RollingOut') || isFalse(cluster, 'WorkerMachinesUpToDate'))",
    'if (false)',
  ]),
  ofFleet('a soak waits for the topology', 'a topology that is not reconciled', [
    WORKERS,
    'if (topologyOf(cluster) && ',
    'if (false && ',
  ]),
  ofFleet('a soak waits for workers that are not available', 'a pool that breaks during the soak', [
    WORKERS,
    'return unavailable ?',
    'return false ?',
  ]),
  ofFleet('a late change to the pools starts the soak again', 'pools that get their change during', [
    WORKERS,
    'return behind || (',
    'return (',
  ]),
  ofFleet('a failure of workers that nobody saw starts the soak again', 'a pool that breaks during the soak', [
    WORKERS,
    'recovered ? timestamp',
    'false ? timestamp',
  ]),
  ofFleet('growth excuses no later failure', 'a pool that breaks during the soak', [
    WORKERS,
    'failedAt > grownAt + STATUS_LAG_MS',
    'false',
  ]),
  ofFleet('the excuse of growth ends on time', 'a pool that breaks during the soak', [
    PACING,
    'progress?.workers && workerRecheckAt(s.cluster, progress.workers),',
    '',
  ]),
  ofFleet('growth starts no soak again', 'an autoscaler neither', [
    WORKERS,
    'desired > (stored.replicas ?? 0)',
    'false',
  ]),
  ofFleet('growth after the soak holds up no wave', 'an autoscaler neither', [
    WORKERS,
    'cluster ? scaledUpAt(cluster) : 0',
    '0',
  ]),
  ofFleet('workers wake no idle policy', 'an autoscaler neither', [WAKE_UPS, '.filter(restsOnWorkers)', '']),
  ofFleet('a replaced worker puts off the deadline', 'slower than the deadline, but moves', [
    PROGRESS,
    'advanced || followed ?',
    'advanced ?',
  ]),
  ofFleet('a bad worker that is made anew puts off no deadline', 'a bad worker image', [
    WORKERS,
    'if (!stored || outdated <= stored.outdated)',
    'if (true)',
  ]),
  ofFleet('workers that break after the soak stop later waves', 'a pool that breaks after the soak', [
    ORDER,
    'if (unwell) return',
    'if (false) return',
  ]),
  ofFleet('a repair of workers is no growth', 'a pool that breaks after the soak', [
    WORKERS,
    'isFailing(cluster) && at >',
    'false && at >',
  ]),
  ofFleet('workers that recover wake the policy', 'a pool that breaks after the soak', [
    WAKE_UPS,
    '.filter(restsOnWorkers)',
    '.filter(() => false)',
  ]),
  ofFleet("a wave's gate stops later waves", 'fails halts what has begun', [
    ORDER,
    'if (shut) return',
    'if (false) return',
  ]),
  ofFleet('a gate that fails halts', 'fails halts what has begun', [
    ORDER,
    "(gate?.state === 'failed' ? index : [])",
    '[]',
  ]),
  ofFleet('a newer change shuts a gate again', 'shuts a gate again', [
    'src/rollout-policy/wave-gate.ts',
    'metadata.generation',
    '0',
  ]),
  ofFleet('a stale ticket opens no gate', 'shuts a gate again', [
    'src/rollout-policy/decisions.ts',
    'tickets.includes(ticket) && ',
    '',
  ]),
  ofFleet('no gate is opened before its wave has soaked', 'shuts a gate again', [
    'src/rollout-policy/decisions.ts',
    "!gate.ticket && action === 'openGate'",
    'false',
  ]),
  ofFleet('a hold with a name holds', 'stack, and each person', [HOLD, ' || key.startsWith(Prefix.hold)', '']),
  ofFleet("a hold does not replace somebody else's", 'stack, and each person', [
    HOLD,
    'hasAnnotation(object, Annotation.hold) ? nameFor(by)',
    'false ? nameFor(by)',
  ]),
  ofFleet('a person lifts only their own hold', 'stack, and each person', [
    HOLD,
    "which === 'all' ? holdsOf",
    'true ? holdsOf',
  ]),
  ofFleet('a held policy gives no turn', 'takes back the turn', [
    FLEET,
    'if (holds[0] && !progress.renewal)',
    'if (false)',
  ]),
  ofFleet("a hold on a policy needs no workflow of the policy's", 'while its workflow is dead, and no repair', [
    OVERRIDE,
    '[plane, ...policies].flatMap',
    '[plane].flatMap',
  ]),
  ofFleet('a revocation takes the turn from a rollout that has begun', 'stops a rollout that has begun', [
    FLEET,
    ' ?? order.approval(candidate);',
    ';',
  ]),
  ofFleet("a revocation needs no workflow of the policy's", 'stops a rollout that has begun', [
    TURN,
    'current && !revoked &&',
    'current &&',
  ]),
  ofFleet('a RolloutApproval wakes its policy', 'cannot be deleted takes effect once', [
    WAKE_UPS,
    'if (policy) wake(',
    'if (false) wake(',
  ]),
  ofFleet('a RolloutApproval is for the rollouts that it names', 'for the rollouts that it names', [
    'src/rollout-policy/decisions.ts',
    "named.has(progress?.ticket ?? '')",
    'true',
  ]),
  ofFleet('a RolloutApproval undoes no later revocation', 'undoes no later revocation', [
    APPROVALS,
    'action === UNDONE_BY[spec.action]',
    'false',
  ]),
  ofFleet('a RolloutApproval takes effect once', 'cannot be deleted takes effect once', [
    APPROVALS,
    'id === metadata.uid ||',
    '',
  ]),
  ofFleet('a RolloutApproval that cannot be deleted holds up nothing', 'cannot be deleted takes effect once', [
    APPROVALS,
    'onUndeleted?.(error)',
    'Promise.reject(error)',
  ]),
  ofFleet('an override goes past holds', 'an override takes one control plane', [
    OVERRIDE,
    'isOverridden(subject) ? [] :',
    'false ? [] :',
  ]),
  ofFleet('an override goes past the policy', 'an override takes one control plane', [
    PACING,
    'isOverridden(s) ? undefined :',
    'false ? undefined :',
  ]),
  ofFleet('a newer hold ends an override', 'ends an override for good', [
    OVERRIDE,
    'override.holds.includes(hold)',
    'true',
  ]),
  ofFleet('a hold that nobody has seen ends an override', 'before anything has seen it', [
    OVERRIDE,
    ', ...subject.policies.flatMap(holdsEverOn)',
    '',
  ]),
  ofFleet('an edit of the spec ends an override', 'an edit of the spec ends an override', [
    OVERRIDE,
    'override.generation === generation',
    'true',
  ]),
  ofFleet('a repair under an override makes the new version', 'a repair under an override', [
    ALLOWED,
    ' && !isOverridden(s)',
    '',
  ]),
  ofFleet('a repair brings in no change whose override has ended', 'an edit of the spec ends an override', [
    ALLOWED,
    '!isOverridden(s)',
    '!annotationOf(s.plane, Annotation.override) && !s.outdated.length',
  ]),
  ofFleet("a policy selects by a Cluster's labels", 'select by the Clusters', [
    POLICY_RULES,
    'selects(clusterSelector, cluster)',
    'true',
  ]),
  ofFleet("a limit goes by a Cluster's labels", 'select by the Clusters', [
    FLEET,
    '(usesClusterLabels(policy) ?',
    '(false ?',
  ]),
  ofFleet("a Cluster's labels wake the policy", 'select by the Clusters', [
    WAKE_UPS,
    '.filter(usesClusterLabels)',
    '.filter(() => false)',
  ]),
  ofFleet('an in-place update waits for its turn and its soak', 'in-place updates keep to', [
    'src/control-plane/operations/pacing/pacing.ts',
    'if (!step || !isChange(step) ||',
    "if (!step || !isChange(step) || step.action === 'updateMachine' ||",
  ]),
  ofUpdate('the leader is moved first', [
    'src/control-plane/housekeeping/housekeeping.ts',
    '(updated?.member ?',
    '(false ?',
  ]),
  ofUpdate('kubeadm-config is written first', [
    'src/control-plane/housekeeping/housekeeping.ts',
    " || next.action === 'updateMachine') {",
    ') {',
  ]),
  ofUpdate('the patches cover the whole change', [
    'activities/control-plane/in-place/ask.ts',
    'coversAll(change, response);',
    'true;',
  ]),
  ofUpdate('a failed call is no refusal', [
    'activities/control-plane/in-place/ask.ts',
    " && handler.failurePolicy === 'Ignore'",
    '',
  ]),
  ofUpdate('a start is finished with the spec that was asked about', [
    UPDATE,
    'stamp === s.stamp ? undefined : name',
    'undefined',
  ]),
  ofUpdate('nothing else rolls meanwhile', [RULES, '    { next: continueUpdate },\n', '']),
  ofUpdate('every Machine is healthy first', [UPDATE, 'awaitRemainingHealth(s) ??', '']),
  ofUpdate("the kubelet's version is checked", [UPDATE, 'return isWanted &&', 'return false &&']),
  ofUpdate(
    'no removal counts on that voter',
    [REMOVE, 'alive - updating.length <= voters / 2', 'false'],
    [REMOVE, ' && !isUpdating(other))', ')'],
  ),
  ofUpdate('no join raises the quorum meanwhile', ['src/control-plane/machines/add.ts', '(raisesQuorum || ', '(']),
  ofUpdate('kubeadm-config stays meanwhile', [
    'src/control-plane/machines/add.ts',
    ' || specOf(s, updating).stamp !== spec.stamp',
    '',
  ]),
  ofUpdate('no member is defragmented meanwhile', [
    'src/control-plane/operations/defragmentation/safety.ts',
    'if (updating) return',
    'if (false) return',
  ]),
  ofUpdate('a Machine that is down for it is not dropped', [
    'src/control-plane/operations/scale-down.ts',
    'if (isUpdating(replica)) return false;',
    '',
  ]),
  ofCas('a phase waits for a hold', [CA, 'if (holds[0]) return', 'if (false) return']),
  ofCas('a phase waits for a person', [
    'src/control-plane/model/ca.ts',
    'phase && allowed.includes(phase)',
    'phase && sequenceOf(request.upTo).includes(phase)',
  ]),
  ofCas('a phase ends only when every Machine is its own', [
    'src/control-plane/model/ca.ts',
    "open?.stage === 'controlPlane' &&",
    "open?.stage === 'controlPlane' && open.phase !== 'trust' &&",
  ]),
  ofCas('a phase waits for the workers', [CA, 'clients && !clients.workers &&', 'clients &&']),
  ofCas('a worker from the middle of a phase is an older one', [CA, 'timestamp(s.now + SKEW_MS)', 'open.since']),
  ofCas('workers are rolled only with consent', [
    CA,
    'clients?.workers && awaitsPools(s.plane) &&',
    'clients?.workers && !open.poolsRolled &&',
  ]),
  ofCas('the old keys are trusted while the new ones begin to sign', [
    'src/api/ca.ts',
    "sign: ['new', 'old']",
    "sign: ['new']",
  ]),
  ofCas('the way back signs with the old keys first', [
    'src/control-plane/model/ca.ts',
    "phase === 'sign' ? 'signWithOld'",
    "phase === 'sign' ? 'dropNew'",
  ]),
  ofCas('cluster-info follows the Secret', [CA_PUBLISH, '  await writeClusterInfo(context);\n', '']),
  ofCas('the kubeconfig follows the Secret', [CA_PUBLISH, '    await issueKubeconfig(context, pki);\n', '']),
  ofCas('a dropped CA opens no aggregated API', [
    CA_PUBLISH,
    '  await forgetDropped(context);\n  await context',
    '  await context',
  ]),
  ofCas('the controller manager gets one certificate', [
    'src/control-plane/distros/kubeadm/workload-updates.ts',
    'withSigner(wanted, caBundle, stored)',
    'wanted',
  ]),
];
