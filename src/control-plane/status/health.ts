import type { Member } from '../../api/etcd.js';
import { secretName } from '../../api/names.js';
import { isDeleting } from '../../api/objects.js';
import { listed } from '../../api/text.js';
import { conditionOf, type DesiredCondition, newCondition } from '../../objects/conditions.js';
import { lastKnown, type Unknown } from '../../objects/last-known.js';
import { missingSecrets, unusableSecrets } from '../model/credentials.js';
import { componentTypes, MEMBER_HEALTHY } from '../model/health.js';
import type { ControlPlaneState, MachineReport } from '../model/model.js';
import { hasQuorum, isAlive, isStateUnknown, labelOf, votersOf } from '../model/quorum.js';
import { FAULT_TOLERANT, toleranceCondition, toleranceOf } from '../model/tolerance.js';

const ETCD = 'EtcdClusterHealthy';
const COMPONENTS = 'ControlPlaneComponentsHealthy';

/** The control plane's conditions on whether it is serving. A failed read moves none of them for the grace period. */
export function healthConditions(s: ControlPlaneState, machines: MachineReport[]): DesiredCondition[] {
  const missing = missingSecrets(s).map(({ purpose }) => secretName(s.cluster?.metadata.name ?? '', purpose));
  const certificates = missing.length
    ? newCondition('CertificatesAvailable', false, 'NotAvailable', `Missing: ${listed(missing)}`)
    : newCondition('CertificatesAvailable', true, 'Available');
  // A damaged copy takes nothing from the servers that run, so `Available` does not go by it.
  const [unusable] = missing.length ? [] : unusableSecrets(s);
  // A Machine on its way in or out says nothing about the cluster's health.
  const serving = machines.filter(({ replica }) => !replica.deleting && (replica.node || replica.nodeRef));
  return [
    unusable ? newCondition('CertificatesAvailable', false, 'NotUsable', unusable) : certificates,
    components(s, serving),
    ...(s.etcd ? [etcd(s, serving), tolerance(s, serving)] : []),
    available(s, serving, certificates),
  ];
}

function stands(s: ControlPlaneState, type: string, failure: Unknown): DesiredCondition {
  return lastKnown(type, conditionOf(s.plane, type), failure, s);
}

function early(type: string): DesiredCondition {
  return newCondition(type, undefined, 'InspectionFailed', 'The cluster is not initialised yet');
}

function summary(type: string, machines: MachineReport[], types: string[], faults: string[] = []): DesiredCondition {
  const having = (status: string): string[] =>
    machines.flatMap(({ replica, desiredConditions }) => {
      const found = desiredConditions.find((one) => types.includes(one.type) && one.status === status);
      return found ? [`${replica.name}: ${found.message}`] : [];
    });
  const [bad, unknown] = [[...faults, ...having('False')], having('Unknown')];
  if (bad.length) return newCondition(type, false, 'NotHealthy', bad.join('\n'));
  if (unknown.length || !machines.length) return newCondition(type, undefined, 'HealthUnknown', unknown.join('\n'));
  return newCondition(type, true, 'Healthy');
}

function components(s: ControlPlaneState, machines: MachineReport[]): DesiredCondition {
  if (!s.initialized) return early(COMPONENTS);
  return s.workload.known ? summary(COMPONENTS, machines, componentTypes(s)) : stands(s, COMPONENTS, s.workload);
}

function etcd(s: ControlPlaneState, machines: MachineReport[]): DesiredCondition {
  if (!s.initialized || !s.etcd) return early(ETCD);
  if (!s.etcd.known) return stands(s, ETCD, s.etcd);
  const unmatched = s.joining.length ? [] : s.unmatchedMembers;
  const faults = [
    ...(hasQuorum(s.etcd.value) ? [] : ['etcd has no quorum']),
    // That of a Machine on its way in or out stops writes like any other.
    ...s.etcd.value.members.flatMap((member) =>
      member.alarms?.length && !machines.some(({ replica }) => replica.member === member)
        ? `Member ${labelOf(member)} has the alarm ${member.alarms.join(', ')}`
        : [],
    ),
    ...unmatched.map(({ member }) => `Member ${labelOf(member)} belongs to no Machine`),
  ];
  return summary(ETCD, machines, [MEMBER_HEALTHY], faults);
}

function tolerance(s: ControlPlaneState, machines: MachineReport[]): DesiredCondition {
  if (!s.initialized || !s.etcd) return early(FAULT_TOLERANT);
  if (!s.etcd.known) return stands(s, FAULT_TOLERANT, s.etcd);
  const voters = votersOf(s.etcd.value);
  // This is status, so an unreachable member is as it was last known. No step depends on it.
  const standing = (member: Member): boolean =>
    isStateUnknown(member) &&
    machines.some(
      ({ replica, desiredConditions }) =>
        replica.member === member &&
        desiredConditions.some(({ type, status }) => type === MEMBER_HEALTHY && status === 'True'),
    );
  const alive = voters.filter((voter) => isAlive(voter) || standing(voter)).length;
  return toleranceCondition(toleranceOf({ alive, voters: voters.length }), hasQuorum(s.etcd.value));
}

function available(s: ControlPlaneState, machines: MachineReport[], certificates: DesiredCondition): DesiredCondition {
  const not = (message: string): DesiredCondition => newCondition('Available', false, 'NotAvailable', message);
  if (isDeleting(s.plane)) return not('The control plane is being deleted');
  if (!s.initialized) return not('The cluster is not initialised yet');
  if (certificates.status !== 'True') return not(`Certificates: ${certificates.message}`);
  if (!s.workload.known) return stands(s, 'Available', s.workload);
  if (s.etcd && !s.etcd.known) return stands(s, 'Available', s.etcd);
  if (s.etcd && !hasQuorum(s.etcd.value)) return not('etcd has no quorum');
  const types = componentTypes(s);
  const whole = machines.some(({ desiredConditions }) =>
    desiredConditions.every(({ type, status }) => !types.includes(type) || status === 'True'),
  );
  return whole ? newCondition('Available', true, 'Available') : not('No Machine has all of its static pods healthy');
}
