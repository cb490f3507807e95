import type { KubeObject } from '../../../src/api/meta.js';
import { refOf } from '../../../src/api/objects.js';
import type { Memory, RoleActivities, RoleName, RoleStatus } from '../../../src/api/temporal/standalone.js';
import { DEFAULT_GRACE } from '../../../src/objects/last-known.js';
import { watchClusters } from '../../../workers/roles/standalone/cluster.js';
import { standaloneRoles } from '../../../workers/roles/standalone.js';
import type { Outcome } from '../../../workflows/engine/engine.js';
import { reconcile } from '../../../workflows/engine/reconcile.js';
import { SECOND } from '../clock.js';
import type { Gremlin } from '../quorate/caller.js';
import { type Call, VirtualEngine } from '../quorate/engine.js';
import { RoleAttempt } from './attempt.js';
import { TOKEN_TTL_MS } from './manifests.js';
import { watch } from './watching.js';
import type { PoolWorld } from './world.js';

/** The Cluster is modelled. */
const ROLES = standaloneRoles({ grace: DEFAULT_GRACE, tokenTtlMs: TOKEN_TTL_MS }).filter(
  (role) => role.watch !== watchClusters,
);
/** Which of them has an activity, once that is known. */
const PERFORMERS = new Map<string, (typeof ROLES)[number]>();
const NEVER = new Promise<never>(() => {});
/** The steps of other roles that a transcript shows. */
const TOLD = /Token$|PublishData|MarkMachines|machineRelease/;

/** Temporal with the production workflows of the pool, machine, bootstrap and health roles. */
export class Workflows {
  gremlin: Gremlin = () => undefined;
  activities = 0;
  /** How many steps the pool has taken. */
  poolSteps = 0;
  readonly onLinkChange: () => void;
  /** By UID. */
  private readonly running = new Map<string, RoleEngine>();
  private readonly signalling = new Set<string>();
  private outage?: Promise<void>;

  constructor(readonly world: PoolWorld) {
    this.onLinkChange = watch(world, ROLES, (role, object) => this.signal(role as RoleName, object));
  }

  /** No workflow moves and no activity starts. With `erased`, every workflow then begins again with no memory. */
  takeDown(ms: number, erased: boolean): void {
    const { world } = this;
    world.temporalIsUp = false;
    this.outage = world.clock.sleep(ms).then(() => {
      world.temporalIsUp = true;
      world.hinderedAt = world.clock.now;
      this.outage = undefined;
      this.wakeAll();
      if (erased) this.running.clear();
    });
    if (erased) for (const engine of this.running.values()) engine.stop();
  }

  wakeAll(): void {
    for (const { role, object } of this.running.values()) this.signal(role, object);
  }

  /** Another workflow for the same object, which hears the same signals. */
  runSecond(object: KubeObject, ms: number): void {
    const first = this.running.get(refOf(object).uid);
    if (!first || first.twin) return;
    const twin = this.start(first.role, object);
    first.twin = twin;
    this.world.clock.after(ms, () => {
      twin.stop();
      first.twin = undefined;
    });
  }

  async whenUp(): Promise<void> {
    while (this.outage) await this.outage;
  }

  private signal(role: RoleName, object: KubeObject): void {
    const { clock, random } = this.world;
    const { uid } = refOf(object);
    if (this.signalling.has(uid)) return;
    this.signalling.add(uid);
    clock.after(random.between(10, SECOND), async () => {
      await this.whenUp();
      this.signalling.delete(uid);
      const engine = this.running.get(uid);
      engine?.wake();
      engine?.twin?.wake();
      if (!engine) this.running.set(uid, this.start(role, object));
    });
  }

  private start(role: RoleName, object: KubeObject): RoleEngine {
    const engine = new RoleEngine(this, role, object);
    const ref = refOf(object);
    const run = async (): Promise<void> => {
      let memory: Memory | undefined;
      do {
        engine.activitiesInRun = 0;
        memory = await reconcile(engine, role, ref, memory);
      } while (memory);
      if (this.running.get(ref.uid) === engine) this.running.delete(ref.uid);
    };
    run().catch((error) => this.world.invariants.fail('crash', String(error.stack)));
    return engine;
  }
}

class RoleEngine extends VirtualEngine<RoleActivities> {
  twin?: RoleEngine;
  private shown = '';

  constructor(
    private readonly workflows: Workflows,
    readonly role: RoleName,
    readonly object: KubeObject,
  ) {
    super(workflows.world);
  }

  override async run(name: keyof RoleActivities, summary: string, ...args: unknown[]): Promise<Outcome<never>> {
    await this.workflows.whenUp();
    const outcome = await super.run(name, summary, ...args);
    await this.workflows.whenUp();
    return outcome;
  }

  protected async perform({ name, args }: Call<RoleActivities>, onSilence: () => void): Promise<unknown> {
    const { workflows } = this;
    const { world } = workflows;
    if (!world.temporalIsUp) return NEVER;
    const gremlin: Gremlin = (call, writes) => {
      const mishap = workflows.gremlin(call, writes);
      if (mishap) world.hinderedAt = world.clock.now;
      if (mishap && this.role === 'pool') world.note('mishap', `${mishap}: ${call}`);
      return mishap;
    };
    const ports = new RoleAttempt(world, this.role, gremlin, onSilence);
    const performer = PERFORMERS.get(name) ?? ROLES.find((role) => name in role.activities(ports));
    if (!performer) throw new TypeError(`no role has the activity ${name}`);
    PERFORMERS.set(name, performer);
    const activities = performer.activities(ports) as Record<string, (...args: unknown[]) => Promise<unknown>>;
    const result = await activities[name](...args);
    return result && JSON.parse(JSON.stringify(result));
  }

  protected onOutcome({ name, summary }: Call<RoleActivities>, outcome: Outcome<unknown>): void {
    const { workflows, role, object } = this;
    const { world } = workflows;
    workflows.activities++;
    world.invariants.onPayload(summary, outcome);
    const stepped = !/(Observe|ReportFailure)$/.test(name);
    if (role === 'pool' && stepped) workflows.poolSteps++;
    if (!outcome.ok) this.tell(`failed: ${summary} (${outcome.cause})`);
    else if (stepped && role === 'pool') world.note(role, summary);
    else if (TOLD.test(name)) world.note(role, `${object.metadata.name}: ${summary}`);
    const progress = outcome.ok ? (outcome.value as RoleStatus | undefined) : undefined;
    if (role === 'pool' && progress && !progress.step) this.tell(`... ${progress.state}`);
  }

  private tell(line: string): void {
    if (line !== this.shown) this.workflows.world.note(this.role, line);
    this.shown = line;
  }
}
