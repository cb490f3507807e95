import { afterObservation } from '../../src/control-plane/forecast/effects.js';
import { deciding, propose } from '../../src/rollout-policy/decisions.js';
import { planFleet } from '../../src/rollout-policy/fleet.js';
import { membersOf } from '../../src/rollout-policy/members.js';
import { ago, find, planOf, site } from './snapshot.js';

export const NEW = 'v1.33.5';

export function policyOf(spec = {}, name = 'fleet') {
  const metadata = { name, generation: 1, annotations: {} };
  return { apiVersion: 'quorate.dev/v1alpha1', kind: 'RolloutPolicy', metadata, spec: { selector: {}, ...spec } };
}

/** One control plane under a policy. Both planners look in turn, and what they write is kept. */
export class Paced {
  snapshot;

  constructor(
    public policy,
    options = {},
    { namespace = 'default', labels = {} } = {},
  ) {
    this.snapshot = site({ spec: { version: NEW }, ...options });
    Object.assign(this.plane.metadata, { namespace, labels });
  }

  get plane() {
    return find(this.snapshot, 'KubeadmControlPlane');
  }

  get cluster() {
    return find(this.snapshot, 'Cluster');
  }

  /** A copy, as each read gives one. */
  get subject() {
    return structuredClone({ plane: this.plane, cluster: this.cluster });
  }

  get progress() {
    return JSON.parse(this.plane.metadata.annotations['quorate.dev/rollout-progress'] ?? 'null');
  }

  get present() {
    return { ...this.snapshot, management: [...this.snapshot.management, this.policy] };
  }

  /** Looks so many seconds into the story. */
  look(seconds = 0) {
    this.snapshot.takenAt = ago(-seconds);
    const plan = planOf(this.present);
    this.snapshot = afterObservation(this.snapshot, plan);
    return plan;
  }

  /** As the claim of its first step does, once it has its turn. */
  begin(seconds = 0) {
    this.look(seconds);
    giveTurns([this], seconds);
    this.look(seconds);
    const { next } = this.look(seconds);
    Object.assign(this.plane.metadata.annotations, next.annotations);
  }

  /** The cluster changes, and the control plane's object stays. */
  become(machines) {
    const { plane } = this;
    this.snapshot = site({ machines });
    this.snapshot.management = this.snapshot.management.map((one) => (one.kind === plane.kind ? plane : one));
  }
}

export function giveTurns(fleet: Paced[], seconds = 0) {
  const [{ policy }] = fleet;
  const { status } = planFleet(
    policy,
    fleet.map(({ subject }) => subject),
    Date.parse(ago(-seconds)),
  );
  for (const member of fleet) member.policy = { ...policy, status };
  return status;
}

export function annotated(object, changes) {
  const entries = Object.entries({ ...object.metadata.annotations, ...changes }).filter(([, value]) => value !== null);
  const resourceVersion = String(Number(object.metadata.resourceVersion ?? 0) + 1);
  return { ...object, metadata: { ...object.metadata, resourceVersion, annotations: Object.fromEntries(entries) } };
}

/** What `approve`, `revoke` and `gate` do. The result is the proposal, or its refusal. */
export function decideOn(fleet: Paced[], action, wave, seconds = 0, more = {}) {
  const [{ policy }, now] = [fleet[0], Date.parse(ago(-seconds))];
  const members = membersOf(
    policy,
    fleet.map(({ subject }) => subject),
  );
  const proposal = propose(policy, members, { action, wave }, now);
  const changes =
    proposal.tickets && deciding(policy, members, { action, wave, tickets: proposal.tickets, ...more }, now);
  for (const member of fleet) member.policy = annotated(policy, changes);
  return proposal;
}
