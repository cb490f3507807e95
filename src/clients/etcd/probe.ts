import { causeOf } from '../../api/cause.js';
import type { DatabaseSize, EtcdReport, Member } from '../../api/etcd.js';
import { KubeError } from '../kube/kube.js';
import { type Alarm, type EtcdClient, EtcdError, GrpcCode, type ListedMember, Overdue, type Status } from './client.js';

/** An election takes one to two seconds, and a split vote doubles that. */
const ELECTION = { retries: 8, pauseMs: 500 };
/** The member ID of a CORRUPT alarm when etcd cannot tell whose data is wrong. 3.5.30 never can. */
const UNIDENTIFIED = '0';

interface Clock {
  sleep(ms: number): Promise<void>;
}

export interface ProbeOptions {
  departed?: string[];
  nodeOfMember?(name: string): string;
  /** Metrics are read only if some member is not healthy. Otherwise no member is said to be connected or not. */
  peersOnDoubt?: boolean;
}

/** What one member said. `unproven` serves no linearizable reads at all, as upstream's in-memory etcd does not. */
interface Answer extends Partial<Status> {
  node: string;
  client: EtcdClient;
  outcome: 'healthy' | 'unproven' | 'learner' | 'unhealthy' | 'unknown';
  members?: ListedMember[];
  error?: unknown;
}

/**
 * Asks the member on each Node about itself and its peers. It is as slow as the client's deadlines let it be, so the
 * `departed` Nodes, whose hosts may be gone, are asked only when the others list a member that could be theirs.
 */
export async function probeEtcd(
  dial: (node: string) => EtcdClient,
  nodes: string[],
  clock: Clock,
  { departed = [], nodeOfMember = (name) => name, peersOnDoubt }: ProbeOptions = {},
): Promise<EtcdReport> {
  const answers = await askMembers(dial, nodes, clock, departed, nodeOfMember);
  const responders = respondersOf(answers);
  if (!agree(responders, idsOf))
    throw new Error(`the etcd members on ${responders.map(({ node }) => node).join(', ')} list different members`);
  const quorate = responders.some(({ outcome }) => outcome === 'healthy') || agree(responders, leaderOf);
  const leaderId = (quorate && responders.find(leaderOf)?.leaderId) || null;

  // A member that is cut off finds everybody else disconnected, so its report counts only when there is no better.
  const reporters = responders.length > 0 ? responders : answers.filter(({ outcome }) => outcome === 'unhealthy');
  if (responders.length === 0 && mayOnlyBeSlow(answers))
    throw new Error(`no etcd member answers in time: ${whyNot(answers)}`);
  const listed = responders[0]?.members ?? (await lastKnownMembers(reporters, answers));
  const isListed = (memberId?: string): boolean => listed.some(({ id }) => id === memberId);
  const healthOfListed = ({ id, name }: ListedMember): Member['health'] =>
    healthOf(
      answers.find(({ memberId }) => memberId === id) ??
        answers.find(({ memberId, node }) => node === nodeOfMember(name) && !isListed(memberId)),
      leaderId,
    );
  const silent = listed.filter((member) => healthOfListed(member) === 'unknown').map(({ id }) => id);
  const inDoubt = !peersOnDoubt || listed.some((member) => healthOfListed(member) !== 'healthy');
  const [alarms, peerReports, sizes] = await Promise.all([
    leaderId ? alarmsOf(responders, clock) : undefined,
    Promise.all(inDoubt ? reporters.map((reporter) => peersOf(reporter, silent)) : []),
    sizesOf(answers),
  ]);

  const members = listed.map((member): Member => {
    // Where the others disagree it stays unknown, which makes the member neither a vote nor an orphan.
    const [connected, conflicting] = new Set(peerReports.flatMap((peers) => peers[member.id] ?? []));
    return {
      ...member,
      ...(alarms && { alarms: alarmsOn(member, listed, alarms) }),
      health: healthOfListed(member),
      ...(connected !== undefined && conflicting === undefined && { connected }),
      ...sizes.get(member.id),
    };
  });
  const revision = Math.max(0, ...responders.map((responder) => responder.revision ?? 0));
  return { leaderId, ...(revision > 0 && { revision }), members };
}

/** By member ID. A member that has failed its read is asked nothing more, since that may take another deadline. */
async function sizesOf(answers: Answer[]): Promise<Map<string | undefined, DatabaseSize | undefined>> {
  const sizes = answers.map(
    async ({ client, memberId, outcome, size }) =>
      [memberId, outcome === 'healthy' ? await withQuota(size, client) : size] as const,
  );
  return new Map(await Promise.all(sizes));
}

/** Completes the size that a member's status has just given. */
export async function withQuota(size: Status['size'], client: EtcdClient): Promise<Status['size']> {
  return !size || size.dbSizeQuota ? size : { ...size, dbSizeQuota: await client.quota().catch(() => undefined) };
}

/**
 * A connection can outlast a frozen member, so an unreachable one counts as connected only by its messages.
 * Those pass between the leader and each follower, and never between two followers.
 */
async function peersOf({ client, memberId, leaderId }: Answer, silent: string[]): Promise<Record<string, boolean>> {
  const direct = silent.filter((id) => leaderId === memberId || leaderId === id);
  const peers = await client.peers(direct).catch((): Record<string, boolean> => ({}));
  return Object.fromEntries(
    Object.entries(peers).filter(([id, connected]) => !connected || direct.includes(id) || !silent.includes(id)),
  );
}

async function askMembers(
  dial: (node: string) => EtcdClient,
  nodes: string[],
  clock: Clock,
  departed: string[],
  nodeOfMember: (name: string) => string,
): Promise<Answer[]> {
  const askAll = (some: string[]) => Promise.all(some.map((node) => askRetrying(node, dial(node), clock)));
  let answers = await askAll(nodes.filter((node) => !departed.includes(node)));
  if (!coverEveryMember(answers, nodeOfMember))
    answers.push(...(await askAll(nodes.filter((node) => departed.includes(node)))));
  // An API server that is itself waiting for an election opens no tunnel.
  if (answers.every(({ outcome }) => outcome === 'unknown') && answers.some(({ error }) => isServerError(error))) {
    await clock.sleep(ELECTION.pauseMs);
    answers = await Promise.all(answers.map(({ node, client }) => askRetrying(node, client, clock)));
  }
  // Answers from before and after a change of leader or of membership do not make one picture.
  for (let retry = 0; retry < ELECTION.retries; retry++) {
    const responders = respondersOf(answers);
    if (agree(responders, idsOf) && agree(responders, leaderOf) && responders.every(leaderOf)) break;
    if (retry > 0) await clock.sleep(ELECTION.pauseMs);
    answers = await Promise.all(
      answers.map((answer) => (responders.includes(answer) ? askRetrying(answer.node, answer.client, clock) : answer)),
    );
  }
  return answers;
}

async function askRetrying(node: string, client: EtcdClient, clock: Clock): Promise<Answer> {
  // Any other failure than an election may have taken a whole deadline, so it gets one more try.
  const retries = { election: ELECTION.retries, other: 1, newLeader: 1 };
  for (let earlier: Answer | undefined; ; ) {
    const answer = await ask(node, client);
    const reached = answer.outcome === 'unhealthy' || (answer.outcome === 'unknown' && answer.memberId);
    // etcd 3.4 may lose a read in an election, and then serves no other for 7 s, which is almost two deadlines.
    const elected = earlier && earlier.leaderId !== answer.leaderId && retries.newLeader > 0;
    if (!reached || retries[isElection(answer.error) ? 'election' : elected ? 'newLeader' : 'other']-- === 0)
      return answer;
    earlier = answer;
    await clock.sleep(ELECTION.pauseMs);
  }
}

async function ask(node: string, client: EtcdClient): Promise<Answer> {
  let status: Status | undefined;
  let awaitsRead = false;
  try {
    status = await client.status();
    awaitsRead = true;
    const outcome = await client.read().then(
      () => 'healthy' as const,
      (error: unknown) => {
        if (error instanceof EtcdError && error.code === GrpcCode.unimplemented) return 'unproven' as const;
        throw error;
      },
    );
    awaitsRead = false;
    // Only after the read has this member applied every change that came before it.
    const [members, fresh] = await Promise.all([client.members(), client.status()]);
    return { node, client, outcome, members, ...fresh };
  } catch (error) {
    const refused = error instanceof EtcdError;
    if (refused && error.message.includes('not supported for learner'))
      return { node, client, outcome: 'learner', ...status };
    // A tunnel that breaks half way, or is slow with an answer that needs no quorum, says nothing about the member behind it.
    const failed = refused || (awaitsRead && error instanceof Overdue);
    return { node, client, outcome: failed ? 'unhealthy' : 'unknown', ...status, error };
  }
}

function healthOf(answer: Answer | undefined, leaderId: string | null): Member['health'] {
  if (!answer) return 'unknown';
  // With no read of its own to show, a member is as healthy as the leader that it follows.
  if (answer.outcome === 'learner' || answer.outcome === 'unproven')
    return leaderId && answer.leaderId ? 'healthy' : 'unhealthy';
  return answer.outcome;
}

/** Any alarm stops every member's writes, so one that is no listed member's is shown on them all. */
function alarmsOn({ id }: ListedMember, listed: ListedMember[], alarms: Alarm[]): string[] {
  const shown = alarms.flatMap(({ memberId, alarm }) => {
    if (listed.some((member) => member.id === memberId)) return memberId === id ? alarm : [];
    // Only CORRUPT concerns a member's data, and a removed member has taken its data with it.
    return alarm === 'CORRUPT' && memberId !== UNIDENTIFIED ? 'CORRUPT (of a removed member)' : alarm;
  });
  return [...new Set(shown)].sort();
}

/** Listing alarms goes through Raft, so it can meet an election of its own. */
async function alarmsOf(responders: Answer[], clock: Clock): Promise<Alarm[]> {
  let failure: unknown;
  for (const { client } of responders)
    for (let retry = 0; retry <= ELECTION.retries; retry++) {
      try {
        return await client.alarms();
      } catch (error) {
        failure = error;
        if (!isElection(error)) break;
        await clock.sleep(ELECTION.pauseMs);
      }
    }
  throw new Error(`etcd did not list its alarms: ${causeOf(failure)}`);
}

/** A member that has lost its quorum soon loses its leader too. Until one says so, late answers do not show that. */
function mayOnlyBeSlow(answers: Answer[]): boolean {
  const unhealthy = answers.filter(({ outcome }) => outcome === 'unhealthy');
  return (
    unhealthy.length > 0 &&
    unhealthy.every(({ error, leaderId }) => error instanceof Overdue && leaderId) &&
    answers.some(({ outcome }) => outcome === 'unknown')
  );
}

/** Without a quorum, a member still says whom it last knew. */
async function lastKnownMembers(reporters: Answer[], answers: Answer[]): Promise<ListedMember[]> {
  return Promise.any(reporters.map(({ client }) => client.members())).catch(() => {
    throw new Error(`no etcd member is reachable: ${whyNot(answers)}`);
  });
}

function whyNot(answers: Answer[]): string {
  if (answers.length === 0) return 'there is no control plane Node';
  const forbidden = answers.find(({ error }) => error instanceof KubeError && error.status === 403);
  if (forbidden)
    return (
      'permission to port-forward to etcd is missing. Check that the kubeconfig may use pods/portforward in ' +
      `kube-system, and that the API server's kubelet client may use nodes/proxy (${causeOf(forbidden.error)})`
    );
  return answers.map(({ node, error }) => `${node}: ${error ? causeOf(error) : 'it is only a learner'}`).join('; ');
}

function respondersOf(answers: Answer[]): Answer[] {
  const proven = answers.filter(({ outcome }) => outcome === 'healthy');
  return proven.length > 0 ? proven : answers.filter(({ outcome }) => outcome === 'unproven');
}

function coverEveryMember(answers: Answer[], nodeOfMember: (name: string) => string): boolean {
  const listed = respondersOf(answers).flatMap(({ members = [] }) => members);
  const wasAsked = ({ id, name }: ListedMember): boolean =>
    answers.some(({ memberId, node }) => (memberId ? memberId === id : node === nodeOfMember(name)));
  return listed.length > 0 && listed.every(wasAsked);
}

function agree(answers: Answer[], on: (answer: Answer) => unknown): boolean {
  return new Set(answers.map(on)).size <= 1;
}

function leaderOf({ leaderId }: Answer): string | null | undefined {
  return leaderId;
}

function idsOf({ members = [] }: Answer): string {
  return members
    .map(({ id }) => id)
    .sort()
    .join();
}

/** etcd answers both at once. It gives its own timeouts the same code, but only after seconds. */
function isElection(error: unknown): boolean {
  return error instanceof EtcdError && error.code === GrpcCode.unavailable && !error.message.includes('timed out');
}

function isServerError(error: unknown): boolean {
  return error instanceof KubeError && (error.status >= 500 || error.status === 429);
}
