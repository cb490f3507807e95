import type { Saga } from '../../src/api/temporal/standing.js';
import type { Steps } from './steps.js';

// One round of each operation. A round is repeated until the planner stops naming its saga, and skips the steps that
// are not due. So a saga can be entered at any point, and whether a step is safe is never decided here.

/** The bootstrap provider and kubeadm do the rest, and the planner waits for the join. */
async function addMachine(steps: Steps): Promise<void> {
  await steps.take('createMachine');
}

async function removeMachine(steps: Steps): Promise<void> {
  // The Machine's own controller drains it, and then waits at our hook.
  await steps.take('deleteMachine');
  // Leadership has been moved by now, as a prerequisite. An orphan member leaves by this step too.
  await steps.take('removeMember');
  // Only now is the host destroyed.
  await steps.take('releaseMachine');
}

/** Adds first, and takes away a newcomer that has failed or that the spec no longer wants. */
async function grow(steps: Steps): Promise<void> {
  await addMachine(steps);
  await removeMachine(steps);
}

/** Takes away first, and makes up for a Machine that somebody else has deleted meanwhile. */
async function shrink(steps: Steps): Promise<void> {
  await removeMachine(steps);
  await addMachine(steps);
}

export const SAGAS: Record<Saga, (steps: Steps) => Promise<void>> = {
  // The CAs and the kubeconfig are prerequisites of the first Machine.
  initialize: grow,
  scaleUp: grow,
  scaleDown: shrink,
  // With a surge of 0 the round is entered at the removal.
  rollout: grow,
  // etcd adds nobody while a voter is disconnected.
  remediation: shrink,
  async adoption(steps) {
    await steps.take('adoptMachines');
  },
  // The whole cluster goes, so no member is removed.
  async deletion(steps) {
    await steps.take('deleteMachine');
    await steps.take('releaseMachine');
  },
};
