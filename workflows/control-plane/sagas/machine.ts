// What the sagas share. machines/remove.ts in the planner decides when each step is safe.

import type { Steps } from '../steps.js';

export async function addMachine(steps: Steps, title: string): Promise<void> {
  await steps.take('createMachine', title);
  await steps.waitFor('Wait for the join', 'Join');
}

export async function updateMachine(steps: Steps): Promise<void> {
  await steps.take('updateMachine', 'Update a Machine in place');
  await steps.waitFor('Wait for the update', 'InPlaceUpdate');
}

export async function removeMachine(steps: Steps, title: string): Promise<void> {
  await steps.take('deleteMachine', title);
  await steps.waitFor('Wait for the drain', 'Drain', 'OtherHooks');
  await steps.waitFor('Hold it for quorum', 'DeletionHeld', 'OneAtATime', 'Successor', 'JoinInFlight');
  // Leadership has been moved by now, as a prerequisite. An orphan member leaves by this step too.
  await steps.take('removeMember', 'Remove the etcd member');
  await steps.take('releaseMachine', 'Release the hook');
  await steps.waitFor('Wait for the host to go', 'HostDeletion');
}
