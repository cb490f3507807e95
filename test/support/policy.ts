import { afterObservation } from '../../src/control-plane/forecast/effects.js';
import { planFleet } from '../../src/rollout-policy/fleet.js';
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
    fleet.map(({ plane }) => plane),
    Date.parse(ago(-seconds)),
  );
  for (const member of fleet) member.policy = { ...policy, status };
  return status;
}
