import type { Change } from '../../src/api/temporal/decision.js';
import type { Next } from '../../src/objects/step.js';
import type { Notice } from '../ports.js';

const REASONS: Record<Change, string> = {
  createMachine: 'MachineCreated',
  deleteMachine: 'MachineDeleted',
  removeMember: 'MemberRemoved',
  releaseMachine: 'MachineReleased',
  adoptMachines: 'MachinesAdopted',
};

/** The Event for a change that has been made, in the planner's words. */
export function noticeOf(change: Change, { reason, request }: Next, machine: string): Notice {
  return {
    reason: request ? 'MemberRemovalRequested' : REASONS[change],
    // The planner does not know a new Machine's name.
    message: change === 'createMachine' ? `${machine}: ${reason}` : reason,
  };
}
