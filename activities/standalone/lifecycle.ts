import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import type { ContractReference, KubeObject } from '../../src/api/meta.js';
import { isDeleting } from '../../src/api/objects.js';
import type { Resource } from '../../src/api/resource.js';
import { READS_LIFE_MS } from '../../src/api/temporal/decision.js';
import type { EntityRef } from '../../src/api/temporal/messages.js';
import {
  type Memory,
  ROLE_STEPS,
  type RoleName,
  type RoleStatus,
  type StepActivity,
  type StepName,
} from '../../src/api/temporal/standalone.js';
import { type Kube, KubeError } from '../../src/clients/kube/kube.js';
import { assertOwnersStay, ownersAddedBy } from '../../src/clients/kube/owners.js';
import { readVerified } from '../../src/control-plane/read/verified-workload.js';
import { newCondition, withConditions } from '../../src/objects/conditions.js';
import { type GracePeriods, graceDeadlines, type Reading, type Unknown } from '../../src/objects/last-known.js';
import { type Part, partOf } from '../../src/standalone/part.js';
import { type Conditioned, type Effect, pollAt, type RolePlan, STEP_FAILED } from '../../src/standalone/plan.js';
import { statusPatch } from '../../src/standalone/status-patch.js';
import type { Ports } from '../ports.js';
import { apply } from './effects.js';

/** Several roles write to one object, so a conflict is routine and not worth a failed attempt. */
const TRIES_ON_CONFLICT = 5;
const REPORTS_AT_ONCE = 30;
const REPORT_AGAIN_MS = 1_000;

/** The reads that a role needs beyond plain ones of the management cluster. */
export interface Reader {
  memory: Memory;
  part(reference: ContractReference): Promise<Part>;
  /** A part that several objects may share. */
  template(reference: ContractReference): Promise<Part>;
  workload<T>(cluster: Cluster, read: (kube: Kube) => Promise<T>): Promise<Reading<T>>;
}

/** What came of reading the workload cluster, if a role did. */
type Contact = { workload?: Kube; outage?: Unknown };

interface Lifecycle<Role extends RoleName, T extends Conditioned> {
  role: Role;
  resource: Resource<T>;
  grace: GracePeriods;
  /** The steps that leave an Event, and its reason. */
  announced?: Partial<Record<StepName<Role>, string>>;
  /** Reads what is relevant to the object, and decides. It writes nothing. */
  readAndPlan(object: T, reader: Reader): Promise<RolePlan<Role>>;
}

/** The activities of one role: observe, report a failure, and one for each of its steps. */
export function lifecycleActivities<Role extends RoleName, T extends Conditioned>(
  ports: Ports,
  { role, resource, grace, announced, readAndPlan }: Lifecycle<Role, T>,
): object {
  const { management } = ports;

  async function fetch(ref: EntityRef): Promise<T | undefined> {
    const object = await management.get(resource, ref);
    return object?.metadata.uid === ref.uid ? object : undefined;
  }

  async function decide(object: T, memory: Memory): Promise<Contact & { plan: RolePlan<Role> }> {
    const met: Contact = {};
    async function read(reference: ContractReference, holder?: T): Promise<Part> {
      const kind = await management.resolve(reference);
      return partOf(holder, reference, kind, kind && (await management.get(kind, beside(object, reference.name))));
    }
    const plan = await readAndPlan(object, {
      memory,
      part: (reference) => read(reference, object),
      template: (reference) => read(reference),
      async workload(cluster, read) {
        try {
          const { kube, value } = await readVerified(ports, cluster, async ({ kube }) => ({
            kube,
            value: await read(kube),
          }));
          // Only a cluster that has been verified can be written to.
          met.workload = kube;
          return { known: true, value };
        } catch (error) {
          met.outage = { known: false, cause: causeOf(error), since: memory.unreachableSince ?? ports.now() };
          return met.outage;
        }
      },
    });
    return { plan, ...met };
  }

  async function observe(ref: EntityRef, memory: Memory, stepped = false): Promise<RoleStatus> {
    const object = await fetch(ref);
    if (!object) return { gone: true, state: 'Gone', memory: {} };
    const began = ports.now();
    const { plan, outage } = await decide(object, memory);
    const { step, state, status, desiredConditions, reports = [], deadlines = [] } = plan;
    const now = ports.now();

    const recovered = stepped || !step;
    const conditions = withConditions(object, desiredConditions, now, ['Deleting', 'Waiting', 'Blocked']).filter(
      ({ type }) => !(recovered && type === STEP_FAILED),
    );
    const write = statusPatch(resource, object, { ...status, conditions });
    if (write) await apply([write], management);
    const leftOver = (await report(reports)) ? [] : [now + REPORT_AGAIN_MS];

    // A read that failed here may not have failed for the watcher, which would then never report its end.
    const retries = outage ? [pollAt(outage.since, now), ...graceDeadlines(outage, { now: began, grace })] : [];
    const next = Math.min(...[...deadlines, ...retries, ...leftOver].filter((deadline) => deadline > began));
    return {
      gone: false,
      state,
      step: step && { activity: `${role}${step.name}` as StepActivity, summary: step.summary },
      againInMs: next === Infinity ? undefined : Math.max(0, next - now),
      memory: { unreachableSince: outage?.since, refusals: memory.refusals },
    };
  }

  /** Whether all were written. In a large pool some Machine is always changing, and that must not fail the activity. */
  async function report(reports: Effect[]): Promise<boolean> {
    const written = await Promise.all(
      reports.slice(0, REPORTS_AT_ONCE).map((effect) =>
        apply([effect], management).catch((error) => {
          if (!isConflictOrGone(error)) throw error;
        }),
      ),
    );
    return written.filter(Boolean).length === reports.length;
  }

  async function perform(name: string, ref: EntityRef, memory: Memory): Promise<Memory> {
    const began = ports.now();
    const isStale = (): boolean => ports.now() > began + READS_LIFE_MS;
    const object = await fetch(ref);
    if (!object) return memory;
    const { plan, workload, outage } = await decide(object, memory);
    const step = plan.step?.name === name ? plan.step : undefined;
    const owners = (step?.effects ?? [])
      .flatMap((effect) => (effect.verb === 'patch' ? ownersAddedBy(effect.patch, effect.object) : []))
      // What was decided in the knowledge of its deletion stands.
      .filter(({ uid }) => uid !== ref.uid || !isDeleting(object));
    await assertOwnersStay(management, ref.namespace, owners);
    const refusals = step ? await apply(step.effects, management, workload, isStale) : [];
    const reason = step && announced?.[step.name];
    if (reason) {
      const identity = step.effects.map((effect) => effect.object.metadata.name).join();
      ports.announce?.(object, { reason, message: step.summary, identity });
    }
    return { unreachableSince: outage?.since, refusals };
  }

  async function reportFailure(ref: EntityRef, cause: string): Promise<void> {
    const object = await fetch(ref);
    if (!object) return;
    const conditions = withConditions(object, [newCondition(STEP_FAILED, true, STEP_FAILED, cause)], ports.now());
    const write = statusPatch(resource, object, { conditions });
    if (write) await apply([write], management);
  }

  const steps = ROLE_STEPS[role].map((name) => [
    `${role}${name}`,
    async (ref: EntityRef, memory: Memory): Promise<RoleStatus> => {
      const after = await despiteConflicts(() => perform(name, ref, memory));
      return despiteConflicts(() => observe(ref, after, true));
    },
  ]);
  return {
    ...Object.fromEntries(steps),
    [`${role}Observe`]: (ref: EntityRef, memory: Memory) => despiteConflicts(() => observe(ref, memory)),
    [`${role}ReportFailure`]: (ref: EntityRef, cause: string) => despiteConflicts(() => reportFailure(ref, cause)),
  };
}

async function despiteConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isConflictOrGone(error) || tries === TRIES_ON_CONFLICT) throw error;
    }
  }
}

function isConflictOrGone(error: unknown): boolean {
  return error instanceof KubeError && (error.status === 409 || error.status === 404);
}

/** The key of another object in the same namespace. */
export function beside({ metadata }: KubeObject, name: string): { namespace?: string; name: string } {
  return { namespace: metadata.namespace, name };
}
