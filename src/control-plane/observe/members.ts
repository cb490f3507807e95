import type { Node } from '../../api/core.js';
import type { EtcdReport, Member } from '../../api/etcd.js';
import type { Machine } from '../../api/machine.js';
import { Annotation } from '../../api/names.js';
import { Removal, recordOf } from '../../api/records.js';

interface Host {
  machine?: Machine;
  node?: Node;
  member?: Member;
  oldNode?: Node;
  stopping?: boolean;
  gone?: boolean;
}

function nameOf({ machine, node, oldNode }: Host): string | undefined {
  return node?.metadata.name ?? machine?.status?.nodeRef?.name ?? oldNode?.metadata.name;
}

export function addressesOf({ machine, oldNode, node = oldNode }: Host): string[] {
  return [...(machine?.status?.addresses ?? []), ...(node?.status?.addresses ?? [])].map(({ address }) =>
    address.toLowerCase(),
  );
}

function peerHosts({ peerURLs = [] }: Member): string[] {
  return peerURLs.filter((url) => URL.canParse(url)).map((url) => new URL(url).hostname.replace(/^\[|\]$/g, ''));
}

/** The same host, whatever the letter case, with a domain on one side or on neither. */
export function sameHost(a: string | undefined, b: string | undefined): boolean {
  if (!a || !b) return false;
  const [short, long] = [a.toLowerCase(), b.toLowerCase()].sort((x, y) => x.length - y.length);
  return long === short || Boolean(long?.startsWith(`${short}.`));
}

/** From the surest sign to the weakest. */
const SIGNS: ((member: Member, host: Host, named: string) => boolean)[] = [
  (_, host, named) => named !== '' && named === nameOf(host),
  (member, host) => peerHosts(member).some((address) => addressesOf(host).includes(address)),
  (_, host, named) => sameHost(named, nameOf(host) ?? host.machine?.metadata.name),
];

/** A sign counts only when it pairs one with one: a wrong match could remove the wrong member, while none only makes Quorate stop. */
export function pairs<A, B>(these: A[], those: B[], sign: (one: A, other: B) => boolean): [A, B][] {
  return these.flatMap((one): [A, B][] => {
    const [other, rival] = those.filter((candidate) => sign(one, candidate));
    return other && !rival && !these.some((second) => second !== one && sign(second, other)) ? [[one, other]] : [];
  });
}

/** Any other member on the host of a Machine that has gone may be its successor's. */
function mayHave({ gone, machine }: Host, { id }: Member): boolean {
  return !gone || (machine && recordOf(machine, Annotation.memberRemoval, Removal)?.memberId) === id;
}

/** Gives each Machine its member, and returns the members that are no Machine's. */
export function matchMembers(
  members: Member[],
  machines: Host[],
  unmatchedNodes: Node[],
  nodeOfMember: (name: string) => string,
): { member: Member; node?: Node }[] {
  const unmatched: Host[] = unmatchedNodes.map((node) => ({ node }));
  const hosts = [...machines, ...unmatched];
  for (const test of SIGNS) {
    const sign = (member: Member, host: Host): boolean =>
      mayHave(host, member) && test(member, host, nodeOfMember(member.name ?? ''));
    const free = hosts.filter((host) => !host.member);
    const unpaired = members.filter((member) => !hosts.some((host) => host.member === member));
    for (const [member, host] of pairs(unpaired, free, sign)) host.member = member;
  }
  return members
    .filter((member) => !machines.some((host) => host.member === member))
    .map((member) => ({ member, node: unmatched.find((host) => host.member === member)?.node }));
}

/** Counts the members of servers that are about to stop as dead, on their hosts and in the report. */
export function withStopped(report: EtcdReport, hosts: Host[]): EtcdReport {
  const members = report.members.map((member) => {
    const host = hosts.find((candidate) => candidate.member === member && candidate.stopping);
    if (host) host.member = { ...member, health: 'unhealthy', connected: false };
    return host?.member ?? member;
  });
  return { ...report, members };
}
