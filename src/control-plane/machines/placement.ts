import { Annotation } from '../../api/names.js';
import { hasAnnotation } from '../../api/objects.js';
import { byRank } from '../../objects/compare.js';
import { hostOutage } from '../model/infrastructure.js';
import { isBroken } from '../model/kubelet-restart.js';
import type { ControlPlaneState, Replica } from '../model/model.js';
import { isSeed } from '../model/restore.js';
import { isOffered } from './in-place/answer.js';

function domainsOf({ cluster }: ControlPlaneState): string[] {
  return (cluster?.status?.failureDomains ?? []).filter(({ controlPlane }) => controlPlane).map(({ name }) => name);
}

function countIn(domain: string | undefined, replicas: Replica[]): number {
  return replicas.filter(({ machine }) => machine.spec.failureDomain === domain).length;
}

/** Outdated Machines are about to leave, so counting them first would empty a domain. */
export function domainForNewMachine(s: ControlPlaneState): string | undefined {
  const staying = s.active.filter((replica) => !s.outdated.includes(replica));
  const fewest = (a: string, b: string): number =>
    countIn(a, staying) - countIn(b, staying) || countIn(a, s.active) - countIn(b, s.active) || a.localeCompare(b);
  return domainsOf(s).sort(fewest)[0];
}

/** What has cost the quorum may be a whole domain. So the seed goes where a host is up, and each further one elsewhere. */
export function domainForSeed(s: ControlPlaneState, failures: number): string | undefined {
  const down = s.replicas.filter((replica) => hostOutage(s, replica) || !replica.host);
  const up = s.replicas.filter((replica) => !down.includes(replica));
  const rank = (domain: string): number[] => [countIn(domain, down), -countIn(domain, up)];
  const domains = domainsOf(s).sort((a, b) => byRank(rank(a), rank(b)) || a.localeCompare(b));
  return domains[failures % domains.length];
}

/** The Machine that a rollout or a scale-down removes next. */
export function nextToLeave(s: ControlPlaneState): Replica | undefined {
  const isChosen = ({ machine }: Replica): boolean => hasAnnotation(machine, Annotation.deleteMachine);
  const isUnhealthy = (replica: Replica): boolean => isBroken(s, replica);
  // Whoever is broken goes before whoever is only old, or it would hold up every later step.
  const candidates = [
    s.active.filter(isSeed),
    s.outdated.filter(isChosen),
    s.active.filter(isChosen),
    s.outdated.filter(isUnhealthy),
    // Otherwise a Machine that was added for one of these could take the place of one that can keep its host.
    s.outdated.filter((replica) => !isOffered(s, replica)),
    s.outdated,
    s.active.filter(isUnhealthy),
    s.active,
  ].find((replicas) => replicas.length > 0);

  const domains = domainsOf(s);
  const rank = ({ machine: { spec } }: Replica): number[] => [
    Number(domains.length > 0 && !domains.includes(spec.failureDomain ?? '')),
    countIn(spec.failureDomain, candidates ?? []),
    countIn(spec.failureDomain, s.active),
  ];
  // The sort is stable, and Machines come oldest first.
  return candidates?.toSorted((a, b) => byRank(rank(b), rank(a)))[0];
}
