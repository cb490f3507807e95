import type { EntityRef } from './messages.js';

// What the workflows and activities of the standalone roles say to each other.

/** Each role's steps. A step's activity is named by the role and the step together, such as `machineDrainNode`. */
export const ROLE_STEPS = {
  cluster: [
    'Claim',
    'OwnParts',
    'TakeEndpoint',
    'DeleteWorkers',
    'DeleteControlPlane',
    'DeleteInfrastructure',
    'Release',
  ],
  machine: [
    'Claim',
    'OwnParts',
    'TakeBootData',
    'TakeHost',
    'SetUpNode',
    'CordonNode',
    'DrainNode',
    'DeleteHost',
    'DeleteBootData',
    'DeleteNode',
    'Release',
  ],
  bootstrap: ['TakeInitLock', 'ChooseToken', 'IssueToken', 'RenewToken', 'PublishData', 'OwnData', 'RevokeToken'],
  health: ['Claim', 'MarkMachines'],
  pool: [
    'Claim',
    'Adopt',
    'DeleteMachines',
    'CreateSet',
    'UpdateSets',
    'UpdateMachines',
    'CreateParts',
    'CreateMachines',
    'Record',
    'OwnTemplates',
    'TaintNodes',
    'DeleteSets',
    'Release',
  ],
} as const;

export type RoleName = keyof typeof ROLE_STEPS;
export type StepName<Role extends RoleName> = (typeof ROLE_STEPS)[Role][number];

/** What a workflow carries from one reconcile to the next. Losing it only makes Quorate wait longer. */
export interface Memory {
  /** When reads of the workload cluster began to fail. */
  unreachableSince?: number;
  /** Why the last round of evictions left pods behind. */
  refusals?: string[];
}

export interface RoleStatus {
  gone: boolean;
  step?: { activity: StepActivity; summary: string };
  /** The current state, or what is being waited for. */
  state: string;
  /** When to requeue without a wake-up, in milliseconds from now. */
  againInMs?: number;
  memory: Memory;
}

export type StepActivity = { [Role in RoleName]: `${Role}${StepName<Role>}` }[RoleName];

/** A step reads again, acts only if it is still the step that is due, and then observes. */
export type RoleActivities = Record<
  `${RoleName}Observe` | StepActivity,
  (ref: EntityRef, memory: Memory) => Promise<RoleStatus>
> &
  Record<`${RoleName}ReportFailure`, (ref: EntityRef, cause: string) => Promise<void>>;
