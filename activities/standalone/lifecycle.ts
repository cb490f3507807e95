import { causeOf } from '../../src/api/cause.js';
import type { Cluster } from '../../src/api/cluster.js';
import type { EntityRef } from '../../src/api/messages.js';
import type { ContractReference, KubeObject } from '../../src/api/meta.js';
import { refOf } from '../../src/api/objects.js';
import { type Memory, type Progress, ROLE_STEPS, type RoleName, type StepActivity } from '../../src/api/progress.js';
import type { Resource } from '../../src/api/resource.js';
import { type Kube, KubeError } from '../../src/kube/kube.js';
import { verdict, withVerdicts } from '../../src/plan/conditions.js';
import { type GracePeriods, graceDeadlines, type Reading, type Unknown } from '../../src/plan/last-known.js';
import { type Conditioned, type Course, pollAt, STEP_FAILED } from '../../src/standalone/course.js';
import { type Part, partOf } from '../../src/standalone/part.js';
import { statusPatch } from '../../src/standalone/status-patch.js';
import type { Ports } from '../ports.js';
import { apply } from './effects.js';

/** Several roles write to one object, so a conflict is routine and not worth a failed attempt. */
const TRIES_ON_CONFLICT = 5;

/** The reads that a role needs beyond plain ones of the management cluster. */
export interface Reader {
  memory: Memory;
  part(reference: ContractReference): Promise<Part>;
  workload<T>(cluster: Cluster, read: (kube: Kube) => Promise<T>): Promise<Reading<T>>;
}

interface Lifecycle<Role extends RoleName, T extends Conditioned> {
  role: Role;
  resource: Resource<T>;
  grace: GracePeriods;
  /** Reads what bears on the object, and decides. It writes nothing. */
  survey(object: T, reader: Reader): Promise<Course<Role>>;
}

/** The activities of one role: observe, complain, and one for each of its steps. */
export function lifecycleActivities<Role extends RoleName, T extends Conditioned>(
  ports: Ports,
  { role, resource, grace, survey }: Lifecycle<Role, T>,
): object {
  const { management } = ports;

  async function fetch(ref: EntityRef): Promise<T | undefined> {
    const object = await management.get(resource, ref);
    return object?.metadata.uid === ref.uid ? object : undefined;
  }

  async function look(object: T, memory: Memory): Promise<{ course: Course<Role>; workload?: Kube; outage?: Unknown }> {
    const met: { workload?: Kube; outage?: Unknown } = {};
    const course = await survey(object, {
      memory,
      async part(reference) {
        const kind = await management.resolve(reference);
        const key = { namespace: object.metadata.namespace, name: reference.name };
        return partOf(object, reference, kind, kind && (await management.get(kind, key)));
      },
      async workload(cluster, read) {
        try {
          met.workload = (await ports.workloads.connect(refOf(cluster))).kube;
          return { known: true, value: await read(met.workload) };
        } catch (error) {
          met.outage = { known: false, cause: causeOf(error), since: memory.unreachableSince ?? ports.now() };
          return met.outage;
        }
      },
    });
    return { course, ...met };
  }

  async function observe(ref: EntityRef, memory: Memory, stepped = false): Promise<Progress> {
    const object = await fetch(ref);
    if (!object) return { gone: true, state: 'Gone', memory: {} };
    const began = ports.now();
    const { course, outage } = await look(object, memory);
    const { step, state, status, verdicts, deadlines = [] } = course;
    const now = ports.now();

    const recovered = stepped || !step;
    const conditions = withVerdicts(object, verdicts, now, ['Deleting']).filter(
      ({ type }) => !(recovered && type === STEP_FAILED),
    );
    const write = statusPatch(resource, object, { ...status, conditions });
    if (write) await apply([write], management);

    // A read that failed here may not have failed for the watcher, which would then never report its end.
    const retries = outage ? [pollAt(outage.since, now), ...graceDeadlines(outage, { now: began, grace })] : [];
    const next = Math.min(...[...deadlines, ...retries].filter((deadline) => deadline > began));
    return {
      gone: false,
      state,
      step: step && { activity: `${role}${step.name}` as StepActivity, summary: step.summary },
      againInMs: next === Infinity ? undefined : Math.max(0, next - now),
      memory: { unreachableSince: outage?.since, refusals: memory.refusals },
    };
  }

  async function perform(name: string, ref: EntityRef, memory: Memory): Promise<Memory> {
    const object = await fetch(ref);
    if (!object) return memory;
    const { course, workload, outage } = await look(object, memory);
    const refusals = course.step?.name === name ? await apply(course.step.effects, management, workload) : [];
    return { unreachableSince: outage?.since, refusals };
  }

  async function complain(ref: EntityRef, cause: string): Promise<void> {
    const object = await fetch(ref);
    if (!object) return;
    const conditions = withVerdicts(object, [verdict(STEP_FAILED, true, STEP_FAILED, cause)], ports.now());
    const write = statusPatch(resource, object, { conditions });
    if (write) await apply([write], management);
  }

  const steps = ROLE_STEPS[role].map((name) => [
    `${role}${name}`,
    async (ref: EntityRef, memory: Memory): Promise<Progress> => {
      const after = await despiteConflicts(() => perform(name, ref, memory));
      return despiteConflicts(() => observe(ref, after, true));
    },
  ]);
  return {
    ...Object.fromEntries(steps),
    [`${role}Observe`]: (ref: EntityRef, memory: Memory) => despiteConflicts(() => observe(ref, memory)),
    [`${role}Complain`]: (ref: EntityRef, cause: string) => despiteConflicts(() => complain(ref, cause)),
  };
}

async function despiteConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      const overtaken = error instanceof KubeError && (error.status === 409 || error.status === 404);
      if (!overtaken || tries === TRIES_ON_CONFLICT) throw error;
    }
  }
}

/** The key of another object in the same namespace. */
export function beside({ metadata }: KubeObject, name: string): { namespace?: string; name: string } {
  return { namespace: metadata.namespace, name };
}
