// Each kind of change is one value here. The activity and the forecast both apply its effects.

import type { Secret } from '../../api/core.js';
import type { Machine } from '../../api/machine.js';
import type { KubeObject } from '../../api/meta.js';
import { Annotation } from '../../api/names.js';
import { asController, hasAnnotation, isDeleting, refersTo } from '../../api/objects.js';
import { type Intent, Removal, recordOf } from '../../api/records.js';
import type { Change } from '../../api/temporal/decision.js';
import { withOwner } from '../../objects/metadata.js';
import type { Next } from '../../objects/step.js';
import { annotate, type Effect, type Write } from '../../objects/write.js';
import { specFor } from '../model/allowed-spec.js';
import type { ControlPlaneState, Replica, ResolvedSpec } from '../model/model.js';
import { newMachine } from './create.js';
import { startWrites } from './in-place/start.js';

/** What effects need beyond the planner's state, which holds digests in place of secrets. */
export interface Inputs {
  /** The Machine that the step is about, or the name of a new one. */
  machine: string;
  unredacted<T extends KubeObject>(object: T): T | undefined;
  desired(): ResolvedSpec;
  /** All of the Cluster's Secrets, where the step asks for them. */
  secrets: Secret[];
}

interface StepKind {
  /** The reason of its Event. */
  event(next: Next): string;
  readsSecrets?: boolean;
  /** Its Machine has another step to come, and its intent is spent for good. */
  isFollowed?: boolean;
  effects(s: ControlPlaneState, next: Next, inputs: Inputs): Effect[];
  /** Its effect is there to see, and a late repeat of it could do nothing more. */
  isSpent(s: ControlPlaneState, intent: Intent, replica: Replica | undefined): boolean;
}

export const STEPS: Record<Change, StepKind> = {
  createMachine: {
    event: () => 'MachineCreated',
    effects(s, next, { machine: name, unredacted, desired }) {
      const spec = specFor(s, next);
      const template = spec.template && unredacted(spec.template);
      if (!template) throw new Error('the infrastructure template is missing');
      const { failureDomain, seed } = next;
      const order = { name, failureDomain, stamp: spec.stamp, seed, template, desired: desired() };
      return newMachine(s, order).map((object) => ({ verb: 'create', object, needsFreshReads: true }));
    },
    // Creating is the one change that can work twice, should the Machine come and go in between.
    isSpent: (_, { shared }, replica) => replica !== undefined && !shared,
  },

  deleteMachine: {
    event: () => 'MachineDeleted',
    isFollowed: true,
    effects: (s, next) => [{ verb: 'delete', object: machineOf(s, next) }],
    isSpent: (_, __, replica) => replica?.deleting ?? true,
  },

  updateMachine: {
    event: () => 'MachineUpdateStarted',
    effects: (s, next, inputs) => startWrites(s, replicaOf(s, next), specFor(s, next), inputs),
    // Each write is conditional, and the last is to the Machine.
    isSpent: (_, __, replica) => !replica || hasAnnotation(replica.machine, Annotation.inPlaceUpdate),
  },

  removeMember: {
    event: ({ request }) => (request ? 'MemberRemovalRequested' : 'MemberRemoved'),
    isFollowed: true,
    effects(s, next) {
      const { memberId = '', removal, request } = next;
      // Once the member is gone, nothing else may show that this Machine has joined, and nothing may answer.
      const record = (confirmed?: true): Effect[] => {
        const annotations = {
          [Annotation.joined]: 'true',
          [Annotation.memberRemoval]: JSON.stringify({ ...removal, confirmed }),
        };
        return removal ? [{ ...annotate(machineOf(s, next), annotations), unconditional: true }] : [];
      };
      if (request) return [...record(), { ...request, inWorkload: true, needsFreshReads: true }];
      // A member that is asked to remove itself stops before it answers.
      const via = [...s.replicas, ...s.unmatchedMembers].find(
        ({ node, member }) => node && member?.health === 'healthy' && !member.isLearner && member.id !== memberId,
      )?.node?.metadata.name;
      return [...record(), { verb: 'removeMember', memberId, via }, ...record(true)];
    },
    isSpent({ etcd }, { memberId }, replica) {
      if (etcd?.known) return !etcd.value.members.some(({ id }) => id === memberId);
      const removal = replica && recordOf(replica.machine, Annotation.memberRemoval, Removal);
      return removal?.confirmed === true && removal.memberId === memberId;
    },
  },

  releaseMachine: {
    event: () => 'MachineReleased',
    effects: (s, next) => [annotate(machineOf(s, next), { ...s.distro.onRelease, [s.distro.hook]: null })],
    isSpent: ({ distro }, _, replica) => !replica || !hasAnnotation(replica.machine, distro.hook),
  },

  adoptMachines: {
    event: () => 'MachinesAdopted',
    readsSecrets: true,
    // The Secrets go first: once a Machine is adopted, nothing plans this step for it again.
    effects: (s, _, { secrets }) => [
      ...secrets.filter((secret) => isOwnedByConfig(s, secret)).map((secret) => adopting(s, secret)),
      // With the hook, since a Machine that is deleted without it would lose its host before its member has left.
      ...s.unowned.map((machine) => ({
        ...adopting(s, machine, isDeleting(machine) ? undefined : { [s.distro.hook]: '' }),
        needsFreshReads: true,
      })),
    ],
    isSpent: ({ unowned }) => unowned.length === 0,
  },

  // Its record is written with the intent.
  startTask: { event: () => 'TaskStarted', effects: () => [], isSpent: () => true },
};

function replicaOf({ replicas }: ControlPlaneState, next: Next): Replica {
  const replica = replicas.find(({ name }) => name === next.machine);
  if (!replica) throw new Error(`Machine ${next.machine} is not the control plane's`);
  return replica;
}

function machineOf(s: ControlPlaneState, next: Next): Machine {
  return replicaOf(s, next).machine;
}

function adopting({ plane }: ControlPlaneState, object: KubeObject, annotations?: object): Write {
  const metadata = { ownerReferences: withOwner(object, asController(plane)), annotations };
  return { verb: 'patch', object, patch: { metadata } };
}

/** A Machine's boot data stays its config's. */
function isOwnedByConfig({ management, unowned }: ControlPlaneState, { metadata }: Secret): boolean {
  const config = management.find(
    (object) =>
      unowned.some(({ spec }) => refersTo(spec.bootstrap.configRef, object)) &&
      metadata.ownerReferences?.some(({ kind, name }) => kind === object.kind && name === object.metadata.name),
  );
  const bootData = [config?.metadata.name, ...unowned.map(({ spec }) => spec.bootstrap.dataSecretName)];
  return config !== undefined && !bootData.includes(metadata.name);
}
