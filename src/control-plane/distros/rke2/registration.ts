// The addresses at which new servers and workers register. The bootstrap provider writes the first one into their
// boot data, and they try no other.
import { Annotation } from '../../../api/names.js';
import { hasAnnotation } from '../../../api/objects.js';
import type { RKE2ControlPlane } from '../../../api/rke2-control-plane.js';
import { byRank } from '../../../objects/compare.js';
import { isFalse } from '../../../objects/conditions.js';
import { MEMBER_HEALTHY, servesApi } from '../../model/health.js';
import type { ControlPlaneState, MachineReport, Replica } from '../../model/model.js';
import { AGENT_HEALTHY } from './nodes.js';

type Spec = RKE2ControlPlane['spec'];

const RECOVERY_MS = 5 * 60_000;

/** For each method that names the servers themselves, the types of address that it takes, best first. */
const ADDRESS_TYPES: Partial<Record<NonNullable<Spec['registrationMethod']>, string[]>> = {
  'internal-first': ['InternalIP', 'ExternalIP'],
  'internal-only-ips': ['InternalIP'],
  'external-only-ips': ['ExternalIP'],
};

export function joinsThroughServers({ registrationMethod = '' }: Spec): boolean {
  return ADDRESS_TYPES[registrationMethod] !== undefined;
}

function addressOf({ plane }: ControlPlaneState, { machine }: Replica): string | undefined {
  const types = ADDRESS_TYPES[(plane.spec as Spec).registrationMethod ?? ''] ?? [];
  const addresses = machine.status?.addresses ?? [];
  return types.flatMap((type) => addresses.filter((one) => one.type === type && one.address))[0]?.address;
}

export function availableServerIPs(s: ControlPlaneState, machines: MachineReport[]): string[] {
  const spec = s.plane.spec as Spec;
  const endpoint = s.cluster?.spec.controlPlaneEndpoint?.host;
  const only = (address: string | undefined): string[] => (s.initialized && address ? [address] : []);
  if (!joinsThroughServers(spec))
    return only(spec.registrationMethod === 'address' ? spec.registrationAddress : endpoint);

  // The one that will stay longest comes first.
  const rank = (replica: Replica): number[] => [
    Number(!s.outdated.includes(replica)),
    Number(!hasAnnotation(replica.machine, Annotation.deleteMachine)),
    replica.createdAt,
  ];
  const addresses = machines
    .filter(isHealthy)
    .map(({ replica }) => replica)
    .sort((a, b) => byRank(rank(b), rank(a)))
    .flatMap((replica) => addressOf(s, replica) ?? []);
  return addresses.length === 0 && isStranded(s) ? only(endpoint) : addresses;
}

/** No server can be named, and the new one that would fix that waits for an address. */
function isStranded(s: ControlPlaneState): boolean {
  const serving = s.replicas.filter((replica) => servesApi(s, replica) && addressOf(s, replica));
  const waiting = s.active.filter(({ machine }) => !machine.spec.bootstrap.dataSecretName);
  // One that is not being deleted may yet recover, or still be coming up.
  return serving.some(({ deleting }) => waiting.some(({ createdAt }) => deleting || createdAt + RECOVERY_MS <= s.now));
}

function stored({ plane }: ControlPlaneState): string[] {
  return (plane as RKE2ControlPlane).status?.availableServerIPs ?? [];
}

export function isOffered(s: ControlPlaneState, replica: Replica): boolean {
  const address = addressOf(s, replica);
  // A single server's address may be the endpoint too, and may have passed to its successor.
  const shared = [s.cluster?.spec.controlPlaneEndpoint?.host, ...s.active.map((other) => addressOf(s, other))];
  return address !== undefined && stored(s).includes(address) && !shared.includes(address);
}

export function joinObstacle(s: ControlPlaneState): string | undefined {
  const types = ADDRESS_TYPES[(s.plane.spec as Spec).registrationMethod ?? ''];
  if (!types || stored(s).length > 0) return undefined;
  return `No healthy server has an ${types.join(' or ')} to register at. Check the servers' conditions and addresses.`;
}

/** By the conditions, in which the last known health stands through a failed read. */
function isHealthy({ replica: { machine }, desiredConditions }: MachineReport): boolean {
  const passes = desiredConditions.every(
    ({ type, status }) => status === 'True' || (type !== AGENT_HEALTHY && type !== MEMBER_HEALTHY),
  );
  return passes && !isFalse(machine, 'HealthCheckSucceeded') && !isFalse(machine, 'Ready');
}
