import { type Machine, Machines } from '../../../src/api/machine.js';
import { Annotation } from '../../../src/api/names.js';
import { hasAnnotation, isControlledBy, isDeleting } from '../../../src/api/objects.js';
import { type MachineDeployment, MachineDeployments, MachineSets } from '../../../src/api/pool.js';
import { conditionOf, isFalse, isTrue } from '../../../src/objects/conditions.js';
import type { Outcome } from '../../../workflows/engine/engine.js';
import { MINUTE } from '../clock.js';
import type { Write } from '../quorate/caller.js';
import type { RoleAttempt } from './attempt.js';
import { boundsOf } from './bounds.js';
import { HoldInvariants } from './hold-invariants.js';
import { TokenInvariants } from './token-invariants.js';
import { HUSH } from './tokens.js';
import type { PoolWorld } from './world.js';

const GRACE_MS = 5 * MINUTE;
const LEAKS = [HUSH, Buffer.from(HUSH).toString('base64')];

/** Judges each effect of Quorate's on a pool by the world's true state, as it happens. */
export class PoolInvariants {
  violation?: string;
  /** The pool has settled, and nothing has happened since that gives its status a reason to move. */
  settled = false;
  private readonly tokens: TokenInvariants;
  private readonly holds: HoldInvariants;

  constructor(private readonly world: PoolWorld) {
    this.tokens = new TokenInvariants(world);
    this.holds = new HoldInvariants(world);
  }

  fail(invariant: string, what: string): void {
    if (this.violation) return;
    this.violation = `${invariant}: ${what}`;
    this.world.note('VIOLATION', this.violation);
    this.world.clock.halt();
  }

  onPayload(summary: string, outcome: Outcome<unknown>): void {
    const payload = summary + JSON.stringify(outcome);
    if (LEAKS.some((leak) => payload.includes(leak))) this.fail('5 (no secret)', `a token is in ${payload}`);
  }

  onWrite(attempt: RoleAttempt, write: Write): void {
    const { resource, before, after, patch } = write;
    if (write.store === this.world.otherCluster) {
      if (attempt.couldKnow) this.fail('16 (identity)', `a ${resource.kind} is written to another cluster`);
      return;
    }
    const deleted = before && !isDeleting(before) && (!after || isDeleting(after));
    this.tokens.onWrite(attempt, write);
    const unallowed = !before && attempt.couldKnow && this.holds.onCreate(after as Machine);
    if (unallowed) this.fail('7 (hold)', unallowed);
    if (resource.kind === Machines.kind && !before) this.onCreate(attempt, after as Machine);
    if (resource.kind === Machines.kind && deleted) this.onDelete(attempt, [before as Machine]);
    // The garbage collector takes a set's Machines with it.
    if (resource.kind === MachineSets.kind && deleted)
      this.onDelete(
        attempt,
        this.world.machines.filter((machine) => isControlledBy(machine, before) && !isDeleting(machine)),
      );
    if (before && after && patch?.status && [MachineDeployments.kind, MachineSets.kind].includes(resource.kind))
      this.onStatus(attempt, before as MachineDeployment, after as MachineDeployment);
  }

  /** Call when the workload cluster is cut off. Returns what to call when it is back. */
  onCutOff(): () => void {
    const { world } = this;
    const { clock } = world;
    const settled = this.settled && world.temporalIsUp;
    const since = clock.now;
    const { blows } = world;
    clock.after(GRACE_MS - 1, () => {
      this.settled = false;
    });
    return clock.after(GRACE_MS + MINUTE, () => {
      const count = world.machines.length;
      if (!settled || world.blows !== blows || world.hinderedAt > since || count === 0) return;
      const { status, message = '' } = conditionOf(world.pool, 'MachinesReady') ?? {};
      const times = /\d{4}-\d\d-\d\dT[\d:]+Z/;
      if (status !== 'Unknown' || !times.test(message) || !message.replace(times, '').split(/\D+/).includes(`${count}`))
        this.fail('3 (unknown is shown)', `past the grace period, MachinesReady is ${status}: ${message}`);
    });
  }

  private onCreate(attempt: RoleAttempt, machine: Machine): void {
    const { pool, machines } = this.world;
    if (!pool || !attempt.couldKnow) return;
    const { most } = boundsOf(pool);
    if (machines.length > most)
      this.fail('2 (surge)', `${machine.metadata.name} makes ${machines.length} Machines, where ${most} are allowed`);
  }

  private onDelete(attempt: RoleAttempt, victims: Machine[]): void {
    const { world } = this;
    const { pool } = world;
    if (!pool || isDeleting(pool) || pool.spec.replicas === 0 || !attempt.couldKnow) return;
    const staying = world.machines.filter(
      (machine) => !isDeleting(machine) && !victims.some(({ metadata }) => metadata.uid === machine.metadata.uid),
    );
    const serving = staying.filter((machine) => world.serves(machine)).length;
    const { leastServing } = boundsOf(pool);
    for (const victim of victims) {
      const { name } = victim.metadata;
      if (!world.linked) this.fail('3 (blind deletion)', `${name} is deleted while the cluster cannot be read`);
      const chosen = hasAnnotation(victim, Annotation.deleteMachine) && staying.length >= (pool.spec.replicas ?? 1);
      const marked = isFalse(victim, 'HealthCheckSucceeded') || isFalse(victim, 'OwnerRemediated');
      // No read can show that a Node is about to turn ready, or whose it is before its provider has said so.
      const { readyAt = Infinity, namedAt = Infinity } = world.hostOf(victim) ?? {};
      const served = world.serves(victim) && Math.max(readyAt, namedAt) < attempt.readAt;
      const replaced = served && !chosen && !marked && this.holds.onDelete(victim, staying);
      if (replaced) this.fail('7 (hold)', replaced);
      if (served && !chosen && !marked && serving < leastServing)
        this.fail('1 (availability)', `deleting ${name} leaves ${serving} serving, where ${leastServing} are needed`);
    }
  }

  private onStatus(attempt: RoleAttempt, before: MachineDeployment, after: MachineDeployment): void {
    const { world } = this;
    const [was, is] = [shownBy(before), shownBy(after)];
    const moved = [...is.filter((part) => !was.includes(part)), ...was.filter((part) => !is.includes(part))];
    if (this.settled && moved.length > 0)
      this.fail('3 (steady status)', `the status of a settled ${after.kind} moves: ${moved.join(', ')}`);

    const { observedGeneration, replicas = 0, upToDateReplicas = 0 } = after.status ?? {};
    if (after.kind !== MachineDeployments.kind || observedGeneration !== after.metadata.generation) return;
    const old = world.machines.find((machine) => !world.isOfTodaysTemplate(machine));
    if (old && attempt.couldKnow && (upToDateReplicas >= replicas || isTrue(after, 'MachinesUpToDate')))
      this.fail('4 (honest status)', `all replicas are said to be up to date while ${old.metadata.name} remains`);
  }
}

/** The counts and conditions. A failing step is rightly reported at any time. */
function shownBy({ status = {} }: MachineDeployment): string[] {
  return [
    ...Object.entries(status).flatMap(([key, value]) => (/replicas$|phase/i.test(key) ? `${key} ${value}` : [])),
    ...(status.conditions ?? []).flatMap(({ type, status }) => (type === 'StepFailed' ? [] : `${type} ${status}`)),
  ];
}
